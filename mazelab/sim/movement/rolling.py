"""Memory Maze's ball. The constants are fitted to trajectories of the original."""

import math

import numpy as np

from mazelab.jit import inner
from mazelab.level.layout import Level
from mazelab.sim.actions import FORWARD, STRAFE, TURN
from mazelab.sim.movement.collision import push_back
from mazelab.sim.movement.walking import turn_by
from mazelab.sim.state import Record

BALL_RADIUS = 10.0
TURN_RATE = math.radians(73.3)  # a second
_TICK_SECONDS = 1 / 60
_TOP_SPEED = 100.0


def _gain(seconds: float) -> float:
    """How much of the way to the wanted rate one tick goes, with this time constant."""
    return -math.expm1(-_TICK_SECONDS / seconds)


_DRIVE, _DRIVE_IN_A_BEND, _BRAKE = _gain(0.179), _gain(0.231), _gain(0.166)
_STEER, _STEER_BRAKE = _gain(0.0495), _gain(0.0304)

# A wall grips the ball, the more the straighter it is hit, and turns it inwards as it creeps along.
_SPEED_LOST, _SPEED_LOST_HEAD_ON, _TURN_LOST_HEAD_ON = 0.33, 0.64, 0.075  # shares, in a tick
_RADIANS_PER_UNIT_CREPT = 0.036


@inner
def roll(agent: Record, level: Level, openings: np.ndarray, control: np.ndarray) -> None:
    """The ball moves before it answers its controls, as the original does."""
    turn, strafe = np.float64(control[TURN]), np.float64(control[STRAFE])
    forward = np.float64(control[FORWARD])
    if agent["tick"] <= agent["held_until"]:
        agent["vx"] = agent["vy"] = strafe = forward = 0.0
    elif agent["z"]:
        agent["z"] = agent["eye_lift"] = 0.0
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    ahead, right = agent["vx"] * cos + agent["vy"] * sin, agent["vx"] * sin - agent["vy"] * cos
    dx, dy = agent["vx"] * _TICK_SECONDS, agent["vy"] * _TICK_SECONDS
    x, y = agent["x"] + dx, agent["y"] + dy
    if dx != 0:
        agent["x"] = push_back(level, openings, x, agent["y"], dx, 0.0, BALL_RADIUS)[0]
    if dy != 0:
        agent["y"] = push_back(level, openings, agent["x"], y, 0.0, dy, BALL_RADIUS)[1]

    stops_x, stops_y = agent["x"] != x, agent["y"] != y
    if stops_x or stops_y:
        head_on = math.hypot(dx * stops_x, dy * stops_y) / math.hypot(dx, dy)
        kept = 1 - _SPEED_LOST - _SPEED_LOST_HEAD_ON * head_on
        ahead, right = ahead * kept, right * kept
        agent["turn_rate"] *= 1 - _TURN_LOST_HEAD_ON * head_on
        crept = dx * math.copysign(stops_y, dy) - dy * math.copysign(stops_x, dx)
        turn_by(agent, _RADIANS_PER_UNIT_CREPT * crept * (stops_x != stops_y))
    turn_by(agent, agent["turn_rate"] * _TICK_SECONDS)

    gain = _STEER if turn else _STEER_BRAKE
    agent["turn_rate"] += (-turn * TURN_RATE - agent["turn_rate"]) * gain
    speed = _TOP_SPEED / max(math.sqrt(strafe * strafe + forward * forward), 1.0)
    gain = _BRAKE if not (forward or strafe) else _DRIVE_IN_A_BEND if turn else _DRIVE
    ahead += (forward * speed - ahead) * gain
    right += (strafe * speed - right) * gain
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    agent["vx"], agent["vy"] = ahead * cos + right * sin, ahead * sin - right * cos
