"""Keeping one env's map: dead reckoning, an occupancy grid, scan matching and a distance field.

Lengths are in cells, and grids are [row, column] and wrap around. A *life* lasts from one spawn to
the next. Its frame of reference faces north, as the agent believes it, and has the spawn in cell
(0, 0). The *past* is the episode's earlier lives, joined in the first one's frame.
"""

import cmath
import math
from typing import Any

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.memory.map import perception
from mazelab_agents.memory.map.perception import AHEAD, AXES, LEFT, NORTH, PHASES, TURN

MapState = Any  # one record of `map_dtype`

FAR = 1e4  # the distance of a cell from which no route is known

_WALKED = 3.0  # evidence of floor, where a ray gives at most 1
_SEEN_TO = 3.5  # Farther walls are too few pixels high.
_MARGIN = 0.25  # on either side of a wall's face
_STRIDE = 0.5
_STALE_NOVELTY, _STALE_STEPS = 0.5, 300  # Without this, nothing pays for leaving a dead end.
_NOTICEABLE = 0.2  # a change of openness that is worth comparing again
_AGREEMENT, _DOUBT = 1.1, 0.7  # a·p − d·p² is close to log(1 + 0.85 p)
_SAME_REWARD, _NEAR_REWARD = 9.0, 6.0  # log likelihood ratios, when a life ends where one paid
_UNWALKED_COST = 1.5
_OPEN = 0.4
_VOTES_KEPT = 0.97
_PHASE_GAIN = 0.65

bearing = inlined(perception.bearing)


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
            ("visits", *grid),  # steps spent in a cell
            ("first_visit", *grid),
            ("last_visit", *grid),
            ("rewarded", *grid),
            ("floor", *grid),  # evidence, from walking and looking
            ("wall", *grid),
            ("compared", *grid),  # each cell's openness, as `match` has counted it
            ("match", *grid),  # the log likelihood ratio of each shift
            ("past_visits", *grid),
            ("past_rewarded", *grid),
            ("past_floor", *grid),
            ("past_wall", *grid),
            ("past_openness", *grid),
            ("distance", *grid),  # to the nearest reward of the past, along its trails
        ],
        align=True,
    )


@inlined
def cell(state: MapState, x: float, y: float) -> tuple[int, int]:
    last = len(state["visits"]) - 1
    return math.floor(y) & last, math.floor(x) & last


@inlined
def openness(floor: float, wall: float) -> float:
    """From −1 for a sure wall, through 0 for no evidence, to 1 for sure floor."""
    return (floor - wall) / (floor + wall + 3)


# Odometry: dead reckoning, pulled towards what each frame shows.


@inlined
def spawn(state: MapState) -> None:
    state["x"] = state["y"] = 0.5
    state["turned"] = state["ahead"] = state["left"] = 0.0
    state["north"] = state["axes"] = 0j


@inner
def locate(state: MapState, pose: np.ndarray, motion: np.ndarray) -> None:
    if state["age"]:
        state["turned"] += motion[TURN] * perception.TURN_UNIT
        state["ahead"] = motion[AHEAD] * perception.STEP_UNIT
        state["left"] = motion[LEFT] * perception.STEP_UNIT
    _find_heading(state, pose)
    state["x"], state["y"] = extrapolate(state, 1.0)
    state["x"] += _pull(state["x"], state["heading"], 0, pose)
    state["y"] += _pull(state["y"], state["heading"], 1, pose)


@inlined
def extrapolate(state: MapState, steps: float) -> tuple[float, float]:
    """Where the latest step would lead, if repeated."""
    step = complex(state["ahead"], state["left"]) * cmath.rect(steps, state["heading"])
    return state["x"] + step.real, state["y"] + step.imag


