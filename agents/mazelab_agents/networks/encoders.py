"""Encoders from uint8 frames to features: compact ones, and those of the original agent."""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.networks.architecture import Layer, PatchGrid, Tensor
from mazelab_agents.user_code import load_definition

RELU_GAIN = math.sqrt(2)


class Stack:
    """Keras layers and plain functions, applied in turn. Layers are built by the first call.

    `prepare` turns frames into the first step's input, in NumPy.
    """

    def __init__(
        self, *steps: Layer, prepare: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> None:
        self._steps, self.prepare = steps, prepare
        self.layers: list[keras.Layer] = [step for step in steps if isinstance(step, keras.Layer)]

    def __call__(self, x: Tensor, training: bool = False) -> Tensor:
        for step in self._steps:
            x = step(x, training=training) if isinstance(step, keras.Layer) else step(x)
        return x


def dense(units: int, activation: str | None = None, gain: float = RELU_GAIN) -> keras.Layer:
    return layers.Dense(units, activation, kernel_initializer=keras.initializers.Orthogonal(gain))


class Patches(keras.Layer):
    """A convolution whose stride is its size, as a matrix product: several times faster on CPUs."""

    def __init__(self, grid: PatchGrid, features: int) -> None:
        super().__init__(autocast=False)
        self._count = grid.count
        initializer = keras.initializers.Orthogonal(RELU_GAIN)
        self.kernel = self.add_weight((grid.patch_bytes, features), initializer)
        self.bias = self.add_weight((features,), "zeros")

    def call(self, patches: Tensor) -> Tensor:
        pixels = tf.cast(tf.reshape(patches, (-1, patches.shape[-1])), tf.float32)
        # The input is (pixels − 128) / 64. Scaling the weights instead saves two passes.
        kernel = self.kernel / 64
        bias = self.bias - 128 * tf.reduce_sum(kernel, axis=0)
        features = tf.nn.relu(tf.nn.bias_add(pixels @ kernel, bias))
        return tf.reshape(features, (-1, self._count * kernel.shape[1]))


def patch_encoder(config: Config, units: int, activation: str | None) -> Stack:
    grid, gain = PatchGrid(config), RELU_GAIN if activation else 0.3
    patches = Patches(grid, config.patch_features)
    return Stack(patches, dense(units, activation, gain), prepare=grid.cut)


def user_encoder(config: Config) -> Stack:
    """The user's function makes a layer for frames of floats from 0 to 1, given the settings."""
    make = load_definition(config.network, "network")
    if not callable(make) or not isinstance(layer := make(config), keras.Layer):
        raise UsageError(
            f"{config.network} must be a function that returns a Keras layer or model."
        )
    encoder = Stack(lambda frames: tf.cast(frames, tf.float32) / 255, layer, layers.Flatten())
    try:
        encoder(np.zeros((1, config.height, config.width, 3), np.uint8))
    except (ValueError, tf.errors.InvalidArgumentError) as error:
        size = f"{config.width}×{config.height}"
        raise UsageError(f"{config.network} cannot take frames of {size}: {error}") from None
    return encoder


def nature_encoder(units: int) -> Stack:
    init = keras.initializers.Orthogonal
    convolutions = [
        layers.Conv2D(filters, size, stride, activation="relu", kernel_initializer=init(RELU_GAIN))
        for filters, size, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    ]
    return Stack(_resized(84), *convolutions, layers.Flatten(), dense(units, "relu"))


def icm_encoder() -> Stack:
    convolutions = [layers.Conv2D(32, 3, 2, "same", activation="elu") for _ in range(4)]
    return Stack(_resized(42), *convolutions, layers.Flatten())


def resnet18(config: Config) -> Stack:
    """Pre-activation ResNet-18, on unscaled pixels."""

    def convolve(x: Tensor, filters: int, size: int, stride: int) -> Tensor:
        settings = {
            "kernel_initializer": "he_normal",
            "kernel_regularizer": keras.regularizers.L2(1e-4),
        }
        return layers.Conv2D(filters, size, stride, "same", **settings)(x)

    def activate(x: Tensor) -> Tensor:
        return layers.ReLU()(layers.BatchNormalization()(x))

    pixels = keras.Input((config.height, config.width, 3))
    x = layers.MaxPool2D(3, 2, "same")(activate(convolve(pixels, 64, 7, 2)))
    for stage, filters in enumerate((64, 128, 256, 512)):
        for block in range(2):
            stride = 2 if stage and not block else 1
            y = convolve(activate(x) if stage or block else x, filters, 3, stride)
            y = convolve(activate(y), filters, 3, 1)
            x = y + (x if stride == 1 else convolve(x, filters, 1, stride))
    embedding = layers.Dense(config.embedding_size)(layers.GlobalAveragePooling2D()(activate(x)))
    return Stack(lambda frames: tf.cast(frames, tf.float32), keras.Model(pixels, embedding))


def _resized(side: int) -> Layer:
    """Area resizing as two products, since TensorFlow's own has no GPU kernel."""

    def shares(size: int) -> np.ndarray:
        """(side, size): how much of each new pixel each old one makes up."""
        edges = np.arange(side + 1)[:, None] * size / side
        return (np.diff((edges - np.arange(size)).clip(0, 1), axis=0) * side / size).astype("f4")

    def resize(frames: Tensor) -> Tensor:
        _, height, width, _ = frames.shape
        lines = tf.reshape(tf.cast(frames, tf.float32), (-1, height, 3 * width))
        shorter = tf.reshape(tf.matmul(shares(height) / 255, lines), (-1, side, width, 3))
        return tf.einsum("nywc,xw->nyxc", shorter, shares(width))

    return resize


def take(array: Tensor, indices: Tensor) -> Tensor:
    """`tf.gather` along the first axis, for frames too: it has no GPU kernel for single bytes."""
    if array.dtype != tf.uint8:
        return tf.gather(array, indices)
    row_bytes = math.prod(array.shape[1:])
    if word := {8: tf.int64, 4: tf.float32, 2: tf.float16}.get(math.gcd(row_bytes, 8)):
        words = tf.bitcast(tf.reshape(array, (array.shape[0], -1, word.size)), word)
        taken = tf.bitcast(tf.gather(words, indices), tf.uint8)
        return tf.reshape(taken, (*indices.shape, *array.shape[1:]))
    return tf.cast(tf.gather(tf.cast(array, tf.float16), indices), tf.uint8)
