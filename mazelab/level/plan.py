"""What a generator produces: a text map, and what text cannot say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mazelab.scene import SHAPES

MAX_SIDE = 255
CELL = 100  # world units per cell, as in DeepMind Lab

# What a spot is for. A goal or a CANDIDATE may be left empty in an episode; the rest are fixed.
# An OBJECT is one of the task's own, and its spot holds the code of its mark in place of a shape.
SPAWN, GOAL, CANDIDATE, GOOD, BAD, KEY, OBJECT = range(7)

GOAL_SHAPE, APPLE_SHAPE = 0, 1

# Stored levels refer to door styles by position, so this list only grows at its end.
# A door slides, is barred and locked in a colour, or is a fence that never opens.
DOOR_STYLES = ("plain", "red", "green", "blue", "yellow", "violet", "fence")
PLAIN, FENCE = 0, 6
COLOURS = tuple(style for style in DOOR_STYLES if style not in ("plain", "fence"))

# By shape: the style of the doors that it opens, or PLAIN if it is no key.
KEY_STYLES = tuple(
    DOOR_STYLES.index(shape.removesuffix(" key")) if shape.endswith(" key") else PLAIN
    for shape in SHAPES
)

# How many the renderers can draw.
THEME_COUNT = 21  # theme 0 is the corridors'
PICTURE_COUNT = 80

Place = tuple[int, int]  # row from the top, column from the left


class Item(NamedTuple):
    """An object at a fixed point, in world units from the map's bottom left corner."""

    x: int
    y: int
    role: int
    shape: int


class Lock(NamedTuple):
    style: int
    is_trap: bool = False  # opening it wastes a key that the way to the goal needs


@dataclass
class Plan:
    """Rows of `*` wall, space, `P` spawn, `G` goal, `A` object, and `H` or `I` door."""

    rows: list[str]
    variations: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    locks: dict[Place, Lock] = field(default_factory=dict)
    themes: dict[str, tuple[int, int]] = field(default_factory=dict)  # letter: floor, wall
    is_blocks: bool = False  # walls have themes of their own, and no pictures
    thin_walls: list[tuple[Place, int]] = field(default_factory=list)  # on its east (0) or north
    pictures: str = "drawn"  # by the level's number; or "fixed" for all levels; or "none"
    rows_added_above: int = 0
    offset: tuple[int, int] = (0, 0)  # the walls added left of and below the user's map
    text: str = ""  # the user's map


def centre(place: Place, height: int) -> tuple[int, int]:
    row, column = place
    return CELL * column + CELL // 2, CELL * (height - row) - CELL // 2


def beside(place: Place) -> tuple[Place, ...]:
    row, column = place
    return (row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)


def flood(marks: Mapping[Place, str], starts: list[Place], walls: str) -> set[Place]:
    """The places that can be walked to from any of `starts`."""
    reached, frontier = set(starts), starts.copy()
    while frontier:
        for place in beside(frontier.pop()):
            if place not in reached and marks.get(place, walls) not in walls:
                reached.add(place)
                frontier.append(place)
    return reached
