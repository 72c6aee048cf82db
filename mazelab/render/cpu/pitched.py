"""A frame that looks up or down, in true perspective.

Which wall a ray meets depends on its azimuth alone. So a fan of rays is cast first; then each pixel
looks up the nearest of them, and meets its own ray with the plane of that one's wall.

A pixel's ray is (right, ahead, up) in the agent's frame, scaled so that its part along the camera's
axis is 1. Only `right` changes along a row. Azimuths are measured round a square rather than a
circle, from −4 to 4: between −1 and 1 they are a level frame's slopes, so the two kinds agree.
"""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import HEADER, THEME_MASK, Level
from mazelab.render import classes
from mazelab.render.atlas import INSET, PICTURE_SHRINK
from mazelab.render.cpu import textures
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    bits,
    dimmed,
    gather,
    lane_numbers,
    load,
    repeated,
    square_root,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import absolute, along_face, cast, clamp
from mazelab.render.cpu.strips import blended, is_solid, overlaps, prepare, write_labels
from mazelab.render.cpu.view import RAYS_PER_COLUMN, SLOPES, Scratch, View
from mazelab.render.uniforms import FLOOR_SHARPNESS, NEAR, SKY_DEPTH
from mazelab.sim.state import Record, World

# A ray of the fan is one word: its wall's plane in half cells, and then these.
_FACING, _IS_DOOR, _OPENING, _THEME, _PICTURE = 9, 11, 12, 16, 21

# atan(x) / x as a polynomial in x², to 1e-5 for |x| ≤ 1 (Abramowitz and Stegun, 4.4.49)
_ARCTANGENT = (0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351)


class _Rays(NamedTuple):
    right: Lanes
    ahead: float
    up: float


