"""What one env's map holds. Lengths are in cells, and grids are [row, column] and wrap around.

A *life* lasts from one spawn to the next. Its frame of reference faces north, as the agent believes
it, and has the spawn in cell (0, 0). The *past* is the earlier lives, joined in the first one's.
"""

import math
from typing import Any

import numpy as np

from mazelab.jit import inlined

Place = Any  # one record of `map_dtype`

FAR = 1e4  # the length of a way that is not known


def map_dtype(side: int) -> np.dtype:
    grid = "f4", (side, side)
    return np.dtype(
        [
            *((name, "f8") for name in ("x", "y", "heading", "ahead", "left")),
            ("turned", "f8"),  # since the spawn
            ("north", "c16"),  # votes for heading − turned
            ("axes", "c16"),  # votes for four times that, from the run of the walls
            ("age", "i8"),  # frames seen in this life
            ("last_discovery", "i8"),  # the age at which it last entered a new cell
            ("lives", "i8"),  # in the past
            *((name, "f8") for name in ("goal_x", "goal_y")),  # the latest reward, in the past
            *((name, "f8") for name in ("found_x", "found_y")),  # and in this life
            *((name, "i8") for name in ("has_goal", "has_found")),
            # Cell (r, c) of this life is most likely (r + shift_row, c + shift_column) of the past.
            *((name, "i8") for name in ("shift_row", "shift_column")),
            ("confidence", "f8"),
            ("dwell", *grid),  # steps spent in a cell
            ("first_visit", *grid),
            ("last_visit", *grid),
            ("rewarded", *grid),
            ("floor", *grid),  # evidence, from walking and looking
            ("wall", *grid),
            ("compared", *grid),  # each cell's openness, as `match` has counted it
            ("match", *grid),  # the log likelihood ratio of each shift
            ("past_dwell", *grid),
            ("past_rewarded", *grid),
            ("past_floor", *grid),
            ("past_wall", *grid),
            ("past_openness", *grid),
            ("way", *grid),  # to the nearest reward of the past, along its trails
        ],
        align=True,
    )


@inlined
def cell(place: Place, x: float, y: float) -> tuple[int, int]:
    last = len(place["dwell"]) - 1
    return math.floor(y) & last, math.floor(x) & last


@inlined
def openness(floor: float, wall: float) -> float:
    """From −1 for a sure wall, through 0 for no evidence, to 1 for sure floor."""
    return (floor - wall) / (floor + wall + 3)
