"""The network that reads pose, depth, targets and motion from frames, for the map."""

import math
from typing import NamedTuple

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.patches import Patches
from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.storage import Metrics

ACTIONS_KEPT, REWARDS_KEPT = 6, 2
BEARINGS = 8  # of a grid line, relative to the heading, over half a turn
MAX_REACH = 5.0
TOUCH = 0.35  # cells from the last position before a reward to a point in the cell that paid

# Columns of `pose`: cos and sin of four times the heading, and of the phase at each bearing.
AXES, PHASES = 0, 2
POSE_SIZE = PHASES + 2 * BEARINGS
# Columns of `motion`: the step in the agent's new frame, its turn, and the logit of a respawn.
AHEAD, LEFT, RESPAWN, TURN = range(4)
STEP_UNIT, TURN_UNIT = 0.1, 0.25  # cells and radians
# Columns of a strip's `sight`: two bounds on the log of the floor's reach, the log of a target's
# depth, and from there on a logit for each colour of target.
LEAST, MOST, DEPTH, COLOURS = range(4)

_STRIP_WIDTH = 2  # pixels
# A ray's label falls short where it meets floor that was not walked. Upper quantiles ignore that.
_QUANTILES = (0.6, 0.85)
_RARITY = 4.0  # is taken from the targets' logits, so that an untrained network sees none


class Examples(NamedTuple):
    """B steps. A label that is not known is NaN. The first axis of 2 is before and after."""

    frames: np.ndarray  # (B, 2, height, width, 3)
    actions: np.ndarray  # (B, ACTIONS_KEPT)
    rewards: np.ndarray  # (B, REWARDS_KEPT)
    poses: np.ndarray  # (B, 2, POSE_SIZE)
    sights: np.ndarray  # (B, 2, strips, COLOURS + colours), with 0 or 1 for the logits
    motions: np.ndarray  # (B, 4)


class Perception(Network):
    """It reads a frame in upright strips, each of which shows the depth along one ray."""

    def __init__(self, config: Config, action_count: int, colours: int) -> None:
        super().__init__(max_norm=2.0)
        self._action_count, shape = action_count, config.frame_shape
        self.strips = Patches(shape, shape[0], _STRIP_WIDTH, config.map_strip_units)
        self.ray = Dense(config.map_strip_units, "relu")
        self.sight = Dense(COLOURS + colours, gain=0.1)
        self.view, self.features = (Dense(config.map_units, "relu") for _ in range(2))
        self.pose = Dense(POSE_SIZE, gain=0.1)
        self.change = Dense(96, "relu")
        self.step, self.turn = Dense(4, gain=0.1), Dense(1, gain=0.1)
        self._priors = np.array([0] * COLOURS + [-_RARITY] * colours, np.float32)
        self.slopes = self.strips.slopes(config.map_field_of_view)

    def see(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """B frames' features, their poses, and their (B, strips, …) sights."""
        strips = self.strips(frames)
        features = self.features(self.view(strips))
        sights = self.sight(self.ray(ops.reshape(strips, (-1, self.strips.units)))) + self._priors
        return (
            features,
            self.pose(features),
            ops.reshape(sights, (-1, len(self.slopes), self.sight.units)),
        )

    def move(self, before: Tensor, after: Tensor, cues: Tensor) -> Tensor:
        """The motion between two frames' features. The actions alone give most of the turn."""
        change = after - before
        compared = self.change(ops.concatenate([after, change, abs(change), cues], 1))
        return self.step(compared) + self.turn(cues) * np.float32(np.arange(4) == TURN)

    def encode_cues(self, actions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """From (B, ACTIONS_KEPT) actions, −1 before the spawn, and (B, REWARDS_KEPT) rewards."""
        taken = (actions[..., None] == np.arange(self._action_count)).reshape(len(actions), -1)
        return np.concatenate([taken, rewards > 0], axis=1, dtype=np.float32)

    def learn(self, examples: Examples, batches: int, rate: float) -> Metrics:
        cues = self.encode_cues(examples.actions, examples.rewards)
        labels = examples.poses, examples.sights, examples.motions
        arrays = self.strips.cut(examples.frames), cues, *labels
        return self.optimizer.minimize(rate, [a.reshape(batches, -1, *a.shape[1:]) for a in arrays])

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        frames, cues, poses, sights, motions = batch
        features, pose, sight = self.see(frames)
        before, after = tf.split(tf.reshape(features, (cues.shape[0], -1)), 2, axis=1)
        motion = self.move(before, after, cues)
        pose_errors = tf.square(_errors(pose, tf.reshape(poses, pose.shape)))
        pose_errors = tf.reduce_mean(pose_errors, axis=0)
        axes, phase = map(tf.reduce_sum, tf.split(pose_errors, [PHASES, -1]))

        sights = tf.reshape(sights, sight.shape)
        excess = _errors(sight[..., :DEPTH], sights[..., :DEPTH])
        reach = tf.reduce_mean(tf.nn.relu(excess) - excess * _QUANTILES)
        depth = tf.reduce_mean(abs(_errors(sight[..., DEPTH], sights[..., DEPTH])))
        target = self.sight.units - COLOURS
        target *= _surprise(sight[..., COLOURS:], sights[..., COLOURS:])

        errors = _errors(motion, motions)
        strides, turns = errors[:, :RESPAWN], errors[:, TURN]
        # Squares make the rare collisions count, and sizes keep the usual steps exact.
        stride = tf.reduce_mean(tf.abs(strides))
        odometry = 2 * stride + 4 * tf.reduce_mean(tf.square(strides)) + tf.reduce_mean(abs(turns))
        respawn = _surprise(motion[:, RESPAWN], motions[:, RESPAWN])

        loss = 0.5 * axes + 1.5 * phase + 5 * (reach + target + depth) + odometry + 3 * respawn
        metrics = {"axes_loss": axes, "phase_loss": phase / 2, "reach_loss": reach}
        metrics |= {"target_loss": target, "step_error": stride * STEP_UNIT}
        return loss, metrics | {"respawn_loss": respawn}


def bearing(heading: float, axis: int) -> tuple[int, int]:
    """Which phase output tells of the x (0) or y (1) axis, and whether it runs against it (−1)."""
    half_turns = (axis / 2 - heading / math.pi + 0.5) % 2
    return int(half_turns * BEARINGS) % BEARINGS, 1 if half_turns < 1 else -1


def _errors(predictions: Tensor, labels: Tensor) -> Tensor:
    """Zero where the label is not known."""
    return tf.where(tf.math.is_nan(labels), 0.0, predictions - labels)


def _surprise(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy, with nothing from the labels that are not known."""
    is_known = ~tf.math.is_nan(labels)
    each = tf.nn.sigmoid_cross_entropy_with_logits(tf.where(is_known, labels, 0.0), logits)
    return tf.reduce_mean(tf.where(is_known, each, 0.0))
