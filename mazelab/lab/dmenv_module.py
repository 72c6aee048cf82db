"""`deepmind_lab.dmenv_module`: a level as a `dm_env.Environment`, which needs dm-env."""

from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from mazelab.lab import environment, set_runfiles_path
from mazelab.support import one_of

__all__ = ["Lab", "set_runfiles_path"]


class Lab(dm_env.Environment):
    """A step is one frame. As in the original, every end is a termination, and none is seeded."""

    def __init__(
        self, level: str, observation_names: Sequence[str], config: Mapping[str, object]
    ) -> None:
        self._lab = environment.Lab(level, observation_names, config)
        offered = {each["name"]: each for each in self._lab.observation_spec()}
        if varying := [name for name in observation_names if 0 in offered[name]["shape"]]:
            raise NotImplementedError(f"dm_env needs fixed shapes, and {varying[0]} has none.")
        self._observations = {
            name: specs.Array(offered[name]["shape"], offered[name]["dtype"], name)
            for name in observation_names
        }
        self._actions = {
            each["name"]: specs.BoundedArray((), np.int32, each["min"], each["max"], each["name"])
            for each in self._lab.action_spec()
        }

    def reset(self) -> dm_env.TimeStep:
        self._lab.reset()
        return dm_env.restart(self._observe())

    def step(self, action: Mapping[str, Any]) -> dm_env.TimeStep:
        """`action` has a number for names of `action_spec()`. Any that it omits are 0."""
        if not self._lab.is_running():
            return self.reset()
        for name in action:
            one_of("action", name, self._actions)
        reward = self._lab.step(np.array([action.get(n, 0) for n in self._actions], np.intc))
        make_step = dm_env.transition if self._lab.is_running() else dm_env.termination
        return make_step(reward, self._observe())

    def observation_spec(self) -> dict[str, specs.Array]:
        return dict(self._observations)

    def action_spec(self) -> dict[str, specs.BoundedArray]:
        return dict(self._actions)

    def close(self) -> None:
        self._lab.close()

    def _observe(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in self._lab.observations().items()}
