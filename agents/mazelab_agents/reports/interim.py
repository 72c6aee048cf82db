"""Runs' records in the shape that reports read."""

from pathlib import Path
from typing import Any

from mazelab_agents import storage
from mazelab_agents.config import RESUMABLE, Config
from mazelab_agents.core.inputs import from_copies
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.records import summarise
from mazelab_agents.storage import Json


def read_record(path: Path) -> Json:
    folder = RunFolder(path)
    is_finished = folder.result_file.exists()
    record = storage.read_json(folder.result_file) if is_finished else summarise(folder)
    config, inputs = Config(**record["config"]), record.get("inputs", {})
    skipped = RESUMABLE | {"run_number", "seed", "method", "scenario"}
    settings = {key: value for key, value in config.flat().items() if key not in skipped}
    for name in inputs.keys() - {key for key in inputs if key.startswith("scenario/")}:
        definition = config.network.rpartition(":")[2] if name == "network" else ""
        settings[name] = f"{definition}#{inputs[name]['digest'][:8]}"
    uses_pose = config.method in ("ppo_plus_map", "ppo_plus_grid_oracle")
    return record | {
        "method": config.method_name,
        "scenario": config.scenario_name,
        "seed": config.seed,
        "task_digest": "".join(inputs[k]["digest"][:8] for k in inputs if "scenario/" in k),
        "experiment": settings,
        "privileged": ["pose"] * uses_pose,
        "folder": path,
    }


def recorded_envs(record: Json) -> list[tuple[Any, Json]]:
    config = Config(**record["config"])
    config = from_copies(config, record.get("inputs", {}), record["folder"], ["scenario"])
    return [(task, {"action_set": config.action_set or None}) for task in config.scenarios]
