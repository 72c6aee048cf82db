"""The native vector env: groups of envs, each stepped as one batch here or across workers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from mazelab.env.base import METADATA, WINDOW_SIZE, BaseEnv, Info, Observation, Observed, exclusive
from mazelab.env.batch import Finals, Group
from mazelab.env.host import Host, LocalHost
from mazelab.env.info import vector_info
from mazelab.env.inspector import Entity
from mazelab.env.notice import WaitNotice
from mazelab.env.options import Options, read_options
from mazelab.env.resets import checked_seed, read_starts
from mazelab.env.spaces import batched, new_frames
from mazelab.env.twin import Twin
from mazelab.env.vector_options import VECTOR_DEFAULTS, VectorOptions, read_vector_options
from mazelab.env.workers.pool import WorkerPool
from mazelab.errors import UsageError
from mazelab.level.textmap import MapLike
from mazelab.render.renderer import Frames
from mazelab.support.checks import whole_number
from mazelab.task.load import TaskLike

Stepped = tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Info]
Envs = int | Sequence[int] | np.ndarray | None  # a number, some, a mask, or all
R = TypeVar("R")


class MazeVectorEnv(BaseEnv, VectorEnv[Any, Any, Any]):
    """Many mazes. `gym.make_vec` builds it; docs/env.md lists the options."""

    metadata = METADATA
    groups: tuple[slice, ...]  # the envs that `send` and `recv` step together
    autoreset_mode: AutoresetMode

    def __init__(self, name: str, num_envs: int = 1, **options: Any) -> None:
        own = {key: options.pop(key) for key in VECTOR_DEFAULTS if key in options}
        shared = read_options(name, options, also_valid=VECTOR_DEFAULTS)
        self._attributes: dict[str, list[Any]] = {}
        self._make(shared, read_vector_options(num_envs, own, shared))

    def _build(self, options: Options, *more: Any) -> None:
        vector: VectorOptions = more[0]
        self._choice = self._configure(options, vector.count, max(vector.threads, vector.workers))
        self.num_envs, self._vector = vector.count, vector
        self.groups = self._slices = vector.groups
        self.autoreset_mode = self.metadata["autoreset_mode"] = vector.autoreset_mode
        self.single_observation_space = self._space_of(self._boxes)
        self.single_action_space = self._actions.space
        self.observation_space = self._space_of(
            {name: batched(box, vector.count) for name, box in self._boxes.items()}
        )
        self.action_space = gym.vector.utils.batch_space(self._actions.space, vector.count)
        self._in_flight: dict[int, Frames] = {}
        self._notice = WaitNotice(options, max(vector.workers, 1))
        self._twin: Twin | None = None
        self._connect()

    def _connect(self) -> None:
        kind = WorkerPool if self._vector.workers else LocalHost
        self._host: Host = kind(self._options, self._vector, self._choice)
        self._groups = self._host.groups

    @exclusive
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Observed:
        """Env i is seeded `seed + i`. `options` takes `reset_mask` and the single env's options."""
        starts = read_starts(self._options, self._mix, self._seeds(seed), options, is_vector=True)
        if len(starts) < self.num_envs:
            self._require_idle()
            if not self._has_started:
                raise gym.error.ResetNeeded("The first reset must include every env.")
        self._drop_steps()
        self._deal(starts, lambda group, own: group.reset(own))
        self._has_started = True
        was_reset = np.zeros(self.num_envs, bool)
        was_reset[[start.env for start in starts]] = True
        return self._observed(was_reset)

    @exclusive
    def step(self, actions: Any) -> Stepped:
        self._require_started()
        self._require_idle()
        controls = self._actions.controls(actions, self.num_envs)
        self._require_running(self._groups)
        frames = self._frames_for(slice(0, self.num_envs))
        self._is_unsettled = True
        for number, envs in enumerate(self.groups):
            self._start(number, controls[envs], _rows(frames, envs))
        finals = [(envs.start, self._finish(number)) for number, envs in enumerate(self.groups)]
        return self._stepped(frames, self._outcomes(), finals)

    @exclusive
    def send(self, actions: Any, group: int = 0) -> None:
        """Start a step of the envs `groups[group]`, and return without waiting for it."""
        self._require_started()
        if whole_number("group", group, 0, len(self.groups) - 1) in self._in_flight:
            raise UsageError(f"Group {group} is already stepping: call recv({group}) first.")
        envs = self.groups[group]
        controls = self._actions.controls(actions, envs.stop - envs.start)
        self._require_running([self._groups[group]])
        self._is_unsettled = True
        self._start(group, controls, self._frames_for(envs))
        self._is_unsettled = False

    @exclusive
    def recv(self, group: int = 0) -> Stepped:
        """Wait for the step that `send` started, and return what `step` would for that group."""
        if whole_number("group", group, 0, len(self.groups) - 1) not in self._in_flight:
            raise UsageError(f"Group {group} is not stepping: call send(actions, {group}) first.")
        frames, self._is_unsettled = self._in_flight[group], True
        finals = self._finish(group)
        return self._stepped(frames, self._groups[group].outcomes, [(0, finals)])

    @exclusive
    def render(self) -> Any:
        if self.render_mode == "human":
            return self._show(self._as_single(0).view(*WINDOW_SIZE))
        if self.render_mode is None:
            return self._warn_of_no_render_mode()
        size = self._options.width, self._options.height
        return tuple(self._as_single(env).view(*size) for env in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if not self._is_closed:
            with self._lock:
                self._is_closed = True
                self._host.close()
                self._close_window()
                if self._twin:
                    self._twin.close()

    @exclusive
    def set_next(
        self,
        env: Envs = None,
        *,
        level: int | None = None,
        task: TaskLike | int | None = None,
        map: MapLike | None = None,
    ) -> None:
        """Choose what these envs play at their next reset. A task stays until it is changed."""
        chosen = np.arange(self.num_envs) if env is None else np.atleast_1d(env)
        if chosen.dtype == bool and chosen.shape == (self.num_envs,):
            chosen = np.flatnonzero(chosen)
        self._set_next([self._checked(each) for each in chosen.tolist()], level, task, map)

    @exclusive
    def set_pose(
        self, x: float, y: float, yaw: float, env: int = 0, *, pitch: float = 0.0
    ) -> Observed:
        """Put one env's agent at rest at (x, y) in cells. Returns as `reset` does."""
        self._change(env, lambda single: single.set_pose(x, y, yaw, pitch=pitch))
        return self._observed()

    @exclusive
    def layout(self, env: int = 0, *, colours: bool = False) -> str:
        """One env's level as a text map."""
        return self._as_single(env).layout(colours=colours)

    @exclusive
    def map_offset(self, env: int = 0) -> tuple[int, int]:
        """What an added outer wall has added to one env's x and y."""
        return self._as_single(env).map_offset()

    @exclusive
    def entities(self, env: int = 0) -> list[Entity]:
        """One env's goal, objects and shut doors."""
        return self._as_single(env).entities()

    def level_stats(self) -> dict[str, float]:
        """`hits`, `misses` and `wait_seconds`, summed over workers."""
        return dict(self._host.stats)

    @exclusive
    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a single env's method on each env, or read its attribute."""
        return tuple(self._call_one(env, name, *args, **kwargs) for env in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    @exclusive
    def set_attr(self, name: str, values: Any) -> None:
        """Keep a value of your own for each env: one for all, or a list or tuple of them."""
        if hasattr(self._single(), name):
            raise UsageError(f"{name} is fixed when the envs are made, and cannot be set.")
        each = list(values) if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise UsageError(f"There are {len(each)} values of {name} for {self.num_envs} envs.")
        self._attributes[name] = each

    @exclusive
    def _call_one(self, env: int, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name == "close":
            raise UsageError("The envs of a batch close together: call the batch's close().")
        if name in self._attributes:
            value = self._attributes[name][env]
        elif name in ("spec", "render_mode", "level_stats"):
            value = getattr(self, name)
        elif callable(value := getattr(self._single(), name)):
            return self._change(env, lambda _: value(*args, **kwargs))
        return value(*args, **kwargs) if callable(value) else value

    def _single(self) -> Twin:
        self._twin = self._twin or Twin(self._options)
        self._twin._take_up(self._mix.tasks)
        return self._twin

    def _as_single(self, env: int) -> Twin:
        self._require_started()
        self._require_idle()
        env, single = self._checked(env), self._single()
        number = next(n for n, envs in enumerate(self.groups) if env < envs.stop)
        self._is_unsettled = True
        single.adopt(*self._groups[number].capture([env - self.groups[number].start]))
        self._is_unsettled = False
        return single

    def _change(self, env: int, change: Callable[[Twin], R]) -> R:
        result = change(single := self._as_single(env))
        saved, tasks = single.captured()
        self._take_up(tasks)
        self._restore([(env, saved)])
        return result

    def _checked(self, env: object) -> int:
        return whole_number("env", env, 0, self.num_envs - 1)

    def _seeds(self, seed: Any) -> list[int | None]:
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, list | tuple | np.ndarray):
            if len(seed) != self.num_envs:
                raise UsageError(f"There are {len(seed)} seeds for {self.num_envs} envs.")
            seeds = [checked_seed(each) for each in seed]
        elif (first := checked_seed(seed)) is not None:
            super().reset(seed=first)
            seeds = list(range(first, first + self.num_envs))
        if not self._has_started:
            seeds = [int(self.np_random.integers(1 << 63)) if s is None else s for s in seeds]
        return seeds

    def _settle(self) -> None:
        self._in_flight.clear()
        self._has_started &= self._host.settle()
        if self._host.is_spent:
            self._connect()
            for task in self._mix.tasks[len(self._options.tasks) :]:
                for group in self._groups:
                    group.add_task(task)
            self._set_next_tasks(self._mix.next_tasks)

    def _require_idle(self, env: int | None = None) -> None:
        for group in self._in_flight:
            if env is None or self.groups[group].start <= env < self.groups[group].stop:
                raise UsageError(f"Group {group} is still stepping: call recv({group}) first.")

    def _drop_steps(self) -> None:
        self._is_unsettled = True
        for group in list(self._in_flight):
            self._finish(group)
        self._is_unsettled = False

    def _as_given(self, batch: np.ndarray) -> np.ndarray:
        return batch

    def _require_running(self, groups: Sequence[Group]) -> None:
        if self._vector.autoreset_mode is AutoresetMode.DISABLED and any(
            (group.outcomes["terminated"] | group.outcomes["truncated"]).any() for group in groups
        ):
            raise gym.error.ResetNeeded(
                'Autoreset is disabled and an episode has ended: reset(options={"reset_mask": …}).'
            )

    def _frames_for(self, envs: slice) -> Frames:
        if not self._vector.copy:
            return _rows(self._host.frames, envs)
        return self._host.lender.lend(envs) or new_frames(self._boxes, envs.stop - envs.start)

    def _start(self, group: int, controls: np.ndarray, frames: Frames) -> None:
        at_once = self._vector.autoreset_mode is AutoresetMode.SAME_STEP
        self._groups[group].start_step(controls, frames, at_once)
        self._in_flight[group] = frames

    def _finish(self, group: int) -> Finals | None:
        del self._in_flight[group]
        return self._groups[group].finish_step()

    def _outcomes(self) -> np.ndarray:
        if len(self._groups) == 1:
            return self._groups[0].outcomes
        return np.concatenate([group.outcomes for group in self._groups])

    def _observed(self, mask: np.ndarray | bool = True) -> Observed:
        frames, self._is_unsettled = self._frames_for(slice(0, self.num_envs)), True
        for group, envs in zip(self._groups, self.groups, strict=True):
            group.observe(_rows(frames, envs))
        observation, *_, info = self._stepped(frames, self._outcomes(), [], mask)
        return observation, info

    def _stepped(
        self,
        frames: Frames,
        outcomes: np.ndarray,
        finals: list[tuple[int, Finals | None]],
        mask: np.ndarray | bool = True,
    ) -> Stepped:
        """`finals` pairs each group's with the place of its first env among `outcomes`."""
        self._is_unsettled = False
        info = vector_info(outcomes, mask, self._mix)
        if found := [(first, each) for first, each in finals if each]:
            last = np.zeros_like(outcomes)
            observations = np.full(len(outcomes), None, object)
            for first, (envs, final_frames, final_outcomes) in found:
                last[first + envs] = final_outcomes
                for row, env in enumerate(envs):
                    observations[first + env] = self._one_observation(final_frames, row)
            ended = last["terminated"] | last["truncated"]
            info |= {"final_obs": observations, "_final_obs": ended}
            info |= {"final_info": vector_info(last, ended, self._mix), "_final_info": ended.copy()}
        self._notice.check(self._host.stats)
        if self.render_mode == "human" and not self._in_flight:
            self.render()
        reward, terminated, truncated = (
            outcomes[field].copy() for field in ("reward", "terminated", "truncated")
        )
        return frames["rgb"] if self._is_plain else frames, reward, terminated, truncated, info


def _rows(frames: Frames, envs: slice) -> Frames:
    return {name: array[envs] for name, array in frames.items()}
