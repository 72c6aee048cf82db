"""Where this life lies in the past, by correlative scan matching under every quarter turn."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.memory.map import trail
from mazelab_agents.memory.map.state import (
    CENTRE,
    FLOOR,
    OPENNESS,
    REWARDED,
    VISITS,
    WALL,
    MapState,
    cell,
    corner,
    openness,
    towards,
)

_TURNS = np.array([1, 1j, -1, -1j])
_NOTICEABLE = 0.2  # a change of openness that is worth comparing again
_AGREEMENT, _DOUBT = 1.1, 0.7  # a·p − d·p² is close to log(1 + 0.85 p)
# Log likelihood ratios for the shift that some evidence points to, and for its neighbours.
_SAME_REWARD = 9.0, 6.0  # when a life ends where an earlier one was paid
_WALKED_ON = 15.0, 10.0  # when a life begins where the last ended, and odometry may yet slip
_MATCHED = 0.2  # the confidence at which a life joins the past


@inner
def forget(state: MapState) -> None:
    state["lives"] = 0
    state["past"][:] = state["past_votes"][:] = 0
    _clear_match(state)


@inner
def relocalise(state: MapState) -> None:
    """Slide what this life has seen over the past. Only the cells that changed cost anything."""
    has_changed = False
    for row in range(-5, 6):
        for column in range(-5, 6):
            there = cell(state, state["position"] + complex(column, row))
            old = state["compared"][there]
            new = openness(state["floor"][there], state["wall"][there])
            if abs(new - old) > _NOTICEABLE:
                _compare(state, complex(there[1], there[0]), old, new)
                state["compared"][there], has_changed = new, True
    if has_changed:
        _choose(state)


@inlined
def recall_target(state: MapState, colour: int) -> complex:
    """Its place in the past, in this life's frame."""
    offset = state["past_targets"][colour] - CENTRE - state["shift"]
    return offset * _TURNS[state["quarters"]].conjugate() + CENTRE


@inner
def join(state: MapState, walks_on: bool) -> None:
    """Add the life that has ended to the past. If they cannot be matched, it replaces the past."""
    cue, side = state["cue"], len(state["visits"])
    if state["past_votes"][cue] and state["votes"][cue] >= trail.TOUCHED:
        was, found = corner(state["past_targets"][cue]), corner(state["targets"][cue])
        for quarters in range(4):
            _favour(state, quarters, was - found * _TURNS[quarters], _SAME_REWARD)
        _choose(state)
    if state["confidence"] < _MATCHED:
        forget(state)

    past, recalled = state["past"], state["recalled"]
    for row in range(side):
        for column in range(side):
            here = row, column
            past[VISITS][here] = recalled[VISITS][here] + state["visits"][here]
            past[REWARDED][here] = recalled[REWARDED][here] + state["rewarded"][here]
            past[FLOOR][here] = floor = recalled[FLOOR][here] + state["floor"][here]
            past[WALL][here] = wall = recalled[WALL][here] + state["wall"][here]
            past[OPENNESS][here] = openness(floor, wall)
    for colour in range(len(state["votes"])):
        offset = towards(state, recall_target(state, colour))
        state["past_targets"][colour] = state["position"] + offset
        place, weight = state["targets"][colour], state["votes"][colour]
        if weight:
            trail.vote(state["past_targets"], state["past_votes"], colour, place, weight, 0.8)
    state["lives"] += 1
    _clear_match(state)
    if walks_on:
        _favour(state, 0, 0j, _WALKED_ON)
        _choose(state)


@inner
def _clear_match(state: MapState) -> None:
    state["match"][:] = state["compared"][:] = 0
    state["quarters"], state["shift"], state["confidence"] = 0, 0j, 0.0
    _turn_past(state)


@inner
def _favour(state: MapState, quarters: int, shift: complex, ratios: tuple[float, float]) -> None:
    for row in range(-1, 2):
        for column in range(-1, 2):
            there = cell(state, shift + complex(column, row))
            state["match"][quarters][there] += ratios[1] if row or column else ratios[0]


@inner
def _compare(state: MapState, place: complex, old: np.float32, new: np.float32) -> None:
    side = len(state["visits"])
    linear, square = np.float32(_AGREEMENT * (new - old)), np.float32(_DOUBT * (new**2 - old**2))
    for quarters in range(4):
        row, column = cell(state, place * _TURNS[quarters])
        for down in range(side):
            past = state["past"][OPENNESS, row + down & side - 1]
            match = state["match"][quarters, down]
            for across in range(side):
                value = past[np.uint64(column + across & side - 1)]
                match[across] += (linear - square * value) * value


@inner
def _choose(state: MapState) -> None:
    """The likeliest turn and shift, and its share of all the likelihood."""
    match, columns, before = state["match"], state["columns"], (state["quarters"], state["shift"])
    # Both passes work down the columns, so that they are vectorised.
    columns[:] = -np.inf
    for turned in match:
        for row in turned:
            for column in range(len(row)):
                columns[column] = max(columns[column], row[column])
    best = match[state["quarters"]][cell(state, state["shift"])]
    for column, top in enumerate(columns):
        for quarters in range(4 * (top > best)):
            for down, value in enumerate(match[quarters, :, column]):
                if value > best:
                    best, state["quarters"], state["shift"] = value, quarters, complex(column, down)
    columns[:] = 0
    for turned in match:
        for row in turned:
            for column in range(len(row)):
                columns[column] += _exp(row[column] - best)
    state["confidence"] = 1 / columns.sum()
    if (state["quarters"], state["shift"]) != before:
        _turn_past(state)


@inlined
def _exp(x: np.float32) -> np.float32:
    """(1 + x / 64)⁶⁴, which is close enough to the exponential of a negative number."""
    y = np.float32(1) + max(x, np.float32(-30)) / np.float32(64)
    for _ in range(6):
        y *= y
    return y


@inner
def _turn_past(state: MapState) -> None:
    side, turn = len(state["visits"]), _TURNS[state["quarters"]]
    for row in range(side):
        for column in range(side):
            there = cell(state, complex(column, row) * turn + state["shift"])
            for layer in range(OPENNESS + 1):
                state["recalled"][layer, row, column] = state["past"][layer][there]
