"""The network that finds the agent by its view, in a room that is the same in every episode.

Odometry is lost when the agent is teleported, but a view is not. The network is never told where
it is: two frames' poses must only differ as the odometry between them does.
"""

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.networks.images import PatchNet
from mazelab_agents.networks.layers import Dense
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.storage import Metrics

_UNITS = 128
_SCALE = 4.0  # cells for each unit of output


class Landmarks(Network):
    def __init__(self, config: Config) -> None:
        super().__init__(max_norm=2.0, muon_scale=1.0)
        self.view = PatchNet(config, config.frame_shape, _UNITS, "relu")
        self.hidden, self.pose = Dense(_UNITS, "relu"), Dense(4, gain=0.3)

    def locate(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's position and the way it faces, as (B, 1) complex numbers."""
        poses = self.pose(self.hidden(self.view(frames))).view(np.complex64)
        return _SCALE * poses[:, :1], poses[:, 1:]

    def learn(
        self, pairs: np.ndarray, steps: np.ndarray, turns: np.ndarray, batches: int, rate: float
    ) -> Metrics:
        """From (B, 2) frames, and the second one's position and facing as seen from the first."""
        labels = np.stack([steps / _SCALE, turns], axis=1).astype(np.complex64).view(np.float32)
        arrays = self.view.prepare(pairs), labels
        return self.optimizer.minimize(rate, [a.reshape(batches, -1, *a.shape[1:]) for a in arrays])

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        pairs, labels = batch
        poses = self.pose(self.hidden(self.view(pairs)))
        first, second = tf.unstack(tf.reshape(poses, (-1, 2, 4)), axis=1)
        # Turning the odometry's labels by the first facing gives the second pose.
        labels = tf.reshape(labels, (-1, 2, 2))
        facing = tf.math.l2_normalize(first[:, None, 2:], axis=2, epsilon=1e-3)
        turned = labels[..., :1] * facing + labels[..., 1:] * facing[..., ::-1] * (-1.0, 1.0)
        found = tf.stack([second[:, :2] - first[:, :2], second[:, 2:]], axis=1)
        misses = tf.sqrt(tf.reduce_sum(tf.square(found - turned), axis=2) + 1e-3)
        step, turn = tf.unstack(tf.reduce_mean(misses, axis=0))
        return step + turn, {"landmark_miss": _SCALE * step, "facing_miss": turn}
