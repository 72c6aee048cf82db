"""Distances over what the map knows: to the goal, and to the edge of what has been seen."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.memory.map import recall, trail
from mazelab_agents.memory.map.state import (
    FAR,
    FLOOR,
    OPENNESS,
    REWARDED,
    VISITS,
    WALL,
    MapState,
    cell,
    openness,
)

_SURE_FLOOR, _SOME_FLOOR, _SURE_WALL = 0.6, 0.2, -0.35  # openness
_UNKNOWN_COST = 3.5  # of crossing a cell with no evidence, where floor costs 1
_SURE_GOAL = 0.95
_GLIMPSED = 1.5  # evidence
_SIGHTED = 0.25, 1.0  # votes that make a sighting the goal, and that let it outrank the past
_DOWN = np.array([1, -1, 0, 0])  # to each of four neighbours; reversed, it is across
_SHORTER = 0.3  # A smaller saving is not worth searching on from a cell again.


@inner
def plan(state: MapState, confidence: float, queue: np.ndarray) -> None:
    """`confidence` is that in where the past lies. `queue` has an entry for each cell."""
    side, recalled, known = len(state["known"]), state["recalled"], state["known"]
    trust = np.float32(min(2 * confidence, 1))
    _blend(state, trust)
    _choose_goal(state, confidence)
    is_lost = state["distance"][cell(state, state["position"])] == FAR  # by the last search
    explores = is_lost or state["goal_trust"] < _SURE_GOAL
    state["distance"][:] = state["frontier"][:] = FAR
    if state["goal_trust"]:
        state["distance"][cell(state, state["goal"])] = 0
    rows = columns = 0  # a bit for each that holds evidence, or that lies 64 cells from one
    for row in range(side):
        for column, value in enumerate(known[row]):
            if abs(value) > _SOME_FLOOR:
                rows, columns = rows | 1 << (row & 63), columns | 1 << (column & 63)
            if value > _SOME_FLOOR and not state["visits"][row, column]:
                if trust * recalled[REWARDED, row, column] > 0.5:
                    state["distance"][row, column] = 0
                if explores and trust * recalled[VISITS, row, column] < 0.5:
                    state["frontier"][row, column] = _frontier_cost(state, trust, row, column)
    _spread(state["distance"], known, _SURE_WALL, rows, columns, queue)
    _spread(state["frontier"], known, _SOME_FLOOR, rows, columns, queue)


@inner
def _blend(state: MapState, trust: np.float32) -> None:
    """The past counts where this life has little evidence."""
    for row, known in enumerate(state["known"]):
        floor, wall = state["floor"][row], state["wall"][row]
        walked, seen = state["recalled"][VISITS, row], state["recalled"][OPENNESS, row]
        for i in range(len(known)):
            # A door that was often seen shut, but once walked through, may be open now.
            past = max(seen[i], np.float32(_SURE_FLOOR if walked[i] > 3 else -1))
            own = openness(floor[i], wall[i])
            known[i] = own + (np.float32(1) - abs(own)) * trust * past


@inlined
def _choose_goal(state: MapState, confidence: float) -> None:
    cue, state["goal_trust"] = state["cue"], 0.0
    remembered, votes = recall.recall_target(state, cue), state["votes"][cue]
    if state["past_votes"][cue] > _SIGHTED[0] and not trail.is_tried(state, remembered):
        state["goal"], state["goal_trust"] = remembered, confidence
    is_better = votes > _SIGHTED[1] or (votes > _SIGHTED[0] and state["goal_trust"] < 0.5)
    if is_better and not trail.is_tried(state, state["targets"][cue]):
        state["goal"], state["goal_trust"] = state["targets"][cue], 1.0


@inlined
def _frontier_cost(state: MapState, trust: np.float32, row: int, column: int) -> float:
    """Less for a floor cell with more unseen cells around it, and `FAR` if none is beside it."""
    last, recalled = len(state["known"]) - 1, state["recalled"]
    cost, is_edge = 6.0, False
    for down in range(-1, 2):
        for across in range(-1, 2):
            there = row + down & last, column + across & last
            past = recalled[FLOOR, there[0], there[1]] + recalled[WALL, there[0], there[1]]
            if state["floor"][there] + state["wall"][there] + trust * past < _GLIMPSED:
                cost, is_edge = cost - 1, is_edge or not (down and across)
    return max(cost, 0) if is_edge else FAR


@inner
def _spread(
    distance: np.ndarray,
    known: np.ndarray,
    least: float,
    rows: int,
    columns: int,
    queue: np.ndarray,
) -> None:
    """Lengthen the routes that start where `distance` is set, over cells more open than `least`.

    This is Bellman and Ford's search with a queue. A cell that waits in it has its sign flipped.
    """
    last, first, end = len(distance) - 1, 0, 0
    for row in range(last + 1):
        for column, length in enumerate(distance[row]):
            if length < FAR:
                queue[end], distance[row, column], end = row << 16 | column, -1 - length, end + 1
    while first < end:
        row, column = divmod(queue[first & len(queue) - 1], 1 << 16)
        distance[row, column] = length = -1 - distance[row, column]
        first += 1
        for side in range(4):
            r, c = row + _DOWN[side] & last, column + _DOWN[3 - side] & last
            if known[r, c] > least and rows >> (r & 63) & columns >> (c & 63) & 1:
                doubt = max(1 - known[r, c] * (1 / _SURE_FLOOR), 0)
                new, old = length + 1 + (_UNKNOWN_COST - 1) * doubt, distance[r, c]
                if new < max(old, -1 - old) - _SHORTER:
                    distance[r, c] = -1 - new
                    if old >= 0:
                        queue[end & len(queue) - 1], end = r << 16 | c, end + 1


@inner
def descend(state: MapState, distance: np.ndarray, centre: complex) -> complex:
    """The next cell's centre on the route from this one. No diagonal step cuts a wall's corner."""
    here = distance[cell(state, centre)]
    best, steepest = centre, 0.0
    for down in range(-1, 2):
        for across in range(-1, 2):
            slope = here - distance[cell(state, centre + complex(across, down))]
            if down and across:
                beside = state["known"][cell(state, centre + across)]
                is_free = min(beside, state["known"][cell(state, centre + down * 1j)]) > _SOME_FLOOR
                slope *= 0.7 * is_free
            if slope > steepest:
                best, steepest = centre + complex(across, down), slope
    return best
