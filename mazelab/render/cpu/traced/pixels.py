"""Trace every pixel on its own, 16 at a time. This serves any camera, and depth and classes too."""

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined
from mazelab.level.layout import HEADER, WIDTH, Level
from mazelab.level.plan import MAX_SIDE
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    absolute,
    dim,
    gather,
    lane_numbers,
    repeated,
    square_root,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import clamp
from mazelab.render.cpu.strips import write_labels
from mazelab.render.cpu.textures import column_at
from mazelab.render.cpu.traced import stage
from mazelab.render.cpu.traced.stage import SKY_SHADES, TEXTURE_SIZE, Scratch, View
from mazelab.render.passes import COLOUR, GEOMETRY
from mazelab.render.renderer import CLASS_FLOOR, CLASS_SKY, CLASS_WALL, SKY_DEPTH
from mazelab.sim.state import NONE, Record

# Where in a pixel its colour is sampled: OpenGL's four places.
_SAMPLES = ((0.375, 0.875), (0.875, 0.625), (0.125, 0.375), (0.625, 0.125))


@bindable
def draw_colour(
    packed: Packed, env: int, frame: np.ndarray, depths: np.ndarray, labels: np.ndarray
) -> int:
    world, view, scratch = unpack(packed)
    if not len(frame) or stage.suits_fan(world.agents[env], view):
        return 0
    level, count = world.levels[env], stage.set_stage(world, env, view, scratch)
    if count == NONE:
        return 0
    height, width = frame.shape[:2]
    for row in range(height):
        for start in range(0, width, LANES):
            left = min(start, width - LANES)  # The last strip overlaps the one before.
            red_and_blue, green = repeated(0x020002), repeated(0x0200)
            for across, down in _SAMPLES:
                colour = _trace(level, view, scratch, count, left + across, row + down)[0]
                red_and_blue, green = red_and_blue + (colour & 0xFF00FF), green + (colour & 0xFF00)
            mean = red_and_blue >> 2 & 0xFF00FF | green >> 2 & 0xFF00
            store_rgb(frame, 3 * (row * width + left), mean)
    return COLOUR


@bindable
def draw_geometry(
    packed: Packed, env: int, frame: np.ndarray, depths: np.ndarray, labels: np.ndarray
) -> int:
    world, view, scratch = unpack(packed)
    if not (len(depths) or len(labels)):
        return 0
    level, count = world.levels[env], stage.set_stage(world, env, view, scratch)
    if count == NONE:
        return 0
    height, width = max(len(depths), len(labels)), len(view.warp) // len(view.rows)
    for start in range(0, width, LANES):
        left = min(start, width - LANES)
        for row in range(height):
            _, depth, label = _trace(level, view, scratch, count, left + 0.5, row + 0.5)
            if len(depths):
                store(depths, row * width + left, depth)
            store(scratch.places, row * LANES, label)
        write_labels(scratch.places, left, labels)
    return GEOMETRY


@inlined
def _trace(
    level: Level, view: View, scratch: Scratch, count: int, left: float, row: float
) -> tuple[Lanes, Lanes, Lanes]:
    """The colour, depth and class at 16 points of a row, a pixel apart."""
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    right = (lane_numbers() + (left - uniforms["cx"])) / camera["fx"]
    down = (row - uniforms["cy"]) / camera["fy"]
    ahead = camera["pitch_cos"] + down * camera["pitch_sin"]
    dx = right * camera["sin"] + ahead * camera["cos"]
    dy = ahead * camera["sin"] - right * camera["cos"]
    dz = camera["pitch_sin"] - down * camera["pitch_cos"]

    colour, depth, label = _meet_maze(level, view, camera, dx, dy, dz)
    sine = dz / square_root(dx * dx + dy * dy + dz * dz)
    sky = gather(view.sky, to_int(clamp((sine + 1) * (SKY_SHADES / 2), 0.0, SKY_SHADES - 1)))
    colour = where(depth < SKY_DEPTH, colour, sky)
    label = where(depth < SKY_DEPTH, label, CLASS_SKY)
    for sphere in scratch.spheres[:count]:
        inside, distance, light = stage.meet_sphere(camera, sphere, dx, dy, repeated(dz))
        is_hit = (inside > 0) & (distance > 0) & (distance < depth)
        colour = where(is_hit, dim(repeated(sphere["colour"]), light), colour)
        depth, label = where(is_hit, distance, depth), where(is_hit, sphere["label"], label)
    return colour, depth, label


@inlined
def _meet_maze(
    level: Level, view: View, camera: Record, dx: Lanes, dy: Lanes, dz: float
) -> tuple[Lanes, Lanes, Lanes]:
    """The colour, depth and class of a wall's face, a wall's top or the floor."""
    # The rays are between the floor and the walls' tops from depth `start` to `end`.
    gap = view.uniforms[0]["wall_height"] - camera["z"]
    if dz < 0:
        start, end = max(gap / dz, 0.0), min(-camera["z"] / dz, SKY_DEPTH)
    else:
        start, end = 0.0, min(gap / max(dz, 1e-9), SKY_DEPTH)
    x, y = camera["x"] + dx * start, camera["y"] + dy * start
    hits = stage.walk(level, x, y, dx, dy, repeated(start), repeated(end))
    is_wall = hits.depth < SKY_DEPTH
    is_face = is_wall & (hits.depth > start)
    depth = where(is_wall, hits.depth, end if dz < 0 else SKY_DEPTH)
    x, y = camera["x"] + dx * depth, camera["y"] + dy * depth
    is_on_map = stage.is_on_map(level, x, y) & (depth < SKY_DEPTH)
    floor = gather(level, HEADER + where(is_on_map, to_int(y) * level[WIDTH] + to_int(x), 0))
    texture = where(is_wall, stage.wall_at(hits.word), stage.floor_at(floor))

    scale = camera["fx"] / depth
    slant = where(is_face, absolute(where(hits.crosses_x, dx, dy)), min(1.5 * abs(dz), 1.0))
    wide = stage.copy_side(scale * slant)
    high = where(is_face, stage.copy_side(camera["fy"] / depth), wide)
    u = stage.fraction(where(is_face & hits.crosses_x, y, x))
    v = stage.fraction(where(is_face, gap - dz * depth, where(is_wall, MAX_SIDE - y, y)))
    texels = gather(
        view.texels, texture + column_at(TEXTURE_SIZE, wide, high, u) + to_int(v * high)
    )
    level_light = stage.light(repeated(-camera["pitch_sin"]))
    light = where(is_face, stage.face_light(camera, hits.crosses_x, dx, dy), level_light)
    label = where(is_wall, CLASS_WALL, CLASS_FLOOR)
    return dim(texels, light), where(is_wall | is_on_map, depth, SKY_DEPTH), label
