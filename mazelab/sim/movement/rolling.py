"""Memory Maze's ball. The constants are fitted to trajectories of the original."""

import math

import numpy as np

from mazelab.jit import inner
from mazelab.level.layout import Level
from mazelab.sim.movement.collision import pushed_back
from mazelab.sim.movement.walking import turn_by
from mazelab.sim.state import Record

BALL_RADIUS = 10.0
TURN_RATE = math.radians(73.3)  # a second
_TICK_SECONDS = 1 / 60
_TOP_SPEED = 100.0

# How much of the way to the wanted rate one tick goes, from time constants in seconds.
_SPEED_GAIN, _TURN_GAIN, _TURN_BRAKE = (
    -math.expm1(-_TICK_SECONDS / t) for t in (0.175, 0.047, 0.035)
)

# A wall grips the ball: it takes most of its speed, and turns it inwards as it creeps along.
_SPEED_KEPT, _TURN_KEPT = 0.35, 0.93
_RADIANS_PER_UNIT_CREPT = 0.03


@inner
def roll(
    agent: Record, level: Level, openings: np.ndarray, turn: float, strafe: float, forward: float
) -> None:
    """The ball moves before it answers its controls, as the original does."""
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    ahead, right = agent["vx"] * cos + agent["vy"] * sin, agent["vx"] * sin - agent["vy"] * cos
    dx, dy = agent["vx"] * _TICK_SECONDS, agent["vy"] * _TICK_SECONDS
    x, y = agent["x"] + dx, agent["y"] + dy
    if dx != 0:
        agent["x"] = pushed_back(level, openings, x, agent["y"], dx, 0.0, BALL_RADIUS)[0]
    if dy != 0:
        agent["y"] = pushed_back(level, openings, agent["x"], y, 0.0, dy, BALL_RADIUS)[1]

    stops_x, stops_y = agent["x"] != x, agent["y"] != y
    if stops_x or stops_y:
        ahead, right = ahead * _SPEED_KEPT, right * _SPEED_KEPT
        agent["turn_rate"] *= _TURN_KEPT
        crept = dx * math.copysign(stops_y, dy) - dy * math.copysign(stops_x, dx)
        turn_by(agent, _RADIANS_PER_UNIT_CREPT * crept * (stops_x != stops_y))
    turn_by(agent, agent["turn_rate"] * _TICK_SECONDS)

    gain = _TURN_GAIN if turn else _TURN_BRAKE
    agent["turn_rate"] += (-turn * TURN_RATE - agent["turn_rate"]) * gain
    speed = _TOP_SPEED / max(math.sqrt(strafe * strafe + forward * forward), 1.0)
    ahead += (forward * speed - ahead) * _SPEED_GAIN
    right += (strafe * speed - right) * _SPEED_GAIN
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    agent["vx"], agent["vy"] = ahead * cos + right * sin, ahead * sin - right * cos
