"""The numbers that all of a renderer's frames share, as one record for kernels and shaders."""

import numpy as np

from mazelab.render.atlas import FIRST_WALL, Atlas
from mazelab.render.looks.base import Look
from mazelab.render.optics import Optics

# Lengths are in cells.
NEAR = 0.05
SKY_DEPTH = 1000.0
# Scales the floor's detail. The eye height would rule out all aliasing, but look blurred.
FLOOR_SHARPNESS = 0.7
_PICTURE_SIDE = 0.32  # as a share of the wall's height

UNIFORMS = np.dtype(
    [
        *((name, "f8") for name in ("fx", "fy", "cx", "cy", "top_slope", "half_view")),
        *((name, "f8") for name in ("eye_height", "eye_ahead", "wall_height", "picture_side")),
        ("face_light", "f4", 4),
        *((name, "f4") for name in ("headlight", "floor_light", "fade")),
        *((name, "i4") for name in ("frame_width", "frame_height", "texture_size", "pictures_at")),
        *((name, "i4") for name in ("wall_count", "floor_count", "first_floor")),
        *((name, "i4") for name in ("shuffles_walls", "shuffles_floors")),
        *((name, "i4") for name in ("skies_at", "sky_count", "sky_rows", "sky_cap_rows")),
        *((name, "i4") for name in ("sky_turn", "sky_stride", "is_sky_turned")),
    ]
)


def uniforms_for(optics: Optics, look: Look, atlas: Atlas) -> np.ndarray:
    uniforms = np.zeros(1, UNIFORMS)
    u, scene, stock = uniforms[0], optics.scene, look.stock
    u["frame_width"], u["frame_height"] = optics.width, optics.height
    u["fx"], u["fy"], u["cx"], u["cy"] = optics.intrinsics
    u["top_slope"], u["half_view"] = optics.top_slope, scene.field_of_view / 720  # in turns
    u["eye_height"], u["eye_ahead"] = scene.eye_height, scene.eye_ahead
    u["wall_height"], u["picture_side"] = scene.wall_height, _PICTURE_SIDE * scene.wall_height
    u["face_light"], u["headlight"], u["floor_light"], u["fade"] = look.light
    u["texture_size"], u["pictures_at"] = atlas.size, atlas.pictures_at
    u["wall_count"], u["floor_count"] = stock.walls, stock.floors
    u["first_floor"] = FIRST_WALL + stock.walls
    u["shuffles_walls"], u["shuffles_floors"] = stock.shuffles_walls, stock.shuffles_floors
    u["sky_count"], u["sky_rows"], u["sky_stride"] = atlas.skies.texels.shape
    u["skies_at"], u["is_sky_turned"] = atlas.skies_at, optics.sky == "turned"
    u["sky_turn"], u["sky_cap_rows"] = atlas.skies.turn, atlas.skies.cap_rows
    return uniforms
