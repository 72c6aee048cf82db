"""`memory_maze.oracle`: shortest paths on a `maze_layout`."""

import numpy as np

Cell = tuple[int, int]  # x and y


def breadth_first_search(maze: np.ndarray, start: Cell, finish: Cell) -> list[Cell] | None:
    """The cells of a shortest path with both of its ends, or None if there is no path."""
    floor = {(x, y) for y, x in np.argwhere(maze).tolist()}
    paths = [[(int(start[0]), int(start[1]))]]
    for path in paths:
        x, y = path[-1]
        if (x, y) == tuple(finish):
            return path
        for cell in (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1):
            if cell in floor:
                floor.remove(cell)
                paths.append([*path, cell])
    return None
