"""A task's rules and objects: as a task file gives them, and as kernels read them."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mazelab.level.plan import CELL, PLAIN
from mazelab.scene import SHAPES, Sprite
from mazelab.sim.state import HIDDEN
from mazelab.support.checks import bounded, chosen

TICKS_PER_SECOND = 60
MAX_REWARD = 1e6
MIN_SECONDS, MAX_SECONDS = 0.05, 1e6
MAX_OBJECTS = 64  # a bit for each in what a step touched

# What object categories are drawn from. A new shape must not change these.
CATEGORY_SHAPES = tuple(range(SHAPES.index("hat"), SHAPES.index("mushroom") + 1))

TOUCHES = ("vanish", "stay", "respawn", "end", "unlock")
VANISHES, STAYS, RESPAWNS, ENDS, UNLOCKS = range(len(TOUCHES))
_CUE_BRIGHTNESS = 0.7  # as in Memory Maze


def _reward(default: float) -> float:
    return bounded(default, -MAX_REWARD, MAX_REWARD)


@dataclass(frozen=True)
class Rules:
    """A task file's `[rules]` table."""

    seconds: float = bounded(120.0, MIN_SECONDS, MAX_SECONDS)
    goal_reward: float = _reward(10.0)
    good_reward: float = _reward(1.0)
    bad_reward: float = _reward(-1.0)
    key_reward: float = _reward(1.0)
    door_reward: float = _reward(1.0)
    step_reward: float = _reward(0.0)
    min_goal_distance: int = bounded(0, 0, 65_025)
    object_share: float = bounded(1.0, 0, 1)
    object_categories: int = bounded(0, 0, len(CATEGORY_SHAPES))
    pickups_to_end: int = bounded(0, 0, 65_025)
    goal_ends_episode: bool = False
    redraw_doors: bool = False
    cue_seconds: float = bounded(0.0, 0, MAX_SECONDS)  # 0 shows the cue all the time
    movement: str = chosen("walk", "roll")  # as in DeepMind Lab, or as in Memory Maze

    @property
    def rolls(self) -> bool:
        return self.movement == "roll"


@dataclass(frozen=True)
class Object:
    """A task file's `[objects.X]` table."""

    mark: str
    name: str
    sprite: Sprite
    is_visible: bool
    reach: float
    touch: str
    reward: float
    unlocks: int = PLAIN  # a door style
    is_target: bool = False
    wrong_reward: float | None = None  # for a target that is not cued; None leaves it untouched
    count: int = 0  # placed at random in a level that has no such mark


_OBJECT = np.dtype(
    [
        *((name, float) for name in ("reach", "reward", "wrong_reward")),
        *((name, int) for name in ("mark", "shape", "sprite", "touch", "unlocks", "count", "cue")),
    ]
)
RULES = np.dtype(
    [
        *((field.name, field.type) for field in dataclasses.fields(Rules) if field.type is not str),
        *((name, int) for name in ("tick_limit", "cue_ticks", "object_count")),
        ("rolls", bool),
        ("has_targets", bool),
        ("objects", _OBJECT, MAX_OBJECTS),
    ],
    align=True,
)


def ticks_in(seconds: float) -> int:
    return round(seconds * TICKS_PER_SECOND)


def as_record(
    rules: Rules,
    objects: Sequence[Object],
    tick_limit: int,
    sprites: Sequence[Sprite],
) -> np.ndarray:
    """An array of one `RULES`. `sprites` must hold those of the visible objects."""
    record = np.zeros(1, RULES)
    values = dataclasses.asdict(rules) | {
        "tick_limit": tick_limit,
        "cue_ticks": math.ceil(rules.cue_seconds * TICKS_PER_SECOND),
        "object_count": len(objects),
        "has_targets": any(each.is_target for each in objects),
        "rolls": rules.rolls,
    }
    for name in values.keys() & set(RULES.names or ()):
        record[name] = values[name]
    for number, each in enumerate(objects):
        record["objects"][0, number] = (
            each.reach * CELL,
            each.reward,
            math.nan if each.wrong_reward is None else each.wrong_reward,
            ord(each.mark),
            SHAPES.index(each.sprite.shape),
            1 + sprites.index(each.sprite) if each.is_visible else HIDDEN,
            TOUCHES.index(each.touch),
            each.unlocks,
            each.count,
            _cue(each),
        )
    return record


def _cue(target: Object) -> int:
    """The border's RGBA bytes; 0 for an object that is no target."""
    if not (target.is_target and target.sprite.colour):
        return 0
    dimmed = [int(_CUE_BRIGHTNESS * channel) for channel in target.sprite.colour]
    return int.from_bytes(bytes([*dimmed, 255]), "little")
