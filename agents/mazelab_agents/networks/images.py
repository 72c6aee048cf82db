"""Networks from uint8 images to features, which encoders and bonuses share.

In TensorFlow, each takes what its `prepare` has made of the images.
"""

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.networks.layers import Conv, Dense, Module
from mazelab_agents.networks.patches import Patches
from mazelab_agents.networks.runtime import Tensor, tf


class PatchNet(Module):
    """The compact network: one layer for each patch, and one for them all."""

    def __init__(
        self, config: Config, shape: tuple[int, ...], units: int, activation: str | None
    ) -> None:
        patch = config.patch_height, config.patch_width
        self.patches = Patches(shape, *patch, config.patch_features)
        self.dense = Dense(units, activation, None if activation else 0.3)
        self.prepare = self.patches.cut

    def __call__(self, images: Tensor) -> Tensor:
        return self.dense(self.patches(images))


class ConvNet(Module):
    """Convolutions, by default those of DQN (Mnih et al., 2015), and perhaps a dense layer."""

    prepare = staticmethod(np.ascontiguousarray)

    def __init__(self, dense: Dense | None, side: int = 0, conv: list[Conv] | None = None) -> None:
        """With a `side`, images are first resized to a square."""
        shapes = (32, 8, 4), (64, 4, 2), (64, 3, 1)
        self.conv = conv or [Conv(*shape, "relu") for shape in shapes]
        self.dense, self._side = dense, side

    def __call__(self, images: Tensor) -> Tensor:
        x = tf.cast(images, tf.float32)
        x = resize(x, self._side) if self._side else x * (1 / 255)
        for layer in self.conv:
            x = layer(x)
        x = tf.reshape(x, (x.shape[0], -1))
        return self.dense(x) if self.dense else x


def resize(images: Tensor, side: int) -> Tensor:
    """Area resizing to floats from 0 to 1, as two products: TensorFlow's has no GPU kernel."""

    def shares(size: int) -> np.ndarray:
        """(side, size): how much of each new pixel each old one makes up."""
        edges = np.arange(side + 1)[:, None] * size / side
        return (np.diff((edges - np.arange(size)).clip(0, 1), axis=0) * side / size).astype("f4")

    _, height, width, channels = images.shape
    lines = tf.matmul(shares(height) / 255, tf.reshape(images, (-1, height, channels * width)))
    return tf.einsum("nywc,xw->nyxc", tf.reshape(lines, (-1, side, width, channels)), shares(width))
