"""PPO with memories and exploration bonuses, for MazeLab. Importing this loads no TensorFlow."""

import logging

from mazelab_agents.agent import Agent, load
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.encoders.base import Encoder
from mazelab_agents.experience import Rollout
from mazelab_agents.memory.base import Memory
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Conv, Dense, Parameter
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.runs.logger import Logger
from mazelab_agents.train import train

__all__ = ["Agent", "Bonus", "Conv", "Dense", "Encoder", "Logger", "Memory", "Network"]
__all__ += ["Parameter", "Rollout", "load", "ops", "train"]

logging.getLogger(__name__).setLevel(logging.INFO)  # Progress goes to each run's log.txt.
