"""The rules of a task, as a task file gives them and as kernels read them."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from mazelab._common.checks import bounded
from mazelab.level.plan import LOOKS

FRAMES_PER_SECOND = 60
# What object categories are drawn from. A new shape must not change these.
CATEGORY_LOOKS = tuple(range(LOOKS.index("hat"), LOOKS.index("mushroom") + 1))
_MAX_REWARD = 1e6


@dataclass(frozen=True)
class Rules:
    """A task file's `[rules]` table."""

    seconds: float = bounded(120.0, 0.05, 1e6)
    goal_reward: float = bounded(10.0, -_MAX_REWARD, _MAX_REWARD)
    good_reward: float = bounded(1.0, -_MAX_REWARD, _MAX_REWARD)
    bad_reward: float = bounded(-1.0, -_MAX_REWARD, _MAX_REWARD)
    key_reward: float = bounded(1.0, -_MAX_REWARD, _MAX_REWARD)
    door_reward: float = bounded(1.0, -_MAX_REWARD, _MAX_REWARD)
    min_goal_distance: int = bounded(0, 0, 65_025)
    object_share: float = bounded(1.0, 0, 1)
    object_categories: int = bounded(0, 0, len(CATEGORY_LOOKS))
    pickups_to_end: int = bounded(0, 0, 65_025)
    goal_ends_episode: bool = False
    redraw_doors: bool = False

    @property
    def frames(self) -> int:
        return round(self.seconds * FRAMES_PER_SECOND)

    def as_array(self, action_repeat: int, frame_limit: int) -> np.ndarray:
        values = dataclasses.asdict(self) | {"repeat": action_repeat, "frame_limit": frame_limit}
        return np.array([tuple(values[name] for name in _NAMES)], _DTYPE)


_FIELDS = [(f.name, f.type) for f in dataclasses.fields(Rules)]
_DTYPE = np.dtype([*_FIELDS, ("repeat", int), ("frame_limit", int)], align=True)
_NAMES = _DTYPE.names or ()
