"""The grid oracle: privileged knowledge of where the agent has been."""

import numpy as np

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.core.rollout import Rollout


class GridOracle(Bonus):
    """Pays 1 for the first visit in an episode to each bin of 0.3 × 0.3 cells."""

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return np.where(rollout.ended, 0, np.diff(rollout.bins_visited, axis=0))
