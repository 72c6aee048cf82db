"""The results table, and `mazelab plot`'s whole output."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.reports.charts import draw_curves, draw_time
from mazelab_agents.reports.records import Groups, Record, find_records, grouped
from mazelab_agents.reports.references import POLICIES, reference_scores

_SCORES = (
    "Final score on {} levels: mean ± standard error over seeds, with their number in brackets. "
    "For one seed, marked (1), the error is over levels instead."
)
_STEPS = (
    "Million steps until the training score, a mean of 100 episodes, reached the target and held "
    "it for five points of its curve: the median over seeds. A dash means never."
)
_HELD_POINTS = 5


def write_report(
    workdirs: list[Path], output: Path, split: str, target: float | None, references: bool
) -> str:
    records = find_records(workdirs)
    output.mkdir(parents=True, exist_ok=True)
    draw_curves(records, output / "curves.png")
    draw_time(records, output / "time.png")
    groups = grouped([record for record in records if "test" in record])
    extra = []
    if references:
        configs = {
            name: Config(**next(iter(runs.values()))[0]["config"]) for name, runs in groups.items()
        }
        scores = reference_scores(configs, output / "references.json")
        extra = [
            [p, *("{:.1f} ± {:.1f}".format(*scores[name][p]) for name in groups)] for p in POLICIES
        ]
    text = tables(groups, split, target, extra) if groups else "No run has finished yet.\n"
    (output / "results.md").write_text(text, encoding="utf-8")
    return text


def tables(groups: Groups, split: str, target: float | None, extra_rows: list[list[str]]) -> str:
    targets = {
        name: _halfway(runs, split) if target is None else target for name, runs in groups.items()
    }
    methods = dict.fromkeys(method for runs in groups.values() for method in runs)

    def rows(cell: Callable[[str, list[Record]], str]) -> list[list[str]]:
        return [
            [
                method,
                *(
                    cell(name, runs[method]) if method in runs else ""
                    for name, runs in groups.items()
                ),
            ]
            for method in methods
        ]

    scores = rows(lambda _, runs: _score([run[split] for run in runs])) + extra_rows
    steps = [["target", *(f"{targets[name]:.1f}" for name in groups)]]
    steps += rows(lambda name, runs: _steps_to(targets[name], runs))
    header = ["", *groups]
    return "\n".join(
        [
            f"{_SCORES.format(split)}\n",
            _markdown(header, scores),
            f"{_STEPS}\n",
            _markdown(header, steps),
        ]
    )


def _score(finals: list[dict[str, float]]) -> str:
    means, seeds = [final["mean"] for final in finals], len(finals)
    error = np.std(means, ddof=1) / np.sqrt(seeds) if seeds > 1 else finals[0]["error"]
    return f"{np.mean(means):.1f} ± {error:.1f} ({seeds})"


def _halfway(by_method: dict[str, list[Record]], split: str) -> float:
    """From the untrained policies' score to the best method's."""
    untrained = [run["curves"]["valid"][0][1] for runs in by_method.values() for run in runs]
    best = max(np.mean([run[split]["mean"] for run in runs]) for runs in by_method.values())
    return float(np.mean(untrained) + best) / 2


def _steps_to(target: float, runs: list[Record]) -> str:
    median = np.median([_first_held(target, run["curves"]["train"]) for run in runs])
    return f"{median / 1e6:.2f}" if np.isfinite(median) else "–"


def _first_held(target: float, curve: list[tuple[int, float]]) -> float:
    """A spike is no proof: where success ends an episode, the first to end are the lucky ones."""
    for i, (step, _) in enumerate(curve):
        if all(score >= target for _, score in curve[i : i + _HELD_POINTS]):
            return step
    return np.inf


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    cells = [[re.sub(r"([|<>\[\]*`\\])", r"\\\1", cell) for cell in row] for row in (header, *rows)]
    widths = [max(*map(len, column), 3) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in cells)
    return "".join(f"| {line} |\n" for line in lines)
