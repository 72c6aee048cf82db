"""A vector env's `info`, in Gymnasium's form: an array and a mask for each key."""

from typing import Any

import numpy as np

from mazelab.env.mix import Mix

_REPORTED = ("level", "position", "yaw", "bins_visited", "pitch", "task")
MASKS = tuple(f"_{key}" for key in (*_REPORTED, "touched"))


def vector_info(outcomes: np.ndarray, mask: np.ndarray | bool, mix: Mix) -> dict[str, Any]:
    info: dict[str, Any] = {key: outcomes[key].copy() for key in _REPORTED}
    info["touched"] = touched = np.empty(len(outcomes), object)
    touched.fill("")
    looks, objects = outcomes["touched_looks"], outcomes["touched_objects"]
    for env in (looks | objects).nonzero()[0].tolist():
        touched[env] = mix.touched(info["task"][env], int(looks[env]), int(objects[env]))
    masks = np.empty((len(MASKS), len(outcomes)), bool)
    masks[:] = mask
    info.update(zip(MASKS, masks, strict=True))
    return info
