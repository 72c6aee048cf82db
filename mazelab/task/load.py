"""Find the task that the user means: a built-in one by name, a task file, a map or a dict."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from mazelab.catalog import CUSTOM, EXAMPLE_MAP, PREFIX, task_files
from mazelab.errors import UsageError
from mazelab.level.generators.corridors import Corridors
from mazelab.level.generators.hall import Hall
from mazelab.level.generators.maze import Maze
from mazelab.level.generators.puzzle import Puzzle
from mazelab.level.plan import Plan
from mazelab.level.source import BuiltInGenerator, FixedMap, Generator, UserGenerator
from mazelab.level.textmap import Legend, MapLike, is_path, load_map
from mazelab.scene import THEMES
from mazelab.support.checks import one_of
from mazelab.support.files import atomic_write, read_text, read_toml
from mazelab.support.pictures import check_picture, read_picture
from mazelab.task.compile import compile_rules
from mazelab.task.definition import UNNAMED, Table, Task
from mazelab.task.memory_maze import IDS, MODULE, Variant, find_id
from mazelab.task.playable import check_for_any_level, check_on_map, check_room_in_levels
from mazelab.task.schema import FORMAT, Area, MapLevel, OpenLevel, TaskFile

TaskLike = Task | str | os.PathLike[str] | Mapping[str, object]

_LAB_FOLDER = "contributed/dmlab30/"
_TABLES = ("level", "rules", "spawn", "objects", "scene")
_GENERATORS: dict[str, type[BuiltInGenerator]] = {
    "maze": Maze,
    "puzzle": Puzzle,
    "hall": Hall,
    "corridors": Corridors,
}
_MAX_DEPTH = 8  # of tables and lists within one another


def load_task(spec: TaskLike) -> Task:
    """A task by its id or any other name, or from a task file, a dict of that shape, or a map."""
    if isinstance(spec, Task):
        return spec
    if is_custom(spec):
        return custom_tasks()[0]
    if isinstance(spec, str) and _is_name(spec):
        return _load_by_id(task_id(spec))
    if isinstance(spec, str | os.PathLike) and not _is_task_file(spec):
        return custom_tasks(map=spec)[0]
    return _load_table(spec)


def is_custom(spec: object) -> bool:
    """Whether this names the Custom env, whose options describe its task."""
    names = CUSTOM.lower(), "custom"
    return isinstance(spec, str) and spec.removeprefix(PREFIX).lower() in names


def task_id(name: str) -> str:
    """The id of a task given by any of its names, in any case: its id, short name or scenario, or
    its name in DeepMind Lab or Memory Maze. A variant of Memory Maze has the drop-in's id.
    """
    if found := find_id(name):
        size, keywords = IDS[found]
        is_plain = keywords.keys().isdisjoint(Variant.model_fields)
        return task_id(f"Memory{size}") if is_plain else f"{MODULE}:{found}"
    if name.removeprefix(PREFIX) in task_files():
        return PREFIX + name.removeprefix(PREFIX)
    aliases = _list_aliases()
    key = name.lower().removeprefix(PREFIX.lower()).removeprefix(_LAB_FOLDER)
    if key not in aliases:
        short = sorted({versioned.rpartition("-v")[0] for versioned in aliases.values()})
        one_of("task", name, sorted(a for a in aliases if "_" in a) if "_" in name else short)
    return PREFIX + aliases[key]


def load_variant(size: str, variant: Variant) -> Task:
    """One of Memory Maze's tasks, in that benchmark's own picture."""
    return _load_table(variant.apply_to(load_task(f"Memory{size}").table))


@functools.cache
def _load_by_id(id: str) -> Task:
    if id.startswith(PREFIX):
        return built_in(id.removeprefix(PREFIX))
    size, keywords = IDS[name := id.removeprefix(f"{MODULE}:")]
    variant = Variant(**{key: keywords[key] for key in keywords.keys() & Variant.model_fields})
    return load_variant(size, variant).model_copy(update={"name": name})


@functools.cache
def built_in(name: str) -> Task:
    """The task with this versioned name, such as "Sparse-v0"."""
    labels = dict.fromkeys(("name", "id"), PREFIX + name)
    return _load_table(task_files()[name]).model_copy(update=labels)


def custom_tasks(
    map: MapLike | None = None,
    task: object = None,
    generator: Callable[[int], object] | str | None = None,
    generator_name: object = None,
    generator_version: object = None,
) -> tuple[Task, ...]:
    """What the Custom env's options describe. A map or a generator replaces each task's levels."""
    if map is not None and generator is not None:
        raise UsageError("Give map= or generator=, not both.")
    if generator is None and (generator_name, generator_version) != (None, None):
        raise UsageError("generator_name and generator_version need generator=.")
    given: Any = task if isinstance(task, list | tuple) else [task]
    if not given:
        raise UsageError("The list of tasks is empty.")
    if map is None and generator is None:
        return tuple(load_task(EXAMPLE_MAP if each is None else each) for each in given)

    def make_levels(file: TaskFile, check: Callable[[Plan], None]) -> tuple[Generator, str]:
        if generator is not None:
            labels = (None if v is None else str(v) for v in (generator_name, generator_version))
            own = UserGenerator(generator, next(labels), next(labels), file.marks, check)
            return own, own.address
        assert map is not None
        name = os.fspath(map) if is_path(map) else "MAP_FILE"
        return FixedMap(load_map(map, Legend(file.marks), check)), name

    return tuple(
        _load_table({"rules": {}} if each is None else each, make_levels) for each in given
    )


def task_from_table(table: Mapping[str, object], name: str) -> Task:
    """From a `Task.table`, which names no file, so none is opened."""
    return _build_task(table, None, name)


def save_task(task: Task, folder: str | os.PathLike[str]) -> Path:
    """Write a task file that needs nothing outside `folder`, and return its path."""
    table = _copy_plainly(task.table) | {"format": FORMAT}
    for number, each in enumerate(table.get("objects", {}).values()):
        for k, picture in enumerate(each.get("picture", ())):
            each["picture"][k] = f"picture-{number}-{k}"
            with atomic_write(Path(folder, each["picture"][k])) as draft:
                draft.write_bytes(picture)
    with atomic_write(path := Path(folder, "task.toml")) as draft:
        draft.write_text(tomli_w.dumps(table, multiline_strings=True), encoding="utf-8")
    return path


@functools.cache
def _list_aliases() -> dict[str, str]:
    aliases: dict[str, str] = {}
    for versioned, path in sorted(
        task_files().items(), key=lambda item: int(item[0].split("-v")[1])
    ):
        table = read_toml(path, "task file")
        names = versioned, versioned.split("-v")[0], table.get("scenario"), table.get("original")
        aliases |= {name.lower(): versioned for name in names if name}
    return aliases


def _is_name(spec: str) -> bool:
    path = Path(spec.removeprefix(f"{MODULE}:"))
    is_elsewhere = len(path.parts) > 1 and not spec.lower().startswith(_LAB_FOLDER)
    is_file = path.suffix or is_elsewhere or os.path.isfile(os.path.expanduser(spec))
    return is_path(spec) and not is_file


def _is_task_file(spec: str | os.PathLike[str]) -> bool:
    """Any other file is a map, in which no line starts with the name of a task file's table."""
    if not is_path(spec) or Path(spec).suffix.lower() == ".toml":
        return is_path(spec)
    text = read_text(spec, "task file or map")
    return bool(re.search(rf"^\s*\[?({'|'.join(_TABLES)})\s*[].=]", text, re.MULTILINE))


