"""Dead reckoning from the actions alone. It knows how a body moves, and nothing of walls."""

import cmath
import math

import numpy as np

from mazelab.jit import inlined, kernel
from mazelab_agents.config import Config
from mazelab_agents.envs import find_actions

# Points are complex numbers, in cells, in the frame of reference of the episode's start.
POSE = np.dtype([("position", "c16"), ("velocity", "c16"), ("heading", "f8"), ("spin", "f8")])

# Speeds are in cells a tick, and turns in radians a tick for a look of one pixel.
_WALKING_SPEED, _WALKING_TURN = 0.0512, math.radians(0.1056)
_FRICTION, _STOPPING_SPEED, _ACCELERATION = 0.096, 0.016, 0.154
_ROLLING_SPEED, _ROLLING_TURN = 1 / 60, math.radians(73.3 / 60 / 20)
_DRIVE, _DRIVE_IN_A_BEND, _BRAKE, _STEER, _STEER_BRAKE = 0.089, 0.070, 0.096, 0.286, 0.422


class Odometry:
    def __init__(self, config: Config) -> None:
        table = find_actions(config)
        wishes = table[:, 3] - 1j * table[:, 2]
        self._wishes, self._looks = wishes / np.maximum(abs(wishes), 1), -1.0 * table[:, 0]
        self._ticks, self._rolls = config.places_ticks, config.places_movement == "roll"

    def advance(self, poses: np.ndarray, actions: np.ndarray) -> None:
        _advance(poses, self._wishes[actions], self._looks[actions], self._ticks, self._rolls)


@kernel
def _advance(
    poses: np.ndarray, wishes: np.ndarray, looks: np.ndarray, ticks: int, rolls: bool
) -> None:
    for env in range(len(poses)):
        for _ in range(ticks):
            if rolls:
                _roll(poses[env], wishes[env], looks[env])
            else:
                _walk(poses[env], wishes[env], looks[env])


@inlined
def _roll(pose: np.void, wish: complex, look: float) -> None:
    """The ball's velocity is in its own frame, and turns with it."""
    pose["position"] += pose["velocity"] * cmath.rect(1.0, pose["heading"])
    pose["heading"] += pose["spin"]
    pose["spin"] += (_ROLLING_TURN * look - pose["spin"]) * (_STEER if look else _STEER_BRAKE)
    gain = (_DRIVE_IN_A_BEND if look else _DRIVE) if wish != 0 else _BRAKE
    pose["velocity"] += (_ROLLING_SPEED * wish - pose["velocity"]) * gain


@inlined
def _walk(pose: np.void, wish: complex, look: float) -> None:
    pose["heading"] += _WALKING_TURN * look
    speed, way = abs(pose["velocity"]), wish * cmath.rect(1.0, pose["heading"])
    pose["velocity"] *= max(1 - _FRICTION * max(speed, _STOPPING_SPEED) / (speed + 1e-9), 0)
    lacking = _WALKING_SPEED - (pose["velocity"] * way.conjugate()).real
    pose["velocity"] += way * min(max(lacking, 0), _ACCELERATION * _WALKING_SPEED)
    pose["position"] += pose["velocity"]
