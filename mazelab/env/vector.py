"""The native vector env: groups of envs, each stepped as one batch here or across workers."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from mazelab.env.base import METADATA, BaseEnv, Observed, exclusive
from mazelab.env.batch import TerminalObs
from mazelab.env.buffers import check_memory
from mazelab.env.observations import (
    OUTCOME_KEYS,
    Info,
    batch_box,
    select_rows,
    vector_info,
)
from mazelab.env.options import read_options
from mazelab.env.schedule import check_seed, read_reset_options
from mazelab.env.single import MazeEnv
from mazelab.errors import UsageError
from mazelab.render.renderer import Frames
from mazelab.support.checks import whole_number
from mazelab.task.load import TaskLike

Stepped = tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]

# What `call` finds on the batch itself.
_TAKE_AN_ENV = ("set_next", "layout", "map_size", "map_offset", "entities", "view", "top_down")
_SAME_FOR_ALL = ("spec", "render_mode", "tasks", "max_episode_steps", "level_stats")


class MazeVectorEnv(BaseEnv, VectorEnv[Any, Any, Any]):
    """Many mazes. `gym.make_vec` builds it; docs/env.md lists the options."""

    metadata = METADATA
    groups: tuple[slice, ...]  # the envs that `send` and `recv` step together
    autoreset_mode: AutoresetMode
    _single: MazeEnv | None = None  # for `call`
    _UNCOPIED = (*BaseEnv._UNCOPIED, "_single", "_batched_space")

    def __init__(self, name: TaskLike, num_envs: int = 1, **options: Any) -> None:
        checked = read_options(name, options | {"num_envs": num_envs}, is_vector=True)
        check_memory(checked)
        super().__init__(checked)
        self.num_envs, self.groups = checked.num_envs, checked.groups
        self.autoreset_mode = self.metadata["autoreset_mode"] = checked.autoreset_mode
        self.single_observation_space = self._space_of(self._tasks.spaces)
        self.single_action_space = self._actions.space
        self.action_space = gym.vector.utils.batch_space(self._actions.space, self.num_envs)
        self._attributes: dict[str, list[Any]] = {}

    @exclusive
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Observed:
        """Env i is seeded `seed + i`. `options` takes `reset_mask` and the single env's options."""
        requests = read_reset_options(options, self._seeds(seed), self._options, self._tasks, True)
        if len(requests) < self.num_envs:
            self._check_idle()
            if not self._has_started:
                raise gym.error.ResetNeeded("The first reset must include every env.")
        self._reset(requests)
        was_reset = np.zeros(self.num_envs, bool)
        was_reset[list(requests)] = True
        return self._observe(was_reset)

    @exclusive
    def step(self, actions: Any) -> Stepped:
        self._check_started()
        self._check_idle()
        controls, backend = self._actions.controls(actions, self.num_envs), self._backend
        self._check_running()
        frames = backend.buffers.acquire(slice(0, self.num_envs))
        with self._changing():
            for group, envs in enumerate(self.groups):
                backend.start_step(group, controls[envs], select_rows(frames, envs))
            ends = [end for group in range(len(self.groups)) for end in backend.finish_step(group)]
        return self._report(frames, backend.outcomes(), ends)

    @exclusive
    def send(self, actions: Any, group: int = 0) -> None:
        """Start a step of the envs `groups[group]`, and return without waiting for it."""
        self._check_started()
        if whole_number("group", group, 0, len(self.groups) - 1) in self._in_flight:
            raise UsageError(f"Group {group} is already stepping: call recv({group}) first.")
        envs = self.groups[group]
        controls = self._actions.controls(actions, envs.stop - envs.start)
        self._check_running(group)
        with self._changing():
            self._in_flight[group] = frames = self._backend.buffers.acquire(envs)
            self._backend.start_step(group, controls, frames)

    @exclusive
    def recv(self, group: int = 0) -> Stepped:
        """Wait for the step that `send` started, and return what `step` would for that group."""
        if whole_number("group", group, 0, len(self.groups) - 1) not in self._in_flight:
            raise UsageError(f"Group {group} is not stepping: call send(actions, {group}) first.")
        with self._changing():
            frames, ends = self._in_flight.pop(group), self._backend.finish_step(group)
        return self._report(frames, self._backend.outcomes(group), ends, self.groups[group].start)

    def close_extras(self, **kwargs: Any) -> None:
        self._close()
        if self._single:
            self._single.close()

    @exclusive
    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a single env's method on each env, or read its attribute."""
        return tuple(self.call_one(env, name, *args, **kwargs) for env in range(self.num_envs))

    @exclusive
    def call_one(self, env: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Like `call`, for one env."""
        env = self._check_env(env)
        if name == "close":
            raise UsageError("The envs of a batch close together: call the batch's close().")
        if name in _TAKE_AN_ENV:
            return getattr(self, name)(*args, env=env, **kwargs)
        if name in self._attributes or name in _SAME_FOR_ALL:
            value = self._attributes[name][env] if name in self._attributes else getattr(self, name)
            return value(*args, **kwargs) if callable(value) else value
        single = self._single_env()
        if not callable(value := getattr(single, name)):
            return value
        # The env's state visits the single env for the call.
        if not self._has_started and name in ("reset", "set_state"):
            self.reset()
        single.set_state(self._capture([env]))
        result = value(*args, **kwargs)
        self._restore(single.get_state(), [env])
        return result

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    @exclusive
    def set_attr(self, name: str, values: Any) -> None:
        """Keep a value of your own for each env: one for all, or a list or tuple of them."""
        if hasattr(self._single_env(), name):
            raise UsageError(f"{name} is fixed when the envs are made, and cannot be set.")
        each = list(values) if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise UsageError(f"There are {len(each)} values of {name} for {self.num_envs} envs.")
        self._attributes[name] = each

    def __getstate__(self) -> dict[str, Any]:
        saved, space = super().__getstate__(), self.observation_space
        if space is self._batched_space and space._np_random is None:
            del saved["kept"]["observation_space"]  # A copy would be as large as four batches.
        return saved

    def _open(self) -> None:
        super()._open()
        count, spaces = self._options.num_envs, self._tasks.spaces
        self._batched_space = self._space_of(
            {n: batch_box(box, count) for n, box in spaces.items()}
        )
        vars(self).setdefault("observation_space", self._batched_space)

    def _single_env(self) -> MazeEnv:
        if not self._single:
            mode = None if self.render_mode == "human" else self.render_mode
            self._single = MazeEnv(self._options.model_copy(update={"render_mode": mode}))
        return self._single

    def _seeds(self, seed: Any) -> list[int | None]:
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, list | tuple | np.ndarray):
            if len(seed) != self.num_envs:
                raise UsageError(f"There are {len(seed)} seeds for {self.num_envs} envs.")
            seeds = [check_seed(each) for each in seed]
        elif (first := check_seed(seed)) is not None:
            super().reset(seed=first)
            seeds = list(range(first, first + self.num_envs))
        if not self._has_started:
            seeds = [int(self.np_random.integers(1 << 63)) if s is None else s for s in seeds]
        return seeds

    def _check_running(self, group: int | None = None) -> None:
        if self.autoreset_mode is AutoresetMode.DISABLED:
            outcomes = self._backend.outcomes(group)
            if (outcomes["terminated"] | outcomes["truncated"]).any():
                raise gym.error.ResetNeeded(
                    "Autoreset is disabled and an episode has ended: "
                    'reset(options={"reset_mask": …}).'
                )

    def _observe(self, mask: np.ndarray | bool = True) -> Observed:
        frames = self._backend.buffers.acquire(slice(0, self.num_envs))
        with self._changing():
            self._backend.observe(frames)
        observation, *_, info = self._report(frames, self._backend.outcomes(), [], mask=mask)
        return observation, info

    def _report(
        self,
        frames: Frames,
        outcomes: np.ndarray,
        ends: list[TerminalObs | None],
        first_env: int = 0,
        mask: np.ndarray | bool = True,
    ) -> Stepped:
        info = vector_info(outcomes, mask)
        if any(ends):
            last, observations = np.zeros_like(outcomes), np.full(len(outcomes), None, object)
            for envs, last_frames, last_outcomes in filter(None, ends):
                last[envs - first_env] = last_outcomes
                for row, env in enumerate(envs - first_env):
                    observations[env] = self._select(last_frames, row)
            ended = last["terminated"] | last["truncated"]
            info |= {"final_obs": observations, "_final_obs": ended}
            info |= {"final_info": vector_info(last, ended), "_final_info": ended.copy()}
        self._cache_warning.check(self._backend.level_stats())
        if self.render_mode == "human" and not self._in_flight:
            self.render()
        reward, terminated, truncated = [outcomes[key].copy() for key in OUTCOME_KEYS]
        return frames["rgb"] if self._is_rgb_alone else frames, reward, terminated, truncated, info

    def _unbatch(self, batch: Any) -> Any:
        return batch
