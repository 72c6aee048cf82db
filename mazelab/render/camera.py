"""What one frame is drawn from: its camera's pose, and the textures that its episode has drawn."""

import math

import numpy as np

from mazelab.jit import inlined
from mazelab.level.layout import HEIGHT, WIDTH
from mazelab.level.plan import CELL
from mazelab.sim.rng import hash_at, stream_start
from mazelab.sim.state import Record, World

# The shaders declare the same fields in the same order.
CAMERA = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "cos", "sin")),  # in cells, and of the yaw
        ("face_light", "f4", 4),
        # Theme t shows the texture that is (t × step + start) % 2³² of the way through the stock.
        *((name, "u4") for name in ("wall_step", "wall_start", "floor_step", "floor_start")),
        *((name, "f4") for name in ("pitch_cos", "pitch_sin")),
        ("sky_roundness", "f4"),
        ("sky_start", "f4"),  # the column of sky at a level frame's left edge
        ("sky_at", "i4"),  # the row of sky at its top edge
        *((name, "i4") for name in ("env", "level_width", "level_height")),
    ]
)

_LOOK_STREAM = 1 << 20  # far from the simulation's own
_WORD = np.uint64(32)
_MARGIN = 1.001  # keeps the eye inside the outer wall, which is all that stops a ray

# A level frame's sky is a cylinder unrolled, so that each row of pixels is one row of texels.
# It rounds into true perspective over this much pitch, in radians, and so never jumps.
_SKY_ROUNDS_BY = 0.25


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
    camera["env"], camera["level_width"], camera["level_height"] = env, level[WIDTH], level[HEIGHT]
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
    camera["wall_step"], camera["wall_start"] = walls, walls >> _WORD
    camera["floor_step"], camera["floor_start"] = floors, floors >> _WORD

    sky = int(_share(stream, 2) * uniforms["sky_count"])
    row = sky * uniforms["sky_rows"] + uniforms["sky_cap_rows"]
    camera["sky_at"] = uniforms["skies_at"] + row * uniforms["sky_stride"]
    turns = -agent["yaw"] / math.tau - uniforms["half_view"]
    turns += _share(stream, 3) * uniforms["is_sky_turned"]
    camera["sky_start"] = (turns - np.floor(turns)) * uniforms["sky_turn"]


@inlined
def _in_order(count: int) -> np.uint64:
    """The step and start that give theme t texture t."""
    step = np.uint64((2**32 - 1) / count)
    return step | step >> np.uint64(1) << _WORD


@inlined
def _share(stream: np.uint64, index: int) -> float:
    return np.int64(hash_at(stream, index) >> _WORD) / 2**32
