"""Find the task that the user means: a built-in one by any of its names, a file or a dict."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from mazelab.catalog import EXAMPLE_MAP, PREFIX, task_files
from mazelab.errors import UsageError
from mazelab.level.source import FixedMap, UserGenerator
from mazelab.level.textmap import MapLike, is_path, load_map
from mazelab.support.checks import one_of
from mazelab.task.definition import Task
from mazelab.task.reader import read_task, task_from_table

TaskLike = str | os.PathLike[str] | Mapping[str, object]
_LAB_FOLDER = "contributed/dmlab30/"


@functools.cache
def built_in(name: str) -> Task:
    """The task with this versioned name, such as "Sparse-v0"."""
    return dataclasses.replace(read_task(task_files()[name]), name=PREFIX + name)


def task_id(name: str) -> str:
    """The id of a task given by id, short name, scenario or DeepMind Lab level, in any case."""
    aliases = _aliases()
    spelled = name.lower().removeprefix(PREFIX.lower()).removeprefix(_LAB_FOLDER)
    if spelled not in aliases:
        short = sorted({versioned.rpartition("-v")[0] for versioned in aliases.values()})
        originals = sorted(filter(None, (built_in(each).original for each in task_files())))
        one_of("task", name, originals if "_" in name else short)
    return PREFIX + aliases[spelled]


@functools.cache
def _aliases() -> dict[str, str]:
    aliases: dict[str, str] = {}
    for versioned in sorted(task_files(), key=lambda name: int(name.rpartition("-v")[2])):
        task = built_in(versioned)
        names = versioned, versioned.rpartition("-v")[0], task.scenario, task.original
        aliases |= {name.lower(): versioned for name in names if name}
    return aliases


def find_task(task: object, has_own_levels: bool = False) -> Task:
    if isinstance(task, Mapping):
        return task_from_table(task, Path(), has_own_levels)
    if not isinstance(task, str | os.PathLike):
        raise UsageError(f"A task must be a TOML file's path, a dict or a name, not {task!r:.80}.")
    path = Path(task)
    is_name = isinstance(task, str) and not path.suffix and not os.path.isfile(path.expanduser())
    if is_name:
        return built_in(task_id(str(task)).removeprefix(PREFIX))
    return read_task(path, has_own_levels)


def custom_tasks(
    map: MapLike | None = None,
    task: object = None,
    generator: Callable[[int], object] | str | None = None,
    generator_name: object = None,
    generator_version: object = None,
) -> tuple[Task, ...]:
    """The user's own tasks. A map or a generator replaces the levels of each."""
    if map is not None and generator is not None:
        raise UsageError("Give map= or generator=, not both.")
    if map is task is generator is None:
        map = EXAMPLE_MAP
    if generator is None and (generator_name, generator_version) != (None, None):
        raise UsageError("generator_name and generator_version need generator=.")
    given = task if isinstance(task, list | tuple) else [task]
    if not given:
        raise UsageError("The list of tasks is empty.")

    def with_levels(chosen: Task) -> Task:
        if map is not None:
            name = os.fspath(map) if is_path(map) else "MAP_FILE"
            return dataclasses.replace(
                chosen, generator=FixedMap(load_map(map, chosen.marks)), name=name
            )
        if generator is not None:
            label, version = (
                None if v is None else str(v) for v in (generator_name, generator_version)
            )
            own = UserGenerator(generator, label, version, chosen.marks)
            return dataclasses.replace(chosen, generator=own, name=own.address)
        return chosen

    has_own_levels = map is not None or generator is not None
    found = [Task()] if task is None else [find_task(each, has_own_levels) for each in given]
    return tuple(with_levels(each) for each in found)
