"""A task's rules as kernels read them: one record, whose tables say what every entity is and does.

`mazelab.task.compile` fills it in. Lengths are in world units, and times in ticks.
"""

from typing import NamedTuple

import numpy as np

from mazelab.level import plan
from mazelab.scene import SHAPES, Sprite
from mazelab.sim.effects import EFFECTS
from mazelab.sim.movement.rolling import BALL

MAX_OBJECTS, MAX_TRIGGERS, MAX_LOOKS, MAX_POINTS = 64, 192, 512, 1024
MAX_LIFT = 400
MAX_SPEED = 500  # a second. Twice this is still too slow to pass through a thin wall in a tick.

# The task's own objects are the first kinds. What a level marks with role r is kind BUILT_IN + r.
BUILT_IN = MAX_OBJECTS
# An entity of a built-in kind is named after its shape, and the task's own names follow.
FIRST_OWN_NAME = 64

# What object categories are drawn from. A new shape must not change these.
CATEGORY_SHAPES = tuple(range(SHAPES.index("hat"), SHAPES.index("mushroom") + 1))

EVENTS = ("arrival", "wrong", "last", "stay", "spawn")
ARRIVAL, WRONG, LAST, STAY, SPAWN = range(len(EVENTS))

# Where a kind's entities stand. ON_MARKS falls back on `count` free cells where there are no marks.
ON_MARKS, ON_POINTS, AMONG_MARKS, AMONG_POINTS, IN_DISC = range(5)
OWN_LOOK, LIKE, UNLIKE = range(3)

TRIGGER = np.dtype(
    [
        *((name, "i4") for name in ("event", "after", "every")),
        *((name, kind) for name, (kind, _) in EFFECTS.items()),
    ],
    align=True,
)
KIND = np.dtype(
    [
        # It is touched within `radius`, or else within a box whose corners are cut at `diagonal`.
        *((name, "f8") for name in ("radius", "west", "east", "half_depth", "diagonal", "top")),
        ("extent", "i4"),
        *((name, "i4") for name in ("first_trigger", "end_trigger")),
        ("group", "i4"),  # LAST comes when no entity of this group is left
        ("variants", "u4"),  # a bit for each variant of the task that has it
        *((name, "i4") for name in ("placement", "mark", "first_point", "end_point", "disc")),
        *((name, "i4") for name in ("count", "count_on_own_map")),
        *((name, "i4") for name in ("look_rule", "look_source", "first_look", "end_look")),
        ("theme", "i4"),
        ("height", "f4"),
        *((name, "?") for name in ("is_wall", "is_target", "starts_present")),
        ("is_barrier", "?"),  # Touching it takes the agent away, so it cannot be walked through.
        *((name, "?") for name in ("moves_each_trial", "changes_each_trial")),
    ],
    align=True,
)
# A target's look has its colour, and that of the border that names it, as RGBA bytes.
LOOK = np.dtype([("shape", "i4"), ("sprite", "i4"), ("colour", "u4"), ("cue", "u4")])
POINT = np.dtype([(name, "i2") for name in ("x", "y", "span_x", "span_y")])
RULES = np.dtype(
    [
        *((name, "f8") for name in ("step_reward", "door_reward", "object_share")),
        *((name, "f8") for name in ("heading", "heading_spread")),  # of spawns, in radians
        *((name, "i4") for name in ("tick_limit", "trial_ticks", "cue_ticks")),
        *((name, "i4") for name in ("min_goal_distance", "object_categories", "pickups_to_end")),
        *((name, "i4") for name in ("object_count", "wall_count", "variant_count")),
        ("unmarked_count", "i4"),  # the most entities that stand on no mark of the level's
        ("spawn_points", "i4"),  # They come first among the points. Without any, P marks are used.
        *((name, "?") for name in ("rolls", "redraw_doors", "has_targets")),
        *((name, "?") for name in ("draws_barriers", "varies_each_trial", "shuffles_targets")),
        ("ball", BALL),
        ("kinds", KIND, BUILT_IN + plan.OBJECT),
        ("triggers", TRIGGER, MAX_TRIGGERS),
        ("looks", LOOK, MAX_LOOKS),
        ("points", POINT, MAX_POINTS),
    ],
    align=True,
)


class Ruleset(NamedTuple):
    rules: np.ndarray  # one RULES, whose looks number `sprites` from 1
    sprites: tuple[Sprite, ...]
    object_names: tuple[str, ...]
