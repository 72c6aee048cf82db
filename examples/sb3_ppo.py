"""Stable-Baselines3's PPO on the native batch. Needs `pip install stable-baselines3`."""

import sys

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecMonitor


class MazeVecEnv(VecEnv):
    """A MazeLab vector env, as the interface that Stable-Baselines3 expects."""

    def __init__(self, task, num_envs, **options):
        self.envs = gym.make_vec(f"mazelab:{task}", num_envs, autoreset_mode="SameStep", **options)
        super().__init__(
            num_envs, self.envs.single_observation_space, self.envs.single_action_space
        )

    def reset(self):
        observations, _ = self.envs.reset(seed=self._seeds)
        self._reset_seeds()
        return observations

    def step_async(self, actions):
        self.envs.send(actions)

    def step_wait(self):
        observations, rewards, terminated, truncated, info = self.envs.recv()
        infos = [{} for _ in range(self.num_envs)]
        for env in np.flatnonzero(terminated | truncated):
            infos[env]["terminal_observation"] = info["final_obs"][env]
            infos[env]["TimeLimit.truncated"] = bool(truncated[env])
        return observations, rewards, terminated | truncated, infos

    def close(self):
        self.envs.close()

    def get_attr(self, attr_name, indices=None):
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name, value, indices=None):
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name, *args, indices=None, **kwargs):
        result = getattr(self.envs, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False for _ in self._get_indices(indices)]


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    envs = VecMonitor(
        MazeVecEnv("MazeLab-Dense2-v0", 8, width=42, height=42, max_episode_steps=100)
    )
    model = PPO("CnnPolicy", envs, n_steps=128, batch_size=256, n_epochs=4, seed=0, verbose=1)
    model.learn(steps)
    envs.close()
