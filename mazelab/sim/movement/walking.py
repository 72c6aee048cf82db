"""DeepMind Lab's ground movement: turning, looking, friction, acceleration and wall sliding."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import Level
from mazelab.sim.movement.collision import RADIUS, pushed_back
from mazelab.sim.state import Record

TICK_SECONDS = 0.016
TURN_PER_TICK = math.radians(2.112)
MAX_PITCH = math.radians(87.89)
TOP_SPEED = 320.0
_FRICTION = 6.0
_STOP_SPEED = 100.0
# The engine's constant is 10, but its ticks vary in length. At a steady 16 ms, this value
# comes closest to the distances measured in it.
_ACCELERATION = 9.6


@inlined
def turn_by(agent: Record, angle: float) -> None:
    """Turn anticlockwise, by less than a full turn."""
    yaw = agent["yaw"] + angle
    agent["yaw"] = yaw if -math.pi <= yaw < math.pi else yaw - math.copysign(2 * math.pi, yaw)


@inlined
def look_down(agent: Record, amount: float) -> None:
    agent["pitch"] = min(max(agent["pitch"] - amount * TURN_PER_TICK, -MAX_PITCH), MAX_PITCH)
    if abs(agent["pitch"]) < 1e-7:  # Up and down again is level, whatever the rounding.
        agent["pitch"] = 0.0


@inner
def walk(
    agent: Record, level: Level, openings: np.ndarray, turn: float, strafe: float, forward: float
) -> None:
    turn_by(agent, -turn * TURN_PER_TICK)
    agent["turn_rate"] = -turn * TURN_PER_TICK / TICK_SECONDS

    vx, vy = agent["vx"], agent["vy"]
    speed = math.sqrt(vx * vx + vy * vy)
    if speed > 0:
        kept = max(speed - max(speed, _STOP_SPEED) * _FRICTION * TICK_SECONDS, 0.0) / speed
        vx, vy = vx * kept, vy * kept

    if strafe != 0 or forward != 0:
        cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
        length = math.sqrt(strafe * strafe + forward * forward)
        wish_x = (forward * cos + strafe * sin) / length
        wish_y = (forward * sin - strafe * cos) / length
        wish_speed = TOP_SPEED * max(abs(strafe), abs(forward))
        lacking = max(wish_speed - (vx * wish_x + vy * wish_y), 0.0)
        gain = min(_ACCELERATION * wish_speed * TICK_SECONDS, lacking)
        vx, vy = vx + gain * wish_x, vy + gain * wish_y

    if vx != 0:
        wanted = agent["x"] + vx * TICK_SECONDS
        agent["x"] = pushed_back(level, openings, wanted, agent["y"], vx, 0.0, RADIUS)[0]
        vx = vx if agent["x"] == wanted else 0.0
    if vy != 0:
        wanted = agent["y"] + vy * TICK_SECONDS
        agent["y"] = pushed_back(level, openings, agent["x"], wanted, 0.0, vy, RADIUS)[1]
        vy = vy if agent["y"] == wanted else 0.0
    agent["vx"], agent["vy"] = np.rint(vx), np.rint(vy)
