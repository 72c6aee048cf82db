"""The policy and value network, with or without memory."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mazelab_agents import mirror
from mazelab_agents.config import Config
from mazelab_agents.model import Model
from mazelab_agents.networks import dense, nature_encoder, patch_encoder
from mazelab_agents.runtime import compiled

# An env's context is a row of what a recurrent policy knows besides the frame.
IS_CONTINUING, LAST_ACTION, LAST_REWARD, MEMORY = range(4)


class Policy:
    def __init__(self, config: Config, action_names: Sequence[str]) -> None:
        keras.utils.set_random_seed(config.seed_for("policy") % 2**31)
        self.action_count = action_count = len(action_names)
        self._units = config.memory_units if config.recurrent else 0
        if config.network == "compact":
            self._encoder = patch_encoder(config, config.hidden_units, "relu")
        else:
            self._encoder = nature_encoder(config.hidden_units)
        self._logits, self._value = dense(action_count, gain=0.01), dense(1, gain=1.0)
        layers = [*self._encoder.layers, self._logits, self._value]
        if self._units:
            self._from_input = dense(3 * self._units, gain=1.0)
            self._from_memory = dense(3 * self._units, gain=1.0)
            self._from_recall = dense(action_count + 1, gain=0.01)
            layers += [self._from_input, self._from_memory, self._from_recall]
        frame = np.zeros((1, config.height, config.width, 3), np.uint8)
        self.unroll(frame, self.new_context(1), length=1)
        self.model = Model(layers, epsilon=1e-5, max_norm=config.max_grad_norm)
        if config.mirrored and config.network == "compact":
            self.model.tie(mirror.reflections(config, action_names))
        self._forward = compiled(lambda x, c=None: tf.concat(self.unroll(x, c, length=1), axis=1))

    def new_context(self, envs: int) -> np.ndarray:
        """The context at the start of an episode."""
        return np.zeros((envs, MEMORY + self._units), np.float32)

    def forward(self, frames: np.ndarray, context: np.ndarray) -> tuple[np.ndarray, ...]:
        """Logits, values and the new memory, for one frame of each env."""
        out = self._forward(frames, context) if self._units else self._forward(frames)
        return (
            out[:, : self.action_count],
            out[:, self.action_count],
            out[:, self.action_count + 1 :],
        )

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
        """Logits, values and memories for sequences laid out time first, as length × B rows."""
        features = self._encoder(frames)
        logits, values = self._logits(features), self._value(features)
        if not self._units:
            return [logits, values]
        memories = self._remember(features, contexts, length)
        recalled = self._from_recall(memories)
        return [logits + recalled[:, :-1], values + recalled[:, -1:], memories]

    def _remember(self, features: Any, contexts: Any, length: int) -> Any:
        """A GRU that starts from the first step's stored memory, and forgets at episode starts."""
        keeps = contexts[:, IS_CONTINUING, None]
        action = tf.one_hot(tf.cast(contexts[:, LAST_ACTION], tf.int32), self.action_count) * keeps
        inputs = self._from_input(tf.concat([features, action, contexts[:, LAST_REWARD, None]], 1))
        memory, memories = tf.split(contexts[:, MEMORY:], length)[0], []
        for given, keep in zip(tf.split(inputs, length), tf.split(keeps, length), strict=True):
            memory *= keep
            sizes = [2 * self._units, self._units]
            given_gates, given_news = tf.split(given, sizes, axis=1)
            held_gates, held_news = tf.split(self._from_memory(memory), sizes, axis=1)
            reset, renew = tf.split(tf.sigmoid(given_gates + held_gates), 2, axis=1)
            memory += renew * (tf.tanh(given_news + reset * held_news) - memory)
            memories.append(memory)
        return tf.concat(memories, axis=0)


def sample(logits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
