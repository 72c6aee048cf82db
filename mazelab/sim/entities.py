"""What every family of rules does with entities, and with the spots that they stand on."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import SPOT_COUNT, Level, spot
from mazelab.sim.state import END, Record

_RESPAWN_TICKS = 2
_ENDING_TICKS = 12


@inlined
def add_thing(agent: Record, entities: np.ndarray, x: int, y: int, role: int, look: int) -> Record:
    thing = entities[agent["entity_count"]]
    thing["x"], thing["y"], thing["role"], thing["shape"] = x, y, role, look
    thing["sprite"] = thing["object"] = thing["reach"] = 0
    agent["entity_count"] += 1
    return thing


@inner
def list_spots(level: Level, role: int, out: np.ndarray) -> int:
    """Write the numbers of the spots with this role to `out`, and return how many."""
    count = 0
    for number in range(level[SPOT_COUNT]):
        if spot(level, number)[2] == role:
            out[count] = number
            count += 1
    return count


@inlined
def touches(thing: Record, x: float, y: float, margin: float) -> bool:
    """Whether an agent at (x, y) is within a thing's reach, grown by `margin`."""
    dx, dy = x - thing["x"], y - thing["y"]
    if thing["reach"]:
        return dx * dx + dy * dy < (thing["reach"] + margin) ** 2
    return -50 - margin <= dx <= 44 + margin and abs(dy) <= 36 + margin  # DeepMind Lab's box


@inlined
def schedule(agent: Record, event: int) -> None:
    """Start the countdown to a respawn or to the end, which takes precedence."""
    if event > agent["pending"]:
        agent["pending"] = event
        agent["countdown"] = _ENDING_TICKS if event == END else _RESPAWN_TICKS
