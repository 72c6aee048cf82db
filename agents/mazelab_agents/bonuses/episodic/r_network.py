"""The reachability network: are two frames only a few steps apart?"""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from mazelab_agents.bonuses.episodic.history import History
from mazelab_agents.config import Config
from mazelab_agents.networks.acting import compact_encoder
from mazelab_agents.networks.architecture import Layer, PatchGrid, Tensor
from mazelab_agents.networks.encoders import Stack, patch_encoder, resnet18
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.runtime import compiled

_BATCHES_PER_CALL = 6
_FRAMES_PER_CALL = 64


class Distance(keras.Layer):
    """The compact comparator: a learned bias less the squared distance."""

    def build(self, shape: object) -> None:
        self.bias = self.add_weight((), keras.initializers.Constant(2.0))

    def call(self, pair: Tensor) -> Tensor:
        return self.bias - tf.reduce_sum(tf.square(pair[0] - pair[1]), axis=-1)


def _original_comparator() -> Stack:
    steps: list[Layer] = [lambda pair: tf.concat(pair, axis=-1)]
    for units in (512, 512, 512, 512, 2):
        steps += [layers.BatchNormalization(), tf.nn.relu, layers.Dense(units)]
    return Stack(*steps, lambda classes: classes[:, 1] - classes[:, 0])


class RNetwork:
    def __init__(self, config: Config) -> None:
        keras.utils.set_random_seed(config.seed_for("r_network") % 2**31)
        self._config, self._is_compact = config, config.network != "original"
        if self._is_compact:
            self._encoder = patch_encoder(config, config.embedding_size, None)
            self._comparator = Stack(Distance())
        else:
            self._encoder, self._comparator = resnet18(config), _original_comparator()
        self._prepare = self._encoder.prepare
        triple = np.zeros((1, 3, config.height, config.width, 3), np.uint8)
        self._judge(self._prepare(triple), training=False)
        trained = [*self._encoder.layers, *self._comparator.layers]
        self.optimizer = Optimizer("R-network", trained, 1e-7, max_norm=None)
        self._minimize = self.optimizer.minimizer(self._loss, metric_count=2)
        self._test = compiled(lambda triples: tf.stack(self._judge(triples, training=False)))
        self._compare = compiled(lambda new, old: self._comparator([new, old]))
        self._embed: Layer = compiled(self._encoder)
        self._copy_to_numpy()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimizer.restore(state)
        self._copy_to_numpy()

    def embed(self, frames: np.ndarray) -> np.ndarray:
        """(…, height, width, 3) frames to (…, embedding_size), in cache-sized pieces."""
        flat, size = frames.reshape(-1, *frames.shape[-3:]), _FRAMES_PER_CALL
        pieces = [self._embed(flat[i : i + size]) for i in range(0, len(flat), size)]
        return np.concatenate(pieces).reshape(*frames.shape[:-3], -1)

    def compare(self, embeddings: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Logits for (N, T, D) embeddings against (N, M, D) others."""
        if self._is_compact:
            logits = 2 * embeddings @ memories.swapaxes(1, 2)
            logits -= np.einsum("nmd,nmd->nm", memories, memories)[:, None]
            logits += self._bias - np.square(embeddings).sum(axis=2, keepdims=True)
            return logits
        envs, count, size = memories.shape
        old = memories.reshape(-1, size)
        steps = [self._compare(new.repeat(count, axis=0), old) for new in embeddings.swapaxes(0, 1)]
        return np.reshape(steps, (-1, envs, count)).swapaxes(0, 1)

    def train(self, history: History, batches: int, random: np.random.Generator) -> np.ndarray:
        """Returns the mean loss and accuracy; NaN if the history has no examples yet."""
        results = []
        for done in range(0, batches, _BATCHES_PER_CALL):
            shape = min(_BATCHES_PER_CALL, batches - done), self._config.r_batch_size
            triples = history.triples(shape[0] * shape[1], random)
            # Learners step together or not at all.
            if not self.optimizer.team.mean(np.array([triples is None], np.float32)).any():
                assert triples is not None
                batched = self._prepare(triples.reshape(*shape, *triples.shape[1:]))
                results.append(self._minimize(self._config.r_learning_rate, batched))
        self._copy_to_numpy()
        return np.mean(results, axis=0) if results else np.full(2, np.nan)

    def test(self, history: History, batches: int, random: np.random.Generator) -> np.ndarray:
        """Like `train`, without learning."""
        drawn = (history.triples(self._config.r_batch_size, random) for _ in range(batches))
        results = [self._test(self._prepare(triples)) for triples in drawn if triples is not None]
        return np.mean(results, axis=0) if results else np.full(2, np.nan)

    def _copy_to_numpy(self) -> None:
        if self._is_compact:
            *encoder, bias = self.optimizer.weights()
            self._embed = compact_encoder(PatchGrid(self._config), encoder, relu=False)
            self._bias = float(bias)

    def _loss(self, step: Tensor, batches: Tensor) -> list[Tensor]:
        loss, accuracy = self._judge(batches[step], training=True)
        return [loss + sum(self._encoder.layers[-1].losses), accuracy]

    def _judge(self, triples: Tensor, training: bool) -> list[Tensor]:
        embeddings = self._encoder(tf.reshape(triples, (-1, *triples.shape[2:])), training)
        anchor, near, far = tf.unstack(tf.reshape(embeddings, (triples.shape[0], 3, -1)), axis=1)
        pairs = [tf.concat([anchor, anchor], axis=0), tf.concat([near, far], axis=0)]
        truth = tf.repeat([1.0, -1.0], triples.shape[0])
        margins = truth * self._comparator(pairs, training)
        return [
            tf.reduce_mean(tf.nn.softplus(-margins)),
            tf.reduce_mean(tf.cast(margins > 0, tf.float32)),
        ]
