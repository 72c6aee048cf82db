"""Aggregates of few runs (Agarwal et al., 2021), with 95% intervals only where they hold.

A *sample* is one method's scores on one task, a number for each seed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

FEWEST_SEEDS = 10  # With fewer, a bootstrap interval misses the true value far too often.
_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None


def interquartile_mean(samples: Sequence[np.ndarray]) -> Estimate:
    """The mean of all the tasks' runs, without the lowest and the highest quarter.

    Tasks weigh the same, or a method's score would depend on where it has more seeds.
    """
    weights = np.concatenate([np.full(len(s), 1 / len(s) / len(samples)) for s in samples])
    cut = len(weights) // 4 / len(weights)  # whole runs, as in rliable

    def average_middle(each: Sequence[np.ndarray]) -> np.ndarray:
        scores = np.concatenate(each, -1)
        tops = weights[scores.argsort()].cumsum(-1).clip(cut, 1 - cut)
        return np.average(np.sort(scores), -1, np.diff(tops, prepend=cut))

    value, seeds = float(average_middle(samples)), min(map(len, samples))
    if seeds < FEWEST_SEEDS:
        return Estimate(value, None)
    # Plain percentiles cover too little, so they are widened as Student's t widens a normal
    # interval (Hesterberg, 2015). Each task's seeds are resampled on their own.
    rng = np.random.default_rng(0)
    resampled = average_middle([rng.choice(s, (_RESAMPLES, len(s))) for s in samples])
    tail = stats.norm.cdf(stats.t.ppf(0.025, seeds - 1) * np.sqrt(seeds / (seeds - 1)))
    low, high = np.quantile(resampled, [tail, 1 - tail]).tolist()
    return Estimate(value, (low, high) if low < high else None)


def probability_of_improvement(x: Sequence[np.ndarray], y: Sequence[np.ndarray]) -> Estimate:
    """The chance that a run of x beats one of y, on a task drawn at random. A tie counts half.

    Comparing all pairs of runs varies no more than comparing disjoint pairs, which are coin flips.
    So the exact interval for that many flips (Clopper and Pearson) holds with any number of seeds.
    """
    wins = [
        (np.searchsorted(b, a, "left") + np.searchsorted(b, a, "right")).mean() / (2 * len(b))
        for a, b in zip(x, map(np.sort, y), strict=True)
    ]
    share, flips = float(np.mean(wins)), len(x) * min(map(len, (*x, *y)))
    heads, tails = share * flips, (1 - share) * flips
    low = stats.beta.ppf(0.025, heads, tails + 1) if heads else 0.0
    high = stats.beta.ppf(0.975, heads + 1, tails) if tails else 1.0
    return Estimate(share, (float(low), float(high)))
