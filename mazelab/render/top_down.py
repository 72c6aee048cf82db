"""The map from above, north up, scaled to fit the frame and centred in it."""

import functools
import math
from weakref import WeakKeyDictionary

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level import layout
from mazelab.level.layout import DOOR_H, HEIGHT, WALL, WIDTH, cell_at, door, door_number
from mazelab.level.plan import CELL, DOOR_STYLES, FENCE
from mazelab.render.looks import sprites
from mazelab.render.looks.base import Look
from mazelab.render.panels import SLIDE_PER_TICK
from mazelab.scene import SHAPES
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import HIDDEN, World

_WALL, _CORRIDOR, _ROOM, _AGENT, _FIRST_DOOR = range(5)
_FIRST_SHAPE = _FIRST_DOOR + len(DOOR_STYLES)
_FIRST_SPRITE = _FIRST_SHAPE + len(SHAPES)
_HALF_WALL = 5  # Walls without thickness are drawn twice this thick, in world units.


_palettes: WeakKeyDictionary[Simulation, np.ndarray] = WeakKeyDictionary()


def draw_top_down(simulation: Simulation, envs: np.ndarray, out: np.ndarray) -> None:
    palette = _palettes.get(simulation, _first_palette())
    if new := simulation.sprites[len(palette) - _FIRST_SPRITE :]:
        colours = [_mean_colour(Look().sprite(sprite, 32)) for sprite in new]
        _palettes[simulation] = palette = np.concatenate([palette, colours])
    _draw(simulation.world, envs, palette, out)


@functools.cache
def _first_palette() -> np.ndarray:
    fixed = [(38, 44, 54), (232, 204, 164), (222, 226, 232), (0, 110, 255), (84, 104, 140)]
    locks = [
        (160, 185, 200) if style == FENCE else 255 * sprites.lock_colour(style)
        for style in range(1, len(DOOR_STYLES))
    ]
    shapes = [_mean_colour(Look().shape(shape, 32)) for shape in range(len(SHAPES))]
    return np.array([*fixed, *locks, *shapes]).astype(np.uint8)


def _mean_colour(image: np.ndarray) -> np.ndarray:
    total = image.sum(axis=(0, 1))
    return (255 * total[:3] / max(total[3], 1e-6)).astype(np.uint8)


@kernel
def _draw(world: World, envs: np.ndarray, palette: np.ndarray, out: np.ndarray) -> None:
    for k, env in enumerate(envs):
        _draw_one(world, env, palette, out[k])


@inner
def _draw_one(world: World, env: int, palette: np.ndarray, image: np.ndarray) -> None:
    agent, level = world.agents[env], world.levels[env]
    height, width, _ = image.shape
    pixel = CELL * max(level[WIDTH] / width, level[HEIGHT] / height)  # in world units
    left = (CELL * level[WIDTH] - pixel * width) / 2
    top = (CELL * level[HEIGHT] + pixel * height) / 2
    for row in range(height):
        for column in range(width):
            x, y = left + (column + 0.5) * pixel, top - (row + 0.5) * pixel
            _put(image, row, column, palette[_ground(world, env, x, y, pixel)])

    for number, entity in enumerate(world.entities[env, : agent["entity_count"]]):
        if entity["is_present"] and entity["sprite"] != HIDDEN:
            own = _FIRST_SPRITE + entity["sprite"] - 1
            colour = own if entity["sprite"] else _FIRST_SHAPE + entity["shape"]
            colour, radius = (_WALL, _HALF_WALL) if number < agent["wall_count"] else (colour, 34)
            # A wall or a panel is a line of discs, half a pixel apart.
            gaps = math.ceil(2 * math.hypot(entity["span_x"], entity["span_y"]) / pixel)
            radius = min(radius, 2 * _HALF_WALL) if gaps else radius
            for step in range(gaps + 1):
                x = entity["x"] + entity["span_x"] * step / max(gaps, 1)
                y = entity["y"] + entity["span_y"] * step / max(gaps, 1)
                _disc(image, (top - y) / pixel, (x - left) / pixel, radius / pixel, palette[colour])
    for ahead, radius in ((0, 24), (20, 16), (36, 9)):  # a drop that points the way it faces
        x = agent["x"] + ahead * math.cos(agent["yaw"])
        y = agent["y"] + ahead * math.sin(agent["yaw"])
        _disc(image, (top - y) / pixel, (x - left) / pixel, radius / pixel, palette[_AGENT])


@inlined
def _ground(world: World, env: int, x: float, y: float, pixel: float) -> int:
    level = world.levels[env]
    if not (0 <= x < CELL * level[WIDTH] and 0 <= y < CELL * level[HEIGHT]):
        return _WALL
    cell = cell_at(level, x, y)
    kind = layout.kind_of(level, cell)
    if kind == WALL:
        return _WALL
    if kind >= DOOR_H:
        along, across = (x % CELL, y % CELL) if kind == DOOR_H else (y % CELL, x % CELL)
        number = door_number(level, cell)
        length = CELL * (1 - world.openings[env, number] * SLIDE_PER_TICK)
        if along < length and abs(across - CELL / 2) <= max(10, pixel / 2):
            return _FIRST_DOOR + door(level, number)[1]
    elif not layout.is_open_floor(level, cell):
        edges = CELL - x % CELL, CELL - y % CELL, x % CELL, y % CELL
        for facing in range(4):
            if layout.has_thin_wall(level, cell, facing) and edges[facing] <= max(
                _HALF_WALL, pixel / 2
            ):
                return _WALL
    theme = level[layout.HEADER + cell] >> layout.FLOOR_SHIFT & layout.THEME_MASK
    return _ROOM if theme else _CORRIDOR


@inner
def _disc(image: np.ndarray, row: float, column: float, radius: float, paint: np.ndarray) -> None:
    radius = max(radius, 0.75)
    for r in range(max(int(row - radius), 0), min(int(row + radius) + 1, image.shape[0])):
        for c in range(max(int(column - radius), 0), min(int(column + radius) + 1, image.shape[1])):
            if (r + 0.5 - row) ** 2 + (c + 0.5 - column) ** 2 <= radius**2:
                _put(image, r, c, paint)


@inlined
def _put(image: np.ndarray, row: int, column: int, paint: np.ndarray) -> None:
    for channel in range(3):
        image[row, column, channel] = paint[channel]