@inner
def draw(
    world: World,
    env: int,
    view: View,
    scratch: Scratch,
    fan: np.ndarray,
    rgb: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Outputs that have no rows are not wanted."""
    order = scratch.order[: prepare(world, env, view, scratch)]
    uniforms, camera, level = view.uniforms[0], scratch.camera[0], world.levels[env]
    reach = _cast_fan(uniforms, camera, level, world.openings[env], fan)
    width = view.columns.shape[1]
    for start in range(0, width, LANES):
        left = min(start, width - LANES)
        slopes = load(view.columns[SLOPES], left)
        for row in range(uniforms["frame_height"]):
            rays = _rays(uniforms, camera, slopes, row)
            colour, wall_depth, label = _surfaces(view, camera, level, fan, reach, rays)
            store(scratch.strip, row * LANES, colour)
            store(scratch.floats, row * LANES, wall_depth)
            if len(depth):
                is_floor = label == classes.FLOOR
                floor_depth = uniforms["eye_height"] / -rays.up
                store(depth, row * width + left, where(is_floor, floor_depth, wall_depth))
                store(scratch.ints, row * LANES, label)
        for index in order:
            if overlaps(scratch.panels[index], left):
                _paint_panel(view, scratch, scratch.panels[index], left, depth)
        for row in range(len(rgb)):
            store_rgb(rgb, 3 * (row * width + left), load(scratch.strip, row * LANES))
        write_labels(scratch.ints, left, labels)


@inlined
def _rays(uniforms: Record, camera: Record, slopes: Lanes, row: int) -> _Rays:
    down = np.float32((row + 0.5 - uniforms["cy"]) / uniforms["fy"])
    cos, sin = camera["pitch_cos"], camera["pitch_sin"]
    return _Rays(slopes, cos + down * sin, sin - down * cos)


@inlined
def _on_map(camera: Record, right: Lanes, ahead: Lanes) -> tuple[Lanes, Lanes]:
    cos, sin = camera["cos"], camera["sin"]
    return cos * ahead + sin * right, sin * ahead - cos * right


@inlined
def _cast_fan(
    uniforms: Record, camera: Record, level: Level, openings: np.ndarray, fan: np.ndarray
) -> int:
    """Cast the rays that the frame can need, and return how many that is to either side."""
    right, density = uniforms["cx"] / uniforms["fx"], RAYS_PER_COLUMN * uniforms["fx"]
    top = _rays(uniforms, camera, repeated(right), 0)
    bottom = _rays(uniforms, camera, repeated(right), uniforms["frame_height"] - 1)
    ahead = min(top.ahead, bottom.ahead)
    widest = 4 if ahead <= 0 else right / ahead if right < ahead else 2 - ahead / right
    reach = math.ceil(widest * density)

    x, y = camera["x"], camera["y"]
    for first in range(-reach, reach + 1, LANES):
        azimuth = (lane_numbers() + first) / density
        turned = absolute(azimuth)
        sideways = clamp(2 - absolute(turned - 2), 0.0, 1.0)
        sideways = where(azimuth < 0, 0 - sideways, sideways)
        dx, dy = _on_map(camera, sideways, clamp(2 - turned, -1.0, 1.0))
        hits = cast(level, openings, x, y, dx, dy)
        plane = where((hits.facing & 1) == 0, x + dx * hits.depth, y + dy * hits.depth)
        word = to_int(2 * plane + 0.5) | hits.facing << _FACING | hits.opening << _OPENING
        word = word | hits.theme << _THEME | hits.picture << _PICTURE
        store(fan, len(fan) // 2 + first, word | where(hits.is_door, 1 << _IS_DOOR, 0))
    return reach


@inlined
def _surfaces(
    view: View, camera: Record, level: Level, fan: np.ndarray, reach: int, rays: _Rays
) -> tuple[Lanes, Lanes, Lanes]:
    """The colour of 16 pixels, the depth beyond which walls hide panels, and their class."""
    uniforms = view.uniforms[0]
    is_lengthwise = absolute(rays.right) <= abs(rays.ahead)
    side = where(rays.right < 0, -2.0, 2.0)
    quarter = where(is_lengthwise, side * (2 if rays.ahead < 0 else 0), side)
    tangent = where(is_lengthwise, rays.right, -rays.ahead)
    tangent = clamp(tangent / where(is_lengthwise, rays.ahead, rays.right), -1.0, 1.0)
    ray = clamp((quarter + tangent) * (RAYS_PER_COLUMN * uniforms["fx"]), -reach, reach)
    word = gather(fan, to_int(ray + (len(fan) // 2 + 0.5)))

    dx, dy = _on_map(camera, rays.right, rays.ahead)
    crosses_x = (word & 1 << _FACING) == 0
    gap = (word & (1 << _FACING) - 1) * 0.5 - where(crosses_x, camera["x"], camera["y"])
    squareness = absolute(where(crosses_x, dx, dy))
    depth = clamp(absolute(gap) / squareness, 1e-3, SKY_DEPTH)
    drop = (uniforms["wall_height"] - uniforms["eye_height"]) - depth * rays.up
    is_sky, is_floor = drop < 0, drop >= uniforms["wall_height"]
    is_wall = (drop >= 0) ^ is_floor

    at, light, label = repeated(0), repeated(256), repeated(classes.SKY)
    if bits(is_wall):
        along = where(crosses_x, camera["y"] + dy * depth, camera["x"] + dx * depth)
        at, label = _wall(uniforms, camera, rays, word, depth, squareness, along, drop)
        lit = textures.wall_light(uniforms, camera, word >> _FACING & 3, depth)
        at, light = where(is_wall, at, 0), where(is_wall, lit, light)
    if bits(is_floor):
        distance = uniforms["eye_height"] / -rays.up
        at = where(is_floor, _floor(uniforms, camera, level, dx, dy, distance), at)
        floor_light = np.int32(uniforms["floor_light"] / (1 + uniforms["fade"] * distance))
        light, label = where(is_floor, floor_light, light), where(is_floor, classes.FLOOR, label)
    if bits(is_sky):
        at = where(is_sky, _sky(uniforms, camera, rays, quarter, tangent), at)
        label = where(is_sky, classes.SKY, label)
    return dimmed(gather(view.texels, at), light), where(is_sky, SKY_DEPTH, depth), label


@inlined
def _wall(
    uniforms: Record,
    camera: Record,
    rays: _Rays,
    word: Lanes,
    depth: Lanes,
    squareness: Lanes,
    along: Lanes,
    drop: Lanes,
) -> tuple[Lanes, Lanes]:
    """The texels and classes of points that lie `drop` below the top of their wall or door."""
    size, tall = uniforms["texture_size"], uniforms["wall_height"]
    u, is_door = along_face(along, word >> _OPENING & 15), (word & 1 << _IS_DOOR) != 0
    wide, high = _pixels_per_cell(uniforms, camera, rays, depth, squareness)
    at = textures.wall_at(uniforms, camera, word >> _THEME & THEME_MASK, is_door)
    at = at + _texel(size, wide, high * tall, u, drop * (1 / tall))
    label = where(is_door, classes.DOOR, classes.WALL)

    picture, side = word >> _PICTURE, uniforms["picture_side"]
    v = (drop - tall / 2) * (1 / side) + 0.5
    is_picture = textures.shows_picture(uniforms, picture, u) & (v >= 0) & (v < 1)
    if bits(is_picture):
        u = (u - 0.5) / side + 0.5
        within = _texel(size // PICTURE_SHRINK, wide * side, high * side, u, v)
        at = where(is_picture, textures.picture_at(uniforms, picture) + within, at)
        label = where(is_picture, classes.PICTURE, label)
    return at, label


@inlined
def _pixels_per_cell(
    uniforms: Record, camera: Record, rays: _Rays, depth: Lanes, squareness: Lanes
) -> tuple[Lanes, Lanes]:
    """Along an upright surface, and down it. Looking steeply along it shortens it."""
    steepness = abs(rays.up * camera["pitch_sin"])
    scale = squareness / depth
    slant = where(squareness > steepness, squareness, steepness)
    return scale * uniforms["fx"], scale * uniforms["fy"] / slant


@inlined
def _texel(size: int, pixels_wide: Lanes, pixels_high: Lanes, u: Lanes, v: Lanes) -> Lanes:
    wide, high = textures.side_for(pixels_wide, size), textures.side_for(pixels_high, size)
    return textures.column_at(size, wide, high, u) + to_int((INSET + v * (1 - 2 * INSET)) * high)


@inlined
def _floor(
    uniforms: Record, camera: Record, level: Level, dx: Lanes, dy: Lanes, distance: float
) -> Lanes:
    x = clamp(camera["x"] + dx * distance, 0.0, camera["level_width"] - 1)
    y = clamp(camera["y"] + dy * distance, 0.0, camera["level_height"] - 1)
    words = gather(level, HEADER + to_int(y) * camera["level_width"] + to_int(x))
    pixels = min(uniforms["fx"], FLOOR_SHARPNESS * uniforms["fy"] / distance) / distance
    side = textures.side_for(repeated(pixels), uniforms["texture_size"])
    at = textures.column_at(uniforms["texture_size"], side, side, x - to_int(x))
    return textures.floor_at(uniforms, camera, words) + at + to_int((y - to_int(y)) * side)


@inlined
def _sky(uniforms: Record, camera: Record, rays: _Rays, quarter: Lanes, tangent: Lanes) -> Lanes:
    square, (a, b, c, d, e) = tangent * tangent, _ARCTANGENT
    angle = tangent * (a + square * (b + square * (c + square * (d + square * e))))
    turn = uniforms["sky_turn"]
    column = (quarter * 0.125 + angle * (1 / math.tau) + uniforms["half_view"]) * turn
    column = column + camera["sky_start"]
    column = where(column < 0, column + turn, where(column < turn, column, column - turn))

    sideways = camera["sky_roundness"] * rays.right * rays.right
    slope = rays.up / square_root(sideways + (rays.ahead * rays.ahead + 1e-12))
    excess, cap_rows = slope - uniforms["top_slope"], uniforms["sky_cap_rows"]
    row = where(excess > 0, cap_rows / (1 + excess), cap_rows - excess * uniforms["fy"])
    row = to_int(clamp(row, 0.0, uniforms["sky_rows"] - 1)) - cap_rows
    return camera["sky_at"] + row * uniforms["sky_stride"] + to_int(column)


@inlined
def _paint_panel(
    view: View, scratch: Scratch, panel: Record, left: int, depths: np.ndarray
) -> None:
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    slopes = load(view.columns[SLOPES], left)
    gap = panel["ahead"] * panel["span_right"] - panel["right"] * panel["span_ahead"]
    for row in range(panel["first_row"], panel["end_row"]):
        rays, at = _rays(uniforms, camera, slopes, row), row * LANES
        crossing = panel["span_right"] * rays.ahead - slopes * panel["span_ahead"]
        u, depth = (
            (slopes * panel["ahead"] - rays.ahead * panel["right"]) / crossing,
            gap / crossing,
        )
        v = (panel["top"] - uniforms["eye_height"] - depth * rays.up) / panel["tall"]
        is_hit = (u >= panel["hidden"]) & (u < 1) & (v >= 0) & (v < 1)
        is_hit = is_hit & (depth > NEAR) & (depth < load(scratch.floats, at))
        if not bits(is_hit):
            continue
        length = math.sqrt(panel["span_right"] ** 2 + panel["span_ahead"] ** 2)
        wide, high = _pixels_per_cell(uniforms, camera, rays, depth, absolute(crossing) / length)
        texel = _texel(uniforms["texture_size"], wide * length, high * panel["tall"], u, v)
        texel = where(is_hit, textures.texture_at(uniforms, panel["texture"]) + texel, 0)
        over = where(is_hit, gather(view.texels, texel), 0)
        store(scratch.strip, at, blended(over, load(scratch.strip, at)))
        if len(depths):
            pixel = row * depths.shape[1] + left
            store(scratch.ints, at, where(is_solid(over), panel["label"], load(scratch.ints, at)))
            store(depths, pixel, where(is_solid(over), depth, load(depths, pixel)))
