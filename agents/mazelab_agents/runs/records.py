"""A run in brief: the small record that tables and plots are rebuilt from."""

import csv
import math
from pathlib import Path

from mazelab_agents.config import RESUMABLE, Config
from mazelab_agents.core import envs, inputs, storage
from mazelab_agents.core.protocols import Json
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.timing import PHASES

_CURVE_POINTS = 100


def read_columns(path: Path) -> dict[str, list[float]]:
    """A log's columns. A last line that is still being written is left out."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    header, *rows = list(csv.reader(lines)) or [[]]
    return {name: [float(row[i] or "nan") for row in rows] for i, name in enumerate(header)}


def read_record(path: Path) -> Json:
    """The run in this folder, finished or not. An unfinished one has no "test" score."""
    folder = RunFolder(path)
    is_finished = folder.result_file.exists()
    record = storage.read_json(folder.result_file) if is_finished else summarise(folder)
    config, files = Config(**record["config"]), record.get("inputs", {})
    digest = "".join(files[key]["digest"][:8] for key in files if key.startswith("scenario/"))
    skipped = RESUMABLE | {"run_number", "seed", "scenario"}
    experiment = {name: value for name, value in config.flat().items() if name not in skipped}
    for name in experiment.keys() & files.keys():
        experiment[name] = f"#{files[name]['digest'][:8]}"
    labels = {"ppo_plus_map": ["position", "yaw"], "ppo_plus_grid_oracle": ["bins_visited"]}
    failure = path / "failure.json"
    return record | {
        "method": config.method_name,
        "scenario": config.scenario_name,
        "seed": config.seed,
        "task_digest": digest,
        "experiment": experiment,
        "privileged": {"policy": [], "training": labels.get(config.method, [])},
        "failure": storage.read_json(failure) if failure.exists() else None,
        "folder": str(path),
    }


def recorded_envs(record: Json) -> list[tuple[object, Json]]:
    """Each task of a run, from the run's own copies, with the options that it was played with."""
    config = Config(**record["config"])
    config = inputs.from_copies(config, record.get("inputs", {}), Path(record["folder"]))
    options = envs.appearance(config) | {"action_set": config.action_set or None}
    return [(scenario, options) for scenario in config.scenarios]


def summarise(folder: RunFolder) -> Json:
    description = storage.read_json(folder.config_file)
    progress = read_columns(folder.path / "progress.csv")
    seconds = {key: round(sum(progress.get(f"seconds_{key}", [])), 2) for key in (*PHASES, "wall")}
    held_out = read_columns(folder.path / "bonus_valid.csv")
    return description | {
        "steps": int(max(progress.get("total_timesteps", []), default=0)),
        "seconds": seconds,
        "memory_mb": round(max(progress.get("memory_mb", []), default=0)),
        **{name: held_out.get(name, [None])[-1] for name in ("r_accuracy", "r_place_accuracy")},
        "curves": {split: _curve(folder, split) for split in ("train", "valid", "test")},
    }


def _curve(folder: RunFolder, split: str) -> list[tuple[int, float]]:
    columns = read_columns(folder.path / f"reward_{split}.csv")
    pairs = zip(columns.get("step", []), columns.get(f"reward_{split}", []), strict=True)
    points = [(int(step), round(score, 2)) for step, score in pairs if not math.isnan(score)]
    return points[:: -max(math.ceil(len(points) / _CURVE_POINTS), 1)][::-1]
