"""The tables of results, as Markdown."""

import re
from collections.abc import Callable

import numpy as np

from mazelab_agents.reports.records import Groups, Record
from mazelab_agents.reports.references import POLICIES, References
from mazelab_agents.reports.statistics import (
    Estimate,
    interquartile_mean,
    probability_of_improvement,
)

_SCORES = (
    "Final score on {} levels: mean ± standard error over seeds, with their number in brackets. "
    "For one seed, marked (1), the error is over levels instead."
)
_STEPS = (
    "Million steps until the training score, a mean of 100 episodes, reached the target and held "
    "it for five points of its curve: the median over seeds. A dash means never."
)
_AGGREGATES = (
    "The interquartile mean (IQM) of scores on {}, where 0 is {} and 1 is {}; and the probability "
    "that a run of the row's method beats one of the column's. Brackets hold 95% bootstrap "
    "intervals over each task's seeds, which are too narrow when the seeds are few."
)
_HELD_POINTS = 5


def tables(groups: Groups, split: str, target: float | None, references: References) -> str:
    ranges = {name: _range(runs, split) for name, runs in groups.items()}
    targets = {name: sum(ranges[name]) / 2 if target is None else target for name in groups}
    methods = dict.fromkeys(method for runs in groups.values() for method in runs)

    def row(method: str, cell: Callable[[str, list[Record]], str]) -> list[str]:
        cells = (cell(n, runs[method]) if method in runs else "" for n, runs in groups.items())
        return [method, *cells]

    scores = [row(m, lambda _, runs: _score([run[split] for run in runs])) for m in methods]
    for policy in POLICIES if references else ():
        name = policy if split == "test" else f"{policy}, on test levels"
        scores.append([name, *("{:.1f} ± {:.1f}".format(*references[n][policy]) for n in groups)])
    steps = [["target", *(f"{targets[name]:.1f}" for name in groups)]]
    steps += [row(m, lambda name, runs: _steps_to(targets[name], runs)) for m in methods]
    parts = [f"{_SCORES.format(split)}\n", _markdown(["", *groups], scores)]
    parts += f"{_STEPS}\n", _markdown(["", *groups], steps)

    ends = "an untrained policy", "the best method"
    if references:
        ends = "the random policy", "the shortest-path agent"
        ranges = {n: (references[n][POLICIES[0]][0], references[n][POLICIES[1]][0]) for n in groups}
    shared = [n for n in groups if len(groups[n]) == len(methods) and ranges[n][1] > ranges[n][0]]
    if shared:
        normalised = {
            method: [_normalised(groups[name][method], split, *ranges[name]) for name in shared]
            for method in methods
        }
        parts += (
            f"{_AGGREGATES.format(_escaped(', '.join(shared)), *ends)}\n",
            _compared(normalised),
        )
    return "\n".join(parts)


def _normalised(runs: list[Record], split: str, zero: float, one: float) -> np.ndarray:
    return (np.array([run[split]["mean"] for run in runs]) - zero) / (one - zero)


def _compared(by_method: dict[str, list[np.ndarray]]) -> str:
    """Each pair of methods stands once, below the diagonal."""
    names, rows = list(by_method), []
    for i, (name, own) in enumerate(by_method.items()):
        beats = [probability_of_improvement(own, by_method[other]) for other in names[:i]]
        cells = map(_with_interval, [interquartile_mean(own), *beats])
        rows.append([name, *cells, *[""] * (len(names) - 1 - i)])
    return _markdown(["", "IQM", *names[:-1]], rows)


def _with_interval(estimate: Estimate) -> str:
    value, low, high = estimate
    return f"{value:z.2f}" + ("" if np.isnan(low) else f" ({low:z.2f}, {high:z.2f})")


def _score(finals: list[dict[str, float]]) -> str:
    means, seeds = [final["mean"] for final in finals], len(finals)
    error = np.std(means, ddof=1) / np.sqrt(seeds) if seeds > 1 else finals[0]["error"]
    return f"{np.mean(means):.1f} ± {error:.1f} ({seeds})"


def _range(by_method: dict[str, list[Record]], split: str) -> tuple[float, float]:
    """From the untrained policies' score to the best method's."""
    untrained = [run["curves"]["valid"][0][1] for runs in by_method.values() for run in runs]
    best = max(np.mean([run[split]["mean"] for run in runs]) for runs in by_method.values())
    return float(np.mean(untrained)), float(best)


def _steps_to(target: float, runs: list[Record]) -> str:
    median = np.median([_first_held(target, run["curves"]["train"]) for run in runs])
    return f"{median / 1e6:.2f}" if np.isfinite(median) else "–"


def _first_held(target: float, curve: list[tuple[int, float]]) -> float:
    """A spike is no proof: where success ends an episode, the first to end are the lucky ones."""
    for i, (step, _) in enumerate(curve):
        if all(score >= target for _, score in curve[i : i + _HELD_POINTS]):
            return step
    return np.inf


def _escaped(text: str) -> str:
    return re.sub(r"([|<>\[\]*`\\])", r"\\\1", text)


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    cells = [list(map(_escaped, row)) for row in (header, *rows)]
    widths = [max(*map(len, column), 3) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in cells)
    return "".join(f"| {line} |\n" for line in lines)
