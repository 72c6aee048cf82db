"""Cast the rays of 16 neighbouring columns together, cell by cell, to a wall or a plain door."""

from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined
from mazelab.level.layout import (
    DOOR_H,
    DOOR_I,
    DOOR_SHIFT,
    EDGE_SHIFT,
    FLOOR,
    FLOOR_SHIFT,
    HEADER,
    KIND_MASK,
    OWN_THEME,
    SEE_THROUGH,
    THEME_MASK,
    WALL,
    WALL_SHIFT,
    WIDTH,
    Level,
    cell_count,
)
from mazelab.render.cpu.lanes import Lanes, absolute, bits, gather, repeated, to_int, where
from mazelab.render.panels import SLIDE_PER_TICK
from mazelab.render.renderer import SKY_DEPTH

_TINY = 1e-6


class Hits(NamedTuple):
    depth: Lanes  # along the camera's axis
    u: Lanes  # 0…1 along the face
    squareness: Lanes  # the ray's direction along the face's normal
    facing: Lanes  # 0…3: the ray goes east, north, west or south through the face
    is_door: Lanes
    opening: Lanes  # of that door
    theme: Lanes  # of the wall
    picture: Lanes  # from 1; 0 for a bare face
    first_change: Lanes  # the depths at which the floor's theme changes along the ray
    second_change: Lanes
    word_beyond: Lanes  # a cell between those two


@inlined
def clamp(value: Lanes, low: float, high: float) -> Lanes:
    """NaN gives `low`. In this form each bound is one instruction."""
    value = where(value > low, value, low)
    return where(value < high, value, high)


@inlined
def along_face(along: Lanes, opening: Lanes) -> Lanes:
    """A point's place across its wall or door, from its x or y."""
    return clamp(along - to_int(along) + opening * SLIDE_PER_TICK, 0.0, 0.9999)


@inlined
def cast(level: Level, openings: np.ndarray, x: float, y: float, dx: Lanes, dy: Lanes) -> Hits:
    """From (x, y) in cells, along directions whose part along the camera's axis is 1."""
    dx, dy = where(absolute(dx) < _TINY, _TINY, dx), where(absolute(dy) < _TINY, _TINY, dy)
    per_x, per_y = absolute(1.0 / dx), absolute(1.0 / dy)
    next_x = where(dx > 0, int(x) + 1 - x, x - int(x)) * per_x
    next_y = where(dy > 0, int(y) + 1 - y, y - int(y)) * per_y
    step_x, step_y = where(dx > 0, 1, -1), where(dy > 0, level[WIDTH], -level[WIDTH])
    facing_x, facing_y = where(dx > 0, 0, 2), where(dy > 0, 1, 3)
    edge_x, edge_y = (1 << EDGE_SHIFT) << facing_x, (1 << EDGE_SHIFT) << facing_y

    start = HEADER + int(y) * level[WIDTH] + int(x)
    cell, word = repeated(start), repeated(level[start])
    floor_mask = THEME_MASK << FLOOR_SHIFT
    depth, opening = repeated(0.0), repeated(0)
    first_change = second_change = repeated(SKY_DEPTH)
    word_beyond = wall = word
    is_flying = depth == 0
    crosses_x = is_door = depth != 0
    while bits(is_flying):
        exits_x = next_x < next_y
        exit_depth = where(exits_x, next_x, next_y)

        shape = word & (KIND_MASK | SEE_THROUGH)
        in_doorway = is_flying & ((shape == DOOR_H) | (shape == DOOR_I))
        if bits(in_doorway):
            door_x = shape == DOOR_I
            middle = where(door_x, next_x - 0.5 * per_x, next_y - 0.5 * per_y)
            along = where(door_x, y + dy * middle, x + dx * middle)
            opened = gather(openings, where(in_doorway, word >> DOOR_SHIFT, 0))
            is_inside = (middle > depth) & (middle <= exit_depth)
            stops = in_doorway & is_inside & (along - to_int(along) + opened * SLIDE_PER_TICK < 1)
            depth, opening = where(stops, middle, depth), where(stops, opened, opening)
            crosses_x = where(stops, door_x, crosses_x)
            is_door, is_flying = is_door | stops, is_flying ^ stops

        ahead = where(is_flying, cell + where(exits_x, step_x, step_y), cell)
        edge = where(exits_x, edge_x, edge_y)
        meets_thin_wall = (word & (edge | KIND_MASK)) == (edge | FLOOR)
        word_ahead = where(meets_thin_wall, WALL, gather(level, ahead))
        depth, wall = where(is_flying, exit_depth, depth), where(is_flying, word_ahead, wall)
        crosses_x = where(is_flying, exits_x, crosses_x)
        is_flying = is_flying & ((word_ahead & KIND_MASK) != WALL)
        changes = is_flying & (((word ^ word_ahead) & floor_mask) != 0)
        is_first = changes & (depth < first_change)
        second_change = where((changes ^ is_first) & (depth < second_change), depth, second_change)
        first_change = where(is_first, depth, first_change)
        word_beyond = where(is_first, word_ahead, word_beyond)
        cell, word = where(is_flying, ahead, cell), where(is_flying, word_ahead, word)
        next_x = where(exits_x, next_x + per_x, next_x)
        next_y = where(exits_x, next_y, next_y + per_y)

    along = where(crosses_x, y + dy * depth, x + dx * depth)
    facing = where(crosses_x, facing_x, facing_y)
    pictures = gather(level, cell + cell_count(level))
    return Hits(
        clamp(depth, 1e-3, SKY_DEPTH),
        along_face(along, opening),
        absolute(where(crosses_x, dx, dy)),
        facing,
        is_door,
        opening,
        where((wall & OWN_THEME) != 0, wall, word) >> WALL_SHIFT & THEME_MASK,
        (pictures >> (facing << 3)) & 255,
        first_change,
        second_change,
        word_beyond,
    )
