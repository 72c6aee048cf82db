"""Find runs, and tell which are seeds of one experiment."""

import collections
import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import gymnasium

import mazelab
from mazelab import UsageError
from mazelab.support import read_text
from mazelab_agents.errors import DamagedFileError
from mazelab_agents.runs import logger
from mazelab_agents.runs.launch import FAILURE_FILE
from mazelab_agents.runs.records import read_record
from mazelab_agents.storage import Json

_EVALUATION = "mazelab evaluation"
_FORMATS = {_EVALUATION: 1, logger.KIND: logger.FORMAT}  # the newest that can be read, by kind


@dataclasses.dataclass
class Result:
    """One seed of one method on one task, whichever kind of record it came from."""

    kind: str  # of record: "run", "log" or "evaluation"
    path: Path
    method: str
    task: str
    seed: object
    settings: Json
    privileged: list[str]
    scores: Json  # the final "mean" and "error" for each split; none while it is unfinished
    curves: dict[str, logger.Curve] = dataclasses.field(default_factory=dict)
    record: Json = dataclasses.field(default_factory=dict)  # of a run of MazeLab's trainer

    @property
    def task_digest(self) -> str:
        return self.record.get("task_digest", "")


Groups = dict[str, dict[str, list[Result]]]  # seeds, by task and then by method


def find_results(paths: Sequence[Path], notes: list[str]) -> list[Result]:
    """The results at or below these paths. `notes` gets a sentence for each damaged record."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no folder or file {path}.")
        for file in path.rglob(FAILURE_FILE):
            if not any(file.parent.glob("*.json")):
                notes.append(f"{file.parent} failed to start ({read_text(file, 'note').strip()}).")
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            is_superseded = file.name == "config.json" and file.with_name("result.json").exists()
            if file.is_file() and not file.name.startswith(".") and not is_superseded:
                files.setdefault(file.resolve(), file)
    results: list[Result] = []
    for file in files.values():
        try:
            results += list(_read(file))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            if isinstance(error, UsageError) and not isinstance(error, DamagedFileError):
                raise
            notes.append(f"{file} is damaged or is not MazeLab's, and is left out.")
    if not results:
        raise UsageError(" ".join([f"There are no runs in {', '.join(map(str, paths))}.", *notes]))
    return results


def group_results(results: Sequence[Result], notes: list[str]) -> Groups:
    """Results are seeds of one method if all their settings and files agree.

    A method's label lists the settings in which its results on that task differ.
    """
    digests: dict[str, set[str]] = collections.defaultdict(set)
    kinds = collections.defaultdict(set)
    for result in results:
        digests[result.task] |= {result.task_digest} - {""}
        kinds[result.method].add(result.kind)
    peers = collections.defaultdict(list)
    for result in results:  # Different files of one name are different tasks.
        is_ambiguous = len(digests[result.task]) > 1 or is_built_in(result.task)
        suffix = result.task_digest if is_ambiguous else ""
        is_namesake = len(kinds[result.method]) > 1 and result.kind != "run"
        method = f"{result.method} ({result.kind})" if is_namesake else result.method
        peers[f"{result.task} {suffix}".strip(), method].append(result)

    groups: Groups = {}
    for (task, method), own in sorted(peers.items()):
        shown = [{key: str(value) for key, value in each.settings.items()} for each in own]
        varied = _find_differences(shown, [each.record for each in own])
        seeds: dict[str, dict[object, Result]] = collections.defaultdict(dict)
        finished_first = sorted(zip(own, shown, strict=True), key=lambda pair: not pair[0].scores)
        for result, settings in finished_first:
            label = " ".join([method, *(f"{k}={settings[k]}" for k in varied if k in settings)])
            if (first := seeds[label].setdefault(result.seed, result)) is not result:
                notes.append(f"{result.path} is the same seed as {first.path}, and is left out.")
        groups.setdefault(task, {}).update({k: list(v.values()) for k, v in sorted(seeds.items())})
    return groups


def is_built_in(task: str) -> bool:
    return f"MazeLab-{task}-v0" in gymnasium.registry


def _find_differences(settings: list[Json], records: list[Json]) -> list[str]:
    """The settings that differ, without those that only follow from the ones that were given."""

    def count_kinds(*keys: str) -> int:
        return len({tuple(map(each.get, keys)) for each in settings})

    def is_derived(key: str) -> bool:
        return all(key in each.get("config", ()) and key not in each["given"] for each in records)

    keys = dict.fromkeys(key for each in settings for key in each)
    varied = [key for key in keys if count_kinds(key) > 1]
    given = [key for key in varied if not is_derived(key)]
    # Another release has other defaults, which nothing that was given accounts for.
    is_one_release = len({each.get("mazelab") for each in records}) == 1
    return given if is_one_release and count_kinds(*given) == count_kinds(*varied) else varied


def _read(file: Path) -> Iterator[Result]:
    text = file.read_bytes()
    if file.name in ("config.json", "result.json") and _EVALUATION.encode() not in text:
        yield _read_run(file.parent)
    elif any(kind.encode() in text for kind in _FORMATS):
        record = json.loads(text)
        if record["format"] > _FORMATS[record["kind"]]:
            raise UsageError(f"{file} has format {record['format']}: upgrade MazeLab to read it.")
        is_log = record["kind"] == logger.KIND
        yield from _read_log(record, file.parent) if is_log else _read_evaluation(record, file)


def _read_run(folder: Path) -> Result:
    record = read_record(folder)
    method, settings = record["method"], dict(record["experiment"])
    if settings.pop("r_reckoning", False):  # Only old records have this variant of ECO.
        method += " (reckoned labels)"
    return Result(
        kind="run",
        path=folder,
        method=method,
        task="+".join(map(_task_name, record["scenario"].split("+"))),
        seed=record["seed"],
        settings=settings,
        privileged=record["privileged"],
        scores={split: record[split] for split in logger.SPLITS if split in record},
        curves=record["curves"],
        record=record,
    )


def _read_evaluation(record: Json, file: Path) -> Iterator[Result]:
    """An evaluation has no seed, so only one with the very same scores counts as its copy."""
    method = record["name"] or str(file.with_suffix(""))
    for task, scores in record["tasks"].items():
        settings = record.get("settings", {}) | record["env_options"]
        settings |= {"task": scores["fingerprint"], "episodes": record["episodes"]}
        seed = record["split"], *scores["scores"]
        described = seed, settings, record["privileged"], {record["split"]: scores}
        yield Result("evaluation", file, method, _task_name(task), *described)


def _read_log(record: Json, folder: Path) -> Iterable[Result]:
    """A run's curves belong to the task that it trained on. It may be scored on others too."""

    def start_result(task: str) -> Result:
        described = record["seed"], dict(record["settings"]), record["privileged"]
        return Result("log", folder, record["method"], _task_name(task), *described, scores={})

    trained = start_result(record["task"])
    trained.curves = {split: logger.read_curve(folder, split) for split in logger.SPLITS}
    results = {trained.task: trained}
    for each in record["evaluations"]:
        for task, scores in each["tasks"].items():
            result = results.setdefault(_task_name(task), start_result(task))
            result.scores[each["split"]] = scores
            result.settings |= each["env_options"]
            result.privileged = sorted({*result.privileged, *each["privileged"]})
    return results.values()


@functools.cache
def _task_name(task: str) -> str:
    """One name for a built-in task, however a record spells it. A file's name loses its folder."""
    with contextlib.suppress(UsageError):
        return mazelab.task_id(task).removeprefix("MazeLab-").removesuffix("-v0")
    return Path(task).stem if task.lower().endswith((".toml", ".txt")) else task
