"""The options that single and vector envs share, checked once."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mazelab.catalog import CUSTOM, PREFIX
from mazelab.env.probes import PROBES
from mazelab.errors import UnknownKeywordError, UsageError
from mazelab.level.source import DEFAULT_POOL, MAX_LEVELS, SPLITS, LevelSource
from mazelab.level.store.database import default_cache_dir
from mazelab.render.choice import RENDERERS
from mazelab.render.config import NOISY_TVS, SKIES, RenderConfig
from mazelab.render.looks.choice import check_look
from mazelab.scene import MAX_FRAME, MIN_FRAME
from mazelab.sim.actions import MAX_REPEAT, ActionSet, read_action_set
from mazelab.sim.state import MAX_SECONDS, MIN_SECONDS, ticks_in
from mazelab.support.checks import flag, one_of, real_number, whole_number
from mazelab.task.definition import Task
from mazelab.task.load import custom_tasks, load_task, task_id

OBSERVATIONS = ("rgb", "depth", "segmentation", "top_down", "pose", "velocity", *PROBES)
RENDER_MODES = ("rgb_array", "human")

_CUSTOM_OPTIONS = ("map", "task", "generator", "generator_name", "generator_version")
_FROM_TASK = ("action_set", "action_repeat", "width", "height")
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(_FROM_TASK),
    "renderer": "auto",
    "device": None,
    "cache_dir": None,
    "split": "train",
    "num_levels": DEFAULT_POOL,
    "levels": None,
    "seconds": None,
    "max_episode_steps": None,
    "observations": ("rgb",),
    "frame_stack": 1,
    "grayscale": False,
    "channels_first": False,
    "look": "default",
    "sky": "fixed",
    "noisy_tv": None,
    "render_mode": None,
}
_MAX_STACK = 64
_TRIED_BY_TORCHRL = ("frameskip", "from_pixels")


@dataclass(frozen=True)
class Options:
    tasks: tuple[Task, ...]  # dealt to the envs in turn
    overridden: tuple[str, ...]  # the options that were given in place of the tasks' own
    action_set: ActionSet
    action_repeat: int
    width: int
    height: int
    renderer: str
    devices: tuple[int, ...]
    cache_dir: Path | None
    split: str
    pool: int
    levels: tuple[int, ...]  # drawn from instead of the pool, if there are any
    seconds: float | None
    max_episode_steps: int | None
    observations: tuple[str, ...]
    frame_stack: int
    grayscale: bool
    channels_first: bool
    look: str
    sky: str
    noisy_tv: str | None
    render_mode: str | None

    @property
    def render_config(self) -> RenderConfig:
        scene = self.tasks[0].scene
        return RenderConfig(
            self.width, self.height, scene, self.look, self.sky, self.split, self.noisy_tv
        )

    @property
    def reshapes_rgb(self) -> bool:
        return self.frame_stack > 1 or self.grayscale or self.channels_first

    def level_source(self, task: Task | None = None) -> LevelSource:
        return LevelSource((task or self.tasks[0]).generator, self.split)

    def tick_limit(self, task: Task) -> int:
        ticks = ticks_in(self.seconds or task.rules.seconds)
        return min(ticks, (self.max_episode_steps or ticks) * self.action_repeat)

    def longest_episode(self, tasks: Iterable[Task]) -> int:
        """In steps."""
        return math.ceil(max(map(self.tick_limit, tasks)) / self.action_repeat)

    def check_count(self, envs: int) -> None:
        if len(self.tasks) > envs:
            raise UsageError(
                f"A list of {len(self.tasks)} tasks needs at least as many envs, not {envs}. "
                "Use gym.make_vec, or change tasks with set_next."
            )

    def check_fit(self, task: Task) -> None:
        """Refuse a task that cannot share a batch with the first."""
        first = self.tasks[0]
        for key in (*(key for key in _FROM_TASK if key not in self.overridden), "scene"):
            if getattr(task, key) != getattr(first, key):
                cure = "give them the same [scene]" if key == "scene" else f"pass {key}= to set it"
                raise UsageError(
                    f"The tasks in a batch share their {key}, but those of {first.name} and "
                    f"{task.name} differ. Use separate batches, or {cure}."
                )


def read_options(name: str, given: Mapping[str, Any], also_valid: Iterable[str] = ()) -> Options:
    tasks = _tasks(name, given, [*_DEFAULTS, *also_valid])
    values = _DEFAULTS | dict(given)
    overridden = tuple(key for key in _FROM_TASK if values[key] is not None)
    values |= {key: getattr(tasks[0], key) for key in _FROM_TASK if key not in overridden}
    actions, seconds, steps = (values[k] for k in ("action_set", "seconds", "max_episode_steps"))
    if values["levels"] is not None and "num_levels" in given:
        raise UsageError("Give levels= or num_levels=, not both.")
    options = Options(
        tasks=tasks,
        overridden=overridden,
        action_set=read_action_set(actions) if "action_set" in overridden else actions,
        action_repeat=whole_number("action_repeat", values["action_repeat"], 1, MAX_REPEAT),
        width=frame_side("width", values["width"]),
        height=frame_side("height", values["height"]),
        renderer=one_of("renderer", values["renderer"], RENDERERS),
        devices=_devices(values["device"]),
        cache_dir=_cache_dir(values["cache_dir"]),
        split=one_of("split", values["split"], SPLITS),
        pool=whole_number("num_levels", values["num_levels"], 0, MAX_LEVELS) or MAX_LEVELS,
        levels=_levels(values["levels"]),
        seconds=None
        if seconds is None
        else real_number("seconds", seconds, MIN_SECONDS, MAX_SECONDS),
        max_episode_steps=None
        if steps in (None, -1)
        else whole_number("max_episode_steps", steps, 1),
        observations=_observations(values["observations"]),
        frame_stack=whole_number("frame_stack", values["frame_stack"], 1, _MAX_STACK),
        grayscale=flag("grayscale", values["grayscale"]),
        channels_first=flag("channels_first", values["channels_first"]),
        look=check_look(values["look"]),
        sky=one_of("sky", values["sky"], SKIES),
        noisy_tv=one_of("noisy_tv", values["noisy_tv"], (None, *NOISY_TVS)),
        render_mode=one_of("render_mode", values["render_mode"], (None, *RENDER_MODES)),
    )
    _check_combinations(options)
    warn_if_longer(options.max_episode_steps, options.longest_episode(tasks))
    return options


def frame_side(what: str, value: object) -> int:
    return whole_number(what, value, MIN_FRAME, MAX_FRAME)


def level_number(value: object) -> int:
    return whole_number("level", value, 0, MAX_LEVELS - 1)


def warn_if_longer(max_episode_steps: int | None, steps: int) -> None:
    if (max_episode_steps or 0) > steps:
        warnings.warn(
            f"max_episode_steps={max_episode_steps} can only shorten episodes, which still end "
            f"after {steps} steps. Pass seconds= to lengthen them.",
            stacklevel=4,
        )


def _tasks(name: str, given: Mapping[str, Any], valid: list[str]) -> tuple[Task, ...]:
    is_custom = name.removeprefix(PREFIX).lower() in (CUSTOM.lower(), "custom")
    for key in given:
        if key in _TRIED_BY_TORCHRL:  # It tries again without them, on exactly this error.
            raise UnknownKeywordError(f"MazeLab got an unexpected keyword argument {key!r}.")
        if key in _CUSTOM_OPTIONS and not is_custom:
            raise UsageError(f"{key}= is an option of {PREFIX}{CUSTOM} alone.")
        one_of("option", key, [*valid, *(_CUSTOM_OPTIONS if is_custom else ())])
    if is_custom:
        return custom_tasks(**{key: given[key] for key in _CUSTOM_OPTIONS if key in given})
    return (load_task(task_id(name)),)


def _check_combinations(options: Options) -> None:
    if options.devices and options.renderer == "cpu":
        raise UsageError('device names a GPU, so it cannot go with renderer="cpu".')
    if str(options.noisy_tv).endswith("_action") and not options.action_set.can_fire:
        raise UsageError(
            f"noisy_tv={options.noisy_tv!r} needs an action that switches the TV, which this "
            "action_set lacks. Valid choices: default, defaultwithidle, popart, a table that fires."
        )
    if options.action_set.can_jump_or_crouch and any(task.rules.rolls for task in options.tasks):
        raise UsageError('A ball (movement = "roll") can neither jump nor crouch.')
    if options.reshapes_rgb and "rgb" not in options.observations:
        raise UsageError('frame_stack, grayscale and channels_first need the "rgb" observation.')


def _devices(value: object) -> tuple[int, ...]:
    numbers = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return tuple(whole_number("device", number, 0) for number in numbers)


def _levels(value: object) -> tuple[int, ...]:
    if value is None:
        return ()
    numbers = value.tolist() if isinstance(value, np.ndarray) else value
    numbers = sorted(numbers) if isinstance(numbers, set | frozenset) else numbers
    if not isinstance(numbers, Sequence) or not 1 <= len(numbers) <= 10_000_000:
        raise UsageError(f"levels must list 1 to 10,000,000 level numbers, not {value!r:.60}.")
    return tuple(map(level_number, numbers))


def _cache_dir(value: object) -> Path | None:
    if value is False:
        return None
    if value is None or value is True:
        return default_cache_dir().absolute()
    if not isinstance(value, str | os.PathLike) or value == "":
        raise UsageError(f"cache_dir must be a folder, a level pack or False, not {value!r}.")
    return Path(value).expanduser().absolute()


def _observations(value: object) -> tuple[str, ...]:
    names = value if isinstance(value, list | tuple | set | frozenset) and value else [value]
    chosen = {one_of("observation", name, OBSERVATIONS) for name in names}
    return tuple(name for name in OBSERVATIONS if name in chosen)
