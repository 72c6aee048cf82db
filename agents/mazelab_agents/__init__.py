"""PPO with exploration bonuses, for MazeLab. Importing this package loads no TensorFlow."""

import logging

from mazelab_agents.agent import Agent, load
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.runs.logger import Logger
from mazelab_agents.train import train

__all__ = ["Agent", "Bonus", "Logger", "Rollout", "load", "train"]

logging.getLogger(__name__).setLevel(logging.INFO)  # Progress goes to each run's log.txt.
