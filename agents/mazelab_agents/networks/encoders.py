"""Encoders from uint8 frames to features: compact ones, and those of the original agent."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from mazelab_agents.config import Config

RELU_GAIN = math.sqrt(2)


def dense(units: int, activation: str | None = None, gain: float = RELU_GAIN) -> Any:
    return layers.Dense(units, activation, kernel_initializer=keras.initializers.Orthogonal(gain))


class Patches(keras.Layer):
    """A convolution whose stride is its size, as a matrix product: several times faster on CPUs."""

    def __init__(self, config: Config) -> None:
        super().__init__(autocast=False)
        tall, row_bytes = config.patch_height, 3 * config.patch_width
        rows, columns = config.height // tall, config.width // config.patch_width
        self.patches = rows * columns
        self._word = np.dtype(f"u{math.gcd(row_bytes, 8)}")  # Single bytes would be slow to move.
        words = np.arange(config.height * config.width * 3 // self._word.itemsize)
        self._order = words.reshape(rows, tall, columns, -1).swapaxes(1, 2).ravel()
        shape = tall * row_bytes, config.patch_features
        self.kernel = self.add_weight(shape, keras.initializers.Orthogonal(RELU_GAIN))
        self.bias = self.add_weight(shape[1:], "zeros")

    def cut(self, frames: np.ndarray) -> np.ndarray:
        """(…, height, width, 3) frames to (…, patches, bytes)."""
        words = np.ravel(frames).view(self._word).reshape(-1, len(self._order))
        pixels = words.take(self._order, axis=1, mode="wrap").view(np.uint8)  # the quickest mode
        return pixels.reshape(*frames.shape[:-3], self.patches, -1)

    def call(self, patches: Any) -> Any:
        pixels = tf.cast(tf.reshape(patches, (-1, patches.shape[-1])), tf.float32)
        kernel, bias = self.for_raw_pixels()
        features = tf.nn.relu(tf.nn.bias_add(pixels @ kernel, bias))
        return tf.reshape(features, (-1, self.patches * kernel.shape[1]))

    def for_raw_pixels(self) -> tuple[Any, Any]:
        """The input is (pixels − 128) / 64. Scaling the weights instead saves two passes."""
        kernel = self.kernel / 64
        return kernel, self.bias - 128 * tf.reduce_sum(kernel, axis=0)


def patch_encoder(config: Config, units: int, activation: str | None) -> Any:
    return Stack(Patches(config), dense(units, activation, RELU_GAIN if activation else 0.3))


def nature_encoder(units: int) -> Any:
    init = keras.initializers.Orthogonal
    convolutions = [
        layers.Conv2D(filters, size, stride, activation="relu", kernel_initializer=init(RELU_GAIN))
        for filters, size, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    ]
    return Stack(_resized(84), *convolutions, layers.Flatten(), dense(units, "relu"))


def icm_encoder() -> Any:
    convolutions = [layers.Conv2D(32, 3, 2, "same", activation="elu") for _ in range(4)]
    return Stack(_resized(42), *convolutions, layers.Flatten())


def resnet18(config: Config) -> Any:
    """Pre-activation ResNet-18, on unscaled pixels."""

    def convolve(x: Any, filters: int, size: int, stride: int) -> Any:
        settings = {
            "kernel_initializer": "he_normal",
            "kernel_regularizer": keras.regularizers.L2(1e-4),
        }
        return layers.Conv2D(filters, size, stride, "same", **settings)(x)

    def activate(x: Any) -> Any:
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


def _resized(side: int) -> Any:
    return lambda frames: tf.image.resize(frames, (side, side), "area") / 255


class Stack:
    """Keras layers and plain functions, applied in turn. Layers are built by the first call."""

    def __init__(self, *steps: Any) -> None:
        self._steps = steps
        self.layers = [step for step in steps if isinstance(step, keras.Layer)]

    def prepare(self, frames: np.ndarray) -> np.ndarray:
        """Frames as an encoder takes them. NumPy cuts patches several times faster."""
        first = self._steps[0]
        return first.cut(frames) if isinstance(first, Patches) else frames

    def __call__(self, x: Any, training: bool = False) -> Any:
        for step in self._steps:
            x = step(x, training=training) if isinstance(step, keras.Layer) else step(x)
        return x
