"""What blocks the agent: walls, and doors that are not fully open."""

import numpy as np

from mazelab.jit import inlined, kernel
from mazelab.level.layout import DOOR_H, FLOOR, HEIGHT, WALL, WIDTH, Level, door_number, kind_of
from mazelab.level.plan import CELL
from mazelab.sim.state import OPEN

RADIUS = 16.125  # half the side of a walking agent's box
DOOR_GAP = 92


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
def pushed_back(
    level: Level, openings: np.ndarray, x: float, y: float, dx: float, dy: float, radius: float
) -> tuple[float, float]:
    """Where a box's move along one axis to (x, y) ends; only the signs of dx and dy matter."""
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
    """Whether a walking agent can stand here, with this much to spare all round."""
    if not (CELL <= x <= (level[WIDTH] - 1) * CELL and CELL <= y <= (level[HEIGHT] - 1) * CELL):
        return False
    return pushed_back(level, openings, x, y, 1.0, 0.0, RADIUS + margin)[0] == x
