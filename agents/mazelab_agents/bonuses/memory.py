"""Episodic memory (Savinov et al., 2019), for a batch of envs."""

from collections.abc import Callable

import numpy as np

THRESHOLD = 0.5
_PERCENTILE = 0.9

# From (N, D) embeddings and (N, M, D) memories to (N, M) logits of being a few steps apart.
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
        """Each env's bonus for its new frame, which is stored if it is unlike what came before.

        An episode's first frame replaces the memory and earns nothing.
        """
        capacity = self.entries.shape[1]
        self.stored[is_first] = 0
        counts = np.minimum(self.stored, capacity)
        similarities = similarity(
            compare(embeddings, self.entries[:, : max(counts.max(), 1)]), counts
        )

        novel = np.flatnonzero(similarities < THRESHOLD)
        slots = self.stored[novel]
        if self._is_fifo:
            slots %= capacity
        elif (is_full := slots >= capacity).any():
            slots[is_full] = random.integers(capacity, size=is_full.sum())
        self.entries[novel, slots] = embeddings[novel]
        self.stored[novel] += 1
        return np.where(is_first, 0, THRESHOLD - similarities)


def similarity(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The 90th percentile of each row's first `counts` probabilities, or 0 if there are none."""
    ranked = np.sort(np.where(np.arange(logits.shape[1]) < counts[:, None], logits, np.inf), axis=1)
    rank = _PERCENTILE * np.maximum(counts - 1, 0)
    below, rows = rank.astype(np.int64), np.arange(len(counts))
    low, high = (
        0.5 + 0.5 * np.tanh(ranked[rows, at] / 2) for at in (below, below + (rank > below))
    )
    return np.where(counts > 0, low + (high - low) * (rank - below), 0)
