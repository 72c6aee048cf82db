"""The two scores of Memory Maze's probing benchmark (Pasukonis et al. 2022).

Arrays have an axis of episodes and then one of steps. Only the second half of the steps counts.
"""

import numpy as np
from numpy.typing import ArrayLike

from mazelab.errors import UsageError


def wall_score(predicted: ArrayLike, maze_layout: ArrayLike) -> float:
    """The percentage of cells that are right. `predicted` is each cell's chance of being floor."""
    chances, truth = _second_halves(predicted, maze_layout, "maze_layout", "rows, columns")
    if chances.min() < 0 or chances.max() > 1:
        raise UsageError("predicted must be chances from 0 to 1. Apply a sigmoid to logits.")
    return float(100 * np.mean((chances > 0.5) == (truth != 0)))


def object_score(predicted: ArrayLike, targets_vec: ArrayLike) -> float:
    """The mean squared distance, in cells, from each target to where it is predicted."""
    vectors, truth = _second_halves(predicted, targets_vec, "targets_vec", "targets, 2")
    return float(np.square(vectors - truth.astype(np.float64)).sum(axis=-1).mean())


def _second_halves(
    predicted: ArrayLike, labels: ArrayLike, name: str, axes: str
) -> tuple[np.ndarray, np.ndarray]:
    """One episode needs no axis of episodes, and a constant needs neither that nor steps."""
    given, truth = np.asarray(predicted), np.asarray(labels)
    if truth.ndim not in (3, 4) or not truth.size:
        raise UsageError(f"{name} must be (episodes, steps, {axes}), not {truth.shape}.")
    if given.shape not in (truth.shape, truth.shape[-2:]):
        raise UsageError(
            f"predicted must be {truth.shape} like {name}, or {truth.shape[-2:]} for a "
            f"constant, not {given.shape}."
        )
    if not np.isfinite(given).all():
        raise UsageError("predicted holds NaN or infinity.")
    half = np.s_[..., truth.shape[-3] // 2 :, :, :]
    return np.broadcast_to(given, truth.shape)[half], truth[half]
