"""What blocks the agent: blocks, thin and free-standing walls, and doors that are not open."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level import layout
from mazelab.level.layout import DOOR_H, FLOOR, HEIGHT, WALL, WIDTH, Level, door_number, kind_of
from mazelab.level.plan import CELL
from mazelab.sim.state import OPEN, Record

RADIUS = 16.125  # half the side of a walking agent's box
DOOR_GAP = 92
WALL_TOLERANCE = 0.5  # how deep the agent may be in a free-standing wall
_FACE_DEPTH = 1.0  # RADIUS includes this, by which the faces of a maze's walls stand out.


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
def _cell_of(position: float) -> int:
    """A position is never negative, and an unsigned division is the quicker."""
    return np.int64(np.uint32(int(position)) // np.uint32(CELL))  # type: ignore[return-value]


@inlined
def cells_under(position: float, radius: float) -> range:
    """The columns, or the rows, that a box touches."""
    return range(_cell_of(position - radius), _cell_of(position + radius) + 1)


@inlined
def push_back(
    level: Level, openings: np.ndarray, x: float, y: float, dx: float, dy: float, radius: float
) -> tuple[float, float]:
    """Where a box's move along one axis to (x, y) ends; only the signs of dx and dy matter."""
    left, right = _cell_of(x - radius), _cell_of(x + radius)
    below, above = _cell_of(y - radius) * level[WIDTH], _cell_of(y + radius) * level[WIDTH]
    if radius < CELL / 2 and (
        layout.is_open_floor(level, below + left)
        & layout.is_open_floor(level, below + right)
        & layout.is_open_floor(level, above + left)
        & layout.is_open_floor(level, above + right)
    ):
        return x, y  # The box touches no cells but those under its corners.
    return _push_out_of_cells(level, openings, x, y, dx, dy, radius)


@inner
def _push_out_of_cells(
    level: Level, openings: np.ndarray, x: float, y: float, dx: float, dy: float, radius: float
) -> tuple[float, float]:
    for row in cells_under(y, radius):
        for column in cells_under(x, radius):
            cell = row * level[WIDTH] + column
            if layout.is_open_floor(level, cell):
                continue
            # A box that crosses an edge is in both cells, so the east and north edges are enough.
            for facing in range(2):
                left, bottom = column * CELL, row * CELL
                right, top = left + CELL, bottom + CELL
                if kind_of(level, cell) != FLOOR:
                    left, bottom, right, top = _solid_box(level, openings, column, row)
                elif layout.has_thin_wall(level, cell, facing):
                    left, bottom = (left, top) if facing else (right, bottom)
                else:
                    continue
                if left - radius < x < right + radius and bottom - radius < y < top + radius:
                    if dx != 0:
                        x = left - radius if dx > 0 else right + radius
                    else:
                        y = bottom - radius if dy > 0 else top + radius
    return x, y


@inner
def has_room(level: Level, openings: np.ndarray, x: float, y: float, margin: float) -> bool:
    """Whether a walking agent can stand here, with this much to spare all round."""
    if not (CELL <= x <= (level[WIDTH] - 1) * CELL and CELL <= y <= (level[HEIGHT] - 1) * CELL):
        return False
    return push_back(level, openings, x, y, 1.0, 0.0, RADIUS + margin)[0] == x


@inlined
def _overlap(wall: Record, x: float, y: float, radius: float) -> tuple[float, float, float]:
    """How deep a box is in a free-standing wall, and the direction of the shortest way out."""
    half_x, half_y, radius = wall["span_x"] / 2, wall["span_y"] / 2, radius - _FACE_DEPTH
    dx, dy = x - wall["x"] - half_x, y - wall["y"] - half_y
    along_x, along_y = radius + abs(half_x) - abs(dx), radius + abs(half_y) - abs(dy)
    if min(along_x, along_y) <= 0 or not wall["is_present"]:
        return 0.0, 0.0, 0.0
    length = math.sqrt(half_x * half_x + half_y * half_y)
    normal_x, normal_y = -half_y / length, half_x / length
    gap = dx * normal_x + dy * normal_y
    across = radius * (abs(normal_x) + abs(normal_y)) - abs(gap)
    if across <= min(along_x, along_y):
        return across, math.copysign(1, gap) * normal_x, math.copysign(1, gap) * normal_y
    if along_x < along_y:
        return along_x, math.copysign(1, dx), 0.0
    return along_y, 0.0, math.copysign(1, dy)


@inner
def depth_in_walls(walls: np.ndarray, x: float, y: float, radius: float) -> float:
    deepest = 0.0
    for wall in walls:
        deepest = max(deepest, _overlap(wall, x, y, radius)[0])
    return deepest


@inner
def slide_along_walls(
    agent: Record,
    level: Level,
    openings: np.ndarray,
    walls: np.ndarray,
    radius: float,
    from_x: float,
    from_y: float,
) -> None:
    """Push an agent that has just moved from a point out of the free-standing walls."""
    x, y = agent["x"], agent["y"]
    for wall in walls:
        depth, out_x, out_y = _overlap(wall, x, y, radius)
        if depth > 0:
            x, y = x + depth * out_x, y + depth * out_y
            inwards = min(agent["vx"] * out_x + agent["vy"] * out_y, 0.0)
            agent["vx"], agent["vy"] = agent["vx"] - inwards * out_x, agent["vy"] - inwards * out_y
    if x != agent["x"] or y != agent["y"]:
        # In a sharp corner, leaving one wall means entering another, so the agent stays put.
        allowed = max(depth_in_walls(walls, from_x, from_y, radius), WALL_TOLERANCE)
        is_wedged = depth_in_walls(walls, x, y, radius) > allowed
        if is_wedged or not has_room(level, openings, x, y, radius - RADIUS):
            x, y, agent["vx"], agent["vy"] = from_x, from_y, 0.0, 0.0
        agent["x"], agent["y"] = x, y
