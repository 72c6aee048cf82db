"""Random network distillation (Burda et al., 2019)."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from mazelab_agents.bonuses.learned import LearnedBonus
from mazelab_agents.bonuses.moments import Moments
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Arrays, Metrics
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.architecture import Tensor
from mazelab_agents.networks.encoders import Stack, dense, nature_encoder, patch_encoder
from mazelab_agents.networks.optimizer import Optimizer
from mazelab_agents.networks.runtime import compiled

_CLIP = 5.0
_STEPS_PER_CALL = 8
_BATCHES, _TRAINED_SHARE = 4, 0.25  # of each rollout


def standardised(frames: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    return tf.clip_by_value((tf.cast(frames, tf.float32) - mean) / deviation, -_CLIP, _CLIP)


class Distillation(LearnedBonus):
    """Pays for a predictor's error in copying a fixed random network, over the whole run."""

    transient = ("network/adam_*", "returns")

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        keras.utils.set_random_seed(config.seed_for("rnd") % 2**31)
        size, units = config.embedding_size, config.hidden_units
        self._target, encoder = (
            nature_encoder(size)
            if config.network == "original"
            else patch_encoder(config, size, "elu")
            for _ in range(2)
        )
        self._prepare = encoder.prepare
        self._predictor = Stack(encoder, dense(units, "relu"), dense(size))
        frame = self._prepare(np.zeros((1, config.height, config.width, 3), np.uint8))
        self._errors(frame, 0.0, 1.0)
        for layer in self._target.layers:
            layer.trainable = False
        layers = [*self._target.layers, *encoder.layers, *self._predictor.layers]
        self.optimizer = Optimizer("RND", layers, 1e-7, config.max_grad_norm)
        self._measure = compiled(self._errors)
        self._minimize = self.optimizer.minimizer(self._loss, metric_count=1)
        self._pixels, self._discounted = Moments(frame.shape[1:]), Moments()
        self._returns = np.zeros(config.num_env)

    def rewards(self, rollout: Rollout) -> np.ndarray:
        frames, span = self._prepare(rollout.frames[1:]), _STEPS_PER_CALL
        self._pixels.add(frames[-1].astype(np.float64), self.team)
        scale = self._scale()
        pieces = (np.concatenate(frames[t : t + span]) for t in range(0, len(frames), span))
        errors = np.concatenate([self._measure(piece, *scale) for piece in pieces])
        return self.normalised(errors.reshape(rollout.actions.shape))

    def normalised(self, errors: np.ndarray) -> np.ndarray:
        """Over the running deviation of their discounted sum, which ignores episodes' ends."""
        returns = np.empty(errors.shape)
        for t, error in enumerate(errors):
            self._returns = returns[t] = self.config.gamma * self._returns + error
        self._discounted.add(returns.ravel(), self.team)
        return errors / self._discounted.deviation

    def learn(self, rollout: Rollout) -> Metrics:
        frames = rollout.frames[1:].reshape(-1, *rollout.frames.shape[2:])
        size = max(int(len(frames) * _TRAINED_SHARE / _BATCHES), 1)
        batches = self._prepare(frames[self.random.integers(len(frames), size=(_BATCHES, size))])
        (loss,) = self._minimize(self.config.rnd_learning_rate, batches, *self._scale())
        return {"distillation_loss": float(loss)}

    def state(self) -> Arrays:
        moments = {"pixels": self._pixels.sums, "discounted": self._discounted.sums}
        return storage.nested(network=self.optimizer.state()) | moments | {"returns": self._returns}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.optimizer.restore(storage.within("network", state))
        self._pixels.sums[:], self._discounted.sums[:] = state["pixels"], state["discounted"]
        self._returns[:] = state.get("returns", 0)

    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        """A pixel that has never changed counts as changing by one level."""
        deviation = np.maximum(self._pixels.deviation, 1)
        return self._pixels.mean.astype(np.float32), deviation.astype(np.float32)

    def _errors(self, frames: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
        pixels = 128 + 64 * standardised(frames, mean, deviation)  # Encoders take a pixel's range.
        target = tf.stop_gradient(self._target(pixels))
        return tf.reduce_mean(tf.square(self._predictor(pixels) - target), axis=1)

    def _loss(self, step: Tensor, batches: Tensor, *scale: Tensor) -> list[Tensor]:
        return [tf.reduce_mean(self._errors(batches[step], *scale))]
