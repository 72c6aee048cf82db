"""Aggregates of few runs, with bootstrap intervals (Agarwal et al., 2021).

A *sample* is one method's scores on one task, a number for each seed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

_RESAMPLES = 5000


class Estimate(NamedTuple):
    """With its 95% interval, which is NaN if no sample has two seeds."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_over_seeds(curves: np.ndarray) -> Estimate:
    """At each point of (points, seeds) curves."""
    return _bootstrap(lambda samples: samples[0].mean(axis=-1), [curves])


def interquartile_mean(samples: Sequence[np.ndarray]) -> Estimate:
    """Of all the tasks' runs, without the lowest and the highest quarter.

    Tasks weigh the same, or a method's score would depend on where it has more seeds.
    """
    weights = np.concatenate([np.full(len(s), 1 / len(s) / len(samples)) for s in samples])
    cut = len(weights) // 4 / len(weights)  # whole runs, as in rliable

    def middle(each: Sequence[np.ndarray]) -> np.ndarray:
        scores = np.concatenate(each, -1)
        tops = weights[scores.argsort()].cumsum(-1).clip(cut, 1 - cut)
        return np.average(np.sort(scores), -1, np.diff(tops, prepend=cut))

    return _bootstrap(middle, samples)


def probability_of_improvement(x: Sequence[np.ndarray], y: Sequence[np.ndarray]) -> Estimate:
    """That a run of x beats one of y on a task drawn at random. A tie counts half."""

    def wins(samples: Sequence[np.ndarray]) -> np.ndarray:
        pairs = zip(samples[: len(x)], samples[len(x) :], strict=True)
        signs = [np.sign(a[..., None] - b[..., None, :]).mean(axis=(-2, -1)) for a, b in pairs]
        return 0.5 + 0.5 * np.mean(signs, axis=0)

    return _bootstrap(wins, [*x, *y])


def _bootstrap(
    statistic: Callable[[Sequence[np.ndarray]], np.ndarray], samples: Sequence[np.ndarray]
) -> Estimate:
    """Each sample is resampled on its own, along its last axis."""
    value = statistic(samples)
    if all(sample.shape[-1] == 1 for sample in samples):
        return Estimate(value, value * np.nan, value * np.nan)

    # SciPy refuses a lone seed, so it gets that one twice and the statistic gets it once.
    def of_resamples(*drawn: np.ndarray, axis: int) -> np.ndarray:
        return statistic([d[..., : s.shape[-1]] for d, s in zip(drawn, samples, strict=True)])

    doubled = [s if s.shape[-1] > 1 else s.repeat(2, axis=-1) for s in samples]
    options = {"n_resamples": _RESAMPLES, "method": "percentile", "axis": -1, "rng": 0}
    return Estimate(value, *stats.bootstrap(doubled, of_resamples, **options).confidence_interval)
