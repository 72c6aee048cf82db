"""What the single and the vector env have in common: all but `reset` and `step`."""

import abc
import contextlib
import dataclasses
import functools
import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike

from mazelab.catalog import PREFIX
from mazelab.env import inspector, snapshot
from mazelab.env.actions import Actions, read_destinations
from mazelab.env.backend import Backend, LocalBackend
from mazelab.env.batch import Batch
from mazelab.env.cache_warning import CacheMissWarning
from mazelab.env.inspector import Entity
from mazelab.env.observations import Info, Spaces, name_touched
from mazelab.env.options import RENDER_MODES, Options, level_number
from mazelab.env.schedule import ResetRequest, TaskSet
from mazelab.env.window import Window
from mazelab.env.workers.pool import WorkerPool
from mazelab.errors import UsageError
from mazelab.level.textmap import MapLike
from mazelab.render.choice import choose
from mazelab.sim.state import TICKS_PER_SECOND
from mazelab.support.checks import whole_number
from mazelab.support.processes import interrupts_deferred
from mazelab.task.definition import Task
from mazelab.task.load import TaskLike

log = logging.getLogger(__name__)

METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 15}
WINDOW_SIZE = 640, 480

Observed = tuple[Any, Info]  # The observation is an array or a dict, as `observations` decides.
Envs = int | Sequence[int] | np.ndarray | None  # a number, some, a mask, or all

E = TypeVar("E", bound="BaseEnv")
P = ParamSpec("P")
R = TypeVar("R")


