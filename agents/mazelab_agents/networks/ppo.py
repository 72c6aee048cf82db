"""Proximal policy optimisation (Schulman et al., 2017)."""

import numpy as np
import tensorflow as tf

from mazelab_agents.config import Config
from mazelab_agents.core.advantages import estimate_advantages
from mazelab_agents.core.collector import Predictions
from mazelab_agents.core.protocols import Metrics
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.architecture import Tensor
from mazelab_agents.networks.encoders import take
from mazelab_agents.networks.policy import Policy

METRICS = ("policy_loss", "value_loss", "policy_entropy", "approxkl", "clipfrac")
_SCHEDULE_STRETCH = 1.1


def policy_loss(log_ratios: Tensor, advantages: Tensor, clip: Tensor) -> Tensor:
    ratios = tf.exp(log_ratios)
    clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
    return -tf.reduce_mean(tf.minimum(ratios * advantages, clipped * advantages))


def value_loss(values: Tensor, old_values: Tensor, returns: Tensor, clip: Tensor | None) -> Tensor:
    errors = tf.square(values - returns)
    if clip is not None:
        clipped = old_values + tf.clip_by_value(values - old_values, -clip, clip)
        errors = tf.maximum(errors, tf.square(clipped - returns))
    return 0.5 * tf.reduce_mean(errors)


class PPO:
    def __init__(self, config: Config, policy: Policy, random: np.random.Generator) -> None:
        self._config, self._policy, self._random = config, policy, random
        self._minimize = policy.optimizer.minimizer(self._loss, 1 + len(METRICS))

    def learn(
        self, rollout: Rollout, predictions: Predictions, rewards: np.ndarray, progress: float
    ) -> Metrics:
        """Take an update's gradient steps. `progress` is the share of the run that is over."""
        config, values = self._config, predictions.values[:-1]
        advantages = estimate_advantages(
            rewards,
            predictions.values,
            predictions.final_values,
            rollout.ended,
            config.gamma,
            config.gae_lambda,
        )
        returns = advantages + values
        logits = predictions.logits - predictions.logits.max(axis=2, keepdims=True)
        chosen = np.take_along_axis(logits, rollout.actions[..., None], axis=2)[..., 0]
        log_probs = chosen - np.log(np.exp(logits).sum(axis=2))

        rows = self._minibatches(*rewards.shape)
        targets = [array.take(rows) for array in (rollout.actions, log_probs, values, returns)]
        targets.append(self._normalised(advantages.take(rows)))
        frames, contexts = self._policy.prepare(rollout.frames[:-1]), predictions.contexts
        remaining = 1 - progress / _SCHEDULE_STRETCH
        metrics = self._minimize(
            config.learning_rate * remaining,
            rows,
            np.stack(targets, axis=1, dtype=np.float32),
            frames.reshape(-1, *frames.shape[2:]),
            contexts.reshape(-1, contexts.shape[2]),
            np.float32(config.clip * remaining**config.anneal_clip),
        )
        explained = 1 - advantages.var() / returns.var() if returns.var() > 0 else np.nan
        return dict(zip(METRICS, metrics[1:].tolist(), strict=True)) | {
            "explained_variance": float(explained)
        }

    def _minibatches(self, steps: int, envs: int) -> np.ndarray:
        """For each gradient step, rows of the flat rollout: whole sequences, time first."""
        config = self._config
        rows = np.arange(steps * envs, dtype=np.int32).reshape(-1, config.sequence, envs)
        sequences = rows.swapaxes(1, 2).reshape(-1, config.sequence)
        used = len(sequences) // config.minibatches * config.minibatches
        orders = [self._random.permutation(len(sequences))[:used] for _ in range(config.epochs)]
        count = config.epochs * config.minibatches
        return sequences[np.reshape(orders, (count, -1))].swapaxes(1, 2).reshape(count, -1)

    def _normalised(self, advantages: np.ndarray) -> np.ndarray:
        """Each row to mean 0 and deviation 1, over the minibatch that all learners make up."""
        wide = advantages.astype(np.float64)
        moments = np.stack([wide, wide**2]).mean(axis=2, keepdims=True)
        mean, mean_square = self._policy.optimizer.team.mean(moments)
        return (wide - mean) / (np.sqrt(np.maximum(mean_square - mean**2, 0)) + 1e-8)

    def _loss(
        self,
        step: Tensor,
        rows: Tensor,
        targets: Tensor,
        frames: Tensor,
        contexts: Tensor,
        clip: Tensor,
    ) -> list[Tensor]:
        config, chosen = self._config, tf.gather(rows, step)
        actions, old_log_probs, old_values, returns, advantages = tf.unstack(
            tf.gather(targets, step)
        )
        inputs = take(frames, chosen), tf.gather(contexts, chosen)
        logits, values, _ = self._policy.unroll(*inputs, config.sequence)
        log_probs = tf.nn.log_softmax(logits)
        taken = tf.one_hot(tf.cast(actions, tf.int32), self._policy.action_count)
        log_ratios = tf.reduce_sum(log_probs * taken, axis=1) - old_log_probs

        surrogate = policy_loss(log_ratios, advantages, clip)
        critic = value_loss(values, old_values, returns, clip if config.clip_value else None)
        entropy = -tf.reduce_mean(tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=1))
        loss = surrogate + config.value_weight * critic - config.entropy_weight * entropy
        divergence = 0.5 * tf.reduce_mean(tf.square(log_ratios))
        clipped = tf.reduce_mean(tf.cast(tf.abs(tf.exp(log_ratios) - 1) > clip, tf.float32))
        return [loss, surrogate, critic, entropy, divergence, clipped]
