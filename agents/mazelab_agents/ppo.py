"""The arithmetic of proximal policy optimisation (Schulman et al., 2017)."""

import numpy as np

from mazelab_agents.networks.runtime import Tensor, tf
from mazelab_agents.team import Team


def estimate_advantages(
    rewards: np.ndarray,  # (T, N)
    values: np.ndarray,  # (T + 1, N)
    final_values: np.ndarray,  # (T, N): what follows the step, where it ended an episode
    ended: np.ndarray,  # (T, N)
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantage estimation. A time-out bootstraps, and no estimate crosses an end."""
    errors = rewards + gamma * np.where(ended, final_values, values[1:]) - values[:-1]
    carried = gamma * gae_lambda * ~ended
    for t in reversed(range(len(errors) - 1)):
        errors[t] += carried[t] * errors[t + 1]
    return errors


def draw_minibatches(
    sequences: int, minibatches: int, epochs: int, random: np.random.Generator
) -> np.ndarray:
    """A row of sequences' numbers for each gradient step. An epoch uses each at most once."""
    used = sequences // minibatches * minibatches
    orders = [random.permutation(sequences)[:used] for _ in range(epochs)]
    return np.reshape(orders, (epochs * minibatches, -1)).astype(np.int32)


def find_rows(sequences: np.ndarray, length: int, envs: int) -> np.ndarray:
    """(minibatches, length, sequences): the row of the flat rollout that holds each step."""
    span, env = np.divmod(sequences[:, None], envs)
    return (span * length + np.arange(length, dtype=np.int32)[:, None]) * envs + env


def normalise(advantages: np.ndarray, team: Team) -> np.ndarray:
    """Each minibatch to mean 0 and deviation 1, taken over all the learners' shares of it."""
    wide = advantages.astype(np.float64)
    mean, mean_square = team.mean(np.stack([wide, wide**2]).mean(axis=(2, 3), keepdims=True))
    return ((wide - mean) / (np.sqrt(np.maximum(mean_square - mean**2, 0)) + 1e-8)).astype("f4")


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


def imbalance(chances: Tensor, opposites: np.ndarray) -> Tensor:
    """The divergence of the batch's mean action from its mirror image.

    Always turning one way, or drifting up to the sky, earns a curiosity bonus for nothing. This
    loss rules that out, and unlike the mirror tie it lets the policy learn that "red means left".
    """
    mean = tf.reduce_mean(chances, axis=(0, 1)) + 1e-6
    return tf.reduce_sum(mean * tf.math.log(mean / tf.gather(mean, opposites)))
