"""What a generator produces: a text map, and what text cannot say."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_SIDE = 255
CELL = 100  # world units per cell, as in DeepMind Lab

# What a spot is for. A goal or a CANDIDATE may be left empty in an episode; the rest are fixed.
SPAWN, GOAL, CANDIDATE, GOOD, BAD, KEY = range(6)

# Stored levels and segmentation classes refer to these by position: only ever append.
COLOURS = ("red", "green", "blue", "yellow", "violet")
SHAPES = (
    *("hat", "can", "cake", "balloon", "ball", "cube"),
    *("cone", "ring", "star", "barrel", "gem", "mushroom"),
)
LOOKS = ("goal", "apple", *(f"{colour} key" for colour in COLOURS), *SHAPES)
GOAL_LOOK, APPLE_LOOK, FIRST_KEY_LOOK = range(3)
FIRST_SHAPE_LOOK = FIRST_KEY_LOOK + len(COLOURS)

# A door's style: PLAIN, barred and locked in colour `style - 1`, or a FENCE that never opens.
PLAIN = 0
FENCE = len(COLOURS) + 1

THEME_COUNT = 21  # theme 0 is the corridors'
PICTURE_COUNT = 80

Place = tuple[int, int]  # row from the top, column from the left


class Item(NamedTuple):
    """An object at a fixed point, in world units from the map's bottom left corner."""

    x: int
    y: int
    role: int
    look: int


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


def centre(place: Place, height: int) -> tuple[int, int]:
    row, column = place
    return CELL * column + CELL // 2, CELL * (height - row) - CELL // 2
