"""A frame that looks up or down, in true perspective.

Which wall a ray meets depends on its azimuth alone. So a fan of rays is cast first; then each pixel
looks up the nearest of them, and meets its own ray with the plane of that one's wall.

A pixel's ray is (right, ahead, up) in the agent's frame, scaled so that its part along the camera's
axis is 1. Only `right` changes along a row. Azimuths are measured round a square rather than a
circle, from −4 to 4: between −1 and 1 they are a level frame's slopes, so the two kinds agree.
"""

import math

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined
from mazelab.level.layout import HEADER, THEME_MASK, Level
from mazelab.render.atlas import CEILING, INSET, PICTURE_SHRINK
from mazelab.render.camera import eye_height
from mazelab.render.cpu import textures
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    absolute,
    bits,
    copy_to_stack,
    dim,
    gather,
    gather_stored,
    lane_numbers,
    load,
    load_rgb,
    permute,
    prefetch,
    repeated,
    square_root,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import along_face, cast, clamp
from mazelab.render.cpu.strips import (
    aim_rows,
    blend,
    is_solid,
    overlaps,
    prefetch_some,
    prepare,
    write_labels,
)
from mazelab.render.cpu.view import RAYS_PER_COLUMN, SLOPES, Fan, Scratch, View
from mazelab.render.panels import LOOSE, OTHER_WALL, near_limit
from mazelab.render.passes import COLOUR, GEOMETRY
from mazelab.render.renderer import (
    CLASS_CEILING,
    CLASS_DOOR,
    CLASS_FLOOR,
    CLASS_PICTURE,
    CLASS_SKY,
    CLASS_WALL,
    SKY_DEPTH,
)
from mazelab.sim.state import Record

# A ray of the fan is one word: its wall's plane in half cells, and then these.
_FACING, _IS_DOOR, _OPENING, _THEME, _PICTURE = 9, 11, 12, 16, 21

# atan(x) / x as a polynomial in x², to 1e-5 for |x| ≤ 1 (Abramowitz and Stegun, 4.4.49)
_ARCTANGENT = (0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351)


