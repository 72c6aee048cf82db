"""The policy's arithmetic, written once to learn in TensorFlow and to act in NumPy."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core.sampler import IS_CONTINUING, LAST_ACTION, LAST_REWARD, MEMORY

Tensor = Any  # TensorFlow's or NumPy's
Layer = Callable[[Tensor], Tensor]


class Backend(NamedTuple):
    concat: Callable[..., Tensor]
    split: Callable[..., Sequence[Tensor]]
    reshape: Callable[..., Tensor]
    tanh: Layer
    sigmoid: Layer
    one_hot: Callable[[Tensor, int], Tensor]


class PatchGrid:
    """How the compact networks cut a frame into patches."""

    def __init__(self, config: Config) -> None:
        tall, row_bytes = config.patch_height, 3 * config.patch_width
        self.rows, self.columns = config.height // tall, config.width // config.patch_width
        self.count, self.patch_bytes = self.rows * self.columns, tall * row_bytes
        frame = np.arange(self.count * self.patch_bytes).reshape(self.rows, tall, self.columns, -1)
        places = frame.swapaxes(1, 2).reshape(self.count, -1)  # of each patch's bytes in a frame
        self.corners, self.offsets = places[:, 0].copy(), places[0].copy()
        word_bytes = math.gcd(row_bytes, 8)  # Single bytes would be slow to move.
        self._word, self._order = f"u{word_bytes}", places.ravel()[::word_bytes] // word_bytes

    def cut(self, frames: np.ndarray) -> np.ndarray:
        """(…, height, width, 3) frames to (…, patches, bytes)."""
        patches = aligned_empty((*frames.shape[:-3], self.count, self.patch_bytes), np.uint8)
        words = np.ravel(frames).view(self._word).reshape(-1, len(self._order))
        out = patches.reshape(len(words), -1).view(self._word)
        words.take(self._order, axis=1, out=out, mode="wrap")  # the quickest mode
        return patches


def aligned_empty(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that begins at a cache line, which TensorFlow reads in place instead of copying."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def with_map(
    backend: Backend, layers: Sequence[Layer], features: Tensor, contexts: Tensor, size: int
) -> tuple[Tensor, Tensor]:
    """The frame's features joined with those of the map's reading, and the rest of the contexts."""
    if not size:
        return features, contexts
    of_map, joined = layers
    return joined(backend.concat([features, of_map(contexts[:, -size:])], 1)), contexts[:, :-size]


def policy_head(
    backend: Backend,
    layers: Sequence[Layer],
    action_count: int,
    features: Tensor,
    contexts: Tensor,
    length: int,
) -> list[Tensor]:
    """Logits, values and memories for B sequences, given as length × B rows."""
    logits, values = layers[0](features), layers[1](features)[:, 0]
    if len(layers) == 2:
        return [logits, values, contexts[:, MEMORY:]]
    from_input, from_memory, readout = layers[2:]
    keeps = contexts[:, IS_CONTINUING, None]
    action = backend.one_hot(contexts[:, LAST_ACTION], action_count) * keeps
    inputs = from_input(backend.concat([features, action, contexts[:, LAST_REWARD, None]], 1))

    # A GRU that starts from the first step's stored memory, and forgets at episode starts.
    memory, memories = backend.split(contexts[:, MEMORY:], length)[0], []
    for given, keep in zip(
        backend.split(inputs, length), backend.split(keeps, length), strict=True
    ):
        memory = memory * keep
        input_reset, input_update, input_new = backend.split(given, 3, 1)
        held_reset, held_update, held_new = backend.split(from_memory(memory), 3, 1)
        candidate = backend.tanh(input_new + backend.sigmoid(input_reset + held_reset) * held_new)
        memory = memory + backend.sigmoid(input_update + held_update) * (candidate - memory)
        memories.append(memory)
    memory = backend.concat(memories, 0)
    recalled = readout(memory)
    return [logits + recalled[:, :-1], values + recalled[:, -1], memory]
