"""The options that single and vector envs share, checked once."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mazelab._common.checks import one_of, whole_number
from mazelab.catalog import CUSTOM, PREFIX
from mazelab.errors import UsageError
from mazelab.level.source import DEFAULT_POOL, MAX_LEVELS, SPLITS, LevelSource
from mazelab.level.store.database import default_cache_dir
from mazelab.render.choice import RENDERERS
from mazelab.render.optics import Optics
from mazelab.render.overlays import NOISY_TVS
from mazelab.sim.actions import ACTION_SETS
from mazelab.sim.simulation import Simulation
from mazelab.task import Task, built_in, custom_task, task_id

OBSERVATIONS = ("rgb", "depth", "segmentation", "top_down", "pose", "velocity")
RENDER_MODES = ("rgb_array", "human")
MIN_FRAME, MAX_FRAME = 8, 2048

_CUSTOM_OPTIONS = ("map", "task", "generator", "generator_name", "generator_version")
_DEFAULTS: dict[str, Any] = {
    "width": 84,
    "height": 84,
    "renderer": "auto",
    "device": None,
    "cache_dir": None,
    "split": "train",
    "num_levels": DEFAULT_POOL,
    "action_set": None,
    "action_repeat": 4,
    "observations": ("rgb",),
    "noisy_tv": None,
    "render_mode": None,
    "max_episode_steps": None,
}


@dataclass(frozen=True)
class Options:
    task: Task
    width: int
    height: int
    renderer: str
    devices: tuple[int, ...]
    cache_dir: Path | None
    split: str
    pool: int
    action_set: str
    action_repeat: int
    observations: tuple[str, ...]
    noisy_tv: str | None
    render_mode: str | None
    frame_limit: int

    @property
    def optics(self) -> Optics:
        return Optics(self.width, self.height, split=self.split)

    def level_source(self) -> LevelSource:
        return LevelSource(self.task.design, self.split)

    def simulation(self, count: int) -> Simulation:
        return Simulation(self.task.rules, count, self.action_repeat, self.frame_limit)


def read_options(name: str, given: dict[str, Any], also_valid: Iterable[str] = ()) -> Options:
    is_custom = name.removeprefix(PREFIX).lower() in (CUSTOM.lower(), "custom")
    for key in given:
        if key in _CUSTOM_OPTIONS and not is_custom:
            raise UsageError(f"{key}= is an option of {PREFIX}{CUSTOM} alone.")
        one_of("option", key, [*_DEFAULTS, *also_valid, *(_CUSTOM_OPTIONS if is_custom else ())])
    if is_custom:
        task = custom_task(**{key: given[key] for key in _CUSTOM_OPTIONS if key in given})
    else:
        task = built_in(task_id(name).removeprefix(PREFIX))

    values = _DEFAULTS | given
    action_set = task.action_set if values["action_set"] is None else values["action_set"]
    repeat = whole_number("action_repeat", values["action_repeat"], 1, 1000)
    frame_limit = task.rules.frames
    if values["max_episode_steps"] not in (None, -1):
        steps = whole_number("max_episode_steps", values["max_episode_steps"], 1)
        frame_limit = min(frame_limit, steps * repeat)
    options = Options(
        task=task,
        width=frame_side("width", values["width"]),
        height=frame_side("height", values["height"]),
        renderer=one_of("renderer", values["renderer"], RENDERERS),
        devices=_devices(values["device"]),
        cache_dir=_cache_dir(values["cache_dir"]),
        split=one_of("split", values["split"], SPLITS),
        pool=whole_number("num_levels", values["num_levels"], 0, MAX_LEVELS) or MAX_LEVELS,
        action_set=one_of("action_set", action_set, ACTION_SETS),
        action_repeat=repeat,
        observations=_observations(values["observations"]),
        noisy_tv=one_of("noisy_tv", values["noisy_tv"], (None, *NOISY_TVS)),
        render_mode=one_of("render_mode", values["render_mode"], (None, *RENDER_MODES)),
        frame_limit=frame_limit,
    )
    _check_combinations(options)
    return options


def frame_side(what: str, value: Any) -> int:
    return whole_number(what, value, MIN_FRAME, MAX_FRAME)


def _check_combinations(options: Options) -> None:
    if options.devices and options.renderer == "cpu":
        raise UsageError('device names a GPU, so it cannot go with renderer="cpu".')
    switchable = ("default", "defaultwithidle")
    if str(options.noisy_tv).endswith("_action") and options.action_set not in switchable:
        raise UsageError(
            f"noisy_tv={options.noisy_tv!r} needs an action that switches the TV, which "
            f"action_set={options.action_set!r} lacks. Valid choices: {', '.join(switchable)}."
        )


def _devices(value: Any) -> tuple[int, ...]:
    numbers = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return tuple(whole_number("device", number, 0) for number in numbers)


def _cache_dir(value: Any) -> Path | None:
    if value is False:
        return None
    if value is None or value is True:
        return default_cache_dir().absolute()
    if not isinstance(value, str | os.PathLike) or value == "":
        raise UsageError(f"cache_dir must be a folder, a level pack or False, not {value!r}.")
    return Path(value).expanduser().absolute()


def _observations(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list | tuple | set | frozenset) and value else [value]
    chosen = {one_of("observation", name, OBSERVATIONS) for name in names}
    return tuple(name for name in OBSERVATIONS if name in chosen)
