"""The intrinsic curiosity module (Pathak et al., 2017)."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Arrays, Metrics, Team
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.architecture import Tensor
from mazelab_agents.networks.encoders import Stack, icm_encoder, patch_encoder
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.runtime import compiled

_STEPS_PER_CALL = 8


def surprise(predicted: Tensor, actual: Tensor) -> Tensor:
    return 0.5 * tf.reduce_sum(tf.square(predicted - actual), axis=-1)


class IntrinsicCuriosity(Bonus):
    """Pays for errors in predicting the next frame's features, which learn to tell the action."""

    transient = ("adam_*",)

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        keras.utils.set_random_seed(config.seed_for("icm") % 2**31)
        is_compact = config.network != "original"
        self._encoder = (
            patch_encoder(config, config.embedding_size, "elu") if is_compact else icm_encoder()
        )
        frames = self._encoder.prepare(np.zeros((2, 1, config.height, config.width, 3), np.uint8))
        size, hidden = self._encoder(frames[0]).shape[-1], 64 if is_compact else 256
        self._forward = Stack(layers.Dense(hidden, "relu"), layers.Dense(size))
        self._inverse = Stack(layers.Dense(hidden, "relu"), layers.Dense(action_count))
        self._losses(frames, np.zeros((1, 1), np.int32))
        parts = self._encoder, self._forward, self._inverse
        trained = [layer for part in parts for layer in part.layers]
        self.optimizer = Optimizer("ICM", trained, 1e-5, config.max_grad_norm)
        self._surprises = compiled(lambda frames, actions: self._losses(frames, actions)[0])
        self._minimize = self.optimizer.minimizer(self._loss, metric_count=1)

    def join(self, team: Team) -> None:
        super().join(team)
        self.optimizer.team = team

    def rewards(self, rollout: Rollout) -> np.ndarray:
        frames = self._encoder.prepare(rollout.frames)
        actions, span = rollout.actions, _STEPS_PER_CALL
        starts = range(0, len(actions), span)
        errors = np.concatenate(
            [self._surprises(frames[t : t + span + 1], actions[t : t + span]) for t in starts]
        )
        limit = 1 / max(self.config.bonus_scale, 1e-9)  # The scaled bonus is at most 1.
        return np.where(rollout.ended, 0, np.minimum(errors.reshape(actions.shape), limit))

    def learn(self, rollout: Rollout) -> Metrics:
        steps, envs = np.nonzero(~rollout.ended)
        if self.team.mean(np.array([not len(steps)], np.float32)).any():
            return {"curiosity_loss": np.nan}
        chosen = self.random.integers(
            len(steps), size=(self.config.icm_batches, 1, self.config.icm_batch_size)
        )
        steps, envs = steps[chosen], envs[chosen]
        pairs = self._encoder.prepare(rollout.frames[steps + np.arange(2)[:, None], envs])
        (loss,) = self._minimize(self.config.learning_rate, pairs, rollout.actions[steps, envs])
        return {"curiosity_loss": float(loss)}

    def state(self) -> Arrays:
        return self.optimizer.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimizer.restore(state)

    def _losses(self, frames: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The forward and inverse errors of T + 1 frames and T actions of N envs, flattened."""
        envs = frames.shape[1]
        features = self._encoder(tf.reshape(frames, (-1, *frames.shape[2:])))
        before, after = features[:-envs], features[envs:]
        taken = tf.one_hot(tf.reshape(actions, [-1]), self.action_count)
        predicted = self._forward(tf.concat([before, taken], axis=1))
        guessed = tf.nn.log_softmax(self._inverse(tf.concat([before, after], axis=1)))
        return surprise(predicted, after), -tf.reduce_sum(taken * guessed, axis=1)

    def _loss(self, step: Tensor, pairs: Tensor, actions: Tensor) -> list[Tensor]:
        share = self.config.icm_forward_share
        forward, inverse = self._losses(tf.gather(pairs, step), tf.gather(actions, step))
        return [tf.reduce_mean(share * forward + (1 - share) * inverse)]
