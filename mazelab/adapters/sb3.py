"""The native batch as a Stable-Baselines3 `VecEnv`."""

import functools
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from mazelab.adapters.making import make_batch
from mazelab.env.observations import INFO_KEYS, Info, SingleInfo
from mazelab.env.single import MazeEnv
from mazelab.errors import UsageError
from mazelab.support.checks import whole_number


class MazeVecEnv(VecEnv):
    """Behaves as a `DummyVecEnv` of single envs would. `envs` is the batch itself."""

    def __init__(self, id: str, num_envs: int, **options: Any) -> None:
        self.envs = envs = make_batch(id, num_envs, options, autoreset_mode="SameStep")
        self._attributes: list[dict[str, Any]] = [{} for _ in range(num_envs)]
        self.num_envs = num_envs
        super().__init__(num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Any:
        if len(self._options) != self.num_envs:
            raise UsageError(f"There are {len(self._options)} options for {self.num_envs} envs.")
        keys = {key for own in self._options for key in own}
        options = {key: [own.get(key) for own in self._options] for key in keys}
        observations, info = self.envs.reset(seed=self._seeds, options=options)
        self.reset_infos = self._split(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[Info]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        final_observations, final_info = info.pop("final_obs", None), info.pop("final_info", None)
        infos, ended = self._split(info), terminated | truncated
        if final_info:
            last = self._split(final_info)
            for env in np.flatnonzero(ended):
                self.reset_infos[env] = infos[env]
                infos[env] = last[env]
                infos[env]["terminal_observation"] = final_observations[env]
        for own, is_cut in zip(infos, truncated.tolist(), strict=True):
            own["TimeLimit.truncated"] = is_cut
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[np.ndarray | None]:
        return list(self.envs.render() or [None] * self.num_envs)

    def render(self, mode: str | None = None) -> np.ndarray | None:
        if self.render_mode == "human" and mode in (None, "human"):
            return self.envs.render()
        return super().render(mode)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._attribute(env, attr_name) for env in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Keep a value of your own for these envs."""
        is_own = any(attr_name in own for own in self._attributes)
        if not is_own and self.has_attr(attr_name):
            raise UsageError(f"{attr_name} is fixed when the envs are made, and cannot be set.")
        for env in self._chosen(indices):
            self._attributes[env][attr_name] = value

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._chosen(indices)]

    def _attribute(self, env: int, name: str) -> Any:
        if name in self._attributes[env]:
            return self._attributes[env][name]
        call = functools.partial(self.envs.call_one, env, name)
        return call if callable(getattr(MazeEnv, name, None)) else call()

    def _chosen(self, indices: VecEnvIndices) -> list[int]:
        count = self.num_envs
        given = range(count) if indices is None else indices if np.iterable(indices) else [indices]
        return [whole_number("index", env, -count, count - 1) % count for env in given]

    def _split(self, info: Info) -> list[Info]:
        """The infos that single envs would give."""
        keys = *INFO_KEYS, "touched_bits"
        columns = [list(info[key]) if info[key].ndim > 1 else info[key].tolist() for key in keys]
        infos = [SingleInfo(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        if info["touched_bits"].any():
            for own, names in zip(infos, self.envs.touched_names(info).tolist(), strict=True):
                own.touched = names
        return list(infos)
