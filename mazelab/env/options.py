"""The envs' options, each declared once. docs/env.md explains them."""

import itertools
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from gymnasium.vector import AutoresetMode
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from mazelab.catalog import CUSTOM, PREFIX
from mazelab.errors import UnknownKeywordError, UsageError
from mazelab.level.source import DEFAULT_POOL, MAX_LEVELS, SPLITS, LevelSource
from mazelab.level.store.database import default_cache_dir
from mazelab.render.choice import RENDERERS
from mazelab.render.config import NOISY_TVS, SKIES, RenderConfig
from mazelab.render.looks.choice import check_look
from mazelab.scene import MAX_FRAME, MIN_FRAME
from mazelab.sim.actions import MAX_REPEAT, ActionSet, read_action_set
from mazelab.sim.state import MAX_SECONDS, MIN_SECONDS, ticks_in
from mazelab.support import Schema, available_cores, one_of
from mazelab.support.checks import whole_number
from mazelab.task.definition import Task
from mazelab.task.load import TaskLike, custom_tasks, is_custom, load_task

RENDER_MODES = ("rgb_array", "human")
CUSTOM_OPTIONS = ("map", "task", "generator", "generator_name", "generator_version")

_FROM_TASK = ("action_set", "action_repeat", "width", "height")
_TRIED_BY_TORCHRL = ("frameskip", "from_pixels")
_MAX_LISTED_LEVELS = 10_000_000


def frame_side(what: str, value: object) -> int:
    return whole_number(what, value, MIN_FRAME, MAX_FRAME)


def level_number(value: object) -> int:
    return whole_number("level", value, 0, MAX_LEVELS - 1)


def _choice(name: str, choices: Collection[str | None]) -> PlainValidator:
    return PlainValidator(lambda value: one_of(name, value, choices))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """For an option that takes one value or several."""
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    return value if isinstance(value, tuple) else () if value is None else (value,)


def _read_actions(value: object) -> ActionSet:
    return value if isinstance(value, ActionSet) else read_action_set(value)


def _read_levels(value: Any) -> tuple[int, ...]:
    if value is None:
        return ()
    if not isinstance(value, Collection) or not 1 <= len(value) <= _MAX_LISTED_LEVELS:
        raise UsageError(
            f"levels must list 1 to {_MAX_LISTED_LEVELS:,} level numbers, not {value!r:.60}."
        )
    numbers = tuple(map(level_number, value))
    return tuple(sorted(numbers)) if isinstance(value, set | frozenset) else numbers


def _read_cache_dir(value: object) -> Path | None:
    if value is None or isinstance(value, bool):
        return None if value is False else default_cache_dir().absolute()
    if not isinstance(value, str | os.PathLike) or value == "":
        raise UsageError(f"cache_dir must be a folder, a level pack or False, not {value!r}.")
    return Path(value).expanduser().absolute()


def _read_autoreset_mode(value: Any) -> AutoresetMode:
    word = str(getattr(value, "value", value)).lower().replace("-", "").replace("_", "")
    modes = {mode.value.lower(): mode for mode in AutoresetMode}
    return modes.get(word) or one_of("autoreset_mode", value, [m.value for m in AutoresetMode])


class EnvOptions(Schema):
    """What both envs take. The first four default to the task's own."""

    action_set: Annotated[ActionSet, PlainValidator(_read_actions)]
    action_repeat: int = Field(ge=1, le=MAX_REPEAT)
    width: int = Field(ge=MIN_FRAME, le=MAX_FRAME)
    height: int = Field(ge=MIN_FRAME, le=MAX_FRAME)

    seconds: float | None = Field(None, ge=MIN_SECONDS, le=MAX_SECONDS)
    max_episode_steps: int | None = Field(None, ge=1)
    split: Annotated[str, _choice("split", SPLITS)] = "train"
    num_levels: int = Field(DEFAULT_POOL, ge=0, le=MAX_LEVELS)
    levels: Annotated[tuple[int, ...], PlainValidator(_read_levels)] = ()
    cache_dir: Annotated[Path | None, PlainValidator(_read_cache_dir)] = Field(
        None, validate_default=True
    )

    observations: Annotated[tuple[str, ...], BeforeValidator(_as_tuple)] = ("rgb",)
    frame_stack: int = Field(1, ge=1, le=64)
    grayscale: bool = False
    channels_first: bool = False
    look: Annotated[str, PlainValidator(check_look)] = "default"
    sky: Annotated[str, _choice("sky", SKIES)] = "fixed"
    noisy_tv: Annotated[str | None, _choice("noisy_tv", (None, *NOISY_TVS))] = None

    renderer: Annotated[str, _choice("renderer", RENDERERS)] = "auto"
    device: Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_as_tuple)] = ()
    render_mode: Annotated[str | None, _choice("render_mode", (None, *RENDER_MODES))] = None


class VectorOptions(Schema):
    """What only the vector env takes. A single env has these defaults."""

    num_envs: int = Field(1, ge=1)
    num_threads: int | None = Field(None, ge=1, le=1024)
    num_workers: int = Field(0, ge=0, le=1024)
    num_groups: int = Field(1, ge=1)
    autoreset_mode: Annotated[AutoresetMode, PlainValidator(_read_autoreset_mode)] = (
        AutoresetMode.NEXT_STEP
    )
    copies: bool = Field(True, alias="copy")  # Every pydantic model has a method called `copy`.
    worker_timeout: float = Field(10.0, ge=0.1, le=1e6)


