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
    """One nameless block of memory, so that nothing is left behind however its users end.

    It has room for several sets of frames, called slots. Workers draw in slot 0 when the
    frames have not been lent.
    """

    def __init__(
        self, context: SpawnContext, options: Options, count: int, workers: int, slots: int
    ) -> None:
        boxes = observation_boxes(options)
        self.slots, self._names = slots, list(boxes)
        parts: dict[str, tuple[tuple[int, ...], Any]] = {
            "controls": ((count, CONTROL_COUNT), np.float32),
            "outcomes": ((count,), OUTCOME),
            "status": ((workers,), _STATUS),
        }
        for slot in range(slots):
            parts |= {f"{n}/{slot}": ((count, *box.shape), box.dtype) for n, box in boxes.items()}
        self._parts, size = {}, 0
        for name, (shape, dtype) in parts.items():
            self._parts[name] = shape, dtype, size
            size += -(-math.prod(shape) * np.dtype(dtype).itemsize // 64) * 64
        self._block = context.RawArray("b", size)
        self.array("status")["compiling"] = NOT_COMPILING

    def array(self, name: str) -> np.ndarray:
        shape, dtype, offset = self._parts[name]
        return np.frombuffer(self._block, dtype, math.prod(shape), offset).reshape(shape)

    def frames(self, envs: slice, slot: int) -> Frames:
        return {name: self.array(f"{name}/{slot}")[envs] for name in self._names}
