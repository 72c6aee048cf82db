"""Features that learn to tell which action led from one frame to the next, for ICM and E3B."""

import numpy as np

from mazelab.support import Schema
from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.config import Config, setting
from mazelab_agents.experience import Rollout
from mazelab_agents.networks.images import ConvNet, PatchNet
from mazelab_agents.networks.layers import Conv, Dense
from mazelab_agents.networks.optimizer import Network
from mazelab_agents.networks.runtime import Tensor, compiled, tf

_STEPS_PER_CALL = 8


class DynamicsSettings(Schema):
    icm_batches: int = setting(4, "batches per update", 1)
    icm_batch_size: int = setting(192, "transitions per batch", 1)


def dynamics_bytes(config: Config) -> dict[str, int]:
    frame = 3 * config.width * config.height
    batches = 2 * config.icm_batch_size * (3 * config.icm_batches + 8) * frame
    embeddings = 8 * (frame + config.batch_size) * config.embedding_size
    advice = "its bonus (lower --embedding_size, --icm_batches or --icm_batch_size)"
    return {advice: batches + embeddings}


class Dynamics(Network):
    """An inverse model and, if it has a share of the loss, a forward model of the same features."""

    def __init__(self, config: Config, action_count: int, forward_share: float | None) -> None:
        super().__init__(1e-5, config.max_grad_norm)
        self._action_count, self._forward_share = action_count, forward_share or 0
        self.encoder: PatchNet | ConvNet
        if config.bonus_network == "compact":
            self.size, hidden = config.embedding_size, 64
            self.encoder = PatchNet(config, config.frame_shape, self.size, "elu")
        else:
            self.size, hidden = 288, 256
            self.encoder = ConvNet(None, 42, [Conv(32, 3, 2, "elu", pads=True) for _ in range(4)])
        self.forward = [] if forward_share is None else [Dense(hidden, "relu", 1), Dense(self.size)]
        self.inverse = [Dense(hidden, "relu", 1), Dense(action_count)]
        self._features = compiled(self._encode)
        self._forward_errors = compiled(lambda frames, actions: self._errors(frames, actions)[1])

    def features(self, frames: np.ndarray) -> np.ndarray:
        """(T, N, size), of (T, N) frames."""
        prepared, span = self.encoder.prepare(frames), _STEPS_PER_CALL
        pieces = [self._features(prepared[t : t + span]) for t in range(0, len(frames), span)]
        return np.concatenate(pieces).reshape(*frames.shape[:2], -1)

    def forward_errors(self, rollout: Rollout) -> np.ndarray:
        frames, actions = self.encoder.prepare(rollout.frames), rollout.actions
        errors = [
            self._forward_errors(frames[t : t + _STEPS_PER_CALL + 1], actions[t:][:_STEPS_PER_CALL])
            for t in range(0, len(actions), _STEPS_PER_CALL)
        ]
        return np.concatenate(errors).reshape(actions.shape)

    def learn(self, bonus: Bonus, rollout: Rollout) -> float:
        """Returns the loss; NaN if every step of some learner ended an episode."""
        steps, envs = np.nonzero(~rollout.ended)
        if bonus.team.mean(np.array([not len(steps)], np.float32)).any():
            return np.nan
        shape = bonus.settings.icm_batches, 1, bonus.settings.icm_batch_size
        chosen = bonus.random.integers(len(steps), size=shape)
        steps, envs = steps[chosen], envs[chosen]
        pairs = self.encoder.prepare(rollout.frames[steps + np.arange(2)[:, None], envs])
        batches = pairs, rollout.actions[steps, envs]
        return self.optimizer.minimize(bonus.config.learning_rate, batches)["loss"]

    def loss(self, batch: Tensor, *shared: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        inverse, forward = self._errors(*batch)
        loss = tf.reduce_mean(self._forward_share * forward + (1 - self._forward_share) * inverse)
        return loss, {"loss": loss}

    def _encode(self, frames: Tensor) -> Tensor:
        return self.encoder(tf.reshape(frames, (-1, *frames.shape[2:])))

    def _errors(self, frames: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The inverse and forward errors of T + 1 frames and T actions of N envs, flattened."""
        envs, features = frames.shape[1], self._encode(frames)
        before, after = features[:-envs], features[envs:]
        taken = tf.one_hot(tf.reshape(actions, [-1]), self._action_count)
        guessed = self.inverse[1](self.inverse[0](tf.concat([before, after], axis=1)))
        inverse = -tf.reduce_sum(taken * tf.nn.log_softmax(guessed), axis=1)
        if not self.forward:
            return inverse, 0.0
        predicted = self.forward[1](self.forward[0](tf.concat([before, taken], axis=1)))
        return inverse, 0.5 * tf.reduce_sum(tf.square(predicted - after), axis=-1)
