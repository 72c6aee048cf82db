"""The user's own files and code. A run keeps a copy of each, and knows it by its content."""

import ast
import contextlib
import functools
import hashlib
import inspect
import json
import os
import shutil
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mazelab
from mazelab import UsageError
from mazelab.support import atomic_write, load_object
from mazelab_agents.config import RESUMABLE, Config, Settings, is_task_file, short_name
from mazelab_agents.errors import blaming_user_code, is_users_file
from mazelab_agents.networks.runtime import tf
from mazelab_agents.saved import find_agent, find_r_network
from mazelab_agents.storage import Json

# An input's key is its setting's name, or "scenario/NAME" or "wrapper/NUMBER". Its record has its
# "digest", that of the code that it "uses", and the place of its "copy" in the run's folder.
Inputs = dict[str, Json]
Sources = dict[str, Any]  # by key: a path, an address such as FILE.py:name, or a class

CODE = ("method", "network", "recurrent", "generator", "wrapper")
PARENTS = ("init_from", "r_networks_path")


def name_inputs(settings: Settings) -> Sources:
    """The value of each setting that may name an input, by that input's key."""
    tasks = Config.of({"scenario": settings["scenario"]}).scenarios
    named = {f"scenario/{short_name(task)}": task for task in tasks if is_task_file(task)}
    named |= {f"wrapper/{number}": each for number, each in enumerate(settings["wrapper"])}
    return named | {k: settings.get(k) for k in (*CODE, *PARENTS, "look") if k != "wrapper"}


def list_inputs(settings: Settings) -> Sources:
    """Those that do name something of the user's."""

    def is_input(key: str, value: Any) -> bool:
        if key.partition("/")[0] in CODE:
            return ":" in str(value) or (bool(value) and key.startswith(("generator", "wrapper")))
        return is_look_folder(value) if key == "look" else bool(value)

    return {key: value for key, value in name_inputs(settings).items() if is_input(key, value)}


def is_look_folder(look: str, start: str | Path = "") -> bool:
    is_built_in = look in ("default", "lab", "memory-maze", "random")
    return not is_built_in and Path(start, os.path.expanduser(look)).is_dir()


def describe_input(key: str, source: Any) -> Json:
    if key.startswith("scenario/"):
        task = mazelab.load_task(source)
        content = task.table | {"format": 0}, list(task.objects)  # The objects' order counts.
        text = json.dumps(content, sort_keys=True, default=bytes.hex)
        return {"digest": _hash(text.encode()), "copy": f"inputs/{key}/task.toml"}
    if key == "look":
        root, files = _list_files(key, source)
        named = (os.fsencode(f.relative_to(root).as_posix()) + _hash_file(f) for f in sorted(files))
        return {"digest": _hash(*named), "copy": "inputs/look"}
    if key in PARENTS or code_file(source):
        first, *used = _list_files(key, source)[1]
        digests = {"digest": _hash(_hash_file(first)), "uses": _hash(*map(_hash_file, used))}
        return digests | {"copy": f"inputs/{key}/{first.name}"}
    definition = load_definition(source, key)
    uses = _hash(*(piece.encode() for piece in _describe_code(definition, {})))
    digest = _hash(_read_source(definition).encode())
    return {"digest": digest, "uses": uses, "copy": f"inputs/{key}/source.txt"}


def keep_copy(key: str, source: Any, entry: Json, folder: Path) -> None:
    copy = folder / entry["copy"]
    if key.startswith("scenario/"):
        mazelab.save_task(mazelab.load_task(source), copy.parent)
    elif key in (*PARENTS, "look") or code_file(source):
        root, files = _list_files(key, source)
        for file in files:
            with atomic_write(folder / "inputs" / key / file.relative_to(root)) as draft:
                shutil.copyfile(file, draft)
    else:  # Code that has no file of its own is copied only to be read.
        with atomic_write(copy) as draft:
            draft.write_text(_read_source(load_definition(source, key)), encoding="utf-8")


def find_copy(key: str, original: Any, entry: Json, folder: Path) -> Any:
    """What to read in place of an input: the run's copy, or else the original as it was then."""
    copy, is_code = (folder / entry["copy"]).absolute(), key.partition("/")[0] in CODE
    copies = [f"{copy}:{original.rpartition(':')[2]}"] if code_file(original) else []
    for source in [*(copies if is_code else [str(copy)]), original]:
        with contextlib.suppress(UsageError, OSError):
            is_trusted = source != original and entry.get("is_old") and copy.exists()
            if is_trusted or is_same(entry, describe_input(key, source)):
                return source
    cure = " Name a task to play with --scenario." * key.startswith("scenario/")
    cure += " Give a class as FILE.py:Class to load it anywhere." * (is_code and not copies)
    raise UsageError(f"The run's copy {copy} is missing or edited, and so is {original}.{cure}")


