"""What one env's map holds.

Lengths are in cells, points are complex numbers, and grids are [row, column] and wrap around.
A *life* lasts from one spawn, or one change of cue, to the next. Its frame of reference lies along
the walls, with the spawn in cell (0, 0). Which way is north is never known. The *past* is the
episode's earlier lives, joined in the frame of the last.
"""

import math
from typing import Any

import numpy as np

from mazelab.jit import inlined

MapState = Any  # one record of `map_dtype`

CENTRE = 0.5 + 0.5j  # of a cell, from its corner
FAR = 1e4  # the distance of a cell from which no route is known
# The layers of `past` and `recalled`.
VISITS, REWARDED, FLOOR, WALL, OPENNESS = range(5)


def map_dtype(side: int, colours: int = 1) -> np.dtype:
    grid = "f4", (side, side)
    return np.dtype(
        [
            ("position", "c16"),
            ("step", "c16"),  # the latest: ahead, and to the left
            ("heading", "f8"),
            ("turned", "f8"),  # since the spawn
            ("axes", "c16"),  # votes for 4 × (heading − turned), from the run of the walls
            ("age", "i8"),  # frames seen in this life
            ("last_discovery", "i8"),  # the age at which it last entered a new cell
            ("cue", "i8"),  # the colour that pays in this life; 0 if the task has no cues
            ("visits", *grid),  # steps spent in a cell
            ("first_visit", *grid),
            ("last_visit", *grid),
            ("rewarded", *grid),
            ("floor", *grid),  # evidence, from walking and looking
            ("wall", *grid),
            ("targets", "c16", (colours,)),  # where each colour was seen or touched
            ("votes", "f8", (colours,)),  # the evidence for that
            # The past, in its own frame.
            ("lives", "i8"),
            ("past", "f4", (OPENNESS + 1, side, side)),
            ("past_targets", "c16", (colours,)),
            ("past_votes", "f8", (colours,)),
            # Cell c of this life is most likely cell c × iᵠ + shift of the past, for q `quarters`.
            ("quarters", "i8"),
            ("shift", "c16"),
            ("confidence", "f8"),
            ("match", "f4", (4, side, side)),  # the log likelihood ratio of each turn and shift
            ("columns", "f4", (side,)),  # to work in
            ("compared", *grid),  # each cell's openness, as `match` has counted it
            ("recalled", "f4", (OPENNESS + 1, side, side)),  # the past, in this life's frame
            # What follows from this life and the past together.
            ("known", *grid),  # openness
            ("goal", "c16"),
            ("goal_trust", "f8"),  # 0 if it knows of no goal
            ("distance", *grid),  # to the goal
            ("frontier", *grid),  # to the edge of what it has seen
        ],
        align=True,
    )


@inlined
def cell(state: MapState, point: complex) -> tuple[int, int]:
    last = len(state["visits"]) - 1
    return math.floor(point.imag) & last, math.floor(point.real) & last


@inlined
def corner(point: complex) -> complex:
    """The lower left corner of a point's cell."""
    return complex(math.floor(point.real), math.floor(point.imag))


@inlined
def towards(state: MapState, point: complex) -> complex:
    """From the agent to a point, the shorter way round the grid."""
    offset, side = point - state["position"], len(state["visits"])
    return offset - side * corner(offset / side + CENTRE)


@inlined
def openness(floor: np.float32, wall: np.float32) -> np.float32:
    """From −1 for a sure wall, through 0 for no evidence, to 1 for sure floor."""
    return (floor - wall) / (floor + wall + np.float32(3))
