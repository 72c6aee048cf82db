"""Where an agent's camera is, as both renderers take it."""

import math
from typing import Any

import numpy as np

from mazelab.jit import inlined
from mazelab.level.plan import CELL
from mazelab.sim.state import Record


@inlined
def eye_of(agent: Record) -> tuple[Any, Any, Any, Any]:
    """x and y in cells, then the cosine and sine of the yaw, all as float32."""
    x, y, yaw = agent["x"] / CELL, agent["y"] / CELL, agent["yaw"]
    return np.float32(x), np.float32(y), np.float32(math.cos(yaw)), np.float32(math.sin(yaw))


@inlined
def sky_turn(agent: Record) -> float:
    """How far clockwise from +x the frame's left edge looks, in turns."""
    return (-agent["yaw"] / math.tau - 1 / 8) % 1
