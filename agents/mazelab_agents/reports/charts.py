"""Learning curves and the time breakdown, as pictures."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mazelab_agents.config import METHODS
from mazelab_agents.reports.records import Record, grouped
from mazelab_agents.reports.statistics import mean_over_seeds
from mazelab_agents.runs.timing import PHASES

_PANELS_ACROSS = 4
_LETTER = 0.08  # Inches, roughly. A sweep's labels list its settings, and can be long.
_STYLE: Any = {
    "text.parse_math": False,  # A user's names may hold dollar signs.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_CURVES = {"train": "training score", "valid": "validation score", "test": "test score"}
_BAND = "Lines are means over seeds. Bands are their 95% bootstrap intervals."


def draw_curves(records: list[Record], path: Path, curve: str = "train") -> None:
    """A panel per scenario, with a line per method. The file's suffix gives its format."""
    groups = grouped(records)
    labels = list(dict.fromkeys(label for runs in groups.values() for label in runs))
    colours = labels if set(labels) - set(METHODS) else METHODS  # A method keeps its colour.
    across = min(len(groups), _PANELS_ACROSS)
    down = math.ceil(len(groups) / across)
    with matplotlib.rc_context(_STYLE):
        figure = Figure((max(3.8 * across, 6), max(3.1 * down, 4)), layout="constrained")
        legend, has_band = {}, False
        for number, (scenario, by_method) in enumerate(groups.items()):
            axes = figure.add_subplot(down, across, number + 1)
            axes.set(title=scenario, xlabel="million steps", ylabel=_CURVES[curve])
            axes.grid(alpha=0.3)
            for method, runs in by_method.items():
                if curves := [np.array(r["curves"][curve]).T for r in runs if r["curves"][curve]]:
                    legend[method] = _draw_mean(axes, curves, colours.index(method))
                    has_band |= len(curves) > 1
            axes.set_xlim(left=0)
        if legend:
            _hang_legend(figure, legend, _BAND if has_band else None)
        figure.savefig(path, dpi=100, bbox_inches="tight")


def _hang_legend(figure: Figure, lines: dict[str, Line2D], title: str | None) -> None:
    """Under the figure, so that a long legend makes the page larger, not the panels smaller."""
    column = 0.8 + _LETTER * max(map(len, lines))
    figure.legend(
        lines.values(),
        lines,
        title=title,
        frameon=False,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=int(np.clip(figure.get_figwidth() // column, 1, 4)),
    )


def _draw_mean(axes: Axes, curves: list[np.ndarray], number: int) -> Line2D:
    """As far as every seed has come."""
    steps = min((curve[0] for curve in curves), key=max)
    mean, low, high = mean_over_seeds(np.array([np.interp(steps, *c) for c in curves]).T)
    colour, dashes = f"C{number % 10}", ("-", "--", ":", "-.")[number // 10 % 4]
    axes.fill_between(steps / 1e6, low, high, color=colour, alpha=0.2, lw=0)
    return axes.plot(steps / 1e6, mean, color=colour, linestyle=dashes)[0]


def draw_time(records: list[Record], path: Path) -> None:
    """A bar per method: its seconds per million steps, by phase."""
    by_method: dict[str, list[Record]] = {}
    for runs in grouped(records).values():
        for method, own in runs.items():
            by_method.setdefault(method, []).extend(own)
    millions = np.array(
        [max(sum(run["steps"] for run in runs), 1) / 1e6 for runs in by_method.values()]
    )
    with matplotlib.rc_context(_STYLE):
        width = 6.5 + _LETTER * max(map(len, by_method))
        figure = Figure((width, 1.6 + 0.45 * len(by_method)), layout="constrained")
        axes, start = figure.add_subplot(), np.zeros(len(by_method))
        for phase in PHASES:
            seconds = [sum(run["seconds"][phase] for run in runs) for runs in by_method.values()]
            axes.barh(
                list(by_method), seconds / millions, left=start, label=phase.replace("_", " ")
            )
            start += seconds / millions
        axes.set_xlabel("seconds per million steps")
        axes.invert_yaxis()
        figure.legend(loc="outside lower center", ncols=4)
        figure.savefig(path, dpi=100)
