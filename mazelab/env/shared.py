"""Arrays that the parent and its workers share."""

import math
from multiprocessing.context import SpawnContext
from typing import Any

import numpy as np

from mazelab.env.options import Options
from mazelab.env.spaces import observation_boxes
from mazelab.render.base import Frames
from mazelab.sim.actions import CONTROL_COUNT
from mazelab.sim.state import OUTCOME

NOT_COMPILING = -1
_STATUS = np.dtype(
    [
        ("compiling", "i8"),
        ("progress", "i8"),
        ("hits", "i8"),
        ("misses", "i8"),
        ("wait_seconds", "f8"),
    ]
)


class Shared:
    """One nameless block of memory, so that nothing is left behind however its users end."""

    def __init__(self, context: SpawnContext, options: Options, count: int, workers: int) -> None:
        boxes = observation_boxes(options)
        self._names = list(boxes)
        self._parts: dict[str, tuple[tuple[int, ...], Any]] = {
            **{name: ((count, *box.shape), box.dtype) for name, box in boxes.items()},
            "controls": ((count, CONTROL_COUNT), np.float32),
            "outcomes": ((count,), OUTCOME),
            "status": ((workers,), _STATUS),
        }
        self._block = context.RawArray("b", sum(_padded(*part) for part in self._parts.values()))
        self.array("status")["compiling"] = NOT_COMPILING

    def array(self, name: str) -> np.ndarray:
        before = list(self._parts.values())[: list(self._parts).index(name)]
        shape, dtype = self._parts[name]
        offset = sum(_padded(*part) for part in before)
        return np.frombuffer(self._block, dtype, math.prod(shape), offset).reshape(shape)

    def frames(self, envs: slice) -> Frames:
        return {name: self.array(name)[envs] for name in self._names}


def _padded(shape: tuple[int, ...], dtype: Any) -> int:
    return -(-math.prod(shape) * np.dtype(dtype).itemsize // 64) * 64
