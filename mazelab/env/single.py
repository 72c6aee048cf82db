"""The single env: a batch of one."""

from typing import Any

import gymnasium as gym
import numpy as np

from mazelab.env.backend import LocalBackend
from mazelab.env.base import METADATA, BaseEnv, Observed, exclusive
from mazelab.env.frame_stack import rgb_shape
from mazelab.env.observations import Info, new_frames, single_reader
from mazelab.env.options import Options, read_options
from mazelab.env.schedule import check_seed, read_reset_options
from mazelab.task.load import TaskLike


class MazeEnv(BaseEnv, gym.Env[Any, Any]):
    """One maze. `gym.make` builds it; docs/env.md lists the options."""

    metadata = METADATA
    _UNCOPIED = (*BaseEnv._UNCOPIED, "_batch", "_read", "_border", "_is_running")
    _is_running = False  # True only if the next step is sure to need no checks

    def __init__(self, name: TaskLike | Options, **options: Any) -> None:
        checked = name if isinstance(name, Options) else read_options(name, options)
        super().__init__(checked.for_one_env())
        self.observation_space = self._space_of(self._tasks.spaces)
        self.action_space = self._actions.space
        self._rgb_shape = 1, *rgb_shape(checked)

    @exclusive
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Observed:
        """`options` may give a `level` number, a `map` for this episode, and `elapsed_steps`."""
        seed = check_seed(seed)
        super().reset(seed=seed)
        if seed is None and not self._has_started:
            seed = int(self.np_random.integers(1 << 63))
        self._reset(read_reset_options(options, [seed], self._options, self._tasks, False))
        self._cache_warning.check(self._backend.level_stats())
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        return self._step(action, True)

    def _step(self, action: Any, with_info: bool) -> tuple[Any, float, bool, bool, Info]:
        # This does the work of `exclusive` and `_changing` itself, which saves a sixth of a step.
        with self._lock:
            if self._needs_recovery or not self._is_running:
                self._check_running()
            control = self._actions.control(action)
            if self._is_rgb_alone:
                frames = {"rgb": (rgb := np.empty(self._rgb_shape, np.uint8))}
                observation = rgb[0]
            else:
                observation = self._select(frames := new_frames(self._tasks.spaces, 1), 0)
            self._needs_recovery = True
            self._batch.step_one(control, frames)
            reward, terminated, truncated, info = self._read(with_info)
            self._is_running, self._needs_recovery = not (terminated or truncated), False
            if self.render_mode == "human":
                self.render()
            return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._is_running = False
        self._close()

    @exclusive
    def _check_running(self) -> None:
        self._check_started()
        self._is_running = not any(self._read(False)[1:3])
        if not self._is_running:
            raise gym.error.ResetNeeded("The episode has ended. Call reset() to start another.")

    def _connect(self) -> None:
        super()._connect()
        assert isinstance(self._backend, LocalBackend)
        self._batch = batch = self._backend.batches[0]
        self._read = single_reader(batch.outcomes, batch.tasks)
        self._border = batch.simulation.world.agents["border"].data  # for the drop-in's cue

    def _recover(self) -> None:
        self._is_running = False
        super()._recover()

    def _observe(self) -> Observed:
        self._is_running = False
        with self._changing():
            self._batch.observe(frames := new_frames(self._tasks.spaces, 1))
        if self.render_mode == "human":
            self.render()
        return self._select(frames, 0), self._read(True)[-1]

    def _unbatch(self, batch: Any) -> Any:
        return batch[0]
