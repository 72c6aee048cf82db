"""What the map learns from a frame: the arithmetic, written once for TensorFlow and NumPy."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.networks.architecture import Backend, Layer, PatchGrid, Tensor

STRIP_WIDTH = 2  # pixels
ACTIONS_KEPT, REWARDS_KEPT = 6, 2
BEARINGS = 8  # of a grid line, relative to the heading, over half a turn
MAX_REACH = 5.0

# Columns of `pose`: cos and sin of the heading, of four times it, and of the phase at each bearing.
NORTH, AXES, PHASES = 0, 2, 4
POSE_SIZE = PHASES + 2 * BEARINGS
# Columns of `motion`: the step in the agent's new frame, its turn, and the logit of a respawn.
AHEAD, LEFT, RESPAWN, TURN = range(4)
STEP_UNIT, TURN_UNIT = 0.1, 0.25  # cells and radians

# Of the dense layers: those of `see`, then those of `move`.
IS_RECTIFIED = True, False, True, True, False, True, False, False


class Sight(NamedTuple):
    """What one frame shows, for B frames."""

    features: Tensor  # (B, units)
    pose: Tensor  # (B, POSE_SIZE)
    reach: Tensor  # (B × strips, 2): bounds on the log of how far ahead the floor runs


def strip_grid(config: Config) -> PatchGrid:
    strips = dataclasses.replace(config, patch_width=STRIP_WIDTH, patch_height=config.height)
    return PatchGrid(strips)


def strip_slopes(count: int) -> np.ndarray:
    """How far left each strip's ray runs for a cell ahead, in a 90° view."""
    return 1 - (2 * np.arange(count) + 1) / count


def see(backend: Backend, layers: Sequence[Layer], strips: Tensor, grid: PatchGrid) -> Sight:
    """`strips` has a row for each frame: the features of its strips, side by side."""
    ray, reach, view, features, pose = layers[:5]
    each = backend.reshape(strips, (-1, strips.shape[1] // grid.count))
    seen = features(view(strips))
    return Sight(seen, pose(seen), reach(ray(each)))


def move(
    backend: Backend, layers: Sequence[Layer], before: Tensor, after: Tensor, cues: Tensor
) -> Tensor:
    """The motion between two frames' features. `cues` are the latest actions and rewards."""
    hidden, step, turn = layers[5:]
    change = after - before
    compared = backend.concat([after, change, abs(change), cues], 1)
    return backend.concat([step(hidden(compared)), turn(cues)], 1)


def encode_cues(actions: np.ndarray, rewards: np.ndarray, action_count: int) -> np.ndarray:
    """From (B, ACTIONS_KEPT) actions, −1 before the spawn, and (B, REWARDS_KEPT) rewards."""
    taken = (actions[..., None] == np.arange(action_count)).reshape(len(actions), -1)
    return np.concatenate([taken, rewards > 0], axis=1, dtype=np.float32)


def bearing(heading: float, axis: int) -> tuple[int, int]:
    """Which phase output tells of the x (0) or y (1) axis, and whether it runs against it (−1)."""
    half_turns = (axis / 2 - heading / math.pi + 0.5) % 2
    return int(half_turns * BEARINGS) % BEARINGS, 1 if half_turns < 1 else -1
