"""What this life has walked and seen."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.bonuses.memory.odometry import coasted
from mazelab_agents.bonuses.memory.state import Place, cell

_WALKED = 3.0  # evidence of floor, where a ray gives at most 1
_SEEN_TO = 3.5  # Farther walls are too few pixels high.
_MARGIN = 0.25  # on either side of a wall's face
_STRIDE = 0.5
_STALE_NOVELTY, _STALE_STEPS = 0.5, 300  # Without this, nothing pays for leaving a dead end.


@inner
def clear_trail(place: Place) -> None:
    place["age"] = place["has_found"] = 0
    place["dwell"][:] = place["rewarded"][:] = place["floor"][:] = place["wall"][:] = 0


@inlined
def walk(place: Place) -> float:
    """Returns the cell's novelty: 1 if it is new to this life, a little if left long ago."""
    here = cell(place, place["x"], place["y"])
    place["age"] += 1
    novelty = _STALE_NOVELTY * min((place["age"] - place["last_visit"][here] - 1) / _STALE_STEPS, 1)
    if not place["dwell"][here]:
        place["first_visit"][here] = place["last_discovery"] = place["age"]
        novelty = 1.0
    place["dwell"][here] += 1
    place["last_visit"][here] = place["age"]
    place["floor"][here] += _WALKED
    return novelty


@inlined
def note_reward(place: Place) -> None:
    """Things are touched from a little way off, so this one lay ahead of the last position."""
    x, y = coasted(place, 2.0)
    place["found_x"], place["found_y"], place["has_found"] = x, y, 1
    place["rewarded"][cell(place, x, y)] = 1


@inner
def look(place: Place, slopes: np.ndarray, reach: np.ndarray) -> None:
    """Mark floor along each strip's ray, and a wall at its end if the two bounds agree on it."""
    cos, sin = math.cos(place["heading"]), math.sin(place["heading"])
    weight = 4 / len(slopes)
    for strip, slope in enumerate(slopes):
        dx, dy = cos - slope * sin, sin + slope * cos
        least, most = math.exp(reach[strip, 0]), math.exp(reach[strip, 1])
        depth = min(least - _MARGIN, _SEEN_TO)
        while depth > 0:
            place["floor"][cell(place, place["x"] + depth * dx, place["y"] + depth * dy)] += weight
            depth -= _STRIDE
        if most < _SEEN_TO and most - least < 2 * _MARGIN:
            depth = most + _MARGIN
            place["wall"][cell(place, place["x"] + depth * dx, place["y"] + depth * dy)] += weight
