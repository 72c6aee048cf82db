"""All that `mazelab plot` writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import mazelab
from mazelab import UsageError
from mazelab.support import atomic_write, one_of, read_text
from mazelab_agents.reports import charts, tables
from mazelab_agents.reports.records import Groups, Result, find_results, group_results, is_built_in
from mazelab_agents.reports.tables import Report
from mazelab_agents.runs.launch import FAILURE_FILE
from mazelab_agents.runs.records import recorded_envs
from mazelab_agents.storage import Json

_FIGURES = (".pdf", ".svg", ".png")
_TABLES = {".md": tables.format_markdown, ".tex": tables.format_latex, ".csv": tables.format_csv}
_OTHER_FILES = [".jpg", ".jpeg", ".gif", ".webp", ".eps", ".ps", ".pgf", ".tif", ".tiff", ".html"]
_OTHER_FILES += [".txt", ".tsv", ".xlsx", ".json"]
_IN_A_FOLDER = ("curves.png", "time.png", "results.md", "results.tex", "results.csv")
_SHAPE_A_TASK = ("action_set", "action_repeat", "seconds", "max_episode_steps")
_UNSEEN: Json = {"width": 8, "height": 8, "renderer": "cpu"}  # Neither reference policy looks.


def read_report(
    paths: Sequence[Path],
    split: str = "test",
    labels: Mapping[str, str] | None = None,
    order: Sequence[str] = (),
) -> Report:
    """`labels` renames methods and tasks. Those in `order` come first, under either name."""
    notes: list[str] = []
    found, labels = group_results(find_results(paths, notes), notes), labels or {}
    methods = sorted({method for by_method in found.values() for method in by_method})
    for name in labels:
        one_of("method or task", name, [*methods, *found])
    for name in order:
        one_of("method or task", name, [*methods, *found, *labels.values()])
    ranks = {labels.get(name, name): rank for rank, name in enumerate(order)}

    def arrange(names: Sequence[str]) -> dict[str, str]:
        old_names = {labels.get(name, name): name for name in names}
        if len(old_names) < len(names):
            raise UsageError("Two methods or two tasks would have the same label.")
        return dict(sorted(old_names.items(), key=lambda pair: ranks.get(pair[0], len(order))))

    shown = arrange(methods)
    groups = {
        task: {new: found[old_task][old] for new, old in shown.items() if old in found[old_task]}
        for task, old_task in arrange(list(found)).items()
    }
    for result in (r for each in groups.values() for seeds in each.values() for r in seeds):
        if split not in result.scores:
            reason = f"has no final {split} score" if result.scores else "is unfinished"
            if (failure := result.path / FAILURE_FILE).is_file():
                reason = f"failed ({read_text(failure, 'failure').strip()})"
            notes.append(f"{result.path} {reason}, so it is left out of the scores.")
    for task, by_method in groups.items():
        finals = (r.scores.get(split, {}) for seeds in by_method.values() for r in seeds)
        if len(counts := sorted({final["levels"] for final in finals if "levels" in final})) > 1:
            notes.append(f"The scores on {task} are over {counts[0]} to {counts[-1]} levels.")
    return Report(groups, list(shown), split, notes=notes)


def choose_files(output: Path) -> list[Path]:
    """`output` is a folder for every file, or one figure or file of tables."""
    suffix = "" if output.is_dir() else output.suffix.lower()
    if suffix in _OTHER_FILES:
        valid = ", ".join([*_FIGURES, *_TABLES])
        raise UsageError(f"{output} must be a folder, or end in one of {valid}.")
    return [output] if suffix in (*_FIGURES, *_TABLES) else [output / n for n in _IN_A_FOLDER]


def write_report(
    report: Report, files: Sequence[Path], curve: str = "train", size: charts.Size = None
) -> list[Path]:
    """Write the files that `choose_files` gave, and return those that had anything to show."""
    timed: dict[str, list[Json]] = {report.mark(method): [] for method in report.methods}
    for by_method in report.groups.values():
        for method, seeds in by_method.items():
            timed[report.mark(method)] += [r.record for r in seeds if r.record.get("steps")]
    timed = {method: records for method, records in timed.items() if records}

    written = []
    for file in files:
        with atomic_write(file) as draft:
            if format_tables := _TABLES.get(file.suffix.lower()):
                draft.write_text(format_tables(report), "utf-8", "backslashreplace")
            elif file == files[0]:
                charts.draw_curves(report, draft, curve, size)
            elif timed:
                charts.draw_time(timed, draft)
            written += [file] * draft.exists()
    return written


def measure_references(report: Report) -> Groups:
    """Score a random policy and the shortest-path agent on the runs' own copy of each task."""
    references: Groups = {}
    for task, by_method in report.groups.items():
        results = [result for seeds in by_method.values() for result in seeds]
        first = max(results, key=lambda result: bool(result.record))
        if first.record:
            envs = recorded_envs(first.record)
        elif is_built_in(first.task):
            envs = [(first.task, {k: v for k, v in first.settings.items() if k in _SHAPE_A_TASK})]
        else:
            raise UsageError(f"{first.path} has no copy of {task} to measure references on.")
        if len({str(r.settings.get("action_set") or "") for r in results}) > 1:
            envs = [(spec, options | {"action_set": None}) for spec, options in envs]
        references[task] = {}
        for policy in ("random", "shortest-path"):
            records = [
                mazelab.evaluate(policy, spec, split=report.split, **options | _UNSEEN)
                for spec, options in envs
            ]
            scores = np.mean([t["scores"] for r in records for t in r["tasks"].values()], axis=0)
            final = {"mean": scores.mean(), "error": scores.std(ddof=1) / np.sqrt(len(scores))}
            name = policy.replace("-", " ")
            result = Result("evaluation", Path(), name, task, 0, {}, [], {report.split: final})
            references[task][name] = [result]
    return references
