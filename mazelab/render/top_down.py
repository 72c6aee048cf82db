"""The map from above, north up, scaled to fit the frame and centred in it."""

import functools
import math

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level import layout
from mazelab.level.layout import DOOR_H, HEIGHT, WALL, WIDTH, cell_at, door, door_number
from mazelab.level.plan import CELL, DOOR_STYLES, FENCE
from mazelab.render.looks import sprites
from mazelab.render.looks.base import Look
from mazelab.render.panels import SLIDE_PER_TICK
from mazelab.scene import SHAPES, Sprite
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import HIDDEN, World

_WALL, _CORRIDOR, _ROOM, _AGENT, _FIRST_DOOR = range(5)
_FIRST_THING = _FIRST_DOOR + len(DOOR_STYLES)
_FIRST_SPRITE = _FIRST_THING + len(SHAPES)


def draw_top_down(simulation: Simulation, envs: np.ndarray, out: np.ndarray) -> None:
    _draw(simulation.world, envs, _palette(tuple(simulation.sprites)), out)


@functools.lru_cache(maxsize=4)
def _palette(own_sprites: tuple[Sprite, ...]) -> np.ndarray:
    fixed = [(38, 44, 54), (232, 204, 164), (222, 226, 232), (0, 110, 255), (84, 104, 140)]
    locks = [
        (160, 185, 200) if style == FENCE else 255 * sprites.lock_colour(style)
        for style in range(1, len(DOOR_STYLES))
    ]
    images = [Look().thing(shape, 32) for shape in range(len(SHAPES))]
    images += [Look().sprite(sprite, 32) for sprite in own_sprites]
    totals = [image.sum(axis=(0, 1)) for image in images]
    entities = [255 * total[:3] / max(total[3], 1e-6) for total in totals]
    return np.array([*fixed, *locks, *entities]).astype(np.uint8)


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

    for entity in world.entities[env, : agent["entity_count"]]:
        if entity["is_present"] and entity["sprite"] != HIDDEN:
            own = _FIRST_SPRITE + entity["sprite"] - 1
            paint = palette[own if entity["sprite"] else _FIRST_THING + entity["shape"]]
            row, column = (top - entity["y"]) / pixel, (entity["x"] - left) / pixel
            _disc(image, row, column, 34 / pixel, paint)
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
