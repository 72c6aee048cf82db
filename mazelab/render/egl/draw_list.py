"""What shaders are told about each frame: its camera, its doors, and the panels in view."""

from typing import NamedTuple

import numpy as np

from mazelab.jit import kernel
from mazelab.level.layout import DOOR_COUNT
from mazelab.render.camera import CAMERA, aim
from mazelab.render.panels import PANEL, list_panels
from mazelab.sim.state import World

BANDS = 8  # of columns, so that a pixel tries only the panels that are near it
TILE_PIXELS = 256  # in reading order; a work group draws one tile
IS_PITCHED, HAS_PANELS = 1, 2  # the bits of a tile's kind; each kind has a shader of its own
KINDS = 4


class DrawList(NamedTuple):
    cameras: np.ndarray
    kinds: np.ndarray  # by frame and tile
    band_starts: np.ndarray  # into `band_panels`, for each band of each frame, and one more
    # In these, each frame's entries follow those of the one before.
    openings: np.ndarray
    panels: np.ndarray
    band_panels: np.ndarray  # indices into `panels`
    order: np.ndarray  # working space


def draw_list_for(count: int, tiles: int, room: int) -> DrawList:
    """`room` is for all the frames' doors, and for all their panels."""
    return DrawList(
        np.zeros(count, CAMERA),
        np.zeros((count, tiles), np.uint8),
        np.zeros(count * BANDS + 1, np.int32),
        np.zeros(room, np.int32),
        np.zeros(room, PANEL),
        np.zeros(room * BANDS, np.int32),
        np.zeros(2 * room, np.int64),
    )


@kernel
def fill(
    out: DrawList,
    world: World,
    envs: np.ndarray,
    level_starts: np.ndarray,
    uniforms: np.ndarray,
    billboards: np.ndarray,
) -> tuple[int, int]:
    """Returns the numbers of doors and of panels, or −1 twice if there is too little room."""
    width, doors, total, entries = uniforms[0]["frame_width"], 0, 0, 0
    for k, env in enumerate(envs):
        agent, camera, panels = world.agents[env], out.cameras[k], out.panels[total:]
        door_count = world.levels[env, DOOR_COUNT]
        if max(doors, total + agent["entity_count"]) + door_count > len(out.panels):
            return -1, -1
        aim(world, env, uniforms[0], camera)
        camera["level_at"], camera["doors_at"] = level_starts[env], doors
        camera["border"], camera["is_firing"] = agent["border"], agent["is_firing"]
        openings = out.openings[doors:]
        for number in range(door_count):
            openings[number] = world.openings[env, number]
        doors += door_count

        count = list_panels(world, env, uniforms[0], camera, billboards, panels, out.order)
        kind = IS_PITCHED * (agent["pitch"] != 0)
        out.kinds[k] = kind
        for panel in panels[:count]:
            top, bottom = panel["first_row"] * width, panel["end_row"] * width - 1
            out.kinds[k, top // TILE_PIXELS : bottom // TILE_PIXELS + 1] = kind | HAS_PANELS
        for band in range(BANDS):
            for index in out.order[:count]:
                first, last = panels[index]["first_column"], panels[index]["end_column"] - 1
                if first * BANDS < (band + 1) * width and band * width <= last * BANDS:
                    out.band_panels[entries] = total + index
                    entries += 1
            out.band_starts[k * BANDS + band + 1] = entries
        total += count
    return doors, total


@kernel
def queue_tiles(kinds: np.ndarray, queue: np.ndarray, tally: np.ndarray) -> None:
    """List the tiles' numbers kind by kind, and count each kind."""
    at = np.uint64(0)
    for kind in range(KINDS):
        start = at
        for tile in range(len(kinds) if at < len(kinds) else 0):
            queue[at] = tile  # A tile of another kind is written over, so `queue` has one to spare.
            at += np.uint64(kinds[tile] == kind)
        tally[kind] = at - start
