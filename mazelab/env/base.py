"""What the single and the vector env have in common."""

import abc
import dataclasses
import functools
import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from mazelab.env import snapshot
from mazelab.env.actions import Actions
from mazelab.env.batch import Group
from mazelab.env.mix import Mix
from mazelab.env.options import RENDER_MODES, Options, level_number, warn_if_longer
from mazelab.env.resets import Start
from mazelab.env.snapshot import Saved
from mazelab.env.spaces import Boxes, observation_boxes
from mazelab.env.window import Window
from mazelab.errors import UsageError
from mazelab.level.plan import Plan
from mazelab.level.textmap import MapLike
from mazelab.render.choice import RendererChoice, choose
from mazelab.render.renderer import Frames
from mazelab.sim.state import TICKS_PER_SECOND
from mazelab.support.processes import interrupts_deferred
from mazelab.task.definition import Task

log = logging.getLogger(__name__)

METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 15}
WINDOW_SIZE = 640, 480

Observation = Any  # an array or a dict of them, as `observations` decides
Info = dict[str, Any]
Observed = tuple[Observation, Info]

E = TypeVar("E", bound="BaseEnv")
P = ParamSpec("P")
R = TypeVar("R")


def exclusive(method: Callable[Concatenate[E, P], R]) -> Callable[Concatenate[E, P], R]:
    """For public methods: one thread at a time, and first settle whatever was interrupted."""

    @functools.wraps(method)
    def call(self: E, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            if self._is_closed:
                raise UsageError("This env has been closed.")
            if self._is_unsettled:
                self._settle()
                self._is_unsettled = False
            return method(self, *args, **kwargs)

    return call


class BaseEnv(abc.ABC):
    """`_is_unsettled` is set while the envs change, so it stays set if Ctrl-C cuts that short."""

    renderer: str  # what "auto" resolved to
    action_names: tuple[str, ...]
    action_table: np.ndarray | None  # DeepMind Lab's 7 numbers for each discrete action
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy in pixels

    _groups: Sequence[Group]
    _slices: tuple[slice, ...]  # each group's envs
    _is_closed = True  # until it is built, since Gymnasium may close one whose options were refused
    _spec: EnvSpec | None = None

    @property
    def tasks(self) -> tuple[str, ...]:
        """The name of each task so far. `info["task"]` is a place in this."""
        return tuple(task.label for task in self._mix.tasks)

    @property
    def max_episode_steps(self) -> int:
        return self._options.longest_episode(self._mix.tasks)

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is None:
            self._spec = None
            return
        # gym.make keeps max_episode_steps for its own wrapper. This is the only sight of it.
        maker = sys._getframe(1)
        if maker.f_code is gym.make.__code__:
            warn_if_longer(maker.f_locals.get("max_episode_steps"), self.max_episode_steps)
        self._spec = dataclasses.replace(spec, max_episode_steps=self.max_episode_steps)

    @exclusive
    def get_state(self) -> bytes:
        """A snapshot of every episode, its level and its random state."""
        self._require_started()
        self._require_idle()
        envs = [s for group in self._groups for s in group.capture(range(len(group.outcomes)))]
        return snapshot.encode(envs, self._options, self._mix)

    @exclusive
    def set_state(self, state: bytes) -> Observed:
        """Restore a snapshot, or copy a single env's into every env. Returns as `reset` does."""
        envs, added = snapshot.decode(state, self._options, self._mix)
        count = self._slices[-1].stop
        if len(envs) not in (1, count):
            wanted = f"not {count} or 1" if count > 1 else "and this is a single one"
            raise UsageError(f"The snapshot holds {len(envs)} envs, {wanted}.")
        self._drop_steps()
        for task in added:
            self._add_task(task)
        self._restore(list(enumerate(envs * (count // len(envs)))))
        self._has_started = True
        return self._observed()

    @exclusive
    def shortest_path_action(self) -> Any:
        """What the reference agent, which knows the map, would do now."""
        self._require_started()
        self._require_idle()
        self._is_unsettled = True
        wishes = np.concatenate([g.steer(self._actions.finest_turn) for g in self._groups])
        self._is_unsettled = False
        return self._as_given(self._actions.closest_to(wishes))

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = self.get_state() if self._has_started and not self._is_closed else None
            # What was made by `_build` is made again, except for the random state of spaces.
            kept = {
                name: value
                for name, value in vars(self).items()
                if name not in self._built
                or (not name.startswith("_") and value is not self._built[name])
                or (isinstance(value, gym.Space) and value._np_random is not None)
            }
            recipe = self._recipe, self._mix.tasks, self._mix.next_tasks
            # cloudpickle, because a generator may be a lambda, and the spec holds it too.
            made = cloudpickle.dumps((recipe, kept.pop("_spec", None)))
            return {"made": made, "kept": kept, "state": state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        (recipe, tasks, next_tasks), self._spec = cloudpickle.loads(saved["made"])
        self._make(*recipe)
        vars(self).update(saved["kept"])
        self._take_up(tasks)
        self._set_next_tasks(next_tasks)
        if saved["state"] is not None:
            self.set_state(saved["state"])

    @abc.abstractmethod
    def _build(self, options: Options, *more: Any) -> None:
        """Construct the env from checked options."""

    @abc.abstractmethod
    def _observed(self) -> Observed: ...

    @abc.abstractmethod
    def _settle(self) -> None:
        """Make the env usable again after an interruption."""

    @abc.abstractmethod
    def _require_idle(self, env: int | None = None) -> None:
        """Refuse while a step of this env, or of any, is on its way."""

    @abc.abstractmethod
    def _drop_steps(self) -> None:
        """Give up the steps that are on their way."""

    @abc.abstractmethod
    def _as_given(self, batch: np.ndarray) -> Any:
        """A value for each env, as this kind of env returns it."""

    def _make(self, options: Options, *more: object) -> None:
        before = set(vars(self))
        self._recipe = options, *more
        self._lock = threading.RLock()
        self._window: Window | None = None
        self._has_started = self._is_unsettled = False
        self._build(options, *more)
        self._is_closed = False
        built = vars(self).keys() - before | {"_built"}
        self._built = {name: None if name[0] == "_" else getattr(self, name) for name in built}

    def _configure(self, options: Options, count: int, cores: int) -> RendererChoice:
        self._options, self._mix = options, Mix(options, count)
        pixels = count * options.width * options.height
        choice = choose(options.renderer, options.devices, pixels, cores)
        log.info("Drawing with %s: %s. %s", choice.name, choice.reason, choice.devices or "")
        self._actions = Actions(options.action_set)
        self._boxes = observation_boxes(options)
        self._is_plain = options.observations == ("rgb",)
        self.renderer = choice.name
        self.render_mode = options.render_mode
        self.metadata = METADATA | {"render_fps": TICKS_PER_SECOND / options.action_repeat}
        self.action_names = options.action_set.names
        self.action_table = np.array(options.action_set.rows) if self.action_names else None
        self.intrinsics = options.render_config.intrinsics
        return choice

    def _set_next(
        self, envs: Iterable[int], level: object, task: object, map: MapLike | None
    ) -> None:
        mix, starts = self._mix, []
        number = None if level is None else level_number(level)
        chosen = None if task is None else mix.find(task)
        plans: dict[int, Plan] = {}  # by task, whose marks it may use
        for env in envs:
            self._require_idle(env)
            place = mix.next_tasks[env] if chosen is None else mix.place_of(chosen)
            if map is not None and place not in plans:
                plans[place] = mix.read_map(map, chosen or mix.tasks[place])
            starts.append(Start(env, level=number, plan=plans.get(place), task=place))
        if chosen and mix.place_of(chosen) == len(mix.tasks):
            self._add_task(chosen)
        self._give_next(starts)

    def _give_next(self, starts: Sequence[Start]) -> None:
        with interrupts_deferred():  # `_mix` must agree with the groups.
            self._deal(starts, lambda group, own: group.set_next(own))
            for start in starts:
                assert start.task is not None
                self._mix.next_tasks[start.env] = start.task

    def _set_next_tasks(self, tasks: Sequence[int]) -> None:
        self._give_next([Start(env, task=task) for env, task in enumerate(tasks)])

    def _add_task(self, task: Task) -> None:
        self._require_idle()
        with interrupts_deferred():  # Every group must number the tasks alike.
            for group in self._groups:
                group.add_task(task)
            self._mix.tasks.append(task)

    def _take_up(self, tasks: Sequence[Task]) -> None:
        """Catch up with a longer list of tasks."""
        for task in tasks[len(self._mix.tasks) :]:
            self._add_task(task)

    def _deal(self, starts: Sequence[Start], give: Callable[[Group, list[Start]], None]) -> None:
        """Give each group its own envs' starts, numbered as it knows them."""
        self._is_unsettled = True
        for group, envs in zip(self._groups, self._slices, strict=True):
            own = [
                s._replace(env=s.env - envs.start)
                for s in starts
                if envs.start <= s.env < envs.stop
            ]
            if own:
                give(group, own)
        self._is_unsettled = False

    def _restore(self, states: Sequence[tuple[int, Saved]]) -> None:
        self._is_unsettled = True
        for group, envs in zip(self._groups, self._slices, strict=True):
            if own := [(env - envs.start, s) for env, s in states if envs.start <= env < envs.stop]:
                group.restore(own)
        for env, each in states:
            self._mix.next_tasks[env] = int(each.state.agent["next_task"][0])
        self._is_unsettled = False

    def _space_of(self, boxes: Boxes) -> gym.Space[Any]:
        return boxes["rgb"] if self._is_plain else gym.spaces.Dict(dict(boxes))

    def _one_observation(self, frames: Frames, row: int) -> Observation:
        if self._is_plain:
            return frames["rgb"][row]
        return {name: array[row] for name, array in frames.items()}

    def _require_started(self) -> None:
        if not self._has_started:
            raise gym.error.ResetNeeded("Call reset() or set_state() first.")

    def _warn_of_no_render_mode(self) -> None:
        warnings.warn('render() needs a render_mode: "rgb_array" or "human".', stacklevel=4)

    def _show(self, frame: np.ndarray) -> None:
        self._window = self._window or Window(*WINDOW_SIZE, self.metadata["render_fps"])
        self._window.show(frame)

    def _close_window(self) -> None:
        window, self._window = self._window, None
        if window:
            window.close()
