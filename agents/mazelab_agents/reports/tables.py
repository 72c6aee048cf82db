"""The tables of results, as Markdown, LaTeX and CSV."""

import csv
import dataclasses
import io
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from mazelab_agents.reports import statistics
from mazelab_agents.reports.records import Groups, Result
from mazelab_agents.runs.logger import Curve

_SCORES = (
    "Final score on {} levels: mean ± standard error over seeds, with their number in brackets. "
    "For one seed, marked (1), the error is over levels instead."
)
_SEEDS = "The final score of each seed."
_STEPS = (
    "Million steps until the training score reached the target and held it for five points of "
    "its curve: the median over seeds. A dash means never."
)
_AGGREGATES = (
    "The interquartile mean (IQM) of scores on {}, where 0 is {} and 1 is {}; and the probability "
    "that a run of the row's method beats one of the column's. Brackets hold 95% intervals. "
    f"An IQM has one only with {statistics.FEWEST_SEEDS} seeds or more on every task."
)
_HELD_POINTS = 5
_LISTED_SEEDS = 10
_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-`'\""},  # Braces prevent options and ligatures.
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "±": r"$\pm$",
    "–": "--",
    "†": r"\dag{}",
}


class Table(NamedTuple):
    caption: str
    rows: list[list[str]]  # The first is the heading.


@dataclasses.dataclass
class Report:
    """Results, and how to present them. `groups` and `methods` are in the order to be shown."""

    groups: Groups
    methods: list[str]
    split: str
    target: float | None = None
    references: Groups = dataclasses.field(default_factory=dict)  # "random" and "shortest path"
    notes: list[str] = dataclasses.field(default_factory=list)

    def finished(self, seeds: Iterable[Result]) -> list[Result]:
        return [result for result in seeds if self.split in result.scores]

    def scores(self, seeds: Iterable[Result]) -> np.ndarray:
        return np.array([result.scores[self.split]["mean"] for result in self.finished(seeds)])

    def privileges(self, method: str) -> list[str]:
        groups = self.groups.values()
        return sorted({name for g in groups for r in g.get(method, ()) for name in r.privileged})

    def mark(self, method: str) -> str:
        return f"{method} †" if self.privileges(method) else method

    def explain_marks(self, methods: Iterable[str]) -> str:
        marked = [f"{m} ({', '.join(self.privileges(m))})" for m in methods if self.privileges(m)]
        text = f"† Uses privileged inputs, to act or to learn: {'; '.join(marked)}."
        return text if marked else ""


def build_tables(report: Report) -> list[Table]:
    groups, methods, tasks = report.groups, report.methods, list(report.groups)

    def caption(text: str, shown: Iterable[str]) -> str:
        return f"{text} {report.explain_marks(shown)}".strip()

    def tabulate(text: str, shown: list[str], cell: Callable[[str, list[Result]], str]) -> Table:
        rows = [["", *tasks]]
        for method in shown:
            seeds = {t: (report.references.get(t, {}) | groups[t]).get(method) for t in tasks}
            rows.append([report.mark(method), *(cell(t, s) if s else "" for t, s in seeds.items())])
        return Table(caption(text, shown), rows)

    shown = [*methods, *next(iter(report.references.values()), ())]
    tables = [tabulate(_SCORES.format(report.split), shown, lambda _, s: _show_score(report, s))]
    if any(len(seeds) > 1 for by_method in groups.values() for seeds in by_method.values()):
        tables.append(tabulate(_SEEDS, methods, lambda _, s: _show_seeds(report.scores(s))))

    ranges = {task: _find_range(report, groups[task]) for task in tasks}
    targets = {t: sum(ranges[t]) / 2 if report.target is None else report.target for t in tasks}
    steps = tabulate(_STEPS, methods, lambda t, s: _show_steps(targets[t], report.finished(s)))
    if any(cell for row in steps.rows[1:] for cell in row[1:]):
        steps.rows.insert(1, ["target", *(f"{targets[task]:z.1f}" for task in tasks)])
        tables.append(steps)

    ends = "an untrained policy (or a score of 0, if no run recorded one)", "the best method"
    if report.references:
        ends = "the random policy", "the shortest-path agent"
        for task, policies in report.references.items():
            ranges[task] = tuple(report.scores(seeds)[0] for seeds in policies.values())
    scores = {m: {t: report.scores(groups[t].get(m, ())) for t in tasks} for m in methods}
    scores = {m: own for m, own in scores.items() if any(map(len, own.values()))}
    shared = [t for t in tasks if ranges[t][1] > ranges[t][0]]
    if scores and (shared := [t for t in shared if all(len(own[t]) for own in scores.values())]):
        normalised = {
            report.mark(method): [(own[t] - ranges[t][0]) / np.ptp(ranges[t]) for t in shared]
            for method, own in scores.items()
        }
        text = caption(_AGGREGATES.format(", ".join(shared), *ends), scores)
        tables.append(Table(text, _compare_methods(normalised)))
    return tables


def format_markdown(report: Report) -> str:
    def escape(text: str) -> str:
        """An underscore inside a word means nothing to Markdown, and is left readable."""
        special = r"^#|[|<>\[\]*`\\$~&]|(?<![^\W_])_|_(?![^\W_])"
        return re.sub(special, r"\\\g<0>", " ".join(text.splitlines()))

    parts: list[str] = []
    for caption, rows in build_tables(report):
        cells = [list(map(escape, row)) for row in rows]
        widths = [max(*map(len, column), 3) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = (f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
        parts += escape(caption), "\n".join(lines)
    return "\n\n".join([*parts, *map(escape, report.notes)]) + "\n"


def format_latex(report: Report) -> str:
    """Tables for `\\input`, which need no package."""

    def escape(text: str) -> str:
        return " ".join(text.splitlines()).translate(str.maketrans(_LATEX))

    parts = []
    for caption, rows in build_tables(report):
        heading, *body = (" & ".join(map(escape, row)) + r" \\" for row in rows)
        parts += [r"\begin{table}", r"\centering", rf"\caption{{{escape(caption)}}}"]
        parts += [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\hline", heading]
        parts += [r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([*parts, *(f"{escape(note)}\n" for note in report.notes)])


def format_csv(report: Report) -> str:
    """A row for each method and task, with numbers as numbers."""

    def as_text(name: str) -> str:
        """A spreadsheet would take some names for formulas."""
        return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name

    writer = csv.writer(output := io.StringIO(), lineterminator="\n")
    heading = "method", "task", "privileged", "split", "mean", "standard_error", "seeds"
    writer.writerow([*heading, "unfinished", "scores"])
    for task, by_method in report.groups.items():
        for method, seeds in (by_method | report.references.get(task, {})).items():
            scores = report.scores(seeds)
            names = method, task, " ".join(report.privileges(method))
            row = *map(as_text, names), report.split, *_average_seeds(report, seeds), len(scores)
            writer.writerow([*row, len(seeds) - len(scores), scores.tolist()])
    return output.getvalue()


def _average_seeds(report: Report, seeds: list[Result]) -> tuple[float | None, float | None]:
    scores = report.scores(seeds)
    if len(scores) > 1:
        return float(scores.mean()), float(scores.std(ddof=1) / np.sqrt(len(scores)))
    final = report.finished(seeds)[0].scores[report.split] if len(scores) else {}
    return final.get("mean"), final.get("error")


def _show_score(report: Report, seeds: list[Result]) -> str:
    (mean, error), count = _average_seeds(report, seeds), len(report.finished(seeds))
    digits = 2 if error and error < 0.05 else 1
    text = "–" if mean is None else f"{mean:z.{digits}f}"
    text += "" if error is None else f" ± {error:.{digits}f}"
    return f"{text} ({count})" if count == len(seeds) else f"{text} ({count} of {len(seeds)})"


def _show_seeds(scores: np.ndarray) -> str:
    if len(scores) > _LISTED_SEEDS:
        return f"{scores.min():z.1f} to {scores.max():z.1f}"
    return ", ".join(f"{score:z.1f}" for score in np.sort(scores))


def _find_range(report: Report, by_method: dict[str, list[Result]]) -> tuple[float, ...]:
    """From the untrained policies' score to the best method's."""
    curves = (r.curves.get("valid") for seeds in by_method.values() for r in seeds)
    zero = np.mean([curve[0][1] for curve in curves if curve and curve[0][0] == 0] or [0])
    means = (scores.mean() for scores in map(report.scores, by_method.values()) if len(scores))
    return float(zero), float(max(means, default=zero))


def _show_steps(target: float, seeds: list[Result]) -> str:
    if not (curves := [r.curves["train"] for r in seeds if r.curves.get("train")]):
        return ""
    median = np.median([_find_first_held(target, curve) for curve in curves])
    return f"{median / 1e6:.2f}" if np.isfinite(median) else "–"


def _find_first_held(target: float, curve: Curve) -> float:
    """A spike is no proof: where success ends an episode, the first to end are the lucky ones."""
    for i, (step, _) in enumerate(curve):
        if all(score >= target for _, score in curve[i : i + _HELD_POINTS]):
            return step
    return np.inf


def _compare_methods(by_method: dict[str, list[np.ndarray]]) -> list[list[str]]:
    """Each pair of methods stands once, below the diagonal."""

    def show(estimate: statistics.Estimate) -> str:
        value, interval = estimate
        return f"{value:z.2f}" + (" ({:z.2f}, {:z.2f})".format(*interval) if interval else "")

    names = list(by_method)
    rows = [["", "IQM", *names[:-1]]]
    for i, (name, own) in enumerate(by_method.items()):
        beats = [statistics.probability_of_improvement(own, by_method[n]) for n in names[:i]]
        cells = map(show, [statistics.interquartile_mean(own), *beats])
        rows.append([name, *cells, *[""] * (len(names) - 1 - i)])
    return rows