@inlined
def _find_heading(state: MapState, pose: np.ndarray) -> None:
    """The sky and the light say roughly where north is. The walls refine it."""
    back = cmath.rect(1.0, -state["turned"])
    twice = back * back
    state["north"] = _VOTES_KEPT * state["north"] + complex(pose[NORTH], pose[NORTH + 1]) * back
    state["axes"] = (
        _VOTES_KEPT * state["axes"] + complex(pose[AXES], pose[AXES + 1]) * twice * twice
    )
    rough = cmath.phase(state["north"])
    agreed = state["axes"] * cmath.rect(1.0, -4 * rough) + 0.2 * abs(state["north"])
    state["heading"] = state["turned"] + rough + cmath.phase(agreed) / 4


@inlined
def _pull(position: float, heading: float, axis: int, pose: np.ndarray) -> float:
    """Mazes are built of cells, so a frame shows the position within one. That stops all drift."""
    index, sign = bearing(heading, axis)
    seen = complex(pose[PHASES + 2 * index], sign * pose[PHASES + 2 * index + 1])
    error = cmath.phase(seen * cmath.rect(1.0, -math.tau * position)) / math.tau
    return _PHASE_GAIN * min(abs(seen), 1.0) ** 2 * error  # An unsure network gives a short vector.


# The trail: what this life has walked and seen.


@inner
def clear_trail(state: MapState) -> None:
    state["age"] = state["has_found"] = 0
    state["visits"][:] = state["rewarded"][:] = state["floor"][:] = state["wall"][:] = 0


@inlined
def walk(state: MapState) -> float:
    """Returns the cell's novelty: 1 if it is new to this life, a little if left long ago."""
    here = cell(state, state["x"], state["y"])
    state["age"] += 1
    novelty = _STALE_NOVELTY * min((state["age"] - state["last_visit"][here] - 1) / _STALE_STEPS, 1)
    if not state["visits"][here]:
        state["first_visit"][here] = state["last_discovery"] = state["age"]
        novelty = 1.0
    state["visits"][here] += 1
    state["last_visit"][here] = state["age"]
    state["floor"][here] += _WALKED
    return novelty


@inlined
def note_reward(state: MapState) -> None:
    """Things are touched from a little way off, so this one lay ahead of the last position."""
    x, y = extrapolate(state, 2.0)
    state["found_x"], state["found_y"], state["has_found"] = x, y, 1
    state["rewarded"][cell(state, x, y)] = 1


@inner
def integrate_depth(state: MapState, slopes: np.ndarray, reach: np.ndarray) -> None:
    """Mark floor along each strip's ray, and a wall at its end if the two bounds agree on it."""
    cos, sin = math.cos(state["heading"]), math.sin(state["heading"])
    weight = 4 / len(slopes)
    for strip, slope in enumerate(slopes):
        dx, dy = cos - slope * sin, sin + slope * cos
        least, most = math.exp(reach[strip, 0]), math.exp(reach[strip, 1])
        depth = min(least - _MARGIN, _SEEN_TO)
        while depth > 0:
            state["floor"][cell(state, state["x"] + depth * dx, state["y"] + depth * dy)] += weight
            depth -= _STRIDE
        if most < _SEEN_TO and most - least < 2 * _MARGIN:
            depth = most + _MARGIN
            state["wall"][cell(state, state["x"] + depth * dx, state["y"] + depth * dy)] += weight


# Recall: where this life lies in the past, and the past's routes to reward.


@inner
def clear_past(state: MapState) -> None:
    state["lives"] = state["has_goal"] = 0
    state["past_visits"][:] = state["past_rewarded"][:] = 0
    state["past_floor"][:] = state["past_wall"][:] = 0
    _clear_match(state)


@inner
def relocalise(state: MapState) -> None:
    """Slide what this life has seen over the past. Only the cells that changed cost anything."""
    side, has_changed = len(state["match"]), False
    here_row, here_column = cell(state, state["x"], state["y"])
    for r in range(here_row - 4, here_row + 5):
        for c in range(here_column - 4, here_column + 5):
            row, column = r & side - 1, c & side - 1
            old = state["compared"][row, column]
            new = np.float32(openness(state["floor"][row, column], state["wall"][row, column]))
            if abs(new - old) > _NOTICEABLE:
                _compare(state, row, column, old, new)
                state["compared"][row, column], has_changed = new, True
    if has_changed:
        _choose_shift(state)


