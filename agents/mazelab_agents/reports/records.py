"""Finding runs, and telling which are seeds of one experiment."""

from pathlib import Path

from mazelab import UsageError
from mazelab_agents.config import RESUMABLE, Config
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Json
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.records import summarise

Record = Json  # as in result.json
Groups = dict[str, dict[str, list[Record]]]  # by scenario, then by method

# These change the random numbers of a run, or nothing at all.
_NOT_COMPARED = RESUMABLE | {"run_number", "seed", "learners"}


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
    """Runs count as seeds of one method only if all their other settings and files agree."""
    runs = [(_names(record), _compared(record), record) for record in records]
    groups: Groups = {}
    for names, settings, record in runs:
        # Different files of one name are different tasks.
        tasks = {other[:2] for other, _, _ in runs if other[0] == names[0]}
        scenario = " ".join(filter(None, names[:2])) if len(tasks) > 1 else names[0]
        peers = [each for other, each, _ in runs if other == names]
        varied = [key for key in settings if len({peer.get(key) for peer in peers}) > 1]
        label = " ".join([names[2], *(f"{key}={settings[key]}" for key in varied)])
        groups.setdefault(scenario, {}).setdefault(label, []).append(record)
    return dict(sorted(groups.items()))


def task_digest(record: Record) -> str:
    """Of the user's own task files, or empty."""
    inputs = record.get("inputs", {})
    return "".join(inputs[key]["digest"][:8] for key in inputs if key.startswith("scenario/"))


def _names(record: Record) -> tuple[str, str, str]:
    config = Config(**record["config"])
    return config.scenario_name, task_digest(record), config.method_name


def _compared(record: Record) -> Json:
    """A file is known by its content where the run recorded that."""
    settings, inputs = Config(**record["config"]).flat(), record.get("inputs", {})
    for name in settings.keys() & inputs.keys():
        definition = settings[name].rpartition(":")[2] if name == "network" else ""
        settings[name] = f"{definition}#{inputs[name]['digest'][:8]}"
    skipped = _NOT_COMPARED | ({"scenario"} if task_digest(record) else set())
    return {name: value for name, value in settings.items() if name not in skipped}
