"""What both tracers share: their tables, the camera, the spheres, the light and the walk of rays.

Lengths are in cells. A ray's direction is scaled so that its part along the camera's axis is 1,
which makes its parameter a depth.
"""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import (
    DOOR_COUNT,
    FLOOR_SHIFT,
    HEADER,
    HEIGHT,
    KIND_MASK,
    THEME_MASK,
    WALL,
    WALL_SHIFT,
    WIDTH,
    Level,
)
from mazelab.level.plan import CELL
from mazelab.render.cpu.lanes import (
    Lanes,
    absolute,
    bits,
    floor_power_of_two,
    gather,
    square_root,
    to_int,
    where,
)
from mazelab.render.cpu.rays import clamp
from mazelab.render.renderer import CLASS_FLOOR, SKY_DEPTH
from mazelab.sim.state import HIDDEN, NONE, Record, World

TEXTURE_SIZE = 256
WALL_COUNT = 8  # The corridors' floor and the rooms' follow the walls among the textures.
SKY_SHADES = 1024
TOP_CAMERA_HEIGHT = 50.0
_TOP_CAMERA_MARGIN = 1.1
_AMBIENT, _HEADLIGHT = 0.3 * 256, 0.6 * 256
_SHARPNESS = 1.25  # the most texels to a pixel

# From above, the agent is a red ball on the right and a blue one on the left.
_EAR_RADIUS, _EAR_SPACING, _EAR_HEIGHT = 0.13, 0.11, 0.3
_EAR_COLOURS = 178, 178 << 16

UNIFORMS = np.dtype(
    [
        *((name, "f4") for name in ("fx", "fy", "cx", "cy", "tilt", "tilt_cos", "tilt_sin")),
        *((name, "f4") for name in ("eye_height", "eye_ahead", "wall_height")),
        *((name, "i4") for name in ("is_from_above", "is_below_walls", "has_ceiling")),
    ]
)
CAMERA = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "z", "fx", "fy")),
        *((name, "f4") for name in ("cos", "sin", "pitch_cos", "pitch_sin")),
    ]
)
SPHERE = np.dtype(
    [*((name, "f4") for name in ("x", "y", "z", "radius")), ("colour", "i4"), ("label", "i4")]
)
FAN_ROW = np.dtype(
    [
        *((name, "f4") for name in ("rise", "floor_distance", "floor_side")),
        *((name, "i4") for name in ("floor_shift", "floor_at")),
    ]
)


