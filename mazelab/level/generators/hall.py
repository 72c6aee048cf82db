"""The collect-good-objects generator: one hall with objects on a lattice."""

import itertools
from typing import Literal

from pydantic import Field

from mazelab.level.plan import BAD, CELL, GOOD, SPAWN, Item, Plan
from mazelab.level.rng import StableRandom
from mazelab.scene import SHAPES
from mazelab.support.schema import Schema

_COLUMNS, _ROWS, _SPACING = 10, 9, 150
_WIDTH, _HEIGHT = 17, 16  # cells, with the outer wall
_SETUPS = {  # bad look, good look, (floor, wall)
    "train": [("hat", "can", (3, 3)), ("cake", "balloon", (3, 3)), ("cake", "balloon", (9, 14))],
    "test": [("hat", "can", (9, 14))],  # the one pairing that training never shows
}


class Hall(Schema):
    """A task file's `[level]` table with `kind = "hall"`."""

    good_objects: int = Field(10, ge=1, le=44)
    bad_objects: int = Field(10, ge=0, le=44)
    setups: Literal["train", "test"] = "train"

    def plan(self, seed: int) -> Plan:
        rng = StableRandom(seed)
        bad, good, theme = rng.choice(_SETUPS[self.setups])
        left = (CELL * _WIDTH - _SPACING * (_COLUMNS - 1)) // 2
        bottom = (CELL * _HEIGHT - _SPACING * (_ROWS - 1)) // 2
        lattice = [
            (left + _SPACING * i, bottom + _SPACING * j)
            for i, j in itertools.product(range(_COLUMNS), range(_ROWS))
        ]
        kinds = [(SPAWN, 0)]
        kinds += [(GOOD, SHAPES.index(good))] * self.good_objects
        kinds += [(BAD, SHAPES.index(bad))] * self.bad_objects
        points = rng.sample(lattice, len(kinds))
        items = [Item(*point, *kind) for point, kind in zip(points, kinds, strict=True)]
        wall, inside = "*" * _WIDTH, "*" + " " * (_WIDTH - 2) + "*"
        rows = [wall, *[inside] * (_HEIGHT - 2), wall]
        return Plan(rows, ["A" * _WIDTH] * _HEIGHT, items, themes={"A": theme})
