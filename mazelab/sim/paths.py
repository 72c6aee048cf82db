"""Distances over a level's cells, through doors but not fences."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import FLOOR, WALL, WIDTH, Level, cell_count, door, door_number, kind_of
from mazelab.level.plan import FENCE

UNREACHABLE = -1


@inlined
def neighbour(level: Level, cell: int, direction: int) -> int:
    step = level[WIDTH] if direction & 1 else 1
    return cell - step if direction & 2 else cell + step


@inner
def measure_from(level: Level, start: int, distances: np.ndarray, queue: np.ndarray) -> int:
    """Fill in each cell's distance. Returns how many were reached; `queue` lists them."""
    distances[: cell_count(level)] = UNREACHABLE
    distances[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        for direction in range(4):
            cell = neighbour(level, queue[head], direction)
            if distances[cell] == UNREACHABLE and _is_passable(level, cell):
                distances[cell], queue[tail] = distances[queue[head]] + 1, cell
                tail += 1
        head += 1
    return tail


@inlined
def _is_passable(level: Level, cell: int) -> bool:
    kind = kind_of(level, cell)
    return kind == FLOOR or (kind != WALL and door(level, door_number(level, cell))[1] != FENCE)
