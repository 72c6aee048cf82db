"""PPO with exploration bonuses, for MazeLab. Importing this package loads no TensorFlow."""

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.rollout import Rollout

__all__ = ["Bonus", "Rollout"]
