"""What `reset` is asked to do, checked and spelled out env by env."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mazelab._common.checks import one_of, whole_number
from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.level.generators.textmap import load_map
from mazelab.level.plan import Plan
from mazelab.level.source import MAX_LEVELS

RESET_OPTIONS = ("level", "map", "elapsed_steps")


class Start(NamedTuple):
    """How one env's next episode departs from what its seed alone would give."""

    env: int
    seed: int | None = None
    level: int | None = None
    plan: Plan | None = None
    elapsed_frames: int = 0


def checked_seed(seed: Any) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def read_starts(
    options: Options, seeds: Sequence[int | None], given: Any, is_vector: bool
) -> list[Start]:
    """One `Start` for each env that is to be reset. A vector env's options may be lists."""
    count = len(seeds)
    if not isinstance(given, Mapping | None):
        raise UsageError(f"Reset options must be a dict, not {given!r}.")
    if not given:
        return [Start(env, seed) for env, seed in enumerate(seeds)]
    for key in given:
        one_of("reset option", key, RESET_OPTIONS + ("reset_mask",) * is_vector)

    def each(key: str, check: Callable[[Any], Any]) -> list[Any]:
        value = given.get(key)
        if not (is_vector and isinstance(value, list | tuple | range | np.ndarray)):
            return [None if value is None else check(value)] * count
        if len(value) != count:
            raise UsageError(f"The reset option {key!r} has {len(value)} values for {count} envs.")
        return [None if item is None else check(item) for item in value]

    repeat, last_step = options.action_repeat, (options.frame_limit - 1) // options.action_repeat
    levels = each("level", lambda level: whole_number("level", level, 0, MAX_LEVELS - 1))
    plans = each("map", load_map)
    elapsed = each(
        "elapsed_steps", lambda steps: whole_number("elapsed_steps", steps, 0, last_step)
    )
    mask = np.asarray(given["reset_mask"]) if "reset_mask" in given else np.ones(count, bool)
    if mask.shape != (count,) or mask.dtype != bool:
        raise UsageError(f"reset_mask must be {count} booleans, not {mask.dtype} {mask.shape}.")
    return [
        Start(env, seeds[env], levels[env], plans[env], (elapsed[env] or 0) * repeat)
        for env in np.flatnonzero(mask).tolist()
    ]
