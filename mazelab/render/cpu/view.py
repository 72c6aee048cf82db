"""What the CPU kernels work out once for a renderer, and the scratch space that they draw in."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.render.atlas import atlas_for
from mazelab.render.camera import CAMERA
from mazelab.render.cpu.lanes import LANES
from mazelab.render.looks.base import Look
from mazelab.render.optics import Optics
from mazelab.render.panels import PANEL
from mazelab.render.uniforms import FLOOR_SHARPNESS, uniforms_for
from mazelab.scene import Sprite

RAYS_PER_COLUMN = 2  # in the fan that a pitched frame casts
# The floor in one row of pixels: how far it is, which copy of a texture it shows, and its light.
# That copy's side is `last` + 1 and 2 to the power of `shift`.
_FLOOR_ROW = np.dtype(
    [
        ("distance", "f4"),
        ("side", "f4"),
        *((n, "i4") for n in ("last", "shift", "copy_at", "light")),
    ]
)
_PITCHED_ROW = np.dtype([("ahead", "f4"), ("up", "f4"), *_FLOOR_ROW.descr])
SLOPES, SKY_OFFSETS = range(2)


class View(NamedTuple):
    uniforms: np.ndarray  # one UNIFORMS
    texels: np.ndarray
    billboards: np.ndarray
    # At least LANES columns; a narrower frame repeats its last. SLOPES is how far a column's ray
    # goes to the right for each cell ahead, and SKY_OFFSETS counts texels from the left edge.
    columns: np.ndarray
    floor_rows: np.ndarray  # per row of a level frame, _FLOOR_ROW


class Scratch(NamedTuple):
    """One thread's working memory. A strip is LANES columns of a frame, stored row by row."""

    camera: np.ndarray  # one CAMERA
    strip: np.ndarray
    layer: np.ndarray  # a second strip, for what goes over the first
    places: np.ndarray  # a third, for where in the atlas its texels are
    floats: np.ndarray  # and one of floats
    ints: np.ndarray  # one row
    panels: np.ndarray
    order: np.ndarray
    simulation: np.ndarray  # like `Simulation.scratch`


class Fan(NamedTuple):
    """What a thread needs besides, for pitched frames."""

    walls: np.ndarray  # a word for each ray of a full turn; the middle one looks straight ahead
    rows: np.ndarray  # _PITCHED_ROW


def view_for(optics: Optics, look: Look, sprites: tuple[Sprite, ...]) -> View:
    atlas = atlas_for(optics, look, sprites)
    fx, fy, cx, cy = optics.intrinsics
    slopes = (np.arange(max(optics.width, LANES)).clip(max=optics.width - 1) + 0.5 - cx) / fx
    half_view = math.radians(optics.scene.field_of_view / 2)
    sky_offsets = (np.arctan(slopes) + half_view) / math.tau * atlas.skies.turn

    rows = np.zeros(optics.height, _FLOOR_ROW)
    distance = optics.scene.eye_height * fy / np.maximum(np.arange(optics.height) + 0.5 - cy, 0.25)
    pixels_per_cell = np.minimum(fx / distance, FLOOR_SHARPNESS * fy / distance**2)
    rows["distance"], rows["shift"] = distance, np.log2(pixels_per_cell.clip(1, atlas.size))
    side = 1 << rows["shift"]
    rows["side"], rows["last"] = side, side - 1
    rows["copy_at"] = (2 * atlas.size - 2 * side) * (2 * atlas.size + side)
    rows["light"] = look.light.floor / (1 + look.light.fade * distance)
    columns = np.array([slopes, sky_offsets], np.float32)
    return View(uniforms_for(optics, look, atlas), atlas.texels, atlas.billboards, columns, rows)


def scratch_for(optics: Optics, panel_limit: int, simulation_shape: tuple[int, ...]) -> Scratch:
    strip_size = (optics.height + LANES) * LANES
    strips = (_aligned(strip_size, kind) for kind in (np.int32, np.int32, np.int32, np.float32))
    strip, layer, places, floats = strips
    camera, ints = np.zeros(1, CAMERA), _aligned(LANES, np.int32)
    panels, order = np.zeros(panel_limit, PANEL), np.zeros(2 * panel_limit, np.int64)
    simulation = np.zeros(simulation_shape, np.int32)
    return Scratch(camera, strip, layer, places, floats, ints, panels, order, simulation)


def fan_for(optics: Optics) -> Fan:
    rays = 2 * (math.ceil(4 * RAYS_PER_COLUMN * optics.intrinsics[0]) + LANES)
    return Fan(np.zeros(rays, np.int32), np.zeros(optics.height, _PITCHED_ROW))


def _aligned(count: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare: np.ndarray = np.zeros(count + 2 * LANES, dtype)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + count]
