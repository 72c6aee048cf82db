"""Bonuses for new places: the true ones, or those that the episodic map believes in."""

import numpy as np

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.map.features import NOVELTY


class GridOracle(Bonus):
    """Pays 1 for the first visit in an episode to each bin of 0.3 × 0.3 cells."""

    privileged = ("bins_visited",)

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return np.where(rollout.ended, 0, np.diff(rollout.bins_visited, axis=0))


class MapNovelty(Bonus):
    """Pays 1 for a cell of the map that is new in this life, and a little for a stale one."""

    def rewards(self, rollout: Rollout) -> np.ndarray:
        return rollout.readings[1:, :, NOVELTY] * ~rollout.ended
