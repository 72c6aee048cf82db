"""Memory Maze's ball. The constants are fitted to trajectories of the original."""

import math

import numpy as np

from mazelab.jit import inlined
from mazelab.level.layout import Level
from mazelab.sim.actions import FORWARD, STRAFE, TURN
from mazelab.sim.movement.collision import push_back
from mazelab.sim.movement.walking import Heading, heading_of, turn_by
from mazelab.sim.state import Record

BALL_RADIUS = 10.0
TURN_RATE = math.radians(73.3)  # a second
_TICK_SECONDS = 1 / 60
TOP_SPEED = 100.0
_TIME_CONSTANTS = {  # in seconds
    "drive": 0.179,
    "drive_in_a_bend": 0.231,
    "brake": 0.166,
    "steer": 0.0495,
    "steer_brake": 0.0304,
}
# A task's `rules.pace`, and how much of the way to the wanted rate one tick goes at that pace.
BALL = np.dtype([(name, "f8") for name in ("pace", *_TIME_CONSTANTS)], align=True)

# A wall grips the ball, the more the straighter it is hit, and turns it inwards as it creeps along.
_SPEED_LOST, _SPEED_LOST_HEAD_ON, _TURN_LOST_HEAD_ON = 0.33, 0.64, 0.075  # shares, in a tick
_RADIANS_PER_UNIT_CREPT = 0.036


def make_ball(pace: float) -> tuple[float, ...]:
    return pace, *(-math.expm1(-pace * _TICK_SECONDS / each) for each in _TIME_CONSTANTS.values())


@inlined
def roll(
    agent: Record,
    level: Level,
    openings: np.ndarray,
    control: np.ndarray,
    ball: Record,
    heading: Heading,
) -> Heading:
    """The ball moves before it answers its controls, as the original does."""
    turn, strafe = np.float64(control[TURN]), np.float64(control[STRAFE])
    forward = np.float64(control[FORWARD])
    if agent["tick"] <= agent["held_until"]:
        agent["vx"] = agent["vy"] = 0.0
        strafe = forward = np.float64(0)
    elif agent["z"]:
        agent["z"] = agent["eye_lift"] = 0.0
    _, cos, sin = heading = heading_of(agent, heading)
    ahead, right = agent["vx"] * cos + agent["vy"] * sin, agent["vx"] * sin - agent["vy"] * cos
    seconds = ball["pace"] * _TICK_SECONDS
    dx, dy = agent["vx"] * seconds, agent["vy"] * seconds
    x, y = agent["x"] + dx, agent["y"] + dy
    if dx != 0:
        agent["x"] = push_back(level, openings, x, agent["y"], dx, 0.0, BALL_RADIUS)[0]
    if dy != 0:
        agent["y"] = push_back(level, openings, agent["x"], y, 0.0, dy, BALL_RADIUS)[1]

    stops_x, stops_y = agent["x"] != x, agent["y"] != y
    if stops_x or stops_y:
        head_on = 1.0 if stops_x and stops_y else abs(dx if stops_x else dy) / math.hypot(dx, dy)
        kept = 1 - _SPEED_LOST - _SPEED_LOST_HEAD_ON * head_on
        kept = kept if ball["pace"] == 1 else kept ** ball["pace"]
        ahead, right = ahead * kept, right * kept
        agent["turn_rate"] *= 1 - _TURN_LOST_HEAD_ON * head_on * ball["pace"]
        crept = dx * math.copysign(stops_y, dy) - dy * math.copysign(stops_x, dx)
        turn_by(agent, _RADIANS_PER_UNIT_CREPT * crept * (stops_x != stops_y))
    turn_by(agent, agent["turn_rate"] * seconds)

    gain = ball["steer"] if turn else ball["steer_brake"]
    agent["turn_rate"] += (-turn * TURN_RATE - agent["turn_rate"]) * gain
    speed = TOP_SPEED / max(math.sqrt(strafe * strafe + forward * forward), 1.0)
    drive = ball["drive_in_a_bend"] if turn else ball["drive"]
    gain = drive if forward or strafe else ball["brake"]
    ahead += (forward * speed - ahead) * gain
    right += (strafe * speed - right) * gain
    _, cos, sin = heading = heading_of(agent, heading)
    agent["vx"], agent["vy"] = ahead * cos + right * sin, ahead * sin - right * cos
    return heading
