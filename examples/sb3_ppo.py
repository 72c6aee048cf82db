"""Stable-Baselines3's PPO on the native batch. Needs `pip install stable-baselines3`."""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from mazelab.adapters.sb3 import MazeVecEnv

if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    envs = VecMonitor(
        MazeVecEnv("MazeLab-Dense2-v0", 8, width=42, height=42, max_episode_steps=100)
    )
    model = PPO("CnnPolicy", envs, n_steps=128, batch_size=256, n_epochs=4, seed=0, verbose=1)
    model.learn(steps)
    envs.close()
