"""Tasks: a level design, rules and an action set, read from a TOML file."""

import dataclasses
import functools
import hashlib
import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mazelab._common.checks import from_table, one_of, whole_number
from mazelab._common.files import read_text
from mazelab.catalog import EXAMPLE_MAP, PREFIX, task_files
from mazelab.errors import UsageError
from mazelab.level.generators.hall import Hall
from mazelab.level.generators.maze import Maze
from mazelab.level.generators.puzzle import Puzzle
from mazelab.level.generators.textmap import is_path, load_map
from mazelab.level.source import Design, FixedMap, UserGenerator, family_of
from mazelab.sim.actions import ACTION_SETS
from mazelab.sim.rules import Rules

_FORMAT = 1
_TEXT_KEYS = ("description", "scenario", "original", "action_set")
_KEYS = ("format", *_TEXT_KEYS, "level", "rules")
_GENERATED: dict[str, Any] = {"maze": Maze, "puzzle": Puzzle, "hall": Hall}


@dataclass(frozen=True)
class Task:
    design: Design = dataclasses.field(default_factory=Maze)
    rules: Rules = dataclasses.field(default_factory=Rules)
    action_set: str = "default"
    description: str = ""
    scenario: str = ""  # its name in the episodic-curiosity launcher
    original: str = ""  # the DeepMind Lab level that it follows
    argument: str = ""  # how a command line names it

    @functools.cached_property
    def fingerprint(self) -> bytes:
        """Identifies the levels and rules. Defaults are left out, so new rules can be added."""
        defaults = dataclasses.asdict(Rules())
        rules = {k: v for k, v in dataclasses.asdict(self.rules).items() if v != defaults[k]}
        text = json.dumps([family_of(self.design), rules], sort_keys=True)
        return hashlib.blake2b(text.encode(), digest_size=8).digest()


@functools.cache
def built_in(name: str) -> Task:
    """The task with this versioned name, such as "Sparse-v0"."""
    return dataclasses.replace(read_task(task_files()[name]), argument=PREFIX + name)


def task_id(name: str) -> str:
    """The id of a task given by id, short name or original scenario, in any letter case."""
    aliases = {}
    for versioned in sorted(task_files(), key=lambda n: int(n.rpartition("-v")[2])):
        short = versioned.rpartition("-v")[0]
        for alias in (versioned, short, built_in(versioned).scenario or short):
            aliases[alias.lower()] = versioned
    if (versioned_name := aliases.get(name.lower().removeprefix(PREFIX.lower()))) is None:
        one_of("task", name, sorted({n.rpartition("-v")[0] for n in aliases.values()}))
    return f"{PREFIX}{versioned_name}"


def custom_task(
    map: Any = None,
    task: Any = None,
    generator: Any = None,
    generator_name: Any = None,
    generator_version: Any = None,
) -> Task:
    """The user's own task. A map or a generator replaces the levels of a task file."""
    if map is not None and generator is not None:
        raise UsageError("Give map= or generator=, not both.")
    if map is task is generator is None:
        map = EXAMPLE_MAP
    if generator is None and (generator_name, generator_version) != (None, None):
        raise UsageError("generator_name and generator_version need generator=.")
    if not isinstance(task, str | os.PathLike | None):
        raise UsageError(f"task must be the path of a TOML file, not {task!r}.")
    chosen = Task() if task is None else read_task(Path(task))
    if map is not None:
        argument = os.fspath(map) if is_path(map) else "MAP_FILE"
        return dataclasses.replace(chosen, design=FixedMap(load_map(map)), argument=argument)
    if generator is not None:
        labels = (None if v is None else str(v) for v in (generator_name, generator_version))
        return dataclasses.replace(chosen, design=UserGenerator(generator, *labels))
    return chosen


def read_task(path: Path) -> Task:
    text = read_text(path, "task file")
    try:
        return _parsed(tomllib.loads(text), path)
    except (tomllib.TOMLDecodeError, UsageError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def _parsed(table: dict[str, Any], path: Path) -> Task:
    version = whole_number("format", table.get("format", _FORMAT), 1)
    if version > _FORMAT:
        raise UsageError(f"This task file has format {version}: upgrade MazeLab to read it.")
    for key, value in table.items():
        one_of("key", key, _KEYS)
        if key in _TEXT_KEYS and not isinstance(value, str):
            raise UsageError(f"{key} must be text in quotes, not {value!r}.")
        if key in ("level", "rules") and not isinstance(value, dict):
            raise UsageError(f"{key} must be a table: write [{key}] on a line of its own.")
    if not table.keys() & {"level", "rules"}:
        raise UsageError("A task file needs a [level] or a [rules] table.")
    texts = {key: table[key] for key in _TEXT_KEYS if key in table}
    one_of("action_set", texts.get("action_set", "default"), ACTION_SETS)
    design = _design(dict(table.get("level", {})), path.parent)
    rules = from_table(Rules, table.get("rules", {}), "rules")
    return Task(design, rules, argument=str(path), **texts)


def _design(table: dict[str, Any], folder: Path) -> Design:
    implied = "map" if "map" in table else "maze"
    kind = one_of("level.kind", table.pop("kind", implied), [*_GENERATED, "map"])
    if kind != "map":
        return from_table(_GENERATED[kind], table, "level")
    for key in table:
        one_of("[level] key", key, ["kind", "map"])
    if not isinstance(text := table.get("map"), str):
        raise UsageError("level.map must be a map in triple quotes, or the name of its file.")
    return FixedMap(load_map(text if "\n" in text else folder / os.path.expanduser(text)))
