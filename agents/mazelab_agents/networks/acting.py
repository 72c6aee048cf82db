"""NumPy copies of trained networks. Importing this loads no TensorFlow.

A call into TensorFlow costs more than a compact network's arithmetic, and acting makes one a step.
"""

import math
from collections.abc import Sequence

import numpy as np

from mazelab_agents.core.protocols import Mapper
from mazelab_agents.core.sampler import reading_size
from mazelab_agents.networks.architecture import (
    Backend,
    Layer,
    PatchGrid,
    aligned_empty,
    policy_head,
    with_map,
)

NUMPY = Backend(
    np.concatenate,
    np.split,
    np.reshape,
    np.tanh,
    lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    lambda x, n: x[:, None] == np.arange(n),
)


class NumpyActor:
    """`weights` are the kernel and the bias of each layer that follows the encoder, in turn."""

    def __init__(self, encode: Layer, weights: Sequence[np.ndarray], mapper: Mapper | None) -> None:
        self._encode, self.mapper = encode, mapper
        pairs = list(zip(weights[::2], weights[1::2], strict=True))
        self._map = [dense(*pairs.pop(0), relu=True) for _ in range(2 if mapper else 0)]
        self._head = [dense(*pair, relu=False) for pair in pairs]
        self.action_count = len(pairs[0][1])
        self.memory_units = len(pairs[-1][0]) if len(pairs) > 2 else 0

    def __call__(self, frames: np.ndarray, contexts: np.ndarray) -> list[np.ndarray]:
        size = reading_size(self.mapper)
        inputs = with_map(NUMPY, self._map, self._encode(frames), contexts, size)
        return policy_head(NUMPY, self._head, self.action_count, *inputs, length=1)


def compact_actor(
    grid: PatchGrid, weights: Sequence[np.ndarray], mapper: Mapper | None
) -> NumpyActor:
    return NumpyActor(compact_encoder(grid, weights[:4], relu=True), weights[4:], mapper)


def compact_encoder(grid: PatchGrid, weights: Sequence[np.ndarray], relu: bool) -> Layer:
    """From (N, height, width, 3) frames, through a patch layer and a dense one."""
    patches, hidden = patch_layer(grid, *weights[:2]), dense(*weights[2:], relu=relu)
    return lambda frames: hidden(patches(frames))


def patch_layer(grid: PatchGrid, *kernel_and_bias: np.ndarray) -> Layer:
    from mazelab_agents.networks.patch_kernel import LANES, encode_patches  # It loads numba.

    kernel = kernel_and_bias[0] / 64  # See `Patches`.
    rows = np.vstack([kernel, kernel_and_bias[1] - 128 * kernel.sum(axis=0)])
    features, blocks = rows.shape[1], math.ceil(rows.shape[1] / LANES)
    weights = aligned_empty((blocks, len(rows), LANES), np.float32)
    weights[:] = np.split(np.pad(rows, ((0, 0), (0, -features % LANES))), blocks, axis=1)

    def encode(frames: np.ndarray) -> np.ndarray:
        flat = np.ascontiguousarray(frames).reshape(-1, grid.count * grid.patch_bytes)
        pixels = np.empty(flat.shape[1], np.float32)
        out = np.empty((len(flat), grid.count, blocks, LANES), np.float32)
        encode_patches(flat, grid.corners, grid.offsets, weights, pixels, out)
        return out.reshape(len(flat), grid.count, -1)[..., :features].reshape(len(frames), -1)

    return encode


def dense(*kernel_and_bias: np.ndarray, relu: bool) -> Layer:
    kernel, bias = kernel_and_bias
    zeros = np.zeros_like(bias)  # NumPy's maximum with a scalar is not vectorised.

    def layer(x: np.ndarray) -> np.ndarray:
        x = x @ kernel
        x += bias
        return np.maximum(x, zeros, out=x) if relu else x

    return layer
