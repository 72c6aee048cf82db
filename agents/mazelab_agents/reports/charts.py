"""Learning curves and the time breakdown, as pictures. A file's suffix gives its format."""

import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mazelab_agents.reports.records import Result
from mazelab_agents.reports.tables import Report

Size = tuple[float, float] | None  # in inches

_PANELS_ACROSS = 4
_DRAWN_SEEDS = 10
_LETTER, _LINE = 0.085, 0.22  # inches, roughly
_LABEL_LETTERS = 50  # on one line
_STYLE: Any = {
    "text.parse_math": False,  # A user's names may hold dollar signs.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 150,
}
_CURVES = {"train": "training score", "valid": "validation score", "test": "test score"}


@matplotlib.rc_context(_STYLE)
def draw_curves(report: Report, path: Path, curve: str, size: Size = None) -> None:
    """A panel for each task, with a line for each method."""
    across = min(len(report.groups), _PANELS_ACROSS)
    down = math.ceil(len(report.groups) / across)
    figure = Figure(layout="constrained")
    lines: dict[str, Line2D] = {}
    remarks: set[str] = set()
    for number, (task, by_method) in enumerate(report.groups.items()):
        results = [result for seeds in by_method.values() for result in seeds]
        # A run that is shorter than an episode has no training score yet.
        shown = next((c for c in (curve, *_CURVES) if any(r.curves.get(c) for r in results)), None)
        axes = figure.add_subplot(down, across, number + 1)
        axes.set(title=task, ylabel=_CURVES[shown or report.split])
        for method, seeds in by_method.items():
            place = report.methods.index(method)
            style = {"color": f"C{place % 10}", "ls": ("-", "--", "-.")[place // 10 % 3]}
            if line := _draw_method(axes, report, seeds, shown or curve, style, remarks):
                lines[method] = line
        if shown:
            axes.set_xlabel("million steps")
            axes.set_xlim(left=0)
        else:
            axes.set_xticks([])
        if not axes.lines:
            axes.text(0.5, 0.5, "no scores yet", ha="center", transform=axes.transAxes)
        axes.grid(alpha=0.3)

    # The legend lies below the panels. Unless the size is given, a long one enlarges the page.
    methods = [method for method in report.methods if method in lines]
    labels = [textwrap.fill(report.mark(method), _LABEL_LETTERS) for method in methods]
    label_lines = "\n".join(labels).split("\n")
    column = 0.7 + _LETTER * max(map(len, label_lines))
    width = size[0] if size else max(3.8 * across, 6, column)
    columns = int(np.clip(width // column, 1, 4))
    remark = " ".join([*sorted(remarks), report.explain_marks(methods)])
    remark = remark.replace("† ", "†\N{NO-BREAK SPACE}")
    remark_lines = textwrap.wrap(remark, int(width / _LETTER * 1.3))
    below = _LINE * (math.ceil(len(label_lines) / columns) + len(remark_lines))
    figure.set_size_inches(size or (width, max(3.1 * down, 3.6) + below))
    if methods:
        handles, title = [lines[method] for method in methods], "\n".join(remark_lines)
        options: Any = {"ncols": columns, "frameon": False, "title_fontsize": "small"}
        figure.legend(handles, labels, title=title, loc="outside lower center", **options)
    figure.savefig(path)


def _draw_method(
    axes: Axes, report: Report, seeds: list[Result], curve: str, style: Any, remarks: set[str]
) -> Line2D | None:
    """Draw the seeds, and the mean of those that have finished, as far as all of them came.

    There is no confidence band. Where a method sometimes fails to learn, even ten seeds give one
    that misses the true mean about a quarter of the time.
    """
    drawn = [result for result in seeds if result.curves.get(curve)]
    if not drawn:
        if not len(scores := report.scores(seeds)):
            return None
        remarks.add(f"A dotted line is a final {_CURVES[report.split]}.")
        return axes.axhline(scores.mean(), **style | {"ls": ":"})

    def points(result: Result) -> np.ndarray:
        return (np.array(result.curves[curve]) / (1e6, 1)).T

    curves = list(map(points, report.finished(drawn) or drawn))
    steps = min((each[0] for each in curves), key=max)
    values = np.array([np.interp(steps, *each) for each in curves])
    if len(values) > _DRAWN_SEEDS:
        remarks.add("A band holds the middle 80% of the seeds.")
        band = np.quantile(values, [0.1, 0.9], axis=0)
        axes.fill_between(steps, *band, color=style["color"], alpha=0.2, lw=0)
    elif len(drawn) > 1:
        remarks.add("Thin lines are seeds, and thick lines their mean.")
        for result in drawn:
            axes.plot(*points(result), lw=0.6, alpha=0.45, **style)
    marker = "o" if len(steps) < 3 else ""  # A line needs length to be seen.
    return axes.plot(steps, values.mean(axis=0), lw=1.8, marker=marker, **style)[0]


@matplotlib.rc_context(_STYLE)
def draw_time(timed: dict[str, list[dict[str, Any]]], path: Path) -> None:
    """A bar for each method's records: the seconds that a million steps take, by phase."""
    millions = np.array([sum(run["steps"] for run in runs) / 1e6 for runs in timed.values()])
    phases = dict.fromkeys(key for runs in timed.values() for run in runs for key in run["seconds"])
    size = 6.5 + _LETTER * max(map(len, timed)), 1.6 + 0.45 * len(timed)
    figure = Figure(size, layout="constrained")
    axes, start = figure.add_subplot(), np.zeros(len(timed))
    for phase in (phase for phase in phases if phase != "wall"):
        seconds = [sum(run["seconds"].get(phase, 0) for run in runs) for runs in timed.values()]
        axes.barh(list(timed), seconds / millions, left=start, label=phase.replace("_", " "))
        start += seconds / millions
    axes.set_xlabel("seconds per million steps")
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=4)
    figure.savefig(path)
