"""What the CPU kernels work out once for a renderer, and the scratch space that they draw in."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.render.atlas import Atlas
from mazelab.render.camera import CAMERA, uniforms_for
from mazelab.render.config import RenderConfig
from mazelab.render.cpu.lanes import LANES
from mazelab.render.looks.base import Look
from mazelab.render.panels import PANEL

RAYS_PER_COLUMN = 2  # in the fan that a pitched frame casts
# One row of pixels: how far its rays go ahead and up for each cell along the camera's axis. Then
# the floor, ceiling or sky that they would meet: how far it is, which copy of a texture it shows,
# and its light. That copy's side is `last` + 1 and 2 to the power of `shift`.
_ROW = np.dtype(
    [
        *((name, "f4") for name in ("ahead", "up", "distance", "side")),
        *((name, "i4") for name in ("last", "shift", "copy_at", "light")),
    ]
)
# A flat piece of wall or door. Fields that end in `right` or `ahead` multiply that part of a ray.
_FACE = np.dtype(
    [
        *((name, "f4") for name in ("edge_right", "edge_ahead")),  # the ray along its left edge
        *((name, "f4") for name in ("nearness_right", "nearness_ahead", "gap")),  # from the eye
        *((name, "f4") for name in ("along_eye", "along_right", "along_ahead")),  # x or y on it
        ("light", "f4"),
        *((name, "i4") for name in ("texture_at", "picture", "label")),
        *((name, "i4") for name in ("first_row", "end_row")),  # within the band
    ]
)
SLOPES, SKY_OFFSETS = range(2)


class View(NamedTuple):
    uniforms: np.ndarray  # one UNIFORMS
    texels: np.ndarray
    billboards: np.ndarray
    # At least LANES columns; a narrower frame repeats its last. SLOPES is how far a column's ray
    # goes to the right for each cell ahead, and SKY_OFFSETS counts texels from the left edge.
    columns: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory. A strip is LANES columns of a frame, stored row by row."""

    camera: np.ndarray  # one CAMERA
    strip: np.ndarray
    layer: np.ndarray  # a second strip, for what goes over the first
    places: np.ndarray  # a third, for where in the atlas its texels are
    limits: np.ndarray  # and one of floats: the depth beyond which panels are hidden
    floats: np.ndarray  # two rows
    ints: np.ndarray  # one row
    panels: np.ndarray
    order: np.ndarray
    rows: np.ndarray  # _ROW, for a level frame
    rows_lift: np.ndarray  # the one `eye_lift` that they were aimed with


class Band(NamedTuple):
    """What a thread needs besides, for pitched frames. They are drawn LANES rows at a time."""

    rows: np.ndarray  # _ROW, for the whole frame
    slopes: np.ndarray  # as in `View.columns`, with LANES to spare
    fan: np.ndarray  # a word for each ray
    faces: np.ndarray  # _FACE
    runs: np.ndarray  # for each face, its first column in each row of the band, and then its ends
    # For each of the band's pixels:
    places: np.ndarray  # where in the atlas its texel is
    lights: np.ndarray  # its light and its class
    depths: np.ndarray


def view_for(config: RenderConfig, look: Look, atlas: Atlas, billboards: np.ndarray) -> View:
    fx, _, cx, _ = config.intrinsics
    slopes = (np.arange(max(config.width, LANES)).clip(max=config.width - 1) + 0.5 - cx) / fx
    half_view = math.radians(config.scene.field_of_view / 2)
    sky_offsets = (np.arctan(slopes) + half_view) / math.tau * atlas.skies.turn
    columns = np.array([slopes, sky_offsets], np.float32)
    return View(uniforms_for(config, look, atlas), atlas.texels, billboards, columns)


def scratch_for(config: RenderConfig, panel_limit: int) -> Scratch:
    strip_size = (config.height + LANES) * LANES
    return Scratch(
        camera=np.zeros(1, CAMERA),
        strip=aligned_zeros(strip_size, np.int32),
        layer=aligned_zeros(strip_size, np.int32),
        places=aligned_zeros(strip_size, np.int32),
        limits=aligned_zeros(strip_size, np.float32),
        floats=aligned_zeros(2 * LANES, np.float32),
        ints=aligned_zeros(LANES, np.int32),
        panels=np.zeros(panel_limit, PANEL),
        order=np.zeros(2 * panel_limit, np.int64),
        rows=np.zeros(config.height, _ROW),
        rows_lift=np.full(1, np.nan, np.float32),
    )


def band_for(config: RenderConfig, view: View) -> Band:
    rays = 2 * (math.ceil(4 * RAYS_PER_COLUMN * config.intrinsics[0]) + LANES + 1)
    pixels = (view.columns.shape[1] + 1) * LANES
    return Band(
        rows=np.zeros(config.height, _ROW),
        slopes=np.pad(view.columns[SLOPES], (0, LANES), "edge"),
        fan=np.zeros(rays, np.int32),
        faces=np.zeros(rays, _FACE),
        runs=aligned_zeros(2 * rays * LANES, np.int32),
        places=aligned_zeros(pixels, np.int32),
        lights=aligned_zeros(pixels, np.int32),
        depths=aligned_zeros(pixels, np.float32),
    )


def aligned_zeros(count: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare: np.ndarray = np.zeros(count + 2 * LANES, dtype)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + count]
