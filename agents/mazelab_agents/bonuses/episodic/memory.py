"""Episodic memory (Savinov et al., 2019), for a batch of envs."""

import math
from collections.abc import Callable

import numpy as np

from mazelab.jit import inner, kernel

THRESHOLD = 0.5
_PERCENTILE = 0.9

# From (N, T, D) embeddings and (N, M, D) memories to (N, T, M) logits of being a few steps apart.
Comparator = Callable[[np.ndarray, np.ndarray], np.ndarray]


class EpisodicMemory:
    def __init__(self, envs: int, capacity: int, size: int, is_fifo: bool) -> None:
        self.entries = np.zeros((envs, capacity, size), np.float32)
        self.stored = np.zeros(envs, np.int64)  # in this episode, overwritten ones included
        self._is_fifo = is_fifo

    def visit(
        self,
        embeddings: np.ndarray,
        is_first: np.ndarray,
        compare: Comparator,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Bonuses for (T, N) new frames. Each is stored if it is unlike what came before it.

        An episode's first frame replaces the memory and earns nothing.
        """
        envs, capacity, size = self.entries.shape
        # One large comparison, with all that the memory may come to hold, beats one a step.
        new = embeddings.swapaxes(0, 1)
        candidates = np.concatenate([self.entries, new], axis=1)
        logits = compare(new, candidates)
        held = np.tile(np.arange(capacity), (envs, 1))
        bonuses = np.empty(is_first.shape)
        draws = random.integers(capacity, size=(0, 0) if self._is_fifo else is_first.shape)
        inputs = np.ascontiguousarray(logits, np.float32), np.ascontiguousarray(is_first), draws
        _visit(*inputs, self.stored, held, np.empty(capacity, np.float32), bonuses)
        first_candidates = np.arange(envs)[:, None] * candidates.shape[1]
        self.entries = candidates.reshape(-1, size).take(first_candidates + held, axis=0)
        return bonuses


@kernel
def _visit(
    logits: np.ndarray,  # (N, T, candidates)
    is_first: np.ndarray,
    draws: np.ndarray,  # (T, N) slots to overwrite in a full memory; none for first in, first out
    stored: np.ndarray,
    held: np.ndarray,  # (N, capacity): the candidate in each slot
    row: np.ndarray,  # (capacity,) to work in
    bonuses: np.ndarray,
) -> None:
    capacity = len(row)
    for t in range(len(is_first)):
        for env in range(len(stored)):
            if is_first[t, env]:
                stored[env] = 0
            count, of_candidates, slots = min(stored[env], capacity), logits[env, t], held[env]
            for slot in range(count):
                row[slot] = of_candidates[np.uint64(slots[slot])]
            found = similarity(row[:count])
            bonuses[t, env] = 0 if is_first[t, env] else THRESHOLD - found
            if found < THRESHOLD:
                slot = stored[env] % capacity
                if count == capacity and len(draws):
                    slot = draws[t, env]
                slots[slot] = capacity + t
                stored[env] += 1


@kernel
def similarity(logits: np.ndarray) -> float:
    """The 90th percentile of the probabilities, or 0 if there are none."""
    if not len(logits):
        return 0.0
    rank = _PERCENTILE * (len(logits) - 1)
    low, high = _ranked(logits, math.floor(rank)), _ranked(logits, math.ceil(rank))
    low, high = 1 / (1 + math.exp(-low)), 1 / (1 + math.exp(-high))
    return low + (high - low) * (rank % 1)


@inner
def _ranked(values: np.ndarray, rank: int) -> float:
    """`sorted(values)[rank]`. A quickselect that counts instead of moving, and so is vectorised."""
    floor, ceiling = np.float32(-np.inf), np.float32(np.inf)
    for pivot in values:
        if floor <= pivot <= ceiling:
            below = up_to = np.int32(0)
            for i in range(len(values)):
                below = np.int32(below + (values[i] < pivot))
                up_to = np.int32(up_to + (values[i] <= pivot))
            if rank < below:
                ceiling = pivot
            elif rank >= up_to:
                floor = pivot
            else:
                return pivot
    return np.nan
