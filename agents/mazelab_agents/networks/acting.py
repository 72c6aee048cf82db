"""NumPy copies of trained networks. Importing this loads no TensorFlow.

A call into TensorFlow costs more than a compact network's arithmetic, and acting makes one a step.
"""

from collections.abc import Sequence

import numpy as np

from mazelab_agents.networks.architecture import Backend, Layer, PatchGrid, policy_head

_NUMPY = Backend(
    np.concatenate,
    np.split,
    np.tanh,
    lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    lambda x, n: x[:, None] == np.arange(n),
)


class NumpyActor:
    """`head` holds the kernel and the bias of each layer of the policy's head, in turn."""

    def __init__(self, encode: Layer, head: Sequence[np.ndarray]) -> None:
        self._encode = encode
        self._layers = [_dense(*head[i : i + 2], relu=False) for i in range(0, len(head), 2)]
        self.action_count = len(head[1])
        self.memory_units = len(head[-2]) if len(self._layers) > 2 else 0

    def __call__(self, frames: np.ndarray, contexts: np.ndarray) -> list[np.ndarray]:
        features = self._encode(frames)
        return policy_head(_NUMPY, self._layers, self.action_count, features, contexts, length=1)


def compact_actor(grid: PatchGrid, weights: Sequence[np.ndarray]) -> NumpyActor:
    return NumpyActor(compact_encoder(grid, weights[:4], relu=True), weights[4:])


def compact_encoder(grid: PatchGrid, weights: Sequence[np.ndarray], relu: bool) -> Layer:
    """From (N, height, width, 3) frames, through a patch layer and a dense one."""
    kernel = weights[0] / 64  # See `Patches`.
    bias = np.tile(weights[1] - 128 * kernel.sum(axis=0), grid.count)
    dense = _dense(*weights[2:], relu=relu)

    def encode(frames: np.ndarray) -> np.ndarray:
        products = grid.cut(frames).astype(np.float32) @ kernel
        return dense(_add_bias(products.reshape(len(frames), -1), bias, relu=True))

    return encode


def _dense(*kernel_and_bias: np.ndarray, relu: bool) -> Layer:
    kernel, bias = kernel_and_bias
    return lambda x: _add_bias(x @ kernel, bias, relu)


def _add_bias(x: np.ndarray, bias: np.ndarray, relu: bool) -> np.ndarray:
    x += bias
    # NumPy's maximum with a scalar is not vectorised.
    return np.maximum(x, np.zeros_like(bias), out=x) if relu else x
