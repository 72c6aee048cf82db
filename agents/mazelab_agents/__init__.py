"""PPO with exploration bonuses, for MazeLab. Importing this package loads no TensorFlow."""

import logging

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.core.rollout import Rollout

__all__ = ["Bonus", "Rollout"]

logging.getLogger(__name__).setLevel(logging.INFO)  # Progress goes to each run's log.txt.
