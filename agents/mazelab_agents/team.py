"""What the learners of one run need of each other."""

from collections.abc import Mapping

import numpy as np

from mazelab_agents.storage import Json, Saved


class Team:
    """The learners of one run, who must all make the same calls in the same order.

    This class is a team of one. `runs/mpi.py` has the larger ones.
    """

    rank, size = 0, 1  # Learner 0 leads: it writes the run's folder.

    def mean(self, array: np.ndarray) -> np.ndarray:
        """The mean of the learners' arrays, the same to the last bit for all."""
        return array

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        """The leader gets what each learner gave, by rank. The others get nothing."""
        return [Saved(metadata, dict(arrays))]

    def wait_for_all(self) -> None:
        pass


ALONE = Team()
