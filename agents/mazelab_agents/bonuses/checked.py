"""Checks on what a bonus returns, since it may be the user's own."""

import fnmatch
from collections.abc import Callable, Mapping

import numpy as np

from mazelab import UsageError
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.core.protocols import Arrays, Metrics
from mazelab_agents.core.rollout import Rollout


def checked_metrics(hook: Callable[[Rollout], Metrics], rollout: Rollout) -> Metrics:
    """Call a bonus's `learn` or `assess`."""
    arrays = _arrays(hook.__qualname__, hook(rollout), kinds="biuf")
    for name, array in arrays.items():
        if array.size != 1:
            raise UsageError(f"{hook.__qualname__} must give one number for {name!r}, not many.")
    return {name: array.item() for name, array in arrays.items()}


def checked_state(bonus: Bonus) -> Arrays:
    return _arrays(f"{type(bonus).__name__}.state", bonus.state(), kinds="biufcmMSUV")


def lasting_state(bonus: Bonus, state: Arrays) -> Arrays:
    """Without the parts that only resuming needs."""
    return {
        name: array
        for name, array in state.items()
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in bonus.transient)
    }


def _arrays(what: str, returned: object, kinds: str) -> Arrays:
    """`kinds` are NumPy's. Objects are never among them: they could only be pickled."""
    if returned is None:
        return {}
    if not isinstance(returned, Mapping):
        raise UsageError(f"{what} must return a dict, not a {type(returned).__name__}.")
    arrays = {}
    for name, value in returned.items():
        try:
            array = np.asarray(value)
        except ValueError:  # ragged
            array = np.empty(0, object)
        if array.dtype.kind not in kinds or array.dtype.hasobject:
            raise UsageError(
                f"{what} gave a {type(value).__name__} for {name!r}. "
                "It must give numbers or arrays of them, each under a name of its own."
            )
        arrays[str(name)] = array
    return arrays
