"""Where the agent believes it is: dead reckoning, pulled towards what each frame says."""

import cmath
import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.bonuses.memory import percept
from mazelab_agents.bonuses.memory.percept import AHEAD, AXES, LEFT, NORTH, PHASES, TURN
from mazelab_agents.bonuses.memory.state import Place

_VOTES_KEPT = 0.97
_PHASE_GAIN = 0.65

bearing = inlined(percept.bearing)


@inlined
def spawn(place: Place) -> None:
    place["x"] = place["y"] = 0.5
    place["turned"] = place["ahead"] = place["left"] = 0.0
    place["north"] = place["axes"] = 0j


@inner
def locate(place: Place, pose: np.ndarray, motion: np.ndarray) -> None:
    if place["age"]:
        place["turned"] += motion[TURN] * percept.TURN_UNIT
        place["ahead"] = motion[AHEAD] * percept.STEP_UNIT
        place["left"] = motion[LEFT] * percept.STEP_UNIT
    _find_heading(place, pose)
    place["x"], place["y"] = coasted(place, 1.0)
    place["x"] += _pull(place["x"], place["heading"], 0, pose)
    place["y"] += _pull(place["y"], place["heading"], 1, pose)


@inlined
def coasted(place: Place, steps: float) -> tuple[float, float]:
    """Where the latest step would lead, if repeated."""
    step = complex(place["ahead"], place["left"]) * cmath.rect(steps, place["heading"])
    return place["x"] + step.real, place["y"] + step.imag


@inlined
def _find_heading(place: Place, pose: np.ndarray) -> None:
    """The sky and the light say roughly where north is. The walls refine it."""
    back = cmath.rect(1.0, -place["turned"])
    twice = back * back
    place["north"] = _VOTES_KEPT * place["north"] + complex(pose[NORTH], pose[NORTH + 1]) * back
    place["axes"] = (
        _VOTES_KEPT * place["axes"] + complex(pose[AXES], pose[AXES + 1]) * twice * twice
    )
    rough = cmath.phase(place["north"])
    agreed = place["axes"] * cmath.rect(1.0, -4 * rough) + 0.2 * abs(place["north"])
    place["heading"] = place["turned"] + rough + cmath.phase(agreed) / 4


@inlined
def _pull(position: float, heading: float, axis: int, pose: np.ndarray) -> float:
    """Mazes are built of cells, so a frame shows the position within one. That stops all drift."""
    index, sign = bearing(heading, axis)
    seen = complex(pose[PHASES + 2 * index], sign * pose[PHASES + 2 * index + 1])
    error = cmath.phase(seen * cmath.rect(1.0, -math.tau * position)) / math.tau
    return _PHASE_GAIN * min(abs(seen), 1.0) ** 2 * error  # An unsure network gives a short vector.
