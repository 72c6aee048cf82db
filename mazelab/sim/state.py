"""The state of a batch of envs. Lengths are in world units; y points up the text map."""

import contextlib
import mmap
from typing import Any, NamedTuple

import numpy as np

from mazelab.level.plan import CELL

Record = Any  # one element of a structured array, inside a kernel

TICKS_PER_SECOND = 60
MIN_SECONDS, MAX_SECONDS = 0.05, 1e6

NONE = -1  # in a field that otherwise holds a number of something
NEVER = 2**31 - 1  # in a field that otherwise holds a tick
RUNNING, TERMINATED, TRUNCATED = range(3)
NOTHING, RESPAWN, END = range(3)  # what a countdown leads to
OPEN = 12  # a door's opening when it has slid all the way, in ticks of travel
BIN = 30  # the side of a bin of the coverage metric
NO_KEY = 0  # otherwise, the style of the doors that the carried key opens
HIDDEN = -1  # an entity's sprite; 0 is its shape's own, and n is `Simulation.sprites[n - 1]`

# Snapshots store these records with their fields' names. The records have no padding, because a
# copy may leave its bytes undefined.
AGENT = np.dtype(
    [
        # The body.
        *((name, "<f8") for name in ("x", "y", "z", "vx", "vy", "vz", "turn_rate")),
        ("yaw", "<f8"),  # radians anticlockwise from +x
        ("pitch", "<f8"),  # radians up from level
        ("eye_lift", "<f8"),  # above the eye's standing height
        ("crouch_ticks", "<i4"),  # how far the eye has sunk
        ("is_jump_held", "<i4"),
        ("held_until", "<i4"),  # the last tick at which it cannot move
        *((name, "<i4") for name in ("key", "ammo", "is_firing")),
        # Random numbers. The TV has its own, so that it changes nothing but pixels.
        *((name, "<u8") for name in ("seed", "random", "tv_random")),
        ("episode", "<u8"),  # counts episodes since the seed was set
        ("tv_channel", "<u8"),  # 0 until the TV is first switched
        # The last step.
        ("touched", "<u8", 2),  # a bit for each entity's `name`
        ("has_respawned", "<i4"),  # or teleported
        # The episode.
        *((name, "<i4") for name in ("task", "level", "level_size", "tick", "status")),
        *((name, "<i4") for name in ("entity_count", "pickups", "bins_visited")),
        ("wall_count", "<i4"),  # The free-standing walls come first among the entities.
        ("has_only_plain_doors", "<i4"),  # If so, a renderer need not look for barred ones.
        ("goal_cell", "<i4"),  # or NONE
        ("has_own_map", "<i4"),  # The level was given for this episode, with this `Plan.offset`.
        ("map_offset", "<i2", 2),
        # The trial, which lasts from one spawn to the next.
        *((name, "<i4") for name in ("spawn_tick", "variant", "pending", "countdown")),
        ("timer_tick", "<i4"),  # when the next delayed trigger is due
        *((name, "<i4") for name in ("floor_theme", "wall_theme")),  # for all cells, or NONE
        ("target", "<i4"),  # the cued kind, or NONE
        ("cue_tick", "<i4"),
        ("border", "<u4"),  # the RGBA bytes of the cue around the frame; 0 for none
        # The next episode.
        ("next_task", "<i4"),
        ("next_level", "<i4"),  # or NONE, to draw one
    ]
)
ENTITY = np.dtype(
    [
        *((name, "<i4") for name in ("x", "y")),
        *((name, "<i4") for name in ("span_x", "span_y")),  # to a wall's or a panel's other end
        ("kind", "<i4"),  # its row of the ruleset's kinds
        ("name", "<i4"),  # its place in `Task.names`
        ("look", "<i4"),  # which of its kind's looks it has, and so these two:
        *((name, "<i4") for name in ("shape", "sprite")),
        *((name, "<i4") for name in ("is_present", "is_touched")),
        ("arrival_tick", "<i4"),  # when the agent last arrived,
        ("events", "<i4"),  # and a bit for each event that this caused
        ("extent", "<i4"),  # It cannot be touched from farther along x or y than this.
        ("theme", "<i4"),  # of a wall
        ("height", "<f4"),  # of a wall, in cells; 0 is the scene's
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
        ("touched", "u8", 2),
        ("respawned", "?"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)


class World(NamedTuple):
    """Row i of each array belongs to env i, and is wide enough for the largest level so far."""

    agents: np.ndarray  # AGENT
    levels: np.ndarray  # int32, see `mazelab.level.layout`
    entities: np.ndarray  # ENTITY
    openings: np.ndarray  # int32 per door, from 0 (shut) to OPEN
    holds: np.ndarray  # int32 per door: ticks until it starts to close
    visited: np.ndarray  # uint8, a bit per bin


def ticks_in(seconds: float) -> int:
    return round(seconds * TICKS_PER_SECOND)


def new_agents(count: int) -> np.ndarray:
    agents = np.zeros(count, AGENT)
    for name in ("next_level", "target", "floor_theme", "wall_theme"):
        agents[name] = NONE
    agents["timer_tick"] = NEVER
    return agents


def empty_world(count: int) -> World:
    kinds = (np.int32, ENTITY, np.int32, np.int32, np.uint8)
    return World(new_agents(count), *(np.zeros((count, 1), kind) for kind in kinds))


def visited_bytes(width: int, height: int) -> int:
    return -(-(width * CELL // BIN + 1) * (height * CELL // BIN + 1) // 8)


def widen_world(world: World, level_size: int, entities: int, doors: int, visited: int) -> World:
    """The same state, with room for a level that needs this much."""
    widths = level_size, entities, doors, doors, visited
    if all(width <= array.shape[1] for array, width in zip(world[1:], widths, strict=True)):
        return world  # Kernels that are bound to it stay so.
    return World(world.agents, *map(_widen, world[1:], widths))


def _widen(array: np.ndarray, width: int) -> np.ndarray:
    """Only the pages that are written take memory, so one env's large map costs the others none."""
    if width <= array.shape[1]:
        return array
    shape = len(array), width + width // 8
    pages = mmap.mmap(-1, shape[0] * shape[1] * array.itemsize, access=mmap.ACCESS_COPY)
    # Huge pages speed up a large batch's steps, but they would fill in the ends of long rows.
    is_long = shape[1] * array.itemsize > 4 * mmap.PAGESIZE
    with contextlib.suppress(AttributeError, OSError):  # Only Linux takes this advice.
        pages.madvise(mmap.MADV_NOHUGEPAGE if is_long else mmap.MADV_HUGEPAGE)
    wider = np.frombuffer(pages, array.dtype).reshape(shape)
    for old, new in zip(array.view(np.uint8), wider.view(np.uint8), strict=True):
        used = len(old.tobytes().rstrip(b"\0"))
        new[:used] = old[:used]
    return wider
