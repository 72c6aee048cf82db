"""A run in brief: the small record that tables and plots are rebuilt from."""

import csv
import math
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab_agents.agent import with_copies
from mazelab_agents.config import Config
from mazelab_agents.envs import level_options, load_tasks
from mazelab_agents.inputs import identify
from mazelab_agents.registry import built_in_schemas
from mazelab_agents.runs.folder import RunFolder, read_record_file
from mazelab_agents.runs.logger import SPLITS, read_curve
from mazelab_agents.runs.timing import PHASES
from mazelab_agents.storage import Json

_CURVE_POINTS = 100


def read_columns(path: Path) -> dict[str, list[float]]:
    """A log's columns. A last line that is still being written is left out."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    header, *rows = list(csv.reader(lines)) or [[]]
    return {name: [float(row[i] or "nan") for row in rows] for i, name in enumerate(header)}


def summarise(folder: RunFolder) -> Json:
    progress = read_columns(folder.path / "progress.csv")
    seconds = {key: round(sum(progress.get(f"seconds_{key}", [])), 2) for key in (*PHASES, "wall")}
    held_out, curves = read_columns(folder.path / "bonus_valid.csv"), {}
    for split in SPLITS:
        points = [(step, round(score, 2)) for step, score in read_curve(folder.path, split)]
        curves[split] = points[:: -max(math.ceil(len(points) / _CURVE_POINTS), 1)][::-1]
    return read_record_file(folder.config_file) | {
        "steps": int(max(progress.get("total_timesteps", []), default=0)),
        "seconds": seconds,
        "memory_mb": round(max(progress.get("memory_mb", []), default=0)),
        **{name: held_out.get(name, [None])[-1] for name in ("r_accuracy", "r_place_accuracy")},
        "curves": curves,
    }


def read_record(path: Path) -> Json:
    """The run in this folder, with what tells its experiment from others. It may be unfinished."""
    folder = RunFolder(path)
    is_finished = folder.result_file.exists()
    record = read_record_file(folder.result_file) if is_finished else summarise(folder)
    usual = {name: schema.model_fields[name].default for name, schema in built_in_schemas().items()}
    config = Config.of(usual | record["config"])
    settings = identify(config, record["inputs"]) | record["retired"]
    of_task = [*settings.pop("scenario"), settings.pop("generator"), *settings.pop("wrapper")]
    for name in ("run_number", "seed", *["method"] * ("method" not in record["inputs"])):
        del settings[name]
    if lengths := record.get("earlier_lengths"):
        settings["earlier_lengths"] = lengths
    return record | {
        "method": config.method_name,
        "scenario": config.scenario_name,
        "seed": config.seed,
        "task_digest": "".join(name.rpartition("#")[2] for name in of_task if "#" in name),
        "experiment": settings,
        "folder": path,
    }


def recorded_envs(record: Json) -> list[tuple[Any, Json]]:
    """Each task of a run, from its own copies, with the options that change what can be scored."""
    config = Config.of(record["config"])
    if config.wrapper:
        raise UsageError(
            f"The reference policies cannot play through {record['folder']}'s wrappers."
        )
    config = with_copies(config, record["inputs"], record["folder"], ("scenario", "generator"))
    options = {name: getattr(config, name) or None for name in ("action_set", "action_repeat")}
    return [(task, options | level_options(config)) for task in load_tasks(config)]
