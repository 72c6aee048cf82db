"""What the CPU kernels work out once for a frame size, and the scratch space that they draw in."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.render import camera
from mazelab.render.atlas import atlas_for
from mazelab.render.cpu.lanes import LANES
from mazelab.render.panels import PANEL_FIELDS

_FLOOR_ROW = np.dtype([("distance", "f4"), ("size", "i4"), ("copy_at", "i4"), ("light", "i4")])


class View(NamedTuple):
    width: int  # at least LANES; a narrower frame repeats its last column
    height: int
    fx: float
    fy: float
    texels: np.ndarray
    texture_size: int
    pictures_at: int
    sky_at: int
    sky_width: int
    sky_stride: int
    slopes: np.ndarray  # per column: how far its ray goes to the right for each cell ahead
    sky_offsets: np.ndarray  # per column: texels of sky from the frame's left edge
    floor_rows: np.ndarray  # per row, _FLOOR_ROW


class Scratch(NamedTuple):
    """One thread's working memory. A strip is LANES columns of a frame, stored row by row."""

    strip: np.ndarray
    layer: np.ndarray  # a second strip, for what goes over the first
    ints: np.ndarray
    floats: np.ndarray
    panels: np.ndarray


def view_for(width: int, height: int) -> View:
    atlas = atlas_for(width, height)
    fx, fy, cx, cy = camera.intrinsics(width, height)
    slopes = (np.arange(max(width, LANES)).clip(max=width - 1) + 0.5 - cx) / fx
    sky_offsets = (np.arctan(slopes) + math.pi / 4) / math.tau * atlas.sky_width

    rows = np.zeros(height, _FLOOR_ROW)
    distance = camera.EYE_HEIGHT * fy / np.maximum(np.arange(height) + 0.5 - cy, 0.25)
    pixels_per_cell = np.minimum(fx / distance, camera.FLOOR_SHARPNESS * fy / distance**2)
    rows["distance"] = distance
    rows["size"] = size = 2 ** np.floor(np.log2(pixels_per_cell.clip(1, atlas.size)))
    rows["copy_at"] = (2 * atlas.size - 2 * size) * (2 * atlas.size + size)
    rows["light"] = 256 / (1 + camera.FADE * distance)
    tables = slopes.astype(np.float32), sky_offsets.astype(np.float32), rows
    return View(max(width, LANES), height, fx, fy, *atlas, *tables)


def scratch_for(view: View, panel_limit: int) -> Scratch:
    strip_size = (view.height + LANES) * LANES
    return Scratch(
        _aligned(strip_size, np.int32),
        _aligned(strip_size, np.int32),
        _aligned(LANES, np.int32),
        _aligned(2 * LANES, np.float32),
        np.zeros((panel_limit, PANEL_FIELDS), np.float32),
    )


def _aligned(count: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare: np.ndarray = np.zeros(count + 2 * LANES, dtype)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + count]