class Options(EnvOptions, VectorOptions):
    """An env's checked options, and what follows from them. `read_options` makes one."""

    tasks: tuple[Task, ...]  # dealt to the envs in turn
    overridden: tuple[str, ...]  # the options that were given in place of the tasks' own

    @property
    def render_config(self) -> RenderConfig:
        scene = self.tasks[0].scene
        return RenderConfig(
            self.width, self.height, scene, self.look, self.sky, self.split, self.noisy_tv
        )

    @property
    def reshapes_rgb(self) -> bool:
        return self.frame_stack > 1 or self.grayscale or self.channels_first

    @property
    def pool(self) -> int:
        """How many levels episodes draw from, unless `levels` lists them."""
        return self.num_levels or MAX_LEVELS

    @property
    def threads(self) -> int:
        return self.num_threads or available_cores()

    @property
    def workers(self) -> int:
        """A worker takes a shard of every group, so more than this would have nothing to do."""
        return min(self.num_workers, self.num_envs // self.num_groups)

    @property
    def groups(self) -> tuple[slice, ...]:
        return split_evenly(slice(0, self.num_envs), self.num_groups)

    def level_source(self, task: Task | None = None) -> LevelSource:
        return LevelSource((task or self.tasks[0]).generator, self.split)

    def tick_limit(self, task: Task) -> int:
        ticks = ticks_in(self.seconds or task.rules.seconds)
        if self.max_episode_steps is None:
            return ticks
        asked = self.max_episode_steps * self.action_repeat
        return min(asked, ticks) if self.seconds else asked

    def step_limit(self, task: Task) -> int:
        return math.ceil(self.tick_limit(task) / self.action_repeat)

    def for_one_env(self) -> Self:
        return self.model_copy(update=dict(VectorOptions.parse({"num_threads": 1})))

    def with_step_limit(self, steps: object) -> Self:
        """The same options with another `max_episode_steps`."""
        limit = None if steps is None else whole_number("max_episode_steps", steps, 1)
        options = self.model_copy(update={"max_episode_steps": limit})
        options._check_length()
        return options

    def check_fit(self, task: Task) -> None:
        """Refuse a task that cannot share a batch with the first."""
        first = self.tasks[0]
        for key in (*(key for key in _FROM_TASK if key not in self.overridden), "scene"):
            if getattr(task, key) != getattr(first, key):
                hint = "give them the same [scene]" if key == "scene" else f"pass {key}= to set it"
                raise UsageError(
                    f"The tasks in a batch share their {key}, but those of {first.name} and "
                    f"{task.name} differ. Use separate batches, or {hint}."
                )
        if task.rules.rolls and self.action_set.can_jump_or_crouch:
            raise UsageError('A ball (movement = "roll") can neither jump nor crouch.')

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        whole_number("num_groups", self.num_groups, 1, self.num_envs)
        if len(self.tasks) > self.num_envs:
            raise UsageError(
                f"A list of {len(self.tasks)} tasks needs at least as many envs, not "
                f"{self.num_envs}. Use gym.make_vec, or change tasks with set_next."
            )
        if self.levels and "num_levels" in self.model_fields_set:
            raise UsageError("Give levels= or num_levels=, not both.")
        if self.device and self.renderer == "cpu":
            raise UsageError('device names a GPU, so it cannot go with renderer="cpu".')
        if self.render_config.is_traced and (self.device or self.renderer == "egl"):
            raise UsageError('The look "memory-maze" is drawn on the CPU alone, not through EGL.')
        if str(self.noisy_tv).endswith("_action") and not self.action_set.can_fire:
            raise UsageError(
                f"noisy_tv={self.noisy_tv!r} needs an action that switches the TV, which this "
                "action_set lacks. Valid choices: default, defaultwithidle, popart, a table that "
                "fires."
            )
        if self.reshapes_rgb and "rgb" not in self.observations:
            raise UsageError(
                'frame_stack, grayscale and channels_first need the "rgb" observation.'
            )
        self._check_length()
        return self

    def _check_length(self) -> None:
        if self.max_episode_steps is None:
            return
        most = math.ceil(ticks_in(self.seconds or MAX_SECONDS) / self.action_repeat)
        if self.seconds and self.max_episode_steps > most:
            raise UsageError(
                f"max_episode_steps={self.max_episode_steps} is longer than "
                f"seconds={self.seconds:g}, which is {most} steps. Give only one of them."
            )
        whole_number("max_episode_steps", self.max_episode_steps, 1, most)


def read_options(name: TaskLike, given: Mapping[str, Any], is_vector: bool = False) -> Options:
    """`name` is anything that `load_task` takes."""
    valid = EnvOptions.keys_allowed() + VectorOptions.keys_allowed() * is_vector
    valid += CUSTOM_OPTIONS if is_custom(name) else ()
    for key in given:
        if key in _TRIED_BY_TORCHRL:  # It tries again without them, on exactly this error.
            raise UnknownKeywordError(f"MazeLab got an unexpected keyword argument {key!r}.")
        if key in CUSTOM_OPTIONS and not is_custom(name):
            raise UsageError(f"{key}= is an option of {PREFIX}{CUSTOM} alone.")
        one_of("option", key, valid)

    values = dict(given)
    custom = {key: values.pop(key) for key in CUSTOM_OPTIONS if key in values}
    tasks = custom_tasks(**custom) if is_custom(name) else (load_task(name),)
    overridden = tuple(key for key in _FROM_TASK if values.get(key) is not None)
    values |= {key: getattr(tasks[0], key) for key in _FROM_TASK if key not in overridden}
    if values.get("max_episode_steps") == -1:  # Gymnasium's word for no limit of its own
        del values["max_episode_steps"]
    return Options.parse(values | {"tasks": tasks, "overridden": overridden})


def split_evenly(whole: slice, parts: int) -> tuple[slice, ...]:
    edges = [whole.start + (whole.stop - whole.start) * part // parts for part in range(parts + 1)]
    return tuple(itertools.starmap(slice, itertools.pairwise(edges)))
