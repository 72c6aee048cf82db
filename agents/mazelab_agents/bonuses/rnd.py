"""Random network distillation (Burda et al., 2019)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mazelab.support import Schema
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.moments import RunningMeanStd
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.networks.images import ConvNet, PatchNet
from mazelab_agents.networks.layers import Dense
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.runtime import Tensor, compiled, tf
from mazelab_agents.storage import Arrays, Metrics

_CLIP = 5.0
_STEPS_PER_CALL = 8
_BATCHES, _TRAINED_SHARE = 4, 0.25  # of each rollout


def standardise(frames: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    return tf.clip_by_value((tf.cast(frames, tf.float32) - mean) / deviation, -_CLIP, _CLIP)


class Distillation(Network):
    """A fixed random target, and a deeper predictor that learns to copy it."""

    def __init__(self, config: Config) -> None:
        super().__init__(max_norm=config.max_grad_norm)
        size = config.embedding_size

        def make(activation: str | None) -> Any:
            if config.bonus_network == "original":
                return ConvNet(Dense(size, activation, 2**0.5), side=84)
            return PatchNet(config, config.frame_shape, size, "elu")

        self.target, self.encoder = make(None), make("relu")
        self.predictor = [Dense(config.hidden_units, "relu"), Dense(size, gain=2**0.5)]
        for parameter in self.target.parameters().values():
            parameter.is_trained = False

    def errors(self, frames: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
        pixels = 128 + 64 * standardise(frames, mean, deviation)  # Encoders take a pixel's range.
        predicted = self.predictor[1](self.predictor[0](self.encoder(pixels)))
        return tf.reduce_mean(tf.square(predicted - self.target(pixels)), axis=1)

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        loss = tf.reduce_mean(self.errors(batch, *shared))
        return loss, {"distillation_loss": loss}


class RND(Bonus):
    """Pays for a predictor's error in copying a fixed random network, over the whole run."""

    class Settings(Schema):
        rnd_learning_rate: float = setting(3e-4, "the predictor's")

    transient = ("returns",)

    def __init__(self, config: Config, action_count: int) -> None:
        super().__init__(config, action_count)
        self.network = Distillation(config)
        self._prepare, self._measure = self.network.encoder.prepare, compiled(self.network.errors)
        frame = self._prepare(np.zeros((1, *config.frame_shape), np.uint8))
        self._pixels, self._discounted = RunningMeanStd(frame.shape[1:]), RunningMeanStd()
        self._returns = np.zeros(config.num_env)

    @classmethod
    def bytes_needed(cls, config: Config) -> dict[str, int]:
        rows = 48 * config.width * config.height + 16 * config.batch_size
        return {"its bonus (lower --embedding_size)": rows * config.embedding_size}

    def rewards(self, rollout: Rollout) -> np.ndarray:
        frames, span = self._prepare(rollout.frames[1:]), _STEPS_PER_CALL
        self._pixels.add(frames[-1].astype(np.float64), self.team)
        scale = self._scale()
        pieces = (np.concatenate(frames[t : t + span]) for t in range(0, len(frames), span))
        errors = np.concatenate([self._measure(piece, *scale) for piece in pieces])
        return self.normalise(errors.reshape(rollout.actions.shape))

    def normalise(self, errors: np.ndarray) -> np.ndarray:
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
        rate = self.settings.rnd_learning_rate
        return self.network.optimizer.minimize(rate, batches, *self._scale())

    def state(self) -> Arrays:
        moments = {"pixels": self._pixels.sums, "discounted": self._discounted.sums}
        return moments | {"returns": self._returns}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._pixels.sums[:], self._discounted.sums[:] = state["pixels"], state["discounted"]
        self._returns[:] = state.get("returns", 0)

    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        """A pixel that has never changed counts as changing by one level."""
        deviation = np.maximum(self._pixels.deviation, 1)
        return self._pixels.mean.astype(np.float32), deviation.astype(np.float32)
