"""The intrinsic curiosity module (Pathak et al., 2017)."""

from collections.abc import Mapping

import numpy as np

from mazelab_agents.bonuses.learned import LearnedBonus
from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Arrays, Metrics
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.dynamics import Dynamics


class IntrinsicCuriosity(LearnedBonus):
    """Pays for errors in predicting the next frame's features, which learn to tell the action."""

    transient = ("adam_*",)

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self._dynamics = Dynamics("ICM", config, action_count, has_forward=True)
        self.optimizer = self._dynamics.optimizer

    def rewards(self, rollout: Rollout) -> np.ndarray:
        limit = 1 / max(self.config.bonus_scale, 1e-9)  # The scaled bonus is at most 1.
        return np.where(rollout.ended, 0, np.minimum(self._dynamics.surprises(rollout), limit))

    def learn(self, rollout: Rollout) -> Metrics:
        return {"curiosity_loss": self._dynamics.learn(rollout, self.random)}

    def state(self) -> Arrays:
        return self.optimizer.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimizer.restore(state)
