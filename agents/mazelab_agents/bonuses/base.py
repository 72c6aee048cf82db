"""The interface that every exploration bonus has."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core.rollout import Rollout


class Bonus:
    """No bonus at all, which is plain PPO. Override `rewards`, and whatever else you need."""

    def __init__(self, config: Config, action_count: int) -> None:
        self.config, self.action_count = config, action_count
        self.random = np.random.default_rng(config.seed_for("bonus"))  # saved in checkpoints

    def prepare(self, folder: Path) -> None:
        """Work to do before the policy trains. It is called again when a run resumes."""

    def rewards(self, rollout: Rollout) -> np.ndarray:
        """The (T, N) bonus for each step, before `bonus_scale`. Rollouts arrive in order."""
        return np.zeros(rollout.actions.shape, np.float32)

    def learn(self, rollout: Rollout) -> dict[str, float]:
        """Train on the rollout that was just rewarded. Returns figures to log, by fixed names."""
        return {}

    def assess(self, rollout: Rollout) -> dict[str, float]:
        """Figures to log for a rollout on held-out levels. It must change no state."""
        return {}

    def state(self) -> dict[str, np.ndarray]:
        """What a checkpoint must hold."""
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take back what `state` gave."""

    def checked_rewards(self, rollout: Rollout) -> np.ndarray:
        bonuses = np.asarray(self.rewards(rollout), np.float32)
        if bonuses.shape != rollout.actions.shape or not np.isfinite(bonuses).all():
            raise UsageError(
                f"{type(self).__name__}.rewards must return finite numbers of shape "
                f"{rollout.actions.shape}; it returned shape {bonuses.shape}."
            )
        return bonuses
