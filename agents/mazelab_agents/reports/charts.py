"""Learning curves and the time breakdown, as pictures."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mazelab_agents.config import METHODS
from mazelab_agents.reports.records import Record, grouped
from mazelab_agents.runs.timing import PHASES

_PANELS_ACROSS = 4
_PLAIN_TEXT: Any = {"text.parse_math": False}  # A user's names may hold dollar signs.


def draw_curves(records: list[Record], path: Path) -> None:
    """A panel per scenario: each method's mean training score, and its range over seeds."""
    groups = grouped(records)
    methods = list(dict.fromkeys([*METHODS, *(m for runs in groups.values() for m in runs)]))
    across = min(len(groups), _PANELS_ACROSS)
    down = math.ceil(len(groups) / across)
    with matplotlib.rc_context(_PLAIN_TEXT):
        figure = Figure((max(3.8 * across, 6), max(3.1 * down, 4)), layout="constrained")
        legend = {}
        for number, (scenario, by_method) in enumerate(groups.items()):
            axes = figure.add_subplot(down, across, number + 1)
            axes.set(title=scenario, xlabel="million steps", ylabel="training score")
            axes.grid(alpha=0.3)
            for method, runs in by_method.items():
                curves = [
                    np.array(run["curves"]["train"]).T for run in runs if run["curves"]["train"]
                ]
                if not curves:
                    continue
                steps = min((curve[0] for curve in curves), key=max)
                scores = np.array([np.interp(steps, *curve) for curve in curves])
                colour = f"C{methods.index(method)}"
                (legend[method],) = axes.plot(steps / 1e6, scores.mean(axis=0), color=colour)
                axes.fill_between(
                    steps / 1e6, scores.min(0), scores.max(0), color=colour, alpha=0.2, lw=0
                )
            axes.set_xlim(left=0)
        if legend:
            figure.legend(
                legend.values(), legend, loc="outside lower center", ncols=min(2 * across, 5)
            )
        figure.savefig(path, dpi=100)


def draw_time(records: list[Record], path: Path) -> None:
    """A bar per method: its seconds per million steps, by phase."""
    by_method: dict[str, list[Record]] = {}
    for runs in grouped(records).values():
        for method, own in runs.items():
            by_method.setdefault(method, []).extend(own)
    millions = np.array(
        [max(sum(run["steps"] for run in runs), 1) / 1e6 for runs in by_method.values()]
    )
    with matplotlib.rc_context(_PLAIN_TEXT):
        figure = Figure((8, 1.6 + 0.45 * len(by_method)), layout="constrained")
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
