"""Gymnasium's standard wrappers, on a single env and on the native batch."""

import gymnasium as gym
from gymnasium import wrappers

env = gym.make("mazelab:MazeLab-Sparse-v0", max_episode_steps=50)
env = wrappers.GrayscaleObservation(env)
env = wrappers.ResizeObservation(env, (42, 42))
env = wrappers.FrameStackObservation(env, 4)
env = wrappers.RecordEpisodeStatistics(env)
env.reset(seed=0)
for _ in range(50):
    observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
print("single:", observation.shape, "episode length", info["episode"]["l"])
env.close()

envs = gym.make_vec("mazelab:MazeLab-Sparse-v0", num_envs=8, max_episode_steps=50)
envs = wrappers.vector.RecordEpisodeStatistics(envs)
envs = wrappers.vector.GrayscaleObservation(envs)
envs = wrappers.vector.NormalizeReward(envs)
envs = wrappers.vector.DictInfoToList(envs)
envs.reset(seed=0)
for _ in range(50):
    observations, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
print("vector:", observations.shape, "episode length", infos[0]["episode"]["l"])
envs.close()
