"""A run in brief: the small record that tables and plots are rebuilt from."""

import csv
import dataclasses
import math
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.timing import PHASES
from mazelab_agents.runs.folder import RunFolder

Record = dict[str, Any]
Groups = dict[str, dict[str, list[Record]]]  # by scenario, then by method
_CURVE_POINTS = 100


def read_columns(path: Path) -> dict[str, list[float]]:
    """A log's columns. A last line that is still being written is left out."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    header, *rows = list(csv.reader(lines)) or [[]]
    return {name: [float(row[i] or "nan") for row in rows] for i, name in enumerate(header)}


def summarise(folder: RunFolder) -> Record:
    facts = storage.read_json(folder.config_file)
    progress = read_columns(folder.path / "progress.csv")
    seconds = {key: round(sum(progress.get(f"seconds_{key}", [])), 2) for key in (*PHASES, "wall")}
    accuracies = read_columns(folder.path / "bonus_valid.csv").get("r_accuracy", [None])
    return facts | {
        "steps": int(max(progress.get("total_timesteps", []), default=0)),
        "seconds": seconds,
        "memory_mb": round(max(progress.get("memory_mb", []), default=0)),
        "r_accuracy": accuracies[-1],
        "curves": {split: _curve(folder, split) for split in ("train", "valid", "test")},
    }


def _curve(folder: RunFolder, split: str) -> list[tuple[int, float]]:
    columns = read_columns(folder.path / f"reward_{split}.csv")
    pairs = zip(columns.get("step", []), columns.get(f"reward_{split}", []), strict=True)
    points = [(int(step), round(score, 2)) for step, score in pairs if not math.isnan(score)]
    return points[:: -max(math.ceil(len(points) / _CURVE_POINTS), 1)][::-1]


def find_records(workdirs: list[Path]) -> list[Record]:
    """The runs at or below these folders. An unfinished one has no "test" score."""
    files = [f for d in workdirs for name in ("result.json", "config.json") for f in d.rglob(name)]
    folders = [RunFolder(path) for path in sorted({file.parent for file in files})]
    if not folders:
        raise UsageError(f"There are no runs in {', '.join(map(str, workdirs))}.")
    return [
        storage.read_json(folder.result_file) if folder.result_file.exists() else summarise(folder)
        for folder in folders
    ]


def grouped(records: list[Record]) -> Groups:
    """Runs count as seeds of one method only if all their other settings agree."""
    configs = [Config(**record["config"]) for record in records]
    compared = [
        field.name
        for field in dataclasses.fields(Config)
        if field.name not in ("run_number", "seed") and not field.metadata.get("resumable")
    ]
    groups: Groups = {}
    for record, config in zip(records, configs, strict=True):
        names = config.scenario_name, config.method_name
        peers = [each for each in configs if (each.scenario_name, each.method_name) == names]
        varied = [key for key in compared if len({getattr(peer, key) for peer in peers}) > 1]
        label = " ".join([names[1], *(f"{key}={getattr(config, key)}" for key in varied)])
        groups.setdefault(names[0], {}).setdefault(label, []).append(record)
    return dict(sorted(groups.items()))