_LevelMaker = Callable[[TaskFile, Callable[[Plan], None]], tuple[Generator, str]]


def _load_table(spec: object, make_levels: _LevelMaker | None = None) -> Task:
    if isinstance(spec, str) and _is_name(spec):
        spec = load_task(spec)
    if isinstance(spec, Task | Mapping):
        table = spec.table if isinstance(spec, Task) else spec
        return _build_task(table, Path(), UNNAMED, make_levels)
    if not isinstance(spec, str | os.PathLike):
        raise UsageError(f"A task must be a file's path, a dict or a name, not {spec!r:.80}.")
    table = read_toml(spec, "task file")
    try:
        return _build_task(table, Path(spec).parent, str(Path(spec)), make_levels)
    except UsageError as error:
        raise UsageError(f"{Path(spec)}: {error}") from None


def _build_task(
    given: Mapping[str, object],
    folder: Path | None,
    name: str,
    make_levels: _LevelMaker | None = None,
) -> Task:
    """The files that the table names are found from `folder`; without one, none is opened."""
    table: Table = _copy_plainly(given)
    if isinstance(version := table.get("format"), int) and version > FORMAT:
        raise UsageError(f"This task file has format {version}: upgrade MazeLab to read it.")
    for key in _TABLES:
        if not isinstance(table.get(key, {}), dict):
            raise UsageError(f"{key} must be a table: write [{key}] on a line of its own.")
    for key, each in table.get("objects", {}).items():
        if not isinstance(each, dict):
            raise UsageError(f"objects.{key} must be a table: write [objects.{key}].")
        if "picture" in each:
            sources = each["picture"] if isinstance(each["picture"], list) else [each["picture"]]
            each["picture"] = [_read_picture(source, folder) for source in sources]
    file = TaskFile.parse(table)
    if not table.keys() & set(_TABLES):
        raise UsageError("A task needs a [level], a [rules] or an [objects.X] table.")

    generator = _read_level(file, folder)
    ruleset = compile_rules(file, isinstance(generator, BuiltInGenerator) and not make_levels)
    check = functools.partial(check_on_map, ruleset)
    if make_levels:
        generator, name = make_levels(file, check)
        table["level"] = {}
    elif isinstance(generator, FixedMap):
        check(generator.drawn)
    if isinstance(generator, BuiltInGenerator):
        check_room_in_levels(ruleset, generator)
    if not isinstance(generator, FixedMap):
        check_for_any_level(ruleset)
    elif generator.drawn.text:
        table["level"]["map"] = generator.drawn.text
    return Task.model_construct(
        **dict(file), name=name, id=None, table=table, generator=generator, ruleset=ruleset
    )