def is_same(recorded: Json, found: Json) -> bool:
    return all(recorded[name] == found.get(name) for name in recorded.keys() & {"digest", "uses"})


def identify(config: Config, inputs: Inputs) -> Settings:
    """The settings that decide what a run learns, with inputs' digests in place of paths."""

    def name(key: str, value: Any) -> Any:
        if key not in inputs:
            return value
        label = value.rpartition(":")[2] if key.partition("/")[0] in CODE else key.partition("/")[2]
        digests = inputs[key]["digest"] + inputs[key].get("uses", "")
        return f"{label}#{_hash(digests.encode())[:8]}"

    settings = {k: name(k, v) for k, v in config.flat().items() if k not in RESUMABLE}
    tasks = [name(f"scenario/{short_name(each)}", each) for each in config.scenarios]
    wrappers = [name(f"wrapper/{number}", each) for number, each in enumerate(config.wrapper)]
    return settings | {"scenario": tasks, "wrapper": wrappers}


def code_file(source: Any) -> Path | None:
    file = source.rpartition(":")[0] if isinstance(source, str) else ""
    return Path(file).expanduser().absolute() if file.endswith(".py") else None


def load_definition(source: Any, what: str) -> Any:
    """The class or function at an address. A file is run once for each content that it has."""
    if not (file := code_file(source)):
        return load_object(source, what) if isinstance(source, str) else source
    if not file.is_file():
        raise UsageError(f"There is no file {file}, which the {what} names.")
    return _run_file(file, source.rpartition(":")[2], what, file.read_bytes())


@functools.cache
def _run_file(file: Path, name: str, what: str, content: bytes) -> Any:
    if b"keras" in content or b"tensorflow" in content:
        tf.module  # noqa: B018  TensorFlow reads its settings once, when it is first imported.
    sys.path.insert(0, str(file.parent))  # As when Python runs it, it can import its neighbours.
    try:
        with blaming_user_code():
            return load_object(f"{file}:{name}", what)
    finally:
        sys.path.remove(str(file.parent))


def _list_files(key: str, source: Any) -> tuple[Path, list[Path]]:
    """A folder, and the input's files below it. Those of code include the neighbours it imports."""
    if key == "look":
        return (root := Path(source).expanduser()), mazelab.look_files(root)
    if key in PARENTS:
        file = find_agent(source)[0] if key == "init_from" else find_r_network(source)
        return file.parent, [file]
    files: list[Any] = [code_file(source)]
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None), *(alias.name for alias in node.names)]
                for top in (files[0].parent / name.split(".")[0] for name in names if name):
                    package = sorted(top.rglob("*.py")) if (top / "__init__.py").exists() else []
                    beside = [f for f in (Path(f"{top}.py"), *package) if f.is_file()]
                    files += [f for f in beside if f not in files and is_users_file(str(f))]
    return files[0].parent, files


def _describe_code(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """All of the user's code and constants that a class or a function can reach."""
    if isinstance(value, int | float | str | bytes | Path | None):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic):
        yield repr(value.tolist())
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif id(value) not in seen:
        seen[id(value)] = value
        for member in _list_members(value):
            yield from _describe_code(member, seen)


def _list_members(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, property | classmethod | staticmethod):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, types.ModuleType):
        file = getattr(value, "__file__", None)
        return [Path(file).read_bytes()] if file and is_users_file(file) else []
    if isinstance(value, types.FunctionType) and is_users_file(value.__code__.co_filename):
        codes = [value.__code__]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
        used = [value.__globals__.get(name) for code in codes for name in code.co_names]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [_read_source(value) or codes[0], value.__defaults__, cells, used]
    module = sys.modules.get(getattr(value, "__module__", "builtins"))
    home = getattr(module, "__file__", "notebook")
    if isinstance(value, type) and value.__module__ != "builtins" and is_users_file(home):
        own = [(k, v) for k, v in vars(value).items() if k[:2] != "__" or inspect.isfunction(v)]
        return [value.__bases__, own]
    attributes = getattr(value, "__dict__", {})
    return [type(value).__name__, attributes.get("__name__"), attributes.get("__wrapped__")]


def _read_source(definition: Any) -> str:
    """Empty where Python no longer has it, as for a class in a notebook."""
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(definition)
    return ""


def _hash(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest() if pieces else ""


def _hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
