"""Distances over a level's cells, through doors but not fences."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level import layout
from mazelab.level.layout import FLOOR, WALL, WIDTH, Level, cell_count, door, door_number, kind_of
from mazelab.level.plan import FENCE

UNREACHABLE = -1


@inlined
def neighbour(level: Level, cell: int, facing: int) -> int:
    step = level[WIDTH] if facing & 1 else 1
    return cell - step if facing & 2 else cell + step


@inner
def measure_from(
    level: Level, start: int, distances: np.ndarray, queue: np.ndarray, blocked: np.ndarray
) -> int:
    """Fill in each cell's distance. Returns how many were reached; `queue` lists them.

    `blocked` is empty, or flags the cells that can be entered but not left.
    """
    distances[: cell_count(level)] = UNREACHABLE
    distances[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        here = queue[head]
        head += 1
        for facing in range(0 if len(blocked) and blocked[here] else 4):
            cell = neighbour(level, here, facing)
            if distances[cell] == UNREACHABLE and _is_passable(level, cell, facing):
                distances[cell], queue[tail] = distances[here] + 1, cell
                tail += 1
    return tail


@inlined
def _is_passable(level: Level, cell: int, facing: int) -> bool:
    """Whether a cell can be entered by going this way."""
    kind = kind_of(level, cell)
    if kind == FLOOR:
        return not layout.has_thin_wall(level, cell, facing ^ 2)
    return kind != WALL and door(level, door_number(level, cell))[1] != FENCE
