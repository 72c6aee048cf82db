"""What shaders are told about each frame: its camera, and the panels in each band of columns."""

from typing import NamedTuple

import numpy as np

from mazelab.jit import kernel
from mazelab.render.camera import CAMERA, aim
from mazelab.render.panels import PANEL, list_panels, panel_limit
from mazelab.sim.state import World

BANDS = 8  # so that a pixel tries only the panels that are near it
TILE_PIXELS = 256  # in reading order; a work group draws one tile
IS_PITCHED, HAS_PANELS = 1, 2  # the bits of a tile's kind; each kind has a shader of its own
KINDS = 4


class DrawList(NamedTuple):
    cameras: np.ndarray
    kinds: np.ndarray  # by frame and tile
    panels: np.ndarray
    band_starts: np.ndarray  # into `band_panels`, for each band of each frame, and one more
    band_panels: np.ndarray  # indices into `panels`
    order: np.ndarray  # working space


def draw_list_for(world: World, tiles: int) -> DrawList:
    """Room for the worst case, of which only what is used takes up memory."""
    count, limit = len(world.agents), panel_limit(world)
    return DrawList(
        np.zeros(count, CAMERA),
        np.zeros((count, tiles), np.int8),
        np.zeros(count * limit, PANEL),
        np.zeros(count * BANDS + 1, np.int32),
        np.zeros(count * limit * BANDS, np.int32),
        np.zeros(2 * limit, np.int64),
    )


@kernel
def fill(
    out: DrawList, world: World, envs: np.ndarray, uniforms: np.ndarray, billboards: np.ndarray
) -> int:
    """Returns the number of panels."""
    width, total, entries = uniforms[0]["frame_width"], 0, 0
    for k, env in enumerate(envs):
        camera, panels = out.cameras[k], out.panels[total:]
        aim(world, env, uniforms[0], camera)
        order = out.order[: list_panels(world, uniforms[0], camera, billboards, panels, out.order)]
        kind = IS_PITCHED * (world.agents[env]["pitch"] != 0)
        out.kinds[k] = kind
        for panel in panels[: len(order)]:
            top, bottom = panel["first_row"] * width, panel["end_row"] * width - 1
            out.kinds[k, top // TILE_PIXELS : bottom // TILE_PIXELS + 1] = kind | HAS_PANELS
        for band in range(BANDS):
            for index in order:
                first, last = panels[index]["first_column"], panels[index]["end_column"] - 1
                if first * BANDS // width <= band <= last * BANDS // width:
                    out.band_panels[entries] = total + index
                    entries += 1
            out.band_starts[k * BANDS + band + 1] = entries
        total += len(order)
    return total
