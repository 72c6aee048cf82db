"""A running mean and deviation, the same for all of a run's learners."""

import numpy as np

from mazelab_agents.team import Team


class RunningMeanStd:
    """Of everything so far. Each batch counts alike, since a run's batches are of one size."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.sums = np.zeros((3, *shape))  # of the batches' means of x⁰, x¹ and x²

    def add(self, batch: np.ndarray, team: Team) -> None:
        mean, mean_square = batch.mean(axis=0), np.square(batch).mean(axis=0)
        self.sums += team.mean(np.stack([np.ones_like(mean), mean, mean_square]))

    @property
    def mean(self) -> np.ndarray:
        return self.sums[1] / self.sums[0]

    @property
    def deviation(self) -> np.ndarray:
        """Never quite 0, so that it can divide."""
        return np.sqrt(np.maximum(self.sums[2] / self.sums[0] - self.mean**2, 1e-12))
