"""Arrays that the parent and its workers share."""

import math
import os
import shutil
import sys
import tempfile
from multiprocessing.context import SpawnContext

import numpy as np
from numpy.typing import DTypeLike

from mazelab.env.buffers import SLOTS
from mazelab.env.observations import observation_spaces
from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.render.renderer import Frames
from mazelab.sim.actions import CONTROL_COUNT
from mazelab.sim.state import OUTCOME

NOT_COMPILING = -1
LEVEL_STATS = ("hits", "misses", "wait_seconds")
_STATUS = np.dtype(
    [
        ("compiling", "i8"),  # a level's number
        ("kernels", "i8"),  # how many are being compiled
        ("progress", "i8"),
        ("hits", "i8"),
        ("misses", "i8"),
        ("wait_seconds", "f8"),
    ]
)


class SharedArrays:
    """One nameless block of memory, so that nothing is left behind however its users end.

    It has room for several sets of frames, called slots (see `buffers.py`). When the caller holds
    all the others, workers draw in slot 0, and the parent copies the frames out.
    """

    def __init__(self, context: SpawnContext, options: Options) -> None:
        boxes, count = observation_spaces(options), options.num_envs
        self.slots, self._names = 1 + options.copies * len(SLOTS), list(boxes)
        parts: dict[str, tuple[tuple[int, ...], DTypeLike]] = {
            "controls": ((count, CONTROL_COUNT), np.float32),
            "outcomes": ((count,), OUTCOME),
            "status": ((options.workers,), _STATUS),
        }
        for slot in range(self.slots):
            parts |= {f"{n}/{slot}": ((count, *box.shape), box.dtype) for n, box in boxes.items()}
        self._parts, size = {}, 0
        for name, (shape, dtype) in parts.items():
            self._parts[name] = shape, dtype, size
            size += -(-math.prod(shape) * np.dtype(dtype).itemsize // 64) * 64
        _check_room(size)
        self._block = context.RawArray("b", size)
        self.array("status")["compiling"] = NOT_COMPILING

    def array(self, name: str) -> np.ndarray:
        shape, dtype, offset = self._parts[name]
        return np.frombuffer(self._block, dtype, math.prod(shape), offset).reshape(shape)

    def frames(self, envs: slice, slot: int) -> Frames:
        return {name: self.array(f"{name}/{slot}")[envs] for name in self._names}


def _check_room(size: int) -> None:
    """Python maps a file in one of these folders, and writing past a full one is a bus error."""
    if sys.platform == "linux":
        folders = [f for f in ("/dev/shm", tempfile.gettempdir()) if os.path.isdir(f)]
        if all(shutil.disk_usage(folder).free < size for folder in folders):
            raise UsageError(
                f"Workers need {size / 1e6:,.1f} MB of shared memory, and there is less in "
                f"{' and in '.join(folders)}. Enlarge /dev/shm (Docker's --shm-size), set TMPDIR, "
                "or pass copy=False, fewer envs or num_workers=0."
            )
