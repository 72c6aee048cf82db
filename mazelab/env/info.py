"""A vector env's `info`, in Gymnasium's form: an array and a mask for each key."""

from typing import Any

import numpy as np

from mazelab.env.mix import Mix

_REPORTED = ("level", "position", "yaw", "bins_visited", "pitch", "task", "respawned")
MASKS = tuple(f"_{key}" for key in (*_REPORTED, "touched"))


class _Names(str):
    """Text that `np.stack` turns into whether each names anything.

    TorchRL stacks every column of an info that way, and fails unless it gets numbers.
    """

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.stack:
            return np.array([bool(names) for names in args[0]])
        return function.__wrapped__(*args, **kwargs)


_NOTHING = np.empty((), object)
_NOTHING[()] = _Names()


def vector_info(outcomes: np.ndarray, mask: np.ndarray | bool, mix: Mix) -> dict[str, Any]:
    info: dict[str, Any] = {key: outcomes[key].copy() for key in _REPORTED}
    info["touched"] = touched = _NOTHING.repeat(len(outcomes))
    words = outcomes["touched"]
    for env in (words[:, 0] | words[:, 1]).nonzero()[0].tolist():
        touched[env] = _Names(mix.touched(info["task"][env], words[env]))
    masks = np.empty((len(MASKS), len(outcomes)), bool)
    masks[:] = mask
    info.update(zip(MASKS, masks, strict=True))
    return info
