"""`memory_maze.gym_wrappers`: a `dm_env.Environment` as an env of the old `gym`."""

from typing import Any

import gym
import numpy as np

from mazelab.memory_maze.tasks import Environment, StepType, specs

_FIRST, _LAST = StepType.FIRST, StepType.LAST  # Looking up an enum's member is slow.


def make_env(size: str, **keywords: Any) -> "GymWrapper":
    return GymWrapper(Environment(size, **keywords))


class GymWrapper(gym.Env):
    """As in the original, `reset` gives the observation alone, and `step` gives four values."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space = _to_space(env.observation_spec())
        self.action_space = _to_space(env.action_spec())

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the episodes from the next reset on."""
        self.env.env.next_seed = seed
        return [seed]

    def reset(self) -> Any:
        return self.env.reset().observation

    def step(self, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        kind, reward, discount, observation = self.env.step(action)
        if kind is _FIRST:
            raise gym.error.ResetNeeded("No episode was running. Call reset() before step().")
        is_last = kind is _LAST
        info = {"TimeLimit.truncated": True} if is_last and discount else {}
        return observation, reward, is_last, info

    def close(self) -> None:
        self.env.close()


def _to_space(spec: Any) -> gym.Space:
    if isinstance(spec, dict):
        return gym.spaces.Dict({key: _to_space(each) for key, each in spec.items()})
    if isinstance(spec, specs.DiscreteArray):
        return gym.spaces.Discrete(spec.num_values)
    bounds = getattr(spec, "minimum", -np.inf), getattr(spec, "maximum", np.inf)
    low, high = (np.full(spec.shape, bound, spec.dtype) for bound in bounds)
    return gym.spaces.Box(low, high, dtype=spec.dtype)
