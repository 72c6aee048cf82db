"""The network that perceives for the map, and how it learns."""

import keras
import numpy as np
import tensorflow as tf

from mazelab_agents.bonuses.memory import percept
from mazelab_agents.bonuses.memory.labels import Examples
from mazelab_agents.bonuses.memory.percept import ACTIONS_KEPT, RESPAWN, REWARDS_KEPT, TURN
from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Metrics
from mazelab_agents.networks.architecture import Tensor
from mazelab_agents.networks.encoders import Patches, dense
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.policy import TENSORFLOW

METRICS = ("north_loss", "phase_loss", "reach_loss", "step_error", "respawn_loss")

_STRIP_FEATURES, _RAY_UNITS, _MOTION_UNITS = 32, 32, 96
# A ray's label falls short where it meets floor that was not walked. Upper quantiles ignore that.
_QUANTILES = (0.6, 0.85)


class Perception:
    def __init__(self, config: Config, action_count: int) -> None:
        keras.utils.set_random_seed(config.seed_for("perception") % 2**31)
        self._grid, self._action_count = percept.strip_grid(config), action_count
        self._strips = Patches(self._grid, _STRIP_FEATURES)
        units = config.map_units
        sizes = _RAY_UNITS, 2, units, units, percept.POSE_SIZE, _MOTION_UNITS, TURN, 1
        self._layers = [
            dense(size, "relu") if is_rectified else dense(size, gain=0.1)
            for size, is_rectified in zip(sizes, percept.IS_RECTIFIED, strict=True)
        ]
        frames = np.zeros((2, self._grid.count, self._grid.patch_bytes), np.uint8)
        self._perceive(frames, np.zeros((1, ACTIONS_KEPT * action_count + REWARDS_KEPT), "f4"))
        self.optimizer = Optimizer("map's network", [self._strips, *self._layers], 1e-7, 2.0)
        self._minimize = self.optimizer.minimizer(self._loss, 1 + len(METRICS))

    def learn(self, examples: Examples, batches: int, rate: float) -> Metrics:
        cues = percept.encode_cues(examples.actions, examples.rewards, self._action_count)
        labels = examples.poses, examples.reaches, examples.motions
        arrays = self._grid.cut(examples.frames), cues, *labels
        metrics = self._minimize(rate, *(a.reshape(batches, -1, *a.shape[1:]) for a in arrays))
        return dict(zip(METRICS, metrics[1:].tolist(), strict=True))

    def _perceive(self, pairs: Tensor, cues: Tensor) -> tuple[percept.Sight, Tensor]:
        sight = percept.see(TENSORFLOW, self._layers, self._strips(pairs), self._grid)
        before, after = tf.split(tf.reshape(sight.features, (cues.shape[0], -1)), 2, axis=1)
        return sight, percept.move(TENSORFLOW, self._layers, before, after, cues)

    def _loss(self, step: Tensor, *arrays: Tensor) -> list[Tensor]:
        frames, cues, poses, reaches, motions = (array[step] for array in arrays)
        sight, motion = self._perceive(frames, cues)
        pose_errors = tf.square(_errors(sight.pose, tf.reshape(poses, sight.pose.shape)))
        pose_errors = tf.reduce_mean(pose_errors, axis=0)
        north, axes, phase = map(tf.reduce_sum, tf.split(pose_errors, [2, 2, -1]))

        excess = _errors(sight.reach, tf.reshape(reaches, (-1, 1)))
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
        return [loss, north, phase / 2, reach, stride * percept.STEP_UNIT, respawn]


def _errors(predictions: Tensor, labels: Tensor) -> Tensor:
    """Zero where the label is not known."""
    return tf.where(tf.math.is_nan(labels), 0.0, predictions - labels)
