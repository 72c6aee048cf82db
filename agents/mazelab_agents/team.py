"""What the learners of one run need of each other."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from mazelab_agents.storage import Json, Saved


class Team(Protocol):
    """The learners of one run. All must make the same calls in the same order."""

    rank: int  # Learner 0 leads: it writes the run's folder.
    size: int

    def mean(self, array: np.ndarray) -> np.ndarray:
        """The mean of the learners' arrays, the same to the last bit for all."""

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        """The leader gets what each learner gave, by rank. The others get nothing."""

    def wait_for_all(self) -> None: ...


class Alone:
    """The team of a run with one learner."""

    rank, size = 0, 1

    def mean(self, array: np.ndarray) -> np.ndarray:
        return array

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        return [Saved(metadata, dict(arrays))]

    def wait_for_all(self) -> None:
        pass


ALONE: Team = Alone()
