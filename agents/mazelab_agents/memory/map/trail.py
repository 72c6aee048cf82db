"""One life: dead reckoning, an occupancy grid, and where each colour was seen."""

import cmath
import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.memory.map import perception
from mazelab_agents.memory.map.perception import AHEAD, AXES, LEFT, PHASES, TURN
from mazelab_agents.memory.map.state import CENTRE, MapState, cell

_VOTES_KEPT = 0.95  # for the walls' axes, from one step to the next
_PHASE_GAIN = 0.3  # With more, a few misread frames in a row slip the position by a cell.
_WALKED = 3.0  # evidence of floor, where a ray gives at most 1
_SEEN_TO = 3.5  # Farther walls are too few pixels high.
_MARGIN = 0.25  # on either side of a wall's face
_STRIDE = 0.5
_STALE_NOVELTY, _STALE_STEPS = 0.5, 300  # Without this, nothing pays for leaving a dead end.
TOUCHED = 10.0  # votes for a target's place, where a sighting gives at most 1
_UNSEEN = 0.2  # votes against a place that is in plain view, and shows no target
_TRIED_STEPS = 10

bearing = inlined(perception.bearing)


# Odometry: dead reckoning, pulled towards what each frame shows.


@inlined
def spawn(state: MapState) -> None:
    state["position"] = CENTRE
    state["turned"] = state["heading"] = 0.0
    state["step"] = state["axes"] = 0j


@inner
def move(state: MapState, motion: np.ndarray) -> None:
    turn = motion[TURN] * perception.TURN_UNIT
    state["turned"] += turn
    state["heading"] += turn
    state["step"] = complex(motion[AHEAD], motion[LEFT]) * perception.STEP_UNIT
    state["position"] += state["step"] * cmath.rect(1.0, state["heading"])


@inner
def align(state: MapState, pose: np.ndarray) -> None:
    """Mazes are built of cells, so a frame shows the heading within a quarter turn, and the
    position within a cell. That stops all drift.
    """
    vote = complex(pose[AXES], pose[AXES + 1]) * cmath.rect(1.0, -4 * state["turned"])
    state["axes"] = _VOTES_KEPT * state["axes"] + vote
    believed = cmath.rect(1.0, 4 * (state["turned"] - state["heading"]))
    state["heading"] += cmath.phase(state["axes"] * believed) / 4
    x, y, heading = state["position"].real, state["position"].imag, state["heading"]
    state["position"] += complex(_pull(x, heading, 0, pose), _pull(y, heading, 1, pose))


@inlined
def _pull(position: float, heading: float, axis: int, pose: np.ndarray) -> float:
    index, sign = bearing(heading, axis)
    seen = complex(pose[PHASES + 2 * index], sign * pose[PHASES + 2 * index + 1])
    error = cmath.phase(seen * cmath.rect(1.0, -math.tau * position)) / math.tau
    return _PHASE_GAIN * min(abs(seen), 1.0) ** 2 * error  # An unsure network gives a short vector.


# What this life has walked and seen.


@inner
def clear(state: MapState) -> None:
    state["age"] = 0
    state["visits"][:] = state["rewarded"][:] = state["floor"][:] = state["wall"][:] = 0
    state["votes"][:] = 0


@inlined
def walk(state: MapState) -> float:
    """Returns the cell's novelty: 1 if it is new to this life, a little if left long ago."""
    here = cell(state, state["position"])
    state["age"] += 1
    novelty = _STALE_NOVELTY * min((state["age"] - state["last_visit"][here] - 1) / _STALE_STEPS, 1)
    if not state["visits"][here]:
        state["first_visit"][here] = state["last_discovery"] = state["age"]
        novelty = 1.0
    state["visits"][here] += 1
    state["last_visit"][here] = state["age"]
    state["floor"][here] += _WALKED
    return novelty


@inner
def integrate_depth(state: MapState, slopes: np.ndarray, sights: np.ndarray) -> None:
    """Mark floor along each strip's ray, and a wall at its end if the two bounds agree on it."""
    ahead, weight = cmath.rect(1.0, state["heading"]), 4 / len(slopes)
    for strip, slope in enumerate(slopes):
        ray = ahead * complex(1, slope)
        least = math.exp(sights[strip, perception.LEAST])
        most = math.exp(sights[strip, perception.MOST])
        depth = min(least - _MARGIN, _SEEN_TO)
        while depth > 0:
            state["floor"][cell(state, state["position"] + depth * ray)] += weight
            depth -= _STRIDE
        if most < _SEEN_TO and most - least < 2 * _MARGIN:
            state["wall"][cell(state, state["position"] + (most + _MARGIN) * ray)] += weight


# Targets: each colour has one place, which sightings vote for or against.


@inner
def note_reward(state: MapState) -> None:
    """Things are touched from a little way off, so this one lay ahead of the last position."""
    step = state["step"] * cmath.rect(1.0, state["heading"])
    place = state["position"] + perception.TOUCH * step / (abs(step) + 0.01)
    state["targets"][state["cue"]], state["votes"][state["cue"]] = place, TOUCHED
    if len(state["votes"]) == 1:  # Without cues, any place that has paid may pay again.
        state["rewarded"][cell(state, place)] = 1


@inner
def note_sightings(state: MapState, slopes: np.ndarray, sights: np.ndarray) -> None:
    for colour in range(len(state["votes"])):
        total = slope = log_depth = surest = 0.0
        for strip, seen in enumerate(sights):
            if seen[perception.COLOURS + colour] > 0:
                sureness = math.tanh(seen[perception.COLOURS + colour] / 2)
                total, surest = total + sureness, max(surest, sureness)
                slope += sureness * slopes[strip]
                log_depth += sureness * seen[perception.DEPTH]
        if total:
            depth = math.exp(log_depth / total)
            offset = cmath.rect(depth, state["heading"]) * complex(1, slope / total)
            place, weight = state["position"] + offset, surest / (1 + depth**2 / 4)
            if colour != state["cue"] or not is_tried(state, place):
                vote(state["targets"], state["votes"], colour, place, weight, 0.7 + depth / 4)
        elif state["votes"][colour] and _should_see(state, colour, slopes, sights):
            state["votes"][colour] = max(state["votes"][colour] - _UNSEEN, 0)


@inlined
def _should_see(state: MapState, colour: int, slopes: np.ndarray, sights: np.ndarray) -> bool:
    offset = (state["targets"][colour] - state["position"]) * cmath.rect(1.0, -state["heading"])
    if not 0.7 < offset.real < _SEEN_TO or abs(offset.imag) > 0.8 * slopes[0] * offset.real:
        return False
    strip = round((1 - offset.imag / offset.real / slopes[0]) * (len(slopes) - 1) / 2)
    return math.exp(sights[strip, perception.LEAST]) > offset.real - _MARGIN


@inlined
def is_tried(state: MapState, place: complex) -> bool:
    """Whether the agent has stayed there for so long that the cued target would have paid."""
    return state["visits"][cell(state, place)] > _TRIED_STEPS


@inner
def vote(
    places: np.ndarray, votes: np.ndarray, colour: int, place: complex, weight: float, slack: float
) -> None:
    """A place within `slack` refines the believed one. Any other wears it down, and replaces it."""
    if abs(place - places[colour]) < slack:
        places[colour] += (place - places[colour]) * weight / (votes[colour] + weight)
        votes[colour] = min(votes[colour] + weight, TOUCHED)
    else:
        if weight >= votes[colour]:
            places[colour] = place
        votes[colour] = abs(votes[colour] - weight)