def _read_level(file: TaskFile, folder: Path | None) -> Generator:
    level = dict(file.level)
    kind = level.pop("kind", "map" if "map" in level else "maze")
    kind = one_of("level.kind", kind, [*_GENERATORS, "map", "open"])
    if kind in _GENERATORS:
        return _GENERATORS[kind].parse(level, "level")
    if kind == "open":
        return FixedMap(_lay_open_floor(OpenLevel.parse(level, "level")))

    source = level.pop("map", None)
    if not isinstance(source, str | list | os.PathLike) or (is_path(source) and not folder):
        raise UsageError("level.map must be a map in triple quotes, its rows, or its file's name.")
    if folder and is_path(source):
        source = folder / os.path.expanduser(source)
    settings = MapLevel.parse(level, "level")
    plan = load_map(source, Legend(file.marks, settings.legend))
    for letter, area in settings.areas.items():
        one_of("level.areas letter", letter.upper(), sorted(set("".join(plan.variations))))
        plan.themes[letter.upper()] = _number_themes(area)
    plan.pictures = "fixed" if settings.fixed_pictures else plan.pictures
    return FixedMap(plan)


def _lay_open_floor(level: OpenLevel) -> Plan:
    wall, inside = "*" * level.width, "*" + " " * (level.width - 2) + "*"
    rows = [wall, *[inside] * (level.height - 2), wall]
    rows[level.height // 2] = f"*{'P':^{level.width - 2}}*"
    themes = {".": _number_themes(level)}
    return Plan(rows, ["." * level.width] * level.height, themes=themes, pictures="none")


def _number_themes(area: Area) -> tuple[int, int]:
    return THEMES.index(area.floor), THEMES.index(area.walls)


def _read_picture(source: object, folder: Path | None) -> bytes:
    if isinstance(source, bytes):
        check_picture(source, "given as bytes")
        return source
    if not (folder and isinstance(source, str | os.PathLike)):
        raise UsageError(f"picture must be the name of a picture's file, not {source!r:.60}.")
    return read_picture(folder / os.path.expanduser(source))


def _copy_plainly(value: Any, depth: int = 0) -> Any:
    """Copy into dicts, lists and Python's own numbers, safe from the user's later edits."""
    if depth > _MAX_DEPTH:
        raise UsageError(f"The task's tables and lists are nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        return {key: _copy_plainly(item, depth + 1) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_copy_plainly(item, depth + 1) for item in value]
    return value
