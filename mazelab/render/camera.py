"""What frames are drawn from, as records that kernels and shaders read."""

import math

import numpy as np

from mazelab.jit import inlined
from mazelab.level.layout import HEIGHT, WIDTH
from mazelab.level.plan import CELL
from mazelab.render.atlas import FIRST_WALL, Atlas
from mazelab.render.config import RenderConfig
from mazelab.render.looks.base import Look
from mazelab.sim.rng import hash_at, stream_start
from mazelab.sim.state import NONE, Record, World

# Lengths are in cells.
NEAR = 0.05
# Scales the floor's detail. The eye height would rule out all aliasing, but look blurred.
FLOOR_SHARPNESS = 0.7
_PICTURE_SIDES = {"panels": 0.6}  # by scenery, as a share of the wall's height; otherwise 0.32
_CACHED_TEXELS = 1_250_000  # Prefetching from fewer walls and floors costs more than it saves.

# The numbers that all of a renderer's frames share.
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
        *((name, "i4") for name in ("has_ceiling", "outgrows_cache")),
    ]
)

# One frame's pose, and the textures that its episode has drawn.
# The shaders declare the same fields in the same order.
CAMERA = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "cos", "sin")),  # in cells, and of the yaw
        ("face_light", "f4", 4),
        # Theme t shows the texture that is (t × step + start) % 2³² of the way through the look's.
        *((name, "u4") for name in ("wall_step", "wall_start", "floor_step", "floor_start")),
        *((name, "f4") for name in ("pitch_cos", "pitch_sin")),
        ("sky_roundness", "f4"),
        ("sky_start", "f4"),  # the column of sky at a level frame's left edge
        ("sky_at", "i4"),  # the row of sky at its top edge
        *((name, "i4") for name in ("level_width", "level_height")),
        ("eye_lift", "f4"),  # above the scene's eye height
        # Only shaders need these, and the EGL renderer fills them in.
        *((name, "u4") for name in ("level_at", "doors_at", "border", "is_firing")),
    ]
)

_LOOK_STREAM = 1 << 20  # far from the simulation's own
_WORD = np.uint64(32)
_MARGIN = 1.001  # keeps the eye inside the outer wall, which is all that stops a ray
HEADROOM = 0.02  # The eye stays this far from the floor and the walls' tops, which are not drawn.

# A level frame's sky is a cylinder unrolled, so that each row of pixels is one row of texels.
# It rounds into true perspective over this much pitch, in radians, and so never jumps.
_SKY_ROUNDS_BY = 0.25


def uniforms_for(config: RenderConfig, look: Look, atlas: Atlas) -> np.ndarray:
    uniforms = np.zeros(1, UNIFORMS)
    u, scene, counts = uniforms[0], config.scene, look.counts
    u["frame_width"], u["frame_height"] = config.width, config.height
    u["fx"], u["fy"], u["cx"], u["cy"] = config.intrinsics
    u["top_slope"], u["half_view"] = config.top_slope, scene.field_of_view / 720  # in turns
    u["eye_height"], u["eye_ahead"] = scene.eye_height, scene.eye_ahead
    u["wall_height"] = scene.wall_height
    u["picture_side"] = min(_PICTURE_SIDES.get(scene.scenery, 0.32) * scene.wall_height, 1)
    u["face_light"], u["headlight"], u["floor_light"], u["fade"] = look.light
    u["texture_size"], u["pictures_at"] = atlas.size, atlas.pictures_at
    u["wall_count"], u["floor_count"] = counts.walls, counts.floors
    u["first_floor"] = FIRST_WALL + counts.walls
    u["shuffles_walls"], u["shuffles_floors"] = counts.shuffles_walls, counts.shuffles_floors
    u["sky_count"], u["sky_rows"], u["sky_stride"] = atlas.skies.texels.shape
    u["skies_at"], u["is_sky_turned"] = atlas.skies_at, config.sky == "turned"
    u["sky_turn"], u["sky_cap_rows"] = atlas.skies.turn, atlas.skies.cap_rows
    u["has_ceiling"] = scene.ceiling
    u["outgrows_cache"] = (counts.walls + counts.floors) * (2 * atlas.size) ** 2 > _CACHED_TEXELS
    return uniforms


