"""The state of a batch of envs. Lengths are in world units; y points up the text map."""

from typing import Any, NamedTuple

import numpy as np

from mazelab.level.plan import CELL

Record = Any  # one element of a structured array, inside a kernel

RUNNING, TERMINATED, TRUNCATED = range(3)
NOTHING, RESPAWN, END = range(3)  # what a countdown leads to
OPEN = 12  # a door's opening when it has slid all the way, in ticks of travel
BIN = 30  # the side of a bin of the coverage metric
NO_KEY = 0  # otherwise, the style of the doors that the carried key opens

NO_TARGET = 0
HIDDEN = -1  # a thing's sprite; 0 is its look's own, and n is `Simulation.sprites[n - 1]`

# Snapshots store these records as they are. A new field goes at the end, and zero must mean what
# came before it: shorter records are read with zeros added. Leave no padding, whose bytes a copy
# may leave undefined.
AGENT = np.dtype(
    [
        ("x", "<f8"),
        ("y", "<f8"),
        ("vx", "<f8"),
        ("vy", "<f8"),
        ("yaw", "<f8"),  # radians anticlockwise from +x
        ("turn_rate", "<f8"),
        ("seed", "<u8"),
        ("episode", "<u8"),  # counts episodes since the seed was set
        ("random", "<u8"),
        ("tv_random", "<u8"),  # its own stream, so that a TV changes nothing but pixels
        ("tv_channel", "<u8"),  # 0 until the TV is first switched
        ("level", "<i4"),
        ("level_size", "<i4"),
        ("tick", "<i4"),
        ("status", "<i4"),
        ("pending", "<i4"),
        ("countdown", "<i4"),
        ("entity_count", "<i4"),
        ("goal_cell", "<i4"),  # -1 without a goal
        ("pickups", "<i4"),
        ("key", "<i4"),
        ("ammo", "<i4"),
        ("is_firing", "<i4"),
        ("bins_visited", "<i4"),
        ("border", "<u4"),  # the RGBA bytes of the cue around the frame; 0 for none
        ("pitch", "<f8"),  # radians up from level
        ("touched_looks", "<u8"),  # in the last step: a bit for each look of a built-in thing,
        ("touched_objects", "<u8"),  # and one for each of the task's objects
        ("task", "<i4"),  # a row of `Simulation.rules`
        ("next_task", "<i4"),
        ("next_level", "<i4"),  # 1 + its number, or 0 to draw one
        ("target", "<i4"),  # 1 + the cued object's number, or NO_TARGET
        ("cue_tick", "<i4"),
        ("spawn_tick", "<i4"),
        ("has_own_map", "<i4"),  # The level was given for this episode, with this `Plan.offset`.
        ("map_offset", "<i2", 2),
    ],
    align=True,
)
ENTITY = np.dtype(
    [
        *((name, "<i4") for name in ("x", "y", "role", "shape", "is_present", "sprite")),
        ("object", "<i4"),  # its number among the task's, if its role is OBJECT
        ("is_touched", "<i4"),
        ("reach", "<f4"),  # 0 for the pickup box of a built-in thing
    ]
)

# What a step reports for each env.
OUTCOME = np.dtype(
    [
        ("reward", "f8"),
        ("position", "f8", 2),
        ("yaw", "f8"),
        ("velocity", "f8", 3),
        ("level", "i8"),
        ("bins_visited", "i8"),
        ("pitch", "f8"),
        ("task", "i8"),
        ("touched_looks", "u8"),
        ("touched_objects", "u8"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)


class World(NamedTuple):
    """Row i of each array belongs to env i, and is wide enough for the largest level so far."""

    agents: np.ndarray  # AGENT
    levels: np.ndarray  # int32, see `mazelab.level.layout`
    entities: np.ndarray  # ENTITY: the goal, keys and objects
    openings: np.ndarray  # int32 per door, from 0 (shut) to OPEN
    holds: np.ndarray  # int32 per door: ticks until it starts to close
    visited: np.ndarray  # uint8, a bit per bin


def empty_world(count: int) -> World:
    kinds = (np.int32, ENTITY, np.int32, np.int32, np.uint8)
    return World(np.zeros(count, AGENT), *(np.zeros((count, 1), kind) for kind in kinds))


def visited_bytes(width: int, height: int) -> int:
    return -(-(width * CELL // BIN + 1) * (height * CELL // BIN + 1) // 8)


def widened(world: World, level_size: int, entities: int, doors: int, visited: int) -> World:
    """The same state, with room for a level that needs this much."""

    def fit(array: np.ndarray, width: int) -> np.ndarray:
        if width <= array.shape[1]:
            return array
        wider = np.zeros((len(array), width + width // 8), array.dtype)
        wider[:, : array.shape[1]] = array
        return wider

    widths = level_size, entities, doors, doors, visited
    return World(world.agents, *map(fit, world[1:], widths))
