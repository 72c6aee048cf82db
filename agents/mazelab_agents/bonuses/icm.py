"""The intrinsic curiosity module (Pathak et al., 2017)."""

import numpy as np

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.dynamics import Dynamics, DynamicsSettings, dynamics_bytes
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.storage import Metrics


class ICM(Bonus):
    """Pays for errors in predicting the next frame's features, which learn to tell the action."""

    class Settings(DynamicsSettings):
        icm_forward_share: float = setting(0.2, "the forward model's share of the loss", 0, 1)

    bytes_needed = staticmethod(dynamics_bytes)

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.network = Dynamics(config, action_count, self.settings.icm_forward_share)

    def rewards(self, rollout: Rollout) -> np.ndarray:
        limit = 1 / max(self.config.bonus_scale, 1e-9)  # The scaled bonus is at most 1.
        return np.where(rollout.ended, 0, np.minimum(self.network.forward_errors(rollout), limit))

    def learn(self, rollout: Rollout) -> Metrics:
        return {"curiosity_loss": self.network.learn(self, rollout)}
