"""Hand out reused memory as if it were new arrays.

That saves copying frames out of workers, and the page faults of a large new array at every step.
"""

import functools
import os
import weakref
from collections.abc import Callable, Mapping

import numpy as np
from gymnasium.spaces import Box

from mazelab.render.renderer import Frames

SLOTS = (1, 2)  # Enough for a caller that keeps one step's frames while it takes the next.

# From some envs and a slot's number to their frames, as views of bases made for that call alone.
Store = Callable[[slice, int], Frames]


class Lender:
    """A slot is lent again only once nothing refers to its last loan."""

    def __init__(self, store: Store, is_shared: bool = False) -> None:
        self._store = store
        self._loans: list[tuple[int, slice, Callable[[], object]]] = []
        if is_shared:
            _shared_lenders.add(self)

    def extend_loans(self) -> None:
        """Never lend again what is on loan now."""
        self._loans = [(slot, envs, _constant(lent())) for slot, envs, lent in self._loans]

    def lend(self, envs: slice) -> Frames | None:
        """None if the caller still holds every slot."""
        self._loans = [loan for loan in self._loans if loan[2]() is not None]
        held = [
            s for s, rows, _ in self._loans if rows.start < envs.stop and envs.start < rows.stop
        ]
        slot = next((slot for slot in SLOTS if slot not in held), None)
        if slot is None:
            return None
        frames = self._store(envs, slot)
        # Every view of an array keeps its base alive.
        self._loans += [(slot, envs, weakref.ref(array.base)) for array in frames.values()]
        return frames

    def slot_of(self, frames: Frames) -> int:
        """0 for frames that were not lent."""
        base = next(iter(frames.values())).base
        return next((s for s, _, lent in self._loans if base is not None and lent() is base), 0)


def _constant(value: object) -> Callable[[], object]:
    return lambda: value


def _before_fork() -> None:
    # A forked child may keep its frames for ever, and a fork does not copy shared memory.
    for lender in _shared_lenders:
        lender.extend_loans()


_shared_lenders: weakref.WeakSet[Lender] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


def private_store(boxes: Mapping[str, Box], count: int) -> Store:
    """Slots in this process's own memory, each made when it is first used."""

    @functools.cache
    def memory(name: str, slot: int) -> memoryview:
        return np.empty(count * boxes[name].low.nbytes, np.uint8).data

    return lambda envs, slot: {
        name: np.frombuffer(memory(name, slot), box.dtype).reshape(count, *box.shape)[envs]
        for name, box in boxes.items()
    }
