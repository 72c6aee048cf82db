"""The policy and value network, with or without memory."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mazelab_agents.config import Config
from mazelab_agents.networks import mirror
from mazelab_agents.networks.acting import Function, freeze
from mazelab_agents.networks.encoders import dense, nature_encoder, patch_encoder
from mazelab_agents.networks.optimizer import Model
from mazelab_agents.networks.runtime import compiled

# An env's context is a row of what a recurrent policy knows besides the frame.
IS_CONTINUING, LAST_ACTION, LAST_REWARD, MEMORY = range(4)

# From a frame and a context for each env to logits, values and new memories.
Actor = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


class _Library(NamedTuple):
    """What lets the same arithmetic learn in TensorFlow and act in NumPy."""

    concat: Any
    split: Any
    tanh: Any
    sigmoid: Any
    one_hot: Any


_TENSORFLOW = _Library(
    tf.concat, tf.split, tf.tanh, tf.sigmoid, lambda x, n: tf.one_hot(tf.cast(x, tf.int32), n)
)
_NUMPY = _Library(
    np.concat,
    np.split,
    np.tanh,
    lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    lambda x, n: x[:, None] == np.arange(n),
)


class Policy:
    def __init__(self, config: Config, action_names: Sequence[str]) -> None:
        keras.utils.set_random_seed(config.seed_for("policy") % 2**31)
        self.action_count = action_count = len(action_names)
        self._units = config.memory_units if config.recurrent else 0
        self._compiled_encoder: Function | None = None
        if config.network == "compact":
            self._encoder = patch_encoder(config, config.hidden_units, "relu")
        else:
            self._encoder = nature_encoder(config.hidden_units)
            self._compiled_encoder = compiled(self._encoder)
        self.prepare = self._encoder.prepare
        self._head = [dense(action_count, gain=0.01), dense(1, gain=1.0)]
        if self._units:
            self._head += [dense(3 * self._units, gain=1.0) for _ in range(2)]
            self._head.append(dense(action_count + 1, gain=0.01))
        frame = np.zeros((1, config.height, config.width, 3), np.uint8)
        self.unroll(self.prepare(frame), self.new_context(1), length=1)
        layers = [*self._encoder.layers, *self._head]
        self.model = Model(layers, epsilon=1e-5, max_norm=config.max_grad_norm)
        if config.mirrored and config.network == "compact":
            self.model.tie(mirror.reflections(config, action_names))

    def new_context(self, envs: int) -> np.ndarray:
        """The context at the start of an episode."""
        return np.zeros((envs, MEMORY + self._units), np.float32)

    def actor(self) -> Actor:
        """The policy as it is now. Ask again after it has learnt."""
        encode = self._compiled_encoder or freeze(*self._encoder.layers)
        head = [freeze(layer) for layer in self._head]

        def act(frames: np.ndarray, context: np.ndarray) -> list[np.ndarray]:
            return self._decide(_NUMPY, head, encode(self.prepare(frames)), context, length=1)

        return act

    def advance(
        self,
        context: np.ndarray,
        memory: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        ended: np.ndarray,
    ) -> None:
        """Update the context in place after a step. An episode's end wipes it."""
        if self._units:
            context[:, IS_CONTINUING], context[:, LAST_ACTION] = 1, actions
            context[:, LAST_REWARD], context[:, MEMORY:] = np.clip(rewards, -1, 1), memory
            context[ended] = 0

    def unroll(self, frames: Any, contexts: Any, length: int) -> list[Any]:
        """Logits, values and memories for sequences of prepared frames, as length × B rows."""
        return self._decide(_TENSORFLOW, self._head, self._encoder(frames), contexts, length)

    def _decide(
        self, library: _Library, head: list[Any], features: Any, contexts: Any, length: int
    ) -> list[Any]:
        logits, values = head[0](features), head[1](features)[:, 0]
        if not self._units:
            return [logits, values, contexts[:, MEMORY:]]
        from_input, from_memory, from_recall = head[2:]
        keeps = contexts[:, IS_CONTINUING, None]
        action = library.one_hot(contexts[:, LAST_ACTION], self.action_count) * keeps
        inputs = from_input(library.concat([features, action, contexts[:, LAST_REWARD, None]], 1))

        # A GRU that starts from the first step's stored memory, and forgets at episode starts.
        memory, memories = library.split(contexts[:, MEMORY:], length)[0], []
        steps = library.split(inputs, length), library.split(keeps, length)
        for given, keep in zip(*steps, strict=True):
            memory = memory * keep
            given_reset, given_renew, given_news = library.split(given, 3, 1)
            held_reset, held_renew, held_news = library.split(from_memory(memory), 3, 1)
            news = library.tanh(given_news + library.sigmoid(given_reset + held_reset) * held_news)
            memory = memory + library.sigmoid(given_renew + held_renew) * (news - memory)
            memories.append(memory)
        memory = library.concat(memories, 0)
        recalled = from_recall(memory)
        return [logits + recalled[:, :-1], values + recalled[:, -1], memory]


def sample(logits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
