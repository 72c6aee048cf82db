"""One frame of DeepMind Lab's ground movement: turn, friction, acceleration, wall sliding."""

import math

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import DOOR_H, FLOOR, HEIGHT, WALL, WIDTH, Level, door_number, kind_of
from mazelab.level.plan import CELL
from mazelab.sim.state import OPEN, Record

FRAME_SECONDS = 0.016
TURN_PER_FRAME = math.radians(2.112)
RADIUS = 16.125  # half the side of the agent's box
DOOR_GAP = 92
TOP_SPEED = 320.0
_FRICTION = 6.0
_STOP_SPEED = 100.0
# The engine's constant is 10, but its frames vary in length. At a steady 16 ms, this value
# comes closest to the distances measured in it.
_ACCELERATION = 9.6


@inlined
def _solid_box(level: Level, openings: np.ndarray, column: int, row: int) -> tuple[int, ...]:
    """Left, bottom, right and top of what blocks the way in a wall or door cell."""
    cell = row * level[WIDTH] + column
    left, bottom = column * CELL, row * CELL
    kind = kind_of(level, cell)
    if kind == WALL:
        return left, bottom, left + CELL, bottom + CELL
    length = CELL - DOOR_GAP if openings[door_number(level, cell)] == OPEN else CELL
    if kind == DOOR_H:
        return left, bottom + CELL // 2 - 1, left + length, bottom + CELL // 2 + 1
    return left + CELL // 2 - 1, bottom, left + CELL // 2 + 1, bottom + length


@inlined
def cells_under(position: float, radius: float) -> range:
    """The columns, or the rows, that a box touches."""
    return range(int(position - radius) // CELL, int(position + radius) // CELL + 1)


@inlined
def _pushed_back(
    level: Level, openings: np.ndarray, x: float, y: float, dx: float, dy: float, radius: float
) -> tuple[float, float]:
    """Where a move along one axis to (x, y) ends; only the signs of dx and dy matter."""
    for row in cells_under(y, radius):
        for column in cells_under(x, radius):
            if kind_of(level, row * level[WIDTH] + column) == FLOOR:
                continue
            left, bottom, right, top = _solid_box(level, openings, column, row)
            if left - radius < x < right + radius and bottom - radius < y < top + radius:
                if dx != 0:
                    x = left - radius if dx > 0 else right + radius
                else:
                    y = bottom - radius if dy > 0 else top + radius
    return x, y


@kernel
def has_room(level: Level, openings: np.ndarray, x: float, y: float, margin: float) -> bool:
    """Whether the agent can stand here, with this much to spare all round."""
    if not (CELL <= x <= (level[WIDTH] - 1) * CELL and CELL <= y <= (level[HEIGHT] - 1) * CELL):
        return False
    return _pushed_back(level, openings, x, y, 1.0, 0.0, RADIUS + margin)[0] == x


@inner
def move(
    agent: Record, level: Level, openings: np.ndarray, turn: float, strafe: float, forward: float
) -> None:
    yaw = agent["yaw"] - turn * TURN_PER_FRAME
    if not -math.pi <= yaw < math.pi:
        yaw -= math.copysign(2 * math.pi, yaw)
    agent["yaw"] = yaw
    agent["turn_rate"] = -turn * TURN_PER_FRAME / FRAME_SECONDS

    vx, vy = agent["vx"], agent["vy"]
    speed = math.sqrt(vx * vx + vy * vy)
    if speed > 0:
        kept = max(speed - max(speed, _STOP_SPEED) * _FRICTION * FRAME_SECONDS, 0.0) / speed
        vx, vy = vx * kept, vy * kept

    if strafe != 0 or forward != 0:
        cos, sin = math.cos(yaw), math.sin(yaw)
        length = math.sqrt(strafe * strafe + forward * forward)
        wish_x = (forward * cos + strafe * sin) / length
        wish_y = (forward * sin - strafe * cos) / length
        wish_speed = TOP_SPEED * max(abs(strafe), abs(forward))
        lacking = max(wish_speed - (vx * wish_x + vy * wish_y), 0.0)
        gain = min(_ACCELERATION * wish_speed * FRAME_SECONDS, lacking)
        vx, vy = vx + gain * wish_x, vy + gain * wish_y

    if vx != 0:
        wanted = agent["x"] + vx * FRAME_SECONDS
        agent["x"] = _pushed_back(level, openings, wanted, agent["y"], vx, 0.0, RADIUS)[0]
        vx = vx if agent["x"] == wanted else 0.0
    if vy != 0:
        wanted = agent["y"] + vy * FRAME_SECONDS
        agent["y"] = _pushed_back(level, openings, agent["x"], wanted, 0.0, vy, RADIUS)[1]
        vy = vy if agent["y"] == wanted else 0.0
    agent["vx"], agent["vy"] = np.rint(vx), np.rint(vy)
