"""Proximal policy optimisation (Schulman et al., 2017)."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mazelab_agents.config import Config
from mazelab_agents.core.rollout import Rollout
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.runtime import compiled

FIGURES = ("policy_loss", "value_loss", "policy_entropy", "approxkl", "clipfrac")
_SCHEDULE_STRETCH = 1.1


class Opinions(NamedTuple):
    """What the policy made of a rollout of T steps of N envs, as it acted."""

    logits: np.ndarray  # (T, N, actions)
    values: np.ndarray  # (T + 1, N)
    final_values: np.ndarray  # (T, N): of the last frame where a time limit struck, else 0
    contexts: np.ndarray  # (T, N, context)


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    final_values: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantage estimates. A time-out bootstraps; no estimate crosses an end."""
    errors = rewards + gamma * np.where(ended, final_values, values[1:]) - values[:-1]
    carried = gamma * gae_lambda * ~ended
    for t in reversed(range(len(errors) - 1)):
        errors[t] += carried[t] * errors[t + 1]
    return errors


def policy_loss(log_ratios: Any, advantages: Any, clip: Any) -> Any:
    ratios = tf.exp(log_ratios)
    clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
    return -tf.reduce_mean(tf.minimum(ratios * advantages, clipped * advantages))


def value_loss(values: Any, old_values: Any, returns: Any, clip: Any | None) -> Any:
    errors = tf.square(values - returns)
    if clip is not None:
        clipped = old_values + tf.clip_by_value(values - old_values, -clip, clip)
        errors = tf.maximum(errors, tf.square(clipped - returns))
    return 0.5 * tf.reduce_mean(errors)


class Learner:
    def __init__(self, config: Config, policy: Policy) -> None:
        self._config, self._policy = config, policy
        self._descend = compiled(self.graph)

    def learn(
        self,
        rollout: Rollout,
        opinions: Opinions,
        rewards: np.ndarray,
        progress: float,
        random: np.random.Generator,
    ) -> dict[str, float]:
        config, values = self._config, opinions.values[:-1]
        gains = advantages(
            rewards,
            opinions.values,
            opinions.final_values,
            rollout.ended,
            config.gamma,
            config.gae_lambda,
        )
        returns = gains + values
        logits = opinions.logits - opinions.logits.max(axis=2, keepdims=True)
        chosen = np.take_along_axis(logits, rollout.actions[..., None], axis=2)[..., 0]
        log_probs = chosen - np.log(np.exp(logits).sum(axis=2))
        targets = np.stack([rollout.actions, log_probs, values, gains, returns], axis=2)

        remaining = 1 - progress / _SCHEDULE_STRETCH
        schedule = config.learning_rate * remaining, config.clip * remaining**config.anneal_clip
        inputs = self._policy.prepare(rollout.frames[:-1]), opinions.contexts
        flat = [array.reshape(-1, *array.shape[2:]) for array in inputs]
        figures = self._descend(
            *flat,
            targets.reshape(config.batch_size, -1).astype(np.float32),
            self._minibatches(random),
            np.array(schedule, np.float32),
        )
        explained = 1 - gains.var() / returns.var() if returns.var() > 0 else np.nan
        return dict(zip(FIGURES, figures[1:].tolist(), strict=True)) | {
            "explained_variance": float(explained)
        }

    def _minibatches(self, random: np.random.Generator) -> np.ndarray:
        """For each gradient step, rows of the flat rollout: whole sequences, time first."""
        config = self._config
        rows = np.arange(config.batch_size, dtype=np.int32).reshape(
            -1, config.sequence, config.num_env
        )
        sequences = rows.swapaxes(1, 2).reshape(-1, config.sequence)
        used = len(sequences) // config.minibatches * config.minibatches
        orders = [random.permutation(len(sequences))[:used] for _ in range(config.epochs)]
        steps = config.epochs * config.minibatches
        return sequences[np.reshape(orders, (steps, -1))].swapaxes(1, 2).reshape(steps, -1)

    def graph(self, frames: Any, contexts: Any, targets: Any, rows: Any, schedule: Any) -> Any:
        config, rate, clip = self._config, schedule[0], schedule[1]

        def loss_of(step: Any) -> list[Any]:
            chosen = tf.gather(rows, step)
            actions, old_log_probs, old_values, gains, returns = tf.unstack(
                tf.gather(targets, chosen), axis=1
            )
            inputs = tf.gather(frames, chosen), tf.gather(contexts, chosen)
            logits, values, _ = self._policy.unroll(*inputs, config.sequence)
            log_probs = tf.nn.log_softmax(logits)
            taken = tf.one_hot(tf.cast(actions, tf.int32), self._policy.action_count)
            log_ratios = tf.reduce_sum(log_probs * taken, axis=1) - old_log_probs
            gains = (gains - tf.reduce_mean(gains)) / (tf.math.reduce_std(gains) + 1e-8)

            acting = policy_loss(log_ratios, gains, clip)
            valuing = value_loss(values, old_values, returns, clip if config.clip_value else None)
            entropy = -tf.reduce_mean(tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=1))
            loss = acting + config.value_weight * valuing - config.entropy_weight * entropy
            divergence = 0.5 * tf.reduce_mean(tf.square(log_ratios))
            clipped = tf.reduce_mean(tf.cast(tf.abs(tf.exp(log_ratios) - 1) > clip, tf.float32))
            return [loss, acting, valuing, entropy, divergence, clipped]

        return self._policy.model.descend(loss_of, rows.shape[0], rate, 1 + len(FIGURES))
