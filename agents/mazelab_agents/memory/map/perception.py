"""The network that reads pose, depth and motion from frames, for the map."""

import math
from typing import NamedTuple

import numpy as np

from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.patches import Patches
from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.storage import Metrics

ACTIONS_KEPT, REWARDS_KEPT = 6, 2
BEARINGS = 8  # of a grid line, relative to the heading, over half a turn
MAX_REACH = 5.0

# Columns of `pose`: cos and sin of the heading, of four times it, and of the phase at each bearing.
NORTH, AXES, PHASES = 0, 2, 4
POSE_SIZE = PHASES + 2 * BEARINGS
# Columns of `motion`: the step in the agent's new frame, its turn, and the logit of a respawn.
AHEAD, LEFT, RESPAWN, TURN = range(4)
STEP_UNIT, TURN_UNIT = 0.1, 0.25  # cells and radians

_STRIP_WIDTH = 2  # pixels
# A ray's label falls short where it meets floor that was not walked. Upper quantiles ignore that.
_QUANTILES = (0.6, 0.85)


class Examples(NamedTuple):
    """B steps. A label that is not known is NaN. The first axis of 2 is before and after."""

    frames: np.ndarray  # (B, 2, height, width, 3)
    actions: np.ndarray  # (B, ACTIONS_KEPT)
    rewards: np.ndarray  # (B, REWARDS_KEPT)
    poses: np.ndarray  # (B, 2, POSE_SIZE)
    reaches: np.ndarray  # (B, 2, strips)
    motions: np.ndarray  # (B, 4)


class Perception(Network):
    """It reads a frame in upright strips, each of which shows the depth along one ray."""

    def __init__(self, frame_shape: tuple[int, ...], units: int, action_count: int) -> None:
        super().__init__(max_norm=2.0)
        self._action_count = action_count
        self.strips = Patches(frame_shape, frame_shape[0], _STRIP_WIDTH, 32)
        self.ray, self.reach = Dense(32, "relu"), Dense(2, gain=0.1)
        self.view, self.features = Dense(units, "relu"), Dense(units, "relu")
        self.pose = Dense(POSE_SIZE, gain=0.1)
        self.change = Dense(96, "relu")
        self.step, self.turn = Dense(TURN, gain=0.1), Dense(1, gain=0.1)
        # How far left each strip's ray runs for a cell ahead, in a 90° view.
        self.slopes = 1 - (2 * self.strips.lefts + _STRIP_WIDTH) / frame_shape[1]

    def see(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """B frames' features, their poses, and (B × strips, 2) bounds on the log of the depth."""
        strips = self.strips(frames)
        features = self.features(self.view(strips))
        reach = self.reach(self.ray(ops.reshape(strips, (-1, self.strips.units))))
        return features, self.pose(features), reach

    def move(self, before: Tensor, after: Tensor, cues: Tensor) -> Tensor:
        """The motion between two frames' features."""
        change = after - before
        compared = self.change(ops.concatenate([after, change, abs(change), cues], 1))
        return ops.concatenate([self.step(compared), self.turn(cues)], 1)

    def encode_cues(self, actions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """From (B, ACTIONS_KEPT) actions, −1 before the spawn, and (B, REWARDS_KEPT) rewards."""
        taken = (actions[..., None] == np.arange(self._action_count)).reshape(len(actions), -1)
        return np.concatenate([taken, rewards > 0], axis=1, dtype=np.float32)

    def learn(self, examples: Examples, batches: int, rate: float) -> Metrics:
        cues = self.encode_cues(examples.actions, examples.rewards)
        labels = examples.poses, examples.reaches, examples.motions
        arrays = self.strips.cut(examples.frames), cues, *labels
        return self.optimizer.minimize(rate, [a.reshape(batches, -1, *a.shape[1:]) for a in arrays])

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        frames, cues, poses, reaches, motions = batch
        features, pose, bounds = self.see(frames)
        before, after = tf.split(tf.reshape(features, (cues.shape[0], -1)), 2, axis=1)
        motion = self.move(before, after, cues)
        pose_errors = tf.square(_errors(pose, tf.reshape(poses, pose.shape)))
        pose_errors = tf.reduce_mean(pose_errors, axis=0)
        north, axes, phase = map(tf.reduce_sum, tf.split(pose_errors, [2, 2, -1]))

        excess = _errors(bounds, tf.reshape(reaches, (-1, 1)))
        reach = tf.reduce_mean(tf.nn.relu(excess) - excess * _QUANTILES)

        errors = _errors(motion, motions)
        strides, turns = errors[:, :RESPAWN], errors[:, TURN]
        # Squares make the rare collisions count, and sizes keep the usual steps exact.
        stride = tf.reduce_mean(tf.abs(strides))
        odometry = 2 * stride + 4 * tf.reduce_mean(tf.square(strides)) + tf.reduce_mean(abs(turns))
        is_known = ~tf.math.is_nan(motions[:, RESPAWN])
        jumps = tf.where(is_known, motions[:, RESPAWN], 0.0)
        surprise = tf.nn.sigmoid_cross_entropy_with_logits(jumps, motion[:, RESPAWN])
        respawn = tf.reduce_mean(tf.where(is_known, surprise, 0.0))

        loss = north + 0.3 * axes + 1.5 * phase + 5 * reach + odometry + 3 * respawn
        metrics = {"north_loss": north, "phase_loss": phase / 2, "reach_loss": reach}
        return loss, metrics | {"step_error": stride * STEP_UNIT, "respawn_loss": respawn}


def bearing(heading: float, axis: int) -> tuple[int, int]:
    """Which phase output tells of the x (0) or y (1) axis, and whether it runs against it (−1)."""
    half_turns = (axis / 2 - heading / math.pi + 0.5) % 2
    return int(half_turns * BEARINGS) % BEARINGS, 1 if half_turns < 1 else -1


def _errors(predictions: Tensor, labels: Tensor) -> Tensor:
    """Zero where the label is not known."""
    return tf.where(tf.math.is_nan(labels), 0.0, predictions - labels)