class View(NamedTuple):
    uniforms: np.ndarray  # one UNIFORMS
    texels: np.ndarray  # rip maps, as in `render.atlas`
    sky: np.ndarray  # SKY_SHADES colours, by the sine of the elevation
    spheres: (
        np.ndarray
    )  # SPHERE: one for each of the simulation's sprites; no radius if it is no sphere
    # The rest is for `fan`, which explains it.
    rows: np.ndarray  # FAN_ROW
    slopes: np.ndarray
    fan_sky: np.ndarray
    warp: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory."""

    camera: np.ndarray  # one CAMERA
    spheres: np.ndarray  # SPHERE, placed relative to the camera
    fan: np.ndarray
    places: np.ndarray  # a strip of 16 columns, row by row


class Hits(NamedTuple):
    depth: Lanes  # SKY_DEPTH where a ray met no wall
    crosses_x: Lanes  # The face that it met looks east or west.
    word: Lanes  # of the wall's cell
    floor_change: Lanes  # the depth at which the floor's theme first changes


@inlined
def suits_fan(agent: Record, view: View) -> bool:
    return view.uniforms[0]["is_below_walls"] and not (agent["pitch"] or agent["eye_lift"])


@inner
def set_stage(world: World, env: int, view: View, scratch: Scratch) -> int:
    """Aim the camera, list the spheres with the farthest first, and return how many there are.

    Returns NONE if the env has anything that the tracers cannot draw.
    """
    agent, level = world.agents[env], world.levels[env]
    uniforms, camera, spheres = view.uniforms[0], scratch.camera[0], scratch.spheres
    changes_themes = agent["floor_theme"] != NONE or agent["wall_theme"] != NONE
    if level[DOOR_COUNT] or uniforms["has_ceiling"] or changes_themes:
        return NONE
    x, y = agent["x"] / CELL, agent["y"] / CELL
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    count = 0
    if uniforms["is_from_above"]:
        camera["x"], camera["y"] = level[WIDTH] / 2, level[HEIGHT] / 2
        camera["z"] = TOP_CAMERA_HEIGHT
        camera["cos"], camera["sin"], camera["pitch_cos"], camera["pitch_sin"] = 0, 1, 0, -1
        span = _TOP_CAMERA_MARGIN * max(level[WIDTH], level[HEIGHT]) / TOP_CAMERA_HEIGHT
        camera["fx"] = camera["fy"] = 2 * min(uniforms["cx"], uniforms["cy"]) / span
        for count in range(1, 3):
            ear, right = spheres[count - 1], _EAR_SPACING * (3 - 2 * count)
            ear["x"], ear["y"] = x + right * sin - camera["x"], y - right * cos - camera["y"]
            ear["z"], ear["radius"] = _EAR_HEIGHT - camera["z"], _EAR_RADIUS
            ear["colour"], ear["label"] = _EAR_COLOURS[count - 1], CLASS_FLOOR
    else:
        camera["x"] = min(max(x + uniforms["eye_ahead"] * cos, 1.001), level[WIDTH] - 1.001)
        camera["y"] = min(max(y + uniforms["eye_ahead"] * sin, 1.001), level[HEIGHT] - 1.001)
        camera["z"] = max(uniforms["eye_height"] + agent["eye_lift"] / CELL, 0.02)
        pitch = uniforms["tilt"] + agent["pitch"]
        camera["cos"], camera["sin"] = cos, sin
        camera["pitch_cos"], camera["pitch_sin"] = math.cos(pitch), math.sin(pitch)
        camera["fx"], camera["fy"] = uniforms["fx"], uniforms["fy"]

    for entity in world.entities[env, : agent["entity_count"]]:
        if entity["is_present"] and entity["sprite"] != HIDDEN:
            is_panel = entity["span_x"] or entity["span_y"]
            if is_panel or not entity["sprite"] or not view.spheres[entity["sprite"] - 1]["radius"]:
                return NONE
            x, y = entity["x"] / CELL - camera["x"], entity["y"] / CELL - camera["y"]
            at = count
            while at and spheres[at - 1]["x"] ** 2 + spheres[at - 1]["y"] ** 2 < x * x + y * y:
                spheres[at] = spheres[at - 1]
                at -= 1
            spheres[at] = view.spheres[entity["sprite"] - 1]
            spheres[at]["x"], spheres[at]["y"] = x, y
            spheres[at]["z"] -= camera["z"]
            count += 1
    return count


@inlined
def walk(level: Level, x: Lanes, y: Lanes, dx: Lanes, dy: Lanes, start: Lanes, end: Lanes) -> Hits:
    """Follow rays through the map from depth `start`, where they are at (x, y), to `end`.

    A ray that starts within a wall meets it at `start`, and one that starts off the map meets none.
    """
    dx, dy = where(absolute(dx) < 1e-6, 1e-6, dx), where(absolute(dy) < 1e-6, 1e-6, dy)
    per_x, per_y = absolute(1.0 / dx), absolute(1.0 / dy)
    next_x = start + where(dx > 0, to_int(x) + 1 - x, x - to_int(x)) * per_x
    next_y = start + where(dy > 0, to_int(y) + 1 - y, y - to_int(y)) * per_y
    step_x, step_y = where(dx > 0, 1, -1), where(dy > 0, level[WIDTH], -level[WIDTH])

    is_flying = is_on_map(level, x, y) & (start < end)
    cell = HEADER + where(is_flying, to_int(y) * level[WIDTH] + to_int(x), 0)
    word = first_word = gather(level, cell)
    depth = where(is_flying, start, SKY_DEPTH)
    crosses_x, floor_change = is_flying, start + SKY_DEPTH
    is_flying = is_flying & ((word & KIND_MASK) != WALL)
    while bits(is_flying):
        exits_x = next_x < next_y
        exit_depth = where(exits_x, next_x, next_y)
        depth = where(is_flying, where(exit_depth < end, exit_depth, SKY_DEPTH), depth)
        crosses_x = where(is_flying, exits_x, crosses_x)
        cell = where(is_flying, cell + where(exits_x, step_x, step_y), cell)
        word = gather(level, cell)
        is_flying = is_flying & (exit_depth < end) & ((word & KIND_MASK) != WALL)
        changes = is_flying & (((word ^ first_word) & THEME_MASK << FLOOR_SHIFT) != 0)
        floor_change = where(changes & (depth < floor_change), depth, floor_change)
        next_x = where(exits_x, next_x + per_x, next_x)
        next_y = where(exits_x, next_y, next_y + per_y)
    return Hits(depth, crosses_x, word, floor_change)


@inlined
def is_on_map(level: Level, x: Lanes, y: Lanes) -> Lanes:
    return (x >= 0) & (x < level[WIDTH]) & (y >= 0) & (y < level[HEIGHT])


@inlined
def meet_sphere(
    camera: Record, sphere: Record, dx: Lanes, dy: Lanes, dz: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """How far inside its outline rays pass, at what depth they meet it, and its light there."""
    x, y, z, radius = sphere["x"], sphere["y"], sphere["z"], sphere["radius"]
    per_square = 1.0 / (dx * dx + dy * dy + dz * dz)
    nearest = (dx * x + dy * y + dz * z) * per_square
    aside_x, aside_y, aside_z = dx * nearest - x, dy * nearest - y, dz * nearest - z
    miss = aside_x * aside_x + aside_y * aside_y + aside_z * aside_z
    depth = nearest - square_root(clamp(radius * radius - miss, 0.0, SKY_DEPTH) * per_square)
    ahead = (x - dx * depth) * camera["cos"] + (y - dy * depth) * camera["sin"]
    facing = ahead * camera["pitch_cos"] + (z - dz * depth) * camera["pitch_sin"]
    return radius - square_root(miss), depth, light(facing / radius)


@inlined
def light(facing: Lanes) -> Lanes:
    """In 256ths. The only lamp shines along the camera's axis, which a surface faces this much."""
    return to_int(clamp(facing, 0.0, 1.0) * _HEADLIGHT + (_AMBIENT + 1.5))  # `dim` rounds down.


@inlined
def face_light(camera: Record, crosses_x: Lanes, dx: Lanes, dy: Lanes) -> Lanes:
    along_axis = where(crosses_x, camera["cos"], camera["sin"]) * camera["pitch_cos"]
    return light(where(where(crosses_x, dx, dy) > 0, along_axis, 0 - along_axis))


@inlined
def wall_at(words: Lanes) -> Lanes:
    """Where the texture of each cell's wall starts. Themes count from 1."""
    return ((words >> WALL_SHIFT) - 1 & WALL_COUNT - 1) * (2 * TEXTURE_SIZE) ** 2


@inlined
def floor_at(words: Lanes) -> Lanes:
    is_room = (words & THEME_MASK << FLOOR_SHIFT) != 0
    return where(is_room, WALL_COUNT + 1, WALL_COUNT) * (2 * TEXTURE_SIZE) ** 2


@inlined
def copy_side(pixels_per_cell: Lanes) -> Lanes:
    """The side of the copy of a texture that suits this scale."""
    return floor_power_of_two(clamp(pixels_per_cell * _SHARPNESS, 1.0, TEXTURE_SIZE))


@inlined
def fraction(value: Lanes) -> Lanes:
    return clamp(value - to_int(value), 0.0, 0.9999)