@bindable
def draw(packed: Packed, env: int, rgb: np.ndarray, depths: np.ndarray, labels: np.ndarray) -> int:
    world, view, scratch, fan = unpack(packed)
    if not len(rgb) + len(depths) + len(labels) or not world.agents[env]["pitch"]:
        return 0
    order = scratch.order[: prepare(world, env, view, scratch)]
    uniforms, camera = copy_to_stack(view.uniforms[0]), copy_to_stack(scratch.camera[0])
    level = world.levels[env]
    aim_rows(uniforms, camera, fan.rows)
    reach = _cast_fan(uniforms, camera, level, world.openings[env], fan)
    nearby = _nearby_floors(uniforms, camera, level)
    words, places, floats = scratch.layer, scratch.places, scratch.limits
    azimuths, width = scratch.strip.view(np.float32), view.columns.shape[1]
    for start in range(0, width, LANES):
        left = min(start, width - LANES)
        right = load(view.columns[SLOPES], left)
        # In short loops the processor overlaps many rows, where one long one would wait for each.
        for row, rays in enumerate(fan.rows):
            azimuth = _azimuth(right, rays["ahead"])
            nearest = clamp(azimuth * (RAYS_PER_COLUMN * uniforms["fx"]), -reach, reach)
            store(azimuths, row * LANES, azimuth)
            store(places, row * LANES, to_int(nearest + (len(fan.walls) // 2 + 0.5)))
        for row, rays in enumerate(fan.rows):
            word = gather_stored(fan.walls, places, row * LANES)
            store(words, row * LANES, word)
            store(floats, row * LANES, _wall_depth(camera, right, rays, word))
        for row, rays in enumerate(fan.rows):
            at = row * LANES
            wall = load(words, at), load(floats, at)
            place, light, depth, label = _surface(
                uniforms, camera, level, nearby, right, rays, *wall, load(azimuths, at)
            )
            store(places, at, place)
            store(words, at, light | label << 16)
            store(floats, at, depth)
            # This loop is all arithmetic, so it can hide the next one's waits for memory.
            prefetch(rgb, rgb.size + 3 * (left * len(rgb) + at))
            prefetch_some(view.texels, places, max(row - 1, 0))
        for row in range(len(rgb)):
            texels = gather_stored(view.texels, places, row * LANES)
            store_rgb(rgb, 3 * (row * width + left), dim(texels, load(words, row * LANES)))

        for row in range(len(depths)):
            is_floor = load(words, row * LANES) >> 16 == CLASS_FLOOR
            depth = where(is_floor, fan.rows[row]["distance"], load(floats, row * LANES))
            store(depths, row * width + left, depth)
        for row in range(len(labels)):
            store(places, row * LANES, load(words, row * LANES) >> 16)
        for index in order:
            if overlaps(scratch.panels[index], left):
                _paint_panel(view, scratch, fan.rows, scratch.panels[index], left, rgb, depths)
        write_labels(places, left, labels)
    return COLOUR | GEOMETRY


@inlined
def _azimuth(right: Lanes, ahead: float) -> Lanes:
    is_lengthwise = absolute(right) <= abs(ahead)
    side = where(right < 0, -2.0, 2.0)
    quarter = where(is_lengthwise, side * np.float32(2 if ahead < 0 else 0), side)
    tangent = where(is_lengthwise, right, -ahead) / where(is_lengthwise, ahead, right)
    return quarter + clamp(tangent, -1.0, 1.0)


@inlined
def _on_map(camera: Record, right: Lanes, ahead: Lanes) -> tuple[Lanes, Lanes]:
    cos, sin = camera["cos"], camera["sin"]
    return cos * ahead + sin * right, sin * ahead - cos * right


@inlined
def _cast_fan(
    uniforms: Record, camera: Record, level: Level, openings: np.ndarray, fan: Fan
) -> int:
    """Cast the rays that the frame can need, and return how many that is to either side."""
    right, density = uniforms["cx"] / uniforms["fx"], RAYS_PER_COLUMN * uniforms["fx"]
    ahead = min(fan.rows[0]["ahead"], fan.rows[-1]["ahead"])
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
        store(fan.walls, len(fan.walls) // 2 + first, word | where(hits.is_door, 1 << _IS_DOOR, 0))
    return reach


@inlined
def _nearby_floors(uniforms: Record, camera: Record, level: Level) -> Lanes:
    """The textures of the 4 × 4 cells around the eye."""
    x = clamp(camera["x"] - 1.5 + (lane_numbers() & 3), 0.0, camera["level_width"] - 1)
    y = clamp(camera["y"] - 1.5 + (lane_numbers() >> 2), 0.0, camera["level_height"] - 1)
    words = gather(level, HEADER + to_int(y) * camera["level_width"] + to_int(x))
    return textures.floor_at(uniforms, camera, words)


@inlined
def _wall_depth(camera: Record, right: Lanes, rays: Record, word: Lanes) -> Lanes:
    dx, dy = _on_map(camera, right, rays["ahead"])
    crosses_x = (word & 1 << _FACING) == 0
    gap = (word & (1 << _FACING) - 1) * 0.5 - where(crosses_x, camera["x"], camera["y"])
    return clamp(absolute(gap / where(crosses_x, dx, dy)), 1e-3, SKY_DEPTH)


@inlined
def _surface(
    uniforms: Record,
    camera: Record,
    level: Level,
    nearby: Lanes,
    right: Lanes,
    rays: Record,
    word: Lanes,
    depth: Lanes,
    azimuth: Lanes,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Sixteen pixels' texels, their light, the depth at which walls hide panels, and classes."""
    dx, dy = _on_map(camera, right, rays["ahead"])
    crosses_x = (word & 1 << _FACING) == 0
    squareness = absolute(where(crosses_x, dx, dy))
    drop = (uniforms["wall_height"] - eye_height(uniforms, camera)) - depth * rays["up"]
    is_sky, is_floor = drop < 0, drop >= uniforms["wall_height"]
    is_wall = (drop >= 0) ^ is_floor

    at, light, label = repeated(0), repeated(256), repeated(CLASS_SKY)
    if bits(is_wall):
        along = where(crosses_x, camera["y"] + dy * depth, camera["x"] + dx * depth)
        at, label = _wall(uniforms, camera, rays, word, depth, squareness, along, drop)
        lit = textures.fade(uniforms, textures.face_light(camera, word >> _FACING & 3), depth)
        at, light = where(is_wall, at, 0), where(is_wall, lit, light)
    if bits(is_floor):
        x, y = camera["x"] + dx * rays["distance"], camera["y"] + dy * rays["distance"]
        texture = _floor(uniforms, camera, level, nearby, x, y, is_floor)
        at = where(is_floor, texture + textures.floor_texel(rays, x, y), at)
        light, label = where(is_floor, rays["light"], light), where(is_floor, CLASS_FLOOR, label)
    if bits(is_sky) and uniforms["has_ceiling"]:
        x, y = camera["x"] + dx * rays["distance"], camera["y"] + dy * rays["distance"]
        texel = textures.texture_at(uniforms, CEILING) + textures.floor_texel(rays, x, y)
        at, light = where(is_sky, texel, at), where(is_sky, rays["light"], light)
        label = where(is_sky, CLASS_CEILING, label)
    elif bits(is_sky):
        at = where(is_sky, _sky(uniforms, camera, right, rays, azimuth), at)
        label = where(is_sky, CLASS_SKY, label)
    return at, light, where(is_sky, rays["distance"], depth), label


@inlined
def _wall(
    uniforms: Record,
    camera: Record,
    rays: Record,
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
    label = where(is_door, CLASS_DOOR, CLASS_WALL)

    picture, side = word >> _PICTURE, uniforms["picture_side"]
    v = (drop - tall / 2) * (1 / side) + 0.5
    is_picture = textures.shows_picture(uniforms, picture, u) & (v >= 0) & (v < 1)
    if bits(is_picture):
        u = (u - 0.5) / side + 0.5
        within = _texel(size // PICTURE_SHRINK, wide * side, high * side, u, v)
        at = where(is_picture, textures.picture_at(uniforms, picture) + within, at)
        label = where(is_picture, CLASS_PICTURE, label)
    return at, label


@inlined
def _pixels_per_cell(
    uniforms: Record, camera: Record, rays: Record, depth: Lanes, squareness: Lanes
) -> tuple[Lanes, Lanes]:
    """Along an upright surface, and down it. Looking steeply along it shortens it."""
    steepness = abs(rays["up"] * camera["pitch_sin"])
    scale = squareness / depth
    slant = where(squareness > steepness, squareness, steepness)
    return scale * uniforms["fx"], squareness * uniforms["fy"] / (slant * depth)


@inlined
def _texel(size: int, pixels_wide: Lanes, pixels_high: Lanes, u: Lanes, v: Lanes) -> Lanes:
    wide, high = textures.side_for(pixels_wide, size), textures.side_for(pixels_high, size)
    return textures.column_at(size, wide, high, u) + to_int((INSET + v * (1 - 2 * INSET)) * high)


@inlined
def _floor(
    uniforms: Record,
    camera: Record,
    level: Level,
    nearby: Lanes,
    x: Lanes,
    y: Lanes,
    is_used: Lanes,
) -> Lanes:
    """The floor's texture at some points. Most are near enough to need no gather."""
    column = to_int(x) - np.int32(np.floor(camera["x"] - 1.5))
    row = to_int(y) - np.int32(np.floor(camera["y"] - 1.5))
    if not bits(is_used & ((column | row) >> 2 != 0)):
        return permute(nearby, column | row << 2)
    column = to_int(clamp(x, 0.0, camera["level_width"] - 1))
    row = to_int(clamp(y, 0.0, camera["level_height"] - 1))
    words = gather(level, HEADER + row * camera["level_width"] + column)
    return textures.floor_at(uniforms, camera, words)


@inlined
def _sky(uniforms: Record, camera: Record, right: Lanes, rays: Record, azimuth: Lanes) -> Lanes:
    quarter = (to_int(azimuth + 7) & ~1) - 6
    tangent = azimuth - quarter
    square, (a, b, c, d, e) = tangent * tangent, _ARCTANGENT
    angle = tangent * (a + square * (b + square * (c + square * (d + square * e))))
    turn = uniforms["sky_turn"]
    column = (quarter * 0.125 + angle * (1 / math.tau) + uniforms["half_view"]) * turn
    column = column + camera["sky_start"]
    column = where(column < 0, column + turn, where(column < turn, column, column - turn))

    sideways = camera["sky_roundness"] * right * right
    slope = rays["up"] / square_root(sideways + (rays["ahead"] ** 2 + np.float32(1e-12)))
    excess, cap_rows = slope - uniforms["top_slope"], uniforms["sky_cap_rows"]
    row = where(excess > 0, cap_rows / (1 + excess), cap_rows - excess * uniforms["fy"])
    row = to_int(clamp(row, 0.0, uniforms["sky_rows"] - 1)) - cap_rows
    return camera["sky_at"] + row * uniforms["sky_stride"] + to_int(column)


@inlined
def _paint_panel(
    view: View,
    scratch: Scratch,
    rows: np.ndarray,
    panel: Record,
    left: int,
    rgb: np.ndarray,
    depths: np.ndarray,
) -> None:
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    slopes = load(view.columns[SLOPES], left)
    gap = panel["ahead"] * panel["span_right"] - panel["right"] * panel["span_ahead"]
    for row in range(panel["first_row"], panel["end_row"]):
        rays, at = rows[row], row * LANES
        crossing = panel["span_right"] * rays["ahead"] - slopes * panel["span_ahead"]
        u, depth = (
            (slopes * panel["ahead"] - rays["ahead"] * panel["right"]) / crossing,
            gap / crossing,
        )
        v = (panel["top"] - eye_height(uniforms, camera) - depth * rays["up"]) / panel["tall"]
        is_hit = (u >= panel["hidden"]) & (u < 1) & (v >= 0) & (v < 1)
        is_hit = is_hit & (depth > near_limit(panel)) & (depth < load(scratch.limits, at))
        if not bits(is_hit):
            continue
        length = math.sqrt(panel["span_right"] ** 2 + panel["span_ahead"] ** 2)
        wide, high = _pixels_per_cell(uniforms, camera, rays, depth, absolute(crossing) / length)
        if panel["role"] >= OTHER_WALL:
            u, length = textures.repeat(panel, u), length / panel["repeats"]
        texel = _texel(uniforms["texture_size"], wide * length, high * panel["tall"], u, v)
        texel = where(is_hit, textures.texture_at(uniforms, panel["texture"]) + texel, 0)
        over = where(is_hit, gather(view.texels, texel), 0)
        if panel["role"] >= OTHER_WALL:
            over = textures.light_wall(uniforms, panel, over, depth)
        if panel["role"] != LOOSE:
            store(scratch.limits, at, where(is_solid(over), depth, load(scratch.limits, at)))
        pixel = row * view.columns.shape[1] + left
        if len(rgb):
            store_rgb(rgb, 3 * pixel, blend(over, load_rgb(rgb, 3 * pixel)))
        store(scratch.places, at, where(is_solid(over), panel["label"], load(scratch.places, at)))
        if len(depths):
            store(depths, pixel, where(is_solid(over), depth, load(depths, pixel)))
