"""The policy and value network, with or without memory."""

import keras
import numpy as np
import tensorflow as tf

from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Actor, Mapper
from mazelab_agents.core.sampler import MEMORY, reading_size
from mazelab_agents.networks import mirror
from mazelab_agents.networks.acting import NumpyActor, compact_actor
from mazelab_agents.networks.architecture import Backend, PatchGrid, Tensor, policy_head, with_map
from mazelab_agents.networks.encoders import dense, nature_encoder, patch_encoder, user_encoder
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.runtime import compiled

TENSORFLOW = Backend(
    tf.concat,
    tf.split,
    tf.reshape,
    tf.tanh,
    tf.sigmoid,
    lambda x, n: tf.one_hot(tf.cast(x, tf.int32), n),
)


class Policy:
    """`opposites` gives each action's mirror image, or is None to leave the weights untied."""

    def __init__(
        self,
        config: Config,
        action_count: int,
        opposites: np.ndarray | None,
        mapper: Mapper | None = None,
    ) -> None:
        keras.utils.set_random_seed(config.seed_for("policy") % 2**31)
        self.action_count, self._mapper = action_count, mapper
        self._grid = PatchGrid(config) if config.network == "compact" else None
        if self._grid:
            self._encoder = patch_encoder(config, config.hidden_units, "relu")
        elif config.network == "original":
            self._encoder = nature_encoder(config.hidden_units)
        else:
            self._encoder = user_encoder(config)
        self.prepare, self._encode = self._encoder.prepare, compiled(self._encoder)
        self._map = [dense(config.hidden_units, "relu") for _ in range(2 if mapper else 0)]
        self._head = [dense(action_count, gain=0.01), dense(1, gain=1.0)]
        units = config.memory_units * config.recurrent
        if units:
            self._head += [dense(3 * units, gain=1.0) for _ in range(2)]
            self._head.append(dense(action_count + 1, gain=0.01))
        frame = np.zeros((1, config.height, config.width, 3), np.uint8)
        context = np.zeros((1, MEMORY + units + reading_size(mapper)), np.float32)
        self.unroll(self.prepare(frame), context, length=1)
        layers = [*self._encoder.layers, *self._map, *self._head]
        self.optimizer = Optimizer("policy", layers, 1e-5, config.max_grad_norm)
        if config.mirrored and self._grid and opposites is not None:
            self.optimizer.tie(mirror.reflections(config, opposites, mapper))

    def actor(self) -> Actor:
        """The policy as it is now. Ask again after it has learnt."""
        if self._grid:
            return compact_actor(self._grid, self.optimizer.weights(), self._mapper)
        rest = [weight.numpy() for layer in self._map + self._head for weight in layer.weights]
        return NumpyActor(lambda frames: self._encode(self.prepare(frames)), rest, self._mapper)

    def unroll(self, frames: Tensor, contexts: Tensor, length: int) -> list[Tensor]:
        """Logits, values and memories for sequences of prepared frames, as length × B rows."""
        size = reading_size(self._mapper)
        inputs = with_map(TENSORFLOW, self._map, self._encoder(frames), contexts, size)
        return policy_head(TENSORFLOW, self._head, self.action_count, *inputs, length)
