"""Hand out reused memory as if it were new arrays.

That saves copying frames out of workers, and the page faults of a large new array at every step.
"""

import functools
import os
import weakref
from collections.abc import Callable

import numpy as np

from mazelab.env.observations import Spaces, new_frames, observation_spaces
from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.render.renderer import Frames
from mazelab.support import memory_limit

# A slot is room for every env's frames. Slot 0 is for `copy=False`. Two more are enough for a
# caller that keeps one step's frames while it takes the next.
SLOTS = (1, 2)

# From some envs and a slot's number to their frames, as views of bases made for that call alone.
Memory = Callable[[slice, int], Frames]

_STATE_BYTES = 8_000  # an env, its level and the next one, apart from their cells
_BYTES_PER_CELL = 24


class BufferPool:
    """A slot is used again only once nothing refers to the frames that it last held."""

    def __init__(self, memory: Memory, options: Options, is_shared: bool = False) -> None:
        self._memory, self._copies = memory, options.copies
        self._spaces = observation_spaces(options)
        self._in_use: list[tuple[int, slice, Callable[[], object]]] = []
        if is_shared:
            _shared_pools.add(self)

    def acquire(self, envs: slice) -> Frames:
        """Room for these envs' next observations."""
        if not self._copies:
            return self._memory(envs, 0)
        self._in_use = [entry for entry in self._in_use if entry[2]() is not None]
        held = [s for s, own, _ in self._in_use if own.start < envs.stop and envs.start < own.stop]
        slot = next((slot for slot in SLOTS if slot not in held), None)
        if slot is None:
            return new_frames(self._spaces, envs.stop - envs.start)
        frames = self._memory(envs, slot)
        # Every view of an array keeps its base alive.
        self._in_use += [(slot, envs, weakref.ref(array.base)) for array in frames.values()]
        return frames

    def slot_of(self, frames: Frames) -> int:
        """0 for frames that are in none of `SLOTS`."""
        base = next(iter(frames.values())).base
        return next((s for s, _, own in self._in_use if base is not None and own() is base), 0)

    def retire_used_slots(self) -> None:
        self._in_use = [(slot, envs, _constant(own())) for slot, envs, own in self._in_use]


def _constant(value: object) -> Callable[[], object]:
    return lambda: value


def _before_fork() -> None:
    # A forked child may keep its frames for ever, and a fork does not copy shared memory.
    for pool in _shared_pools:
        pool.retire_used_slots()


_shared_pools: weakref.WeakSet[BufferPool] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


def private_memory(spaces: Spaces, count: int) -> Memory:
    """Slots in this process's own memory, each made when it is first used."""

    @functools.cache
    def block(name: str, slot: int) -> memoryview:
        return np.empty(count * spaces[name].low.nbytes, np.uint8).data

    return lambda envs, slot: {
        name: np.frombuffer(block(name, slot), box.dtype).reshape(count, *box.shape)[envs]
        for name, box in spaces.items()
    }


def check_memory(options: Options) -> None:
    """Refuse a batch whose frames and state would not fit."""
    frame = sum(box.low.nbytes for box in observation_spaces(options).values())
    cells = max(size[0] * size[1] for size in (task.size or (0, 0) for task in options.tasks))
    copies = len(SLOTS) + (options.workers > 0) if options.copies else 1
    copies += options.reshapes_rgb
    needed = options.num_envs * (copies * frame + _STATE_BYTES + _BYTES_PER_CELL * cells)
    if needed > memory_limit():
        raise UsageError(
            f"{options.num_envs:,} envs at {options.width}×{options.height} need "
            f"{needed / 1e9:,.1f} GB, over the memory limit of {memory_limit() / 1e9:,.1f} GB. "
            "Lower num_envs or the frame size."
        )
