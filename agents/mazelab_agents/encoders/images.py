"""The built-in encoders. Each stacks the observed images as channels, for one network."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.encoders import histogram
from mazelab_agents.encoders.base import Encoder
from mazelab_agents.networks import ops
from mazelab_agents.networks.images import ConvNet, PatchNet
from mazelab_agents.networks.layers import Dense, Module, join_orders
from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.storage import Arrays

_VECTOR_UNITS = 64
_BYTES_PER_WEIGHT = 4 * 8  # It, its moments, its gradient, and copies to act and to save.


class ImageEncoder(Encoder):
    """Observations that are not images of the frame's size pass through a dense layer instead."""

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        size = config.frame_shape[:2]
        shapes = {name: tuple(shape) for name, (shape, _) in config.observed.items()}
        self._images = [name for name, shape in shapes.items() if shape[:2] == size]
        self._vectors = [name for name in shapes if name not in self._images]
        channels = sum((*shapes[name], 1)[2] for name in self._images)
        self.image: Any = self.make_network((*size, channels)) if self._images else None
        self.vector = Dense(_VECTOR_UNITS, "relu") if self._vectors else None

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        features = config.width * config.height * cls.features_per_pixel(config)
        learnt_at_once = max(config.batch_size // config.minibatches, 256)
        activations = 12 * (features + config.hidden_units + config.width * config.height)
        size = _BYTES_PER_WEIGHT * features * config.hidden_units + activations * learnt_at_once
        return {"its encoder (lower --hidden_units or the frame's size)": int(size)}

    @staticmethod
    def features_per_pixel(config: Config) -> float:
        return 1.0

    def make_network(self, shape: tuple[int, ...]) -> Any:
        raise NotImplementedError

    def preprocess(self, observations: Arrays, for_learning: bool) -> Arrays:
        arrays = {}
        if self.image:
            layers = [_as_channels(name, observations[name]) for name in self._images]
            image = layers[0] if len(layers) == 1 else np.concatenate(layers, axis=-1)
            arrays["image"] = self.image.prepare(image) if for_learning else image
        if self.vector:
            rows = [observations[n].reshape(len(observations[n]), -1) for n in self._vectors]
            arrays["vector"] = np.concatenate(rows, axis=1, dtype=np.float32)
        if self.config.histogram:
            arrays["histogram"] = histogram.count_colours(observations["rgb"])
        return arrays

    def encode(self, observations: Mapping[str, Tensor]) -> Tensor:
        layers = {"image": self.image, "vector": self.vector}
        features = [layer(observations[name]) for name, layer in layers.items() if layer]
        if self.config.histogram:
            features.append(observations["histogram"])
        return features[0] if len(features) == 1 else ops.concatenate(features, axis=1)


class Compact(ImageEncoder):
    """Patches and a dense layer: a tenth of a convolutional network's cost, or less."""

    @staticmethod
    def features_per_pixel(config: Config) -> float:
        return config.patch_features / config.patch_width / config.patch_height

    def make_network(self, shape: tuple[int, ...]) -> PatchNet:
        return PatchNet(self.config, shape, self.config.hidden_units, "relu")

    def tie(self) -> np.ndarray:
        order = self.image.dense.tie(self.image.patches.tie_to_frames())
        return join_orders(order, histogram.mirror_order()) if self.config.histogram else order


class Convolutional(ImageEncoder):
    """The usual three convolutions and a dense layer."""

    side = 0  # to resize frames to

    def make_network(self, shape: tuple[int, ...]) -> ConvNet:
        return ConvNet(Dense(self.config.hidden_units, "relu"), self.side)


class Original(Convolutional):
    """The curiosity paper's policy, which resizes its frames."""

    side = 84


class FromKeras(ImageEncoder):
    """The Keras layer that the user's function makes from the run's settings."""

    make: ClassVar[Callable[[Config], Any]]

    def make_network(self, shape: tuple[int, ...]) -> Module:
        layer = type(self).make(self.config)
        if not isinstance(layer, tf.keras.layers.Layer):
            raise UsageError(
                f"{self.config.network} must be a subclass of mazelab_agents.Encoder, or a "
                "function that returns a Keras layer or model."
            )
        return _KerasNet(layer)


class _KerasNet(Module):
    prepare = staticmethod(np.ascontiguousarray)

    def __init__(self, layer: Any) -> None:
        self.keras = layer

    def __call__(self, images: Tensor) -> Tensor:
        features = self.keras(tf.cast(images, tf.float32) / 255, training=False)
        return tf.reshape(features, (images.shape[0], -1))


def _as_channels(name: str, image: np.ndarray) -> np.ndarray:
    """Depth becomes nearness, classes are spread over a byte, and floats run from 0 to 1."""
    if name == "depth":
        image = 255 / (1 + image)
    elif name == "segmentation":
        image = image * np.uint8(37)
    elif image.dtype != np.uint8:
        if not 0 <= image.min() <= image.max() <= 1:
            raise UsageError(f"The image {name!r} must be uint8, or hold values from 0 to 1.")
        image = image * 255.0 + 0.5
    return image.astype(np.uint8, copy=False).reshape(*image.shape[:3], -1)
