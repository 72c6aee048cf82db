"""Read a task from a TOML file, or from a dict of the same shape."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mazelab.errors import UsageError
from mazelab.level.generators.hall import Hall
from mazelab.level.generators.maze import Maze
from mazelab.level.generators.puzzle import Puzzle
from mazelab.level.source import FixedMap, Generator
from mazelab.level.textmap import is_path, load_map
from mazelab.scene import MAX_FRAME, MIN_FRAME, Scene
from mazelab.sim.actions import MAX_REPEAT, read_action_set
from mazelab.sim.rules.table import Rules
from mazelab.support.checks import from_table, one_of, whole_number
from mazelab.support.files import read_toml
from mazelab.task.definition import Table, Task
from mazelab.task.objects import read_objects

_FORMAT = 2
_LABELS = ("description", "scenario", "original")
_BOUNDS = {
    "width": (MIN_FRAME, MAX_FRAME),
    "height": (MIN_FRAME, MAX_FRAME),
    "action_repeat": (1, MAX_REPEAT),
}
_TABLES = ("level", "rules", "objects", "scene")
_KEYS = ("format", *_LABELS, "action_set", *_BOUNDS, *_TABLES)
_GENERATED: dict[str, type[Maze | Puzzle | Hall]] = {"maze": Maze, "puzzle": Puzzle, "hall": Hall}


def read_task(path: Path, has_own_levels: bool = False) -> Task:
    table = read_toml(path, "task file")
    try:
        task = task_from_table(table, path.parent, has_own_levels)
    except (UsageError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    return dataclasses.replace(task, name=str(path))


def task_from_table(
    given: Mapping[str, object], folder: Path | None, has_own_levels: bool = False
) -> Task:
    """Files are found from `folder`; without one, none is opened.

    `has_own_levels` says that the user's map or generator will replace the task's levels.
    """
    table = _checked(given)
    level = table.get("level", {})
    kind = level.get("kind", "map" if "map" in level else "maze")
    kind = one_of("level.kind", kind, [*_GENERATED, "map"])
    scene = Scene.parse(table.get("scene", {}), "scene")
    is_generated = kind != "map" and not has_own_levels
    objects = read_objects(table.get("objects", {}), folder, scene, int(is_generated))
    task = Task(
        rules=from_table(Rules, table.get("rules", {}), "rules"),
        objects=objects,
        scene=scene,
        action_set=read_action_set(table.get("action_set", "default")),
        table=table,
        **{key: table[key] for key in (*_LABELS, *_BOUNDS) if key in table},
    )
    if task.rules.cue_seconds and not task.targets:
        raise UsageError("rules.cue_seconds needs an object with target = true.")
    generator = _design(kind, {k: v for k, v in level.items() if k != "kind"}, folder, task.marks)

    if isinstance(generator, FixedMap):
        table["level"] = {"map": generator.drawn.text}
    for each in objects:
        if each.sprite.picture:
            table["objects"][each.mark]["picture"] = each.sprite.picture
    return dataclasses.replace(task, generator=generator)


def _checked(given: Mapping[str, object]) -> Table:
    table: Table = _plain_copy(given)
    version = whole_number("format", table.get("format", _FORMAT), 1)
    if version > _FORMAT:
        raise UsageError(f"This task file has format {version}: upgrade MazeLab to read it.")
    for key, value in table.items():
        one_of("key", key, _KEYS)
        if key in _LABELS and not isinstance(value, str):
            raise UsageError(f"{key} must be text in quotes, not {value!r}.")
        if key in _BOUNDS:
            table[key] = whole_number(key, value, *_BOUNDS[key])
        if key in _TABLES and not isinstance(value, dict):
            raise UsageError(f"{key} must be a table: write [{key}] on a line of its own.")
    if not table.keys() & set(_TABLES):
        raise UsageError("A task needs a [level], a [rules] or an [objects.X] table.")
    return table


def _plain_copy(value: Any) -> Any:
    """Of dicts, lists and Python's own numbers, safe from the user's later edits."""
    if isinstance(value, Mapping):
        return {key: _plain_copy(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(_plain_copy, value)) if isinstance(value, list | tuple) else value


def _design(kind: str, table: Table, folder: Path | None, own_marks: str) -> Generator:
    if kind != "map":
        return from_table(_GENERATED[kind], table, "level")
    for key in table:
        one_of("[level] key", key, ["kind", "map"])
    source = table.get("map")
    if source is None or isinstance(source, int | float | dict) or (is_path(source) and not folder):
        raise UsageError("level.map must be a map in triple quotes, its rows, or its file's name.")
    if folder and is_path(source):
        source = folder / os.path.expanduser(source)
    return FixedMap(load_map(source, own_marks))
