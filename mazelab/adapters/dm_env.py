"""One maze, or the native batch, as a `dm_env.Environment`."""

from typing import Any

import dm_env
import numpy as np
from dm_env import StepType, TimeStep, specs
from gymnasium import spaces

from mazelab.adapters.making import make_batch, make_single
from mazelab.env.observations import Info
from mazelab.env.schedule import check_seed


class MazeDmEnv(dm_env.Environment):
    """With `num_envs`, every field of a time step, and every spec, gains a leading axis.

    `env` is the Gymnasium env behind it, and `info` is that of the latest time step.
    """

    def __init__(
        self, id: str, num_envs: int | None = None, *, seed: int | None = None, **options: Any
    ) -> None:
        self._seed = check_seed(seed)
        self._shape = () if num_envs is None else (num_envs,)
        self.env: Any = (
            make_single(id, options)
            if num_envs is None
            else make_batch(id, num_envs, options, autoreset_mode="NextStep")
        )
        self.info: Info = {}
        self._has_ended = np.zeros(self._shape, bool)
        self._needs_reset = True

    def reset(self, **options: Any) -> TimeStep:
        """Takes the env's reset options, such as `level`."""
        observation, self.info = self.env.reset(seed=self._seed, options=options)
        self._seed, self._needs_reset = None, False
        if not self._shape:
            return dm_env.restart(observation)
        was_reset = self.info["_level"]
        self._has_ended &= ~was_reset
        kinds = np.where(was_reset, StepType.FIRST, StepType.MID)
        return TimeStep(kinds, np.zeros(self._shape), np.ones(self._shape), observation)

    def step(self, action: Any) -> TimeStep:
        if self._needs_reset:
            return self.reset()
        observation, reward, terminated, truncated, self.info = self.env.step(action)
        discount = 1.0 - terminated  # A time limit leaves the future its worth.
        if not self._shape:
            self._needs_reset = terminated or truncated
            kind = StepType.LAST if self._needs_reset else StepType.MID
            return TimeStep(kind, reward, discount, observation)
        kinds = np.where(self._has_ended, StepType.FIRST, StepType.MID)
        self._has_ended = terminated | truncated
        kinds[self._has_ended] = StepType.LAST
        return TimeStep(kinds, reward, discount, observation)

    def observation_spec(self) -> Any:
        return _as_spec(self.env.observation_space, "observation")

    def action_spec(self) -> specs.BoundedArray:
        return _as_spec(self.env.action_space, "action")

    def reward_spec(self) -> specs.Array:
        return specs.Array(self._shape, np.float64, "reward")

    def discount_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray(self._shape, np.float64, 0, 1, "discount")

    def close(self) -> None:
        self.env.close()


def _as_spec(space: spaces.Space[Any], name: str) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _as_spec(each, key) for key, each in space.items()}
    if isinstance(space, spaces.Discrete):
        return specs.DiscreteArray(int(space.n), np.int32, name)
    if isinstance(space, spaces.MultiDiscrete):
        return specs.BoundedArray(space.shape, np.int32, 0, space.nvec[0] - 1, name)
    assert isinstance(space, spaces.Box)
    low, high = (b.flat[0] if (b == b.flat[0]).all() else b for b in (space.low, space.high))
    return specs.BoundedArray(space.shape, space.dtype, low, high, name)