def exclusive(method: Callable[Concatenate[E, P], R]) -> Callable[Concatenate[E, P], R]:
    """For public methods: one thread at a time, and first recover from any interruption."""

    @functools.wraps(method)
    def call(self: E, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            if self._is_closed:
                raise UsageError("This env has been closed.")
            if self._needs_recovery:
                self._recover()
            return method(self, *args, **kwargs)

    return call


class BaseEnv(abc.ABC):
    """The methods that take `env` answer for that one of a batch. A single env is env 0."""

    renderer: str  # what "auto" resolved to
    action_names: tuple[str, ...]
    action_table: np.ndarray | None  # DeepMind Lab's 7 numbers for each discrete action
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy in pixels

    _is_closed = True  # until it is built, since Gymnasium may close one whose options were refused
    _spec: EnvSpec | None = None
    _window: Window | None = None
    # A copy of the env makes these anew.
    _UNCOPIED: tuple[str, ...] = ("_lock", "_window", "_backend", "_cache_warning", "_in_flight")

    def __init__(self, options: Options) -> None:
        self._options, self._tasks = options, TaskSet(options)
        self._actions = Actions(options.action_set)
        self._is_rgb_alone = list(self._tasks.spaces) == ["rgb"]
        self.render_mode = options.render_mode
        self.metadata = METADATA | {"render_fps": TICKS_PER_SECOND / options.action_repeat}
        self.action_names = options.action_set.names
        self.action_table = np.array(options.action_set.rows) if self.action_names else None
        self.intrinsics = options.render_config.intrinsics
        self._open()

    @property
    def tasks(self) -> tuple[str, ...]:
        """The name of each task so far. `info["task"]` is a place in this."""
        return tuple(task.label for task in self._tasks.tasks)

    @property
    def max_episode_steps(self) -> int:
        return self._options.step_limit(self._tasks.longest)

    @property
    def spec(self) -> EnvSpec | None:
        if self._spec:
            self._spec.max_episode_steps = self.max_episode_steps
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, kwargs=dict(spec.kwargs))
        # gym.make keeps max_episode_steps from the env, for a wrapper that can only cut episodes
        # short. Its variables are the one place where the env can learn what was asked for.
        caller = sys._getframe(1)
        is_maker = caller.f_code in (gym.make.__code__, gym.make_vec.__code__)
        if self._spec and is_maker and caller.f_locals["env"] is self:
            steps = _find_step_limit(caller.f_locals, self._options, self._tasks.longest)
            self._options = self._options.with_step_limit(steps)
            self._backend.call_all(Batch.set_step_limit, steps)
            self._spec.kwargs.pop("max_episode_steps", None)
            self._spec.kwargs |= {} if steps is None else {"max_episode_steps": steps}

    @exclusive
    def get_state(self) -> bytes:
        """A snapshot of every episode, its level and its random state."""
        return self._capture(range(self._options.num_envs))

    @exclusive
    def set_state(self, state: bytes) -> Observed:
        """Restore a snapshot, or copy a single env's into every env. Returns as `reset` does."""
        self._restore(state, range(self._options.num_envs))
        self._has_started = True
        return self._observe()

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
        tasks, count = self._tasks, self._options.num_envs
        chosen = np.arange(count) if env is None else np.atleast_1d(env)
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        envs = [self._check_env(each) for each in chosen.tolist()]
        level = None if level is None else level_number(level)
        given = None if task is None else tasks.find(task)

        numbers = {env: given[0] if given else tasks.next_tasks[env] for env in envs}
        plans = {  # A map is read with each task's own marks.
            number: tasks.read_map(map, given[1] if given else tasks.tasks[number])
            for number in set(numbers.values())
            if map is not None
        }
        if given and given[0] == len(tasks.tasks):
            self._add_task(given[1])
        requests = {e: ResetRequest(None, level, plans.get(n), 0, n) for e, n in numbers.items()}
        with interrupts_deferred(), self._changing():  # `_tasks` must agree with the batches.
            self._backend.call(Batch.set_next, requests)
            for env, number in numbers.items():
                tasks.next_tasks[env] = number

    @exclusive
    def set_pose(
        self, x: float, y: float, yaw: float, env: int = 0, *, pitch: float = 0.0
    ) -> Observed:
        """Put the agent at rest at (x, y) in cells. Returns as `reset` does."""
        self._check_idle()
        self._ask(inspector.set_pose, env, x, y, yaw, pitch)
        return self._observe()

    @exclusive
    def shortest_path_action(self, to: ArrayLike | None = None) -> Any:
        """What the reference agent, which knows the map, would do now.

        With `to`, it heads for that (x, y) in cells. A batch also takes a row for each env, where
        NaN leaves an env to its task.
        """
        self._check_started()
        self._check_idle()
        places = None if to is None else read_destinations(to, self._options.num_envs)
        with self._changing():
            steering = self._backend.call_all(Batch.steer, self._actions.finest_turn, places)
        wanted = np.concatenate(steering)
        if places is not None and (is_stuck := np.isnan(wanted[:, 0])).any():
            env = int(is_stuck.argmax())
            whose = f" in env {env}" * (len(places) > 1)
            raise UsageError(
                f"There is no way to ({places[env, 0]:g}, {places[env, 1]:g}){whose}: it is in a "
                "wall, outside the level, or cut off by walls or shut doors."
            )
        return self._unbatch(self._actions.closest_to(wanted))

    @exclusive
    def layout(self, env: int = 0, *, colours: bool = False) -> str:
        """The level as a text map, with every candidate spawn and goal marked."""
        return self._ask(inspector.text_map, env, colours)

    @exclusive
    def map_size(self, env: int = 0) -> tuple[int, int]:
        """The level's width and height in cells, with its outer wall."""
        return self._ask(inspector.map_size, env)

    @exclusive
    def map_offset(self, env: int = 0) -> tuple[int, int]:
        """What an added outer wall has added to x and to y, beside the user's own map."""
        return self._ask(inspector.map_offset, env)

    @exclusive
    def entities(self, env: int = 0) -> list[Entity]:
        """The goal, objects and shut doors as they are now: name, x, y and reward."""
        return self._ask(inspector.entities, env)

    @exclusive
    def view(self, width: int, height: int, env: int = 0) -> np.ndarray:
        """What the agent sees, at any size."""
        return self._ask(inspector.view, env, width, height)

    @exclusive
    def top_down(self, width: int, height: int, env: int = 0) -> np.ndarray:
        """The map from above, at any size."""
        return self._ask(inspector.top_down, env, width, height)

    @exclusive
    def render(self) -> Any:
        if self.render_mode is None:
            warnings.warn('render() needs a render_mode: "rgb_array" or "human".', stacklevel=3)
            return None
        if self.render_mode == "human":
            frame = self.view(*WINDOW_SIZE)
            self._window = self._window or Window(*WINDOW_SIZE, self.metadata["render_fps"])
            return self._window.show(frame)
        self._check_started()
        self._check_idle()
        with self._changing():
            frames = self._backend.call_all(Batch.draw_rgb)
        return self._unbatch(tuple(frame for shard in frames for frame in shard))

    def touched_names(self, info: Info) -> np.ndarray:
        """For each env of this `info`, what its step touched: "goal", "apple,lava" or ""."""
        bits, tasks = np.asarray(info["touched_bits"], np.uint8), np.asarray(info["task"])
        names = np.full(tasks.shape, "", object)
        for at in map(tuple, np.argwhere(bits.any(axis=-1))):
            names[at] = name_touched(self._tasks.tasks[tasks[at]], bits[at])
        return names.astype(str)

    def level_stats(self) -> dict[str, float]:
        """Levels read from the cache (`hits`) and compiled (`misses`), and `wait_seconds`."""
        return dict(self._backend.level_stats())

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = self.get_state() if self._has_started and not self._is_closed else None
            kept = {name: value for name, value in vars(self).items() if name not in self._UNCOPIED}
            # These need cloudpickle, because a generator may be a lambda.
            code = {name: kept.pop(name, None) for name in ("_options", "_tasks", "_spec")}
            return {"kept": kept, "code": cloudpickle.dumps(code), "state": state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved["kept"] | cloudpickle.loads(saved["code"]))
        self._open()
        if saved["state"] is not None:
            self.set_state(saved["state"])

    @abc.abstractmethod
    def _observe(self) -> Observed: ...

    @abc.abstractmethod
    def _unbatch(self, batch: Any) -> Any:
        """A value for each env, as this kind of env returns it."""

    def _open(self) -> None:
        self._lock = threading.RLock()
        self._connect()
        self._is_closed = self._needs_recovery = False

    def _connect(self) -> None:
        """Make the batches, with the tasks so far and no episodes."""
        options, tasks = self._options, self._tasks
        pixels = options.num_envs * options.width * options.height
        cores = max(options.threads, options.workers)
        renderer = "cpu" if options.render_config.is_traced else options.renderer
        choice = choose(renderer, options.device, pixels, cores)
        log.info("Drawing with %s: %s. %s", choice.name, choice.reason, choice.devices or "")
        self.renderer = choice.name
        self._has_started = False
        self._in_flight: dict[int, Any] = {}  # the frames of each group that is stepping
        self._cache_warning = CacheMissWarning(options)
        self._backend: Backend = (WorkerPool if options.workers else LocalBackend)(options, choice)
        for task in tasks.tasks[len(options.tasks) :]:
            self._backend.call_all(Batch.add_task, task)
        changed = {
            env: n for env, n in enumerate(tasks.next_tasks) if n != env % len(options.tasks)
        }
        self._backend.call(Batch.set_next, {e: ResetRequest(task=n) for e, n in changed.items()})

    def _close(self) -> None:
        if not self._is_closed:
            with self._lock:
                self._is_closed = True
                self._backend.close()
                if self._window:
                    self._window.close()

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        """Surrounds all work on the batches. If it is cut short, the next call recovers."""
        self._needs_recovery = True
        yield
        self._needs_recovery = False

    def _recover(self) -> None:
        with self._changing():
            self._in_flight.clear()
            if not self._backend.recover():
                self._backend.close()
                self._connect()

    def _reset(self, requests: Mapping[int, ResetRequest]) -> None:
        self._drop_steps()
        with self._changing():
            self._backend.call(Batch.reset, requests)
        self._has_started = True

    def _drop_steps(self) -> None:
        with self._changing():
            while self._in_flight:
                self._backend.finish_step(self._in_flight.popitem()[0])

    def _add_task(self, task: Task) -> None:
        self._check_idle()
        with interrupts_deferred(), self._changing():  # Every batch must number the tasks alike.
            self._backend.call_all(Batch.add_task, task)
            self._tasks.add(task)

    def _capture(self, envs: Sequence[int]) -> bytes:
        self._check_started()
        self._check_idle()
        with self._changing():
            shards = self._backend.call(Batch.capture, dict.fromkeys(envs))
        return snapshot.encode([env for own in shards for env in own], self._options, self._tasks)

    def _restore(self, state: bytes, envs: Sequence[int]) -> None:
        saved, added = snapshot.decode(state, self._options, self._tasks)
        if len(saved) not in (1, len(envs)):
            wanted = f"not {len(envs)} or 1" if len(envs) > 1 else "and this is a single one"
            raise UsageError(f"The snapshot holds {len(saved)} envs, {wanted}.")
        self._drop_steps()
        for task in added:
            self._add_task(task)
        states = dict(zip(envs, saved * (len(envs) // len(saved)), strict=True))
        with self._changing():
            self._backend.call(Batch.restore, states)
            for env, each in states.items():
                self._tasks.next_tasks[env] = int(each.state.agent["next_task"][0])

    def _ask(self, question: Callable[..., R], env: int, *args: Any) -> R:
        self._check_started()
        arguments = {self._check_env(env): args}
        with self._changing():
            (answer,) = self._backend.call(inspector.ask, arguments, question)
        if isinstance(answer, UsageError):
            raise answer
        return answer

    def _check_started(self) -> None:
        if not self._has_started:
            raise gym.error.ResetNeeded("Call reset() or set_state() first.")

    def _check_idle(self, env: int | None = None) -> None:
        """Refuse while this env, or any, is between `send` and `recv`."""
        for group in self._in_flight:
            members = self._options.groups[group]
            if env is None or members.start <= env < members.stop:
                raise UsageError(f"Group {group} is still stepping: call recv({group}) first.")

    def _check_env(self, env: object) -> int:
        number = whole_number("env", env, 0, self._options.num_envs - 1)
        self._check_idle(number)
        return number

    def _space_of(self, spaces: Spaces) -> gym.Space[Any]:
        return spaces["rgb"] if self._is_rgb_alone else gym.spaces.Dict(dict(spaces))

    def _select(self, frames: Mapping[str, np.ndarray], row: int) -> Any:
        """One env's observation."""
        if self._is_rgb_alone:
            return frames["rgb"][row]
        return {name: array[row] for name, array in frames.items()}


def _find_step_limit(call: Mapping[str, Any], options: Options, longest: Task) -> Any:
    """The `max_episode_steps` that a call of `gym.make` or `gym.make_vec` asks for, or None."""
    given = call["kwargs"]
    source = call["id"] if isinstance(call["id"], EnvSpec) else call["env_spec"]
    if (asked := call.get("max_episode_steps", given.get("max_episode_steps"))) is not None:
        return None if asked == -1 else asked
    limit = source.max_episode_steps
    if limit is None or "max_episode_steps" in source.kwargs or not source.id.startswith(PREFIX):
        return limit or source.kwargs.get("max_episode_steps")
    # An env's spec reports its length even when nobody set one.
    own_length = options.with_step_limit(None).step_limit(longest)
    if limit != own_length and (changed := given.keys() & {"seconds", "action_repeat", "task"}):
        raise UsageError(
            f"This spec ends episodes after {limit} steps, but {min(changed)}= makes them "
            f"{own_length} steps long. Pass max_episode_steps=-1 too, or make the env from its id."
        )
    return None if limit == own_length else limit
