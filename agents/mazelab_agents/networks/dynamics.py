"""Features that learn to tell which action led from one frame to the next."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from mazelab_agents.config import Config
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.architecture import Tensor
from mazelab_agents.networks.encoders import Stack, icm_encoder, patch_encoder
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.runtime import compiled

_STEPS_PER_CALL = 8


def surprise(predicted: Tensor, actual: Tensor) -> Tensor:
    return 0.5 * tf.reduce_sum(tf.square(predicted - actual), axis=-1)


class Dynamics:
    """An inverse model and, with `has_forward`, a forward model of the same features."""

    def __init__(self, name: str, config: Config, action_count: int, has_forward: bool) -> None:
        keras.utils.set_random_seed(config.seed_for(name.lower()) % 2**31)
        self._config, self._action_count = config, action_count
        is_compact = config.network != "original"
        self._encoder = (
            patch_encoder(config, config.embedding_size, "elu") if is_compact else icm_encoder()
        )
        frames = self._encoder.prepare(np.zeros((2, 1, config.height, config.width, 3), np.uint8))
        self.size, hidden = self._encoder(frames[0]).shape[-1], 64 if is_compact else 256
        self._forward = None
        if has_forward:
            self._forward = Stack(layers.Dense(hidden, "relu"), layers.Dense(self.size))
        self._inverse = Stack(layers.Dense(hidden, "relu"), layers.Dense(action_count))
        self._losses(frames, np.zeros((1, 1), np.int32))
        parts = self._encoder, self._forward, self._inverse
        trained = [layer for part in parts if part for layer in part.layers]
        self.optimizer = Optimizer(name, trained, 1e-5, config.max_grad_norm)
        self._features = compiled(self._encode)
        self._surprises = compiled(lambda frames, actions: self._losses(frames, actions)[1])
        self._minimize = self.optimizer.minimizer(self._loss, metric_count=1)

    def features(self, frames: np.ndarray) -> np.ndarray:
        """(T, N, size), of (T, N) frames."""
        prepared, span = self._encoder.prepare(frames), _STEPS_PER_CALL
        pieces = [self._features(prepared[t : t + span]) for t in range(0, len(frames), span)]
        return np.concatenate(pieces).reshape(*frames.shape[:2], -1)

    def surprises(self, rollout: Rollout) -> np.ndarray:
        """The forward model's (T, N) errors."""
        frames = self._encoder.prepare(rollout.frames)
        actions, span = rollout.actions, _STEPS_PER_CALL
        starts = range(0, len(actions), span)
        errors = [self._surprises(frames[t : t + span + 1], actions[t : t + span]) for t in starts]
        return np.concatenate(errors).reshape(actions.shape)

    def learn(self, rollout: Rollout, random: np.random.Generator) -> float:
        """Returns the loss; NaN if every step of some learner ended an episode."""
        config, (steps, envs) = self._config, np.nonzero(~rollout.ended)
        if self.optimizer.team.mean(np.array([not len(steps)], np.float32)).any():
            return np.nan
        chosen = random.integers(len(steps), size=(config.icm_batches, 1, config.icm_batch_size))
        steps, envs = steps[chosen], envs[chosen]
        pairs = self._encoder.prepare(rollout.frames[steps + np.arange(2)[:, None], envs])
        return float(self._minimize(config.learning_rate, pairs, rollout.actions[steps, envs])[0])

    def _encode(self, frames: Tensor) -> Tensor:
        return self._encoder(tf.reshape(frames, (-1, *frames.shape[2:])))

    def _losses(self, frames: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The inverse and forward errors of T + 1 frames and T actions of N envs, flattened."""
        envs, features = frames.shape[1], self._encode(frames)
        before, after = features[:-envs], features[envs:]
        taken = tf.one_hot(tf.reshape(actions, [-1]), self._action_count)
        guessed = tf.nn.log_softmax(self._inverse(tf.concat([before, after], axis=1)))
        inverse = -tf.reduce_sum(taken * guessed, axis=1)
        if not self._forward:
            return inverse, 0.0
        return inverse, surprise(self._forward(tf.concat([before, taken], axis=1)), after)

    def _loss(self, step: Tensor, pairs: Tensor, actions: Tensor) -> list[Tensor]:
        share = self._config.icm_forward_share if self._forward else 0
        inverse, forward = self._losses(pairs[step], actions[step])
        return [tf.reduce_mean(share * forward + (1 - share) * inverse)]
