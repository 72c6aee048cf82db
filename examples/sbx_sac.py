"""SBX's SAC on continuous actions, from a coarse depth image. Needs `pip install sbx-rl`."""

import sys

import gymnasium as gym
import numpy as np
from sbx import SAC

env = gym.make(
    "mazelab:MazeLab-ObjectLocationsSmall-v0",
    action_set="continuous",
    observations=("depth", "segmentation"),
    width=16,
    height=8,
    max_episode_steps=200,
)
# SAC's default network takes a flat vector of small numbers.
env = gym.wrappers.TransformObservation(
    env,
    lambda seen: np.float32([1 / (1 + seen["depth"]), seen["segmentation"] > 6]).ravel(),
    gym.spaces.Box(0, 1, (2 * 8 * 16,)),
)
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
SAC("MlpPolicy", env, seed=0, verbose=1).learn(steps)