@inlined
def eye_height(uniforms: Record, camera: Record) -> float:
    return uniforms["eye_height"] + camera["eye_lift"]


@inlined
def wall_texture(uniforms: Record, camera: Record, theme: int) -> int:
    share = (theme * camera["wall_step"] + camera["wall_start"]) >> 16 & 0xFFFF
    return FIRST_WALL + (share * uniforms["wall_count"] >> 16)


@inlined
def aim(world: World, env: int, uniforms: Record, camera: Record) -> None:
    agent, level = world.agents[env], world.levels[env]
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    x = agent["x"] / CELL + uniforms["eye_ahead"] * cos
    y = agent["y"] / CELL + uniforms["eye_ahead"] * sin
    camera["x"] = min(max(x, _MARGIN), level[WIDTH] - _MARGIN)
    camera["y"] = min(max(y, _MARGIN), level[HEIGHT] - _MARGIN)
    camera["cos"], camera["sin"] = cos, sin
    camera["pitch_cos"], camera["pitch_sin"] = 1, 0
    if agent["pitch"]:
        camera["pitch_cos"] = math.cos(agent["pitch"])
        camera["pitch_sin"] = math.sin(agent["pitch"])
    camera["sky_roundness"] = min(abs(agent["pitch"]) / _SKY_ROUNDS_BY, 1)
    camera["level_width"], camera["level_height"] = level[WIDTH], level[HEIGHT]
    lift = max(agent["eye_lift"] / CELL, HEADROOM - uniforms["eye_height"])
    camera["eye_lift"] = min(lift, uniforms["wall_height"] - HEADROOM - uniforms["eye_height"])
    for facing in range(4):
        squareness = abs(sin if facing & 1 else cos)
        light = uniforms["face_light"][facing] + uniforms["headlight"] * squareness
        camera["face_light"][facing] = light
    _choose_textures(agent, uniforms, camera)


@inlined
def _choose_textures(agent: Record, uniforms: Record, camera: Record) -> None:
    """From the seed and the episode's number alone, so that drawing changes no state."""
    stream = stream_start(agent, agent["episode"], _LOOK_STREAM)
    walls = hash_at(stream, 0) if uniforms["shuffles_walls"] else _in_order(uniforms["wall_count"])
    floors = (
        hash_at(stream, 1) if uniforms["shuffles_floors"] else _in_order(uniforms["floor_count"])
    )
    camera["wall_step"], camera["wall_start"] = _step_and_start(walls, agent["wall_theme"])
    camera["floor_step"], camera["floor_start"] = _step_and_start(floors, agent["floor_theme"])

    sky = int(_share(stream, 2) * uniforms["sky_count"])
    row = sky * uniforms["sky_rows"] + uniforms["sky_cap_rows"]
    camera["sky_at"] = uniforms["skies_at"] + row * uniforms["sky_stride"]
    turns = -agent["yaw"] / math.tau - uniforms["half_view"]
    turns += _share(stream, 3) * uniforms["is_sky_turned"]
    camera["sky_start"] = (turns - np.floor(turns)) * uniforms["sky_turn"]


@inlined
def _step_and_start(both: np.uint64, only_theme: int) -> tuple[int, int]:
    step, start = np.int64(both), np.int64(both >> _WORD)
    return (step, start) if only_theme == NONE else (0, start + only_theme * step)  # type: ignore[return-value]


@inlined
def _in_order(count: int) -> np.uint64:
    """The step and start that give theme t texture t."""
    step = np.uint64((2**32 - 1) / count)
    return step | step >> np.uint64(1) << _WORD


@inlined
def _share(stream: np.uint64, index: int) -> float:
    return np.int64(hash_at(stream, index) >> _WORD) / 2**32