@inner
def join(state: MapState) -> None:
    """Add the life that has ended to the past. If they cannot be matched, it replaces the past."""
    if state["has_goal"] and state["has_found"]:
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                x = math.floor(state["goal_x"]) - math.floor(state["found_x"]) + dx
                y = math.floor(state["goal_y"]) - math.floor(state["found_y"]) + dy
                state["match"][cell(state, x, y)] += _NEAR_REWARD if dx or dy else _SAME_REWARD
        _choose_shift(state)
    if state["confidence"] < 0.5:
        clear_past(state)
    side, down, across = len(state["match"]), state["shift_row"], state["shift_column"]
    for row in range(side):
        for column in range(side):
            there = row + down & side - 1, column + across & side - 1
            state["past_visits"][there] += state["visits"][row, column]
            state["past_rewarded"][there] += state["rewarded"][row, column]
            state["past_floor"][there] += state["floor"][row, column]
            state["past_wall"][there] += state["wall"][row, column]
            floor, wall = state["past_floor"][there], state["past_wall"][there]
            state["past_openness"][there] = openness(floor, wall)
    if state["has_found"]:
        state["goal_x"], state["goal_y"] = state["found_x"] + across, state["found_y"] + down
        state["has_goal"] = 1
    state["lives"] += 1
    _measure_distances(state)
    _clear_match(state)


@inlined
def _clear_match(state: MapState) -> None:
    state["match"][:] = state["compared"][:] = 0
    state["shift_row"] = state["shift_column"] = 0
    state["confidence"] = 0.0


@inlined
def _compare(state: MapState, row: int, column: int, old: np.float32, new: np.float32) -> None:
    side = len(state["match"])
    linear, square = np.float32(_AGREEMENT * (new - old)), np.float32(_DOUBT * (new**2 - old**2))
    for down in range(side):
        past, match = state["past_openness"][row + down & side - 1], state["match"][down]
        for across in range(side):
            value = past[column + across & side - 1]
            match[across] += (linear - square * value) * value


@inner
def _choose_shift(state: MapState) -> None:
    match, best, total = state["match"], -np.inf, 0.0
    for row in range(len(match)):
        for column in range(len(match)):
            if match[row, column] > best:
                best, state["shift_row"], state["shift_column"] = match[row, column], row, column
    for row in range(len(match)):
        for column in range(len(match)):
            behind = best - match[row, column]
            if behind < 9:
                total += math.exp(-behind)
    state["confidence"] = 1 / total


@inner
def _measure_distances(state: MapState) -> None:
    """Label each remembered cell with the length of the remembered route from it to a reward."""
    distance, side, is_settled = state["distance"], len(state["distance"]), False
    for row in range(side):
        for column in range(side):
            distance[row, column] = 0 if state["past_rewarded"][row, column] else FAR
    while not is_settled:
        is_settled = True
        for row in range(side):
            for column in range(side):
                is_walked = state["past_visits"][row, column] > 0
                if is_walked or state["past_openness"][row, column] > _OPEN:
                    length = distance_via_neighbours(distance, row, column) + (
                        0 if is_walked else _UNWALKED_COST - 1
                    )
                    if length < distance[row, column] - 0.01:
                        distance[row, column], is_settled = length, False


@inlined
def distance_via_neighbours(distance: np.ndarray, row: int, column: int) -> float:
    """By the best of a cell's neighbours. A diagonal step costs no less than going round."""
    best, last = FAR, len(distance) - 1
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            best = min(best, distance[row + dy & last, column + dx & last] + abs(dx) + abs(dy))
    return best
