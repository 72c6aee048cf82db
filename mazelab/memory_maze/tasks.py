"""`memory_maze.tasks`: each size of maze as a `dm_env.Environment`, which needs dm-env."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mazelab.memory_maze.environment import MemoryMazeEnv

try:
    import dm_env
    from dm_env import StepType, TimeStep, specs
except ModuleNotFoundError as error:
    error.msg += ". Memory Maze's dm_env and gym interfaces need it: pip install dm-env"
    raise

_MID, _LAST = StepType.MID, StepType.LAST  # Looking up an enum's member is slow.


def memory_maze_9x9(**keywords: Any) -> "Environment":
    return Environment("9x9", **keywords)


def memory_maze_11x11(**keywords: Any) -> "Environment":
    return Environment("11x11", **keywords)


def memory_maze_13x13(**keywords: Any) -> "Environment":
    return Environment("13x13", **keywords)


def memory_maze_15x15(**keywords: Any) -> "Environment":
    return Environment("15x15", **keywords)


class Environment(dm_env.Environment):
    """`env` is the Gymnasium env behind it."""

    def __init__(self, size: str, **keywords: Any) -> None:
        self.env = MemoryMazeEnv(size, **keywords)
        self._needs_reset = True

    def reset(self) -> TimeStep:
        observation, _ = self.env.reset()
        self._needs_reset = False
        return dm_env.restart(observation)

    def step(self, action: Any) -> TimeStep:
        if self._needs_reset:
            return self.reset()
        observation, reward, self._needs_reset = self.env.step_without_info(action)
        return TimeStep(_LAST if self._needs_reset else _MID, reward, 1.0, observation)

    def observation_spec(self) -> Any:
        return _to_spec(self.env.observation_space, "image")

    def action_spec(self) -> specs.BoundedArray:
        return _to_spec(self.env.action_space, "action")

    def close(self) -> None:
        self.env.close()


def _to_spec(space: Any, name: str) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _to_spec(each, key) for key, each in space.items()}
    if isinstance(space, spaces.Discrete):
        return specs.DiscreteArray(int(space.n))
    if not space.is_bounded():
        return specs.Array(space.shape, space.dtype, name)
    is_image = space.dtype == np.uint8
    low, high = (bound.flat[0] if is_image else bound for bound in (space.low, space.high))
    return specs.BoundedArray(space.shape, space.dtype, low, high, name)
