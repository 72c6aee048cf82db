"""The reachability network: are two frames only a few steps apart?"""

from typing import Any

import numpy as np

from mazelab_agents.bonuses.episodic.history import FrameHistory
from mazelab_agents.config import Config
from mazelab_agents.networks.images import PatchNet
from mazelab_agents.networks.layers import Parameter, seed_layers
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.runtime import Tensor, compiled, tf
from mazelab_agents.storage import Metrics

_BATCHES_PER_CALL = 6
_FRAMES_PER_CALL = 64
_NO_EXAMPLES = {"r_loss": np.nan, "r_accuracy": np.nan}


class RNetwork(Network):
    """The compact one: its logit is a learned bias less the embeddings' squared distance."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config
        self._test = compiled(lambda triples: self._judge(triples, training=False))
        self._declare_layers()

    def embed(self, frames: np.ndarray) -> np.ndarray:
        """(…, height, width, 3) frames to (…, embedding_size), in cache-sized pieces."""
        flat, size = frames.reshape(-1, *frames.shape[-3:]), _FRAMES_PER_CALL
        pieces = [self._embed(flat[i : i + size]) for i in range(0, len(flat), size)]
        return np.concatenate(pieces).reshape(*frames.shape[:-3], -1)

    def compare(self, embeddings: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Logits for (N, T, D) embeddings against (N, M, D) others."""
        logits = 2 * embeddings @ memories.swapaxes(1, 2)
        logits -= np.einsum("nmd,nmd->nm", memories, memories)[:, None]
        logits += self.bias.array - np.square(embeddings).sum(axis=2, keepdims=True)
        return logits

    def train(self, history: FrameHistory, batches: int, random: np.random.Generator) -> Metrics:
        results = []
        for done in range(0, batches, _BATCHES_PER_CALL):
            shape = min(_BATCHES_PER_CALL, batches - done), self._config.r_batch_size
            triples = history.triples(shape[0] * shape[1], random)
            # Learners step together or not at all.
            if not self.optimizer.team.mean(np.array([triples is None], np.float32)).any():
                assert triples is not None
                batched = self._prepare(triples.reshape(*shape, *triples.shape[1:]))
                results.append(self.optimizer.minimize(self._config.r_learning_rate, batched))
        return _average(results)

    def test(self, history: FrameHistory, batches: int, random: np.random.Generator) -> Metrics:
        """Like `train`, without learning."""
        drawn = (history.triples(self._config.r_batch_size, random) for _ in range(batches))
        return _average([self._test(self._prepare(each)) for each in drawn if each is not None])

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        metrics = self._judge(batch, training=True)
        return metrics["r_loss"], metrics

    def _declare_layers(self) -> None:
        config = self._config
        self.encoder: Any = PatchNet(config, config.frame_shape, config.embedding_size, None)
        self.bias = Parameter(2.0)
        self._prepare: Any = self.encoder.prepare
        self._embed = self.encoder.__call__

    def _encode(self, frames: Tensor, training: bool) -> Tensor:
        return self.encoder(frames)

    def _logits(self, first: Tensor, second: Tensor, training: bool) -> Tensor:
        return self.bias.value - tf.reduce_sum(tf.square(first - second), axis=-1)

    def _judge(self, triples: Tensor, training: bool) -> dict[str, Tensor]:
        embeddings = self._encode(tf.reshape(triples, (-1, *triples.shape[2:])), training)
        anchor, near, far = tf.unstack(tf.reshape(embeddings, (triples.shape[0], 3, -1)), axis=1)
        pairs = tf.concat([anchor, anchor], axis=0), tf.concat([near, far], axis=0)
        margins = tf.repeat([1.0, -1.0], triples.shape[0]) * self._logits(*pairs, training)
        return {
            "r_loss": tf.reduce_mean(tf.nn.softplus(-margins)),
            "r_accuracy": tf.reduce_mean(tf.cast(margins > 0, tf.float32)),
        }


class OriginalRNetwork(RNetwork):
    """The paper's: a ResNet-18, whose embeddings are compared by four dense layers."""

    def compare(self, embeddings: np.ndarray, memories: np.ndarray) -> np.ndarray:
        envs, count, size = memories.shape
        old = memories.reshape(-1, size)
        steps = [self._compare(new.repeat(count, axis=0), old) for new in embeddings.swapaxes(0, 1)]
        return np.reshape(steps, (-1, envs, count)).swapaxes(0, 1)

    def _declare_layers(self) -> None:
        layers, size = tf.keras.layers, self._config.embedding_size
        seed_layers(self._config.seed_for("r_network"))  # Keras has only now been loaded.
        self.encoder = _resnet18(self._config.frame_shape, size)
        stack = [tf.keras.Input((2 * size,))]
        for units in (512, 512, 512, 512, 2):
            stack += [layers.BatchNormalization(), layers.ReLU(), layers.Dense(units)]
        self.comparator = tf.keras.Sequential(stack)
        self._prepare = np.ascontiguousarray
        self._embed = compiled(lambda frames: self._encode(frames, training=False))
        self._compare = compiled(lambda new, old: self._logits(new, old, training=False))

    def _encode(self, frames: Tensor, training: bool) -> Tensor:
        return self.encoder(tf.cast(frames, tf.float32), training=training)

    def _logits(self, first: Tensor, second: Tensor, training: bool) -> Tensor:
        classes = self.comparator(tf.concat([first, second], axis=-1), training=training)
        return classes[:, 1] - classes[:, 0]


def _resnet18(frame_shape: tuple[int, ...], size: int) -> Any:
    """With pre-activation, on unscaled pixels."""
    layers = tf.keras.layers

    def convolve(x: Tensor, filters: int, side: int, stride: int) -> Tensor:
        decay = tf.keras.regularizers.L2(1e-4)
        return layers.Conv2D(
            filters, side, stride, "same", kernel_initializer="he_normal", kernel_regularizer=decay
        )(x)

    def activate(x: Tensor) -> Tensor:
        return layers.ReLU()(layers.BatchNormalization()(x))

    pixels = tf.keras.Input(frame_shape)
    x = layers.MaxPool2D(3, 2, "same")(activate(convolve(pixels, 64, 7, 2)))
    for stage, filters in enumerate((64, 128, 256, 512)):
        for block in range(2):
            stride = 2 if stage and not block else 1
            y = convolve(activate(x) if stage or block else x, filters, 3, stride)
            y = convolve(activate(y), filters, 3, 1)
            x = y + (x if stride == 1 else convolve(x, filters, 1, stride))
    return tf.keras.Model(pixels, layers.Dense(size)(layers.GlobalAveragePooling2D()(activate(x))))


def _average(results: list[Metrics]) -> Metrics:
    """NaN while the history holds no examples."""
    means = {name: float(np.mean([r[name] for r in results])) for name in _NO_EXAMPLES if results}
    return _NO_EXAMPLES | means
