"""The layout of a compiled level: one flat int32 array that kernels and shaders read in place.

header    width, height, door count, spot count
cells     one word per cell, bottom row first
pictures  one word per cell: a byte for each wall seen from it (E, N, W, S); 0 is bare
doors     cell, style, is_trap
spots     x, y, role, shape (for one of the task's objects, its mark)
"""

import numpy as np
from numpy.typing import NDArray

from mazelab.jit import inlined, kernel
from mazelab.level import plan
from mazelab.level.plan import CELL, MAX_SIDE, OBJECT, PICTURE_COUNT, SPAWN, THEME_COUNT
from mazelab.scene import SHAPES

Level = NDArray[np.int32]

WIDTH, HEIGHT, DOOR_COUNT, SPOT_COUNT = range(4)
HEADER = 4
DOOR_WORDS, SPOT_WORDS = 3, 4

# A cell's word holds its kind, whether its door is see-through, two themes and its door's number.
FLOOR, WALL, DOOR_H, DOOR_I = range(4)  # H is crossed along y, I along x
KIND_MASK = 3
SEE_THROUGH = 4
OWN_THEME = 4  # the same bit in a wall: it shows its own theme, not that of the cell before it
FLOOR_SHIFT, WALL_SHIFT, DOOR_SHIFT = 3, 8, 13
THEME_MASK = 31
EDGE_SHIFT = 13  # In place of a door's number, floor has a bit for each thin wall: E, N, W, S.

_SHAPE_COUNT, _STYLE_COUNT = len(SHAPES), len(plan.DOOR_STYLES)


@inlined
def cell_count(level: Level) -> int:
    return level[WIDTH] * level[HEIGHT]


@inlined
def kind_of(level: Level, cell: int) -> int:
    return level[HEADER + cell] & KIND_MASK


@inlined
def is_open_floor(level: Level, cell: int) -> bool:
    return level[np.uint32(HEADER + cell)] & (KIND_MASK | 15 << EDGE_SHIFT) == FLOOR


@inlined
def has_thin_wall(level: Level, cell: int, facing: int) -> bool:
    """For a cell of floor."""
    return level[HEADER + cell] >> EDGE_SHIFT + facing & 1 != 0


@inlined
def door_number(level: Level, cell: int) -> int:
    return level[HEADER + cell] >> DOOR_SHIFT


@inlined
def cell_at(level: Level, x: float, y: float) -> int:
    return int(y) // CELL * level[WIDTH] + int(x) // CELL


@inlined
def door(level: Level, number: int) -> tuple[int, int, int]:
    at = HEADER + 2 * cell_count(level) + DOOR_WORDS * number
    return level[at], level[at + 1], level[at + 2]


@inlined
def spot(level: Level, number: int) -> tuple[int, int, int, int]:
    at = HEADER + 2 * cell_count(level) + DOOR_WORDS * level[DOOR_COUNT] + SPOT_WORDS * number
    return level[at], level[at + 1], level[at + 2], level[at + 3]


def sections(level: Level) -> tuple[Level, Level, Level]:
    """Views of the cells (rows × columns), doors and spots, for code outside kernels."""
    width, height, door_count, spot_count = level[:HEADER].tolist()
    doors_at = HEADER + 2 * width * height
    spots_at = doors_at + DOOR_WORDS * door_count
    return (
        level[HEADER : HEADER + width * height].reshape(height, width),
        level[doors_at:spots_at].reshape(-1, DOOR_WORDS),
        level[spots_at : spots_at + SPOT_WORDS * spot_count].reshape(-1, SPOT_WORDS),
    )


@kernel
def is_sound(level: Level) -> bool:
    """Whether kernels, which check no bounds, can safely play and draw this array."""
    if len(level) < HEADER:
        return False
    width, height, door_count, spot_count = level[0], level[1], level[2], level[3]
    if not (3 <= width <= MAX_SIDE and 3 <= height <= MAX_SIDE and door_count >= 0):
        return False
    cells = width * height
    size = HEADER + 2 * cells + DOOR_WORDS * door_count + SPOT_WORDS * spot_count
    if spot_count < 1 or len(level) != size:
        return False

    for row in range(height):
        for column in range(width):
            word = level[HEADER + row * width + column]
            pictures = level[HEADER + cells + row * width + column]
            on_border = row == 0 or column == 0 or row == height - 1 or column == width - 1
            if on_border and word & KIND_MASK != WALL:
                return False
            if word & KIND_MASK >= DOOR_H and not 0 <= word >> DOOR_SHIFT < door_count:
                return False
            if (
                max(word >> FLOOR_SHIFT & THEME_MASK, word >> WALL_SHIFT & THEME_MASK)
                >= THEME_COUNT
            ):
                return False
            for face in range(4 if pictures else 0):
                if pictures >> 8 * face & 255 > PICTURE_COUNT:
                    return False

    for number in range(door_count):
        cell, style, _ = door(level, number)
        if not (0 <= cell < cells and kind_of(level, cell) >= DOOR_H and 0 <= style < _STYLE_COUNT):
            return False

    has_spawn = False
    for number in range(spot_count):
        x, y, role, shape = spot(level, number)
        if not (0 <= x < width * CELL and 0 <= y < height * CELL):
            return False
        if kind_of(level, cell_at(level, x, y)) != FLOOR:
            return False
        if not (0 <= role <= OBJECT and 0 <= shape < (128 if role == OBJECT else _SHAPE_COUNT)):
            return False
        has_spawn |= role == SPAWN
    return has_spawn
