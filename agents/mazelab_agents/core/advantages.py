"""Generalised advantage estimation (Schulman et al., 2016)."""

import numpy as np


def estimate_advantages(
    rewards: np.ndarray,  # (T, N)
    values: np.ndarray,  # (T + 1, N)
    final_values: np.ndarray,  # (T, N): what follows the step, where it ended an episode
    ended: np.ndarray,  # (T, N)
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """A time-out bootstraps; no estimate crosses an episode's end."""
    errors = rewards + gamma * np.where(ended, final_values, values[1:]) - values[:-1]
    carried = gamma * gae_lambda * ~ended
    for t in reversed(range(len(errors) - 1)):
        errors[t] += carried[t] * errors[t + 1]
    return errors
