"""Memory Maze's oracle: a small map with the shortest path to the cued target."""

import math

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined
from mazelab.level.layout import HEIGHT, WALL, WIDTH, Level, cell_at, cell_count, kind_of
from mazelab.level.plan import CELL
from mazelab.sim.state import NONE, World

_WALL, _FLOOR, _PATH, _AGENT = range(4)
_COLOURS = ((0, 0, 0), (255, 255, 255), (0, 255, 0), (255, 0, 0))
_PIXELS_PER_CELL = 2


@inlined
def _mark_path(world: World, env: int, cells: np.ndarray) -> None:
    """Fill `cells[0]` with what each of the level's cells shows. `cells[1]` is spare."""
    agent, level = world.agents[env], world.levels[env]
    marks, came_from = cells[0], cells[1]
    start, end = cell_at(level, agent["x"], agent["y"]), NONE
    for entity in world.entities[env, : agent["entity_count"]]:
        if entity["is_present"] and entity["kind"] == agent["target"] and end == NONE:
            end = cell_at(level, entity["x"], entity["y"])

    _search(level, start, marks, came_from)
    for cell in range(cell_count(level)):
        marks[cell] = _WALL if kind_of(level, cell) == WALL else _FLOOR
    if end != NONE and came_from[end] != NONE:
        while end != start:
            marks[end], end = _PATH, came_from[end]
    marks[start] = _AGENT


@inlined
def _search(level: Level, start: int, queue: np.ndarray, came_from: np.ndarray) -> None:
    """Breadth first. Of paths that are equally short, this order finds the original's."""
    came_from[: cell_count(level)] = NONE
    queue[0], came_from[start], taken, added = start, start, 0, 1
    width = np.int64(level[WIDTH])
    while taken < added:
        for step in (-1, 1, -width, width):
            cell = queue[taken] + step
            if came_from[cell] == NONE and kind_of(level, cell) != WALL:
                queue[added], came_from[cell] = cell, queue[taken]
                added += 1
        taken += 1


@bindable
def draw_minimap(
    packed: Packed, env: int, frame: np.ndarray, depths: np.ndarray, labels: np.ndarray
) -> int:
    """Half transparent, in the top right corner, with the agent in its middle and facing up."""
    world, cells = unpack(packed)
    agent, level = world.agents[env], world.levels[env]
    _mark_path(world, env, cells)
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    side = _PIXELS_PER_CELL * (max(level[WIDTH], level[HEIGHT]) - 2)
    side = min(side, frame.shape[0], frame.shape[1])
    middle = side / 2
    for row in range(side):
        for column in range(side):
            right, ahead = column + 0.5 - middle, middle - row - 0.5
            # As in the original, the map is moved to whole pixels and cropped before it is turned.
            east = math.floor(ahead * cos + right * sin + middle) + 0.5 - middle
            south = math.floor(right * cos - ahead * sin + middle) + 0.5 - middle
            x = math.floor(agent["x"] / CELL + east / _PIXELS_PER_CELL)
            y = math.floor(agent["y"] / CELL - south / _PIXELS_PER_CELL)
            is_on_map = 0 <= x < level[WIDTH] and 0 <= y < level[HEIGHT]
            is_shown = is_on_map and max(abs(east), abs(south)) < middle
            colour = _COLOURS[cells[0, y * level[WIDTH] + x] if is_shown else _WALL]
            pixel = frame[row, frame.shape[1] - side + column]
            for channel in range(3):
                pixel[channel] = pixel[channel] // 2 + colour[channel] // 2
    return 0
