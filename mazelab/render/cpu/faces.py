"""The walls that a pitched frame can show, from left to right.

Which wall a ray meets depends on its azimuth alone. So a fan of rays is cast, and neighbours that
meet the same plane, with the same look, make one face.

A ray is (right, ahead) in the agent's frame. Azimuths are measured round a square rather than a
circle, from −4 to 4: between −1 and 1 they are a level frame's slopes, so the two kinds agree.
"""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import THEME_MASK, Level
from mazelab.render.atlas import PLAIN_DOOR
from mazelab.render.camera import wall_texture
from mazelab.render.cpu import textures
from mazelab.render.cpu.lanes import (
    LANES,
    absolute,
    bits,
    lane_numbers,
    load,
    lowest,
    store,
    to_int,
    where,
)
from mazelab.render.cpu.rays import cast, clamp
from mazelab.render.cpu.view import RAYS_PER_COLUMN, Band
from mazelab.render.panels import SLIDE_PER_TICK
from mazelab.render.renderer import CLASS_DOOR, CLASS_WALL
from mazelab.sim.state import Record

# A ray of the fan is one word: its wall's plane in half cells, and then these.
_FACING, _IS_DOOR, _OPENING, _THEME, _PICTURE, _IS_OUTER = 9, 11, 12, 16, 21, 29


@inner
def find_faces(
    uniforms: Record, camera: Record, level: Level, openings: np.ndarray, band: Band
) -> tuple[int, float]:
    """Fill in `band.faces`, and one more that has only its edge. Returns how many they are, and
    how far the floor keeps its theme in every direction.
    """
    right, density = uniforms["cx"] / uniforms["fx"], RAYS_PER_COLUMN * uniforms["fx"]
    ahead = min(band.rows[0]["ahead"], band.rows[-1]["ahead"])
    widest = 4 if ahead <= 0 else right / ahead if right < ahead else 2 - ahead / right
    reach = math.ceil(widest * density)

    x, y, cos, sin, plain = camera["x"], camera["y"], camera["cos"], camera["sin"], 1 << 30
    for first in range(-reach, reach + 1, LANES):
        azimuth = (lane_numbers() + first) / density
        turned = absolute(azimuth)
        sideways, forwards = clamp(2 - absolute(turned - 2), 0.0, 1.0), clamp(2 - turned, -1.0, 1.0)
        sideways = where(azimuth < 0, 0 - sideways, sideways)
        dx, dy = cos * forwards + sin * sideways, sin * forwards - cos * sideways
        hits = cast(level, openings, x, y, dx, dy)
        plane = where((hits.facing & 1) == 0, x + dx * hits.depth, y + dy * hits.depth)
        word = to_int(2 * plane + 0.5) | hits.facing << _FACING | hits.opening << _OPENING
        word = word | hits.theme << _THEME | hits.picture << _PICTURE
        # A face must span less than half a turn, so that its two edges bound it.
        word = word | where(hits.is_door, 1 << _IS_DOOR, 0) | where(turned > 1.5, 1 << _IS_OUTER, 0)
        store(band.fan, first + reach + 1, word)
        plain = min(plain, lowest(to_int(hits.first_change * 256)))

    # A face begins wherever a ray differs from the one before. No ray's word is −1.
    count, band.fan[0], band.fan[2 * reach + 2] = 0, -1, -1
    for first in range(0, 2 * reach + 2, LANES):
        is_new = load(band.fan, first) != load(band.fan, first + 1)
        is_new = is_new & (lane_numbers() < 2 * reach + 2 - first)
        while bits(is_new):
            lane = lowest(where(is_new, lane_numbers(), LANES))
            word, edge = band.fan[first + lane + 1], (first + lane - reach - 0.5) / density
            _describe_face(uniforms, camera, word, edge, band.faces[count])
            count, is_new = count + 1, is_new & (lane_numbers() > lane)
    return count - 1, plain / 256


@inlined
def _describe_face(uniforms: Record, camera: Record, word: int, edge: float, face: Record) -> None:
    turned = abs(edge)
    face["edge_right"] = min(2 - abs(turned - 2), 1.0) * (1 if edge > 0 else -1)
    face["edge_ahead"] = min(max(2 - turned, -1.0), 1.0) or 1e-9

    facing, is_door = word >> _FACING & 3, word >> _IS_DOOR & 1
    # The map's axes through the wall and along it, as the eye's place and (right, ahead) on each.
    through = camera["x"], camera["sin"], camera["cos"]
    along = camera["y"], -camera["cos"], camera["sin"]
    if facing & 1:
        through, along = along, through
    face["gap"] = gap = max(abs((word & (1 << _FACING) - 1) * 0.5 - through[0]), 1e-4)
    per_gap = (1 if facing < 2 else -1) / gap
    face["nearness_right"], face["nearness_ahead"] = through[1] * per_gap, through[2] * per_gap
    face["along_eye"], face["along_right"], face["along_ahead"] = along
    face["along_eye"] += (word >> _OPENING & 15) * SLIDE_PER_TICK

    texture = PLAIN_DOOR if is_door else wall_texture(uniforms, camera, word >> _THEME & THEME_MASK)
    face["texture_at"] = textures.texture_at(uniforms, texture)
    face["picture"], face["light"] = word >> _PICTURE & 255, camera["face_light"][facing]
    face["label"] = CLASS_DOOR if is_door else CLASS_WALL
