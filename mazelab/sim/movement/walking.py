"""DeepMind Lab's movement: turning, looking, friction, acceleration, jumps and wall sliding."""

import math

import numpy as np

from mazelab.jit import inlined
from mazelab.level.layout import Level
from mazelab.sim.actions import CROUCH, FORWARD, JUMP, STRAFE, TURN
from mazelab.sim.movement.collision import RADIUS, push_back
from mazelab.sim.state import Record

TICK_SECONDS = 0.016
TURN_PER_TICK = math.radians(2.112)
MAX_PITCH = math.radians(87.89)
TOP_SPEED = 320.0
_FRICTION = 6.0
_STOP_SPEED = 100.0
# The engine's constant is 10, but its ticks vary in length. At a steady 16 ms, this value
# comes closest to the distances measured in it.
_ACCELERATION, _AIR_ACCELERATION = 9.6, 1.05
_JUMP_SPEED, _GRAVITY = 270.0, 800.0
_CROUCHED_SPEED = 80.0
CROUCH_DEPTH, CROUCH_TICKS = 14.0, 6  # The eye sinks this far in this time.

Heading = tuple[float, float, float]  # a yaw, its cosine and its sine
NO_HEADING = math.nan, 0.0, 0.0


@inlined
def heading_of(agent: Record, last: Heading) -> Heading:
    """Sines are a good part of a tick, so the last ones serve until the agent turns."""
    yaw = agent["yaw"]
    # The two zeros are equal, but their sines differ in sign.
    return last if yaw == last[0] and yaw != 0 else (yaw, math.cos(yaw), math.sin(yaw))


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


@inlined
def walk(
    agent: Record, level: Level, openings: np.ndarray, control: np.ndarray, heading: Heading
) -> Heading:
    turn, strafe = np.float64(control[TURN]), np.float64(control[STRAFE])
    forward = np.float64(control[FORWARD])
    turn_by(agent, -turn * TURN_PER_TICK)
    agent["turn_rate"] = -turn * TURN_PER_TICK / TICK_SECONDS
    if agent["tick"] <= agent["held_until"]:
        agent["vx"] = agent["vy"] = 0.0
        return heading

    is_crouching = is_airborne = False
    if control[JUMP] or control[CROUCH] or agent["z"] or agent["crouch_ticks"]:
        is_crouching, is_airborne = _rise_and_fall(agent, control)
    agent["is_jump_held"] = agent["is_jump_held"] and control[JUMP] != 0

    vx, vy = agent["vx"], agent["vy"]
    speed = math.sqrt(vx * vx + vy * vy)
    if speed > 0 and not is_airborne:
        kept = max(speed - max(speed, _STOP_SPEED) * _FRICTION * TICK_SECONDS, 0.0) / speed
        vx, vy = vx * kept, vy * kept

    if strafe != 0 or forward != 0:
        _, cos, sin = heading = heading_of(agent, heading)
        length = math.sqrt(strafe * strafe + forward * forward)
        wish_x = (forward * cos + strafe * sin) / length
        wish_y = (forward * sin - strafe * cos) / length
        wish_speed: float = TOP_SPEED * max(abs(strafe), abs(forward))
        if is_crouching and not is_airborne:
            wish_speed = min(wish_speed, _CROUCHED_SPEED)
        lacking = max(wish_speed - (vx * wish_x + vy * wish_y), 0.0)
        acceleration = _AIR_ACCELERATION if is_airborne else _ACCELERATION
        gain = min(acceleration * wish_speed * TICK_SECONDS, lacking)
        vx, vy = vx + gain * wish_x, vy + gain * wish_y

    if vx != 0:
        wanted = agent["x"] + vx * TICK_SECONDS
        agent["x"] = push_back(level, openings, wanted, agent["y"], vx, 0.0, RADIUS)[0]
        vx = vx if agent["x"] == wanted else 0.0
    if vy != 0:
        wanted = agent["y"] + vy * TICK_SECONDS
        agent["y"] = push_back(level, openings, agent["x"], wanted, 0.0, vy, RADIUS)[1]
        vy = vy if agent["y"] == wanted else 0.0
    agent["vx"], agent["vy"] = np.rint(vx), np.rint(vy)
    return heading


@inlined
def _rise_and_fall(agent: Record, control: np.ndarray) -> tuple[bool, bool]:
    """Returns whether the agent crouches, and whether it is in the air. Both keys do nothing."""
    is_crouching = control[CROUCH] != 0 and not control[JUMP]
    if control[JUMP] and not (control[CROUCH] or agent["is_jump_held"] or agent["z"]):
        agent["vz"], agent["is_jump_held"] = _JUMP_SPEED, True
    is_airborne = agent["z"] > 0 or agent["vz"] > 0
    if is_airborne:
        agent["z"] += (agent["vz"] - _GRAVITY * TICK_SECONDS / 2) * TICK_SECONDS
        agent["vz"] = np.rint(agent["vz"] - _GRAVITY * TICK_SECONDS)
        if agent["z"] <= 1 and agent["vz"] < 0:  # The engine finds the floor from just above it.
            agent["z"] = agent["vz"] = 0.0
    sunk = agent["crouch_ticks"] + (1 if is_crouching else -1)
    agent["crouch_ticks"] = min(max(sunk, 0), CROUCH_TICKS)
    agent["eye_lift"] = agent["z"] - CROUCH_DEPTH * agent["crouch_ticks"] / CROUCH_TICKS
    return is_crouching, is_airborne
