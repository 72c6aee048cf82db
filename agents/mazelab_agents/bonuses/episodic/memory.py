"""Episodic memory (Savinov et al., 2019), for a batch of envs."""

from collections.abc import Callable

import numpy as np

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
        first_candidates = np.arange(envs) * candidates.shape[1]
        held = first_candidates[:, None] + np.arange(capacity)
        bonuses = np.zeros(is_first.shape)
        for t in range(len(embeddings)):
            self.stored[is_first[t]] = 0
            counts = np.minimum(self.stored, capacity)
            similarities = similarity(logits[:, t].take(held, mode="wrap"), counts)  # quickest mode
            bonuses[t] = THRESHOLD - similarities
            novel = np.flatnonzero(similarities < THRESHOLD)
            held[novel, self._claim_slots(novel, random)] = first_candidates[novel] + capacity + t
        self.entries = candidates.reshape(-1, size).take(held, axis=0)
        return np.where(is_first, 0, bonuses)

    def _claim_slots(self, envs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        slots, capacity = self.stored[envs], self.entries.shape[1]
        self.stored[envs] += 1
        if self._is_fifo:
            return slots % capacity
        if (is_full := slots >= capacity).any():
            slots[is_full] = random.integers(capacity, size=is_full.sum())
        return slots


def similarity(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The 90th percentile of each row's first `counts` probabilities, or 0 if there are none."""
    ranked = np.sort(np.where(np.arange(logits.shape[1]) < counts[:, None], logits, np.inf), axis=1)
    rank = _PERCENTILE * np.maximum(counts - 1, 0)
    below, rows = rank.astype(np.int64), np.arange(len(counts))
    low, high = (
        0.5 + 0.5 * np.tanh(ranked[rows, at] / 2) for at in (below, below + (rank > below))
    )
    return np.where(counts > 0, low + (high - low) * (rank - below), 0)
