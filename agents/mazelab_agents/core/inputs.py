"""The user's own files. A run keeps a copy of each, and knows it by its content, not its path."""

import contextlib
import dataclasses
import hashlib
import inspect
import os
import shutil
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab.support.files import atomic_write, read_text
from mazelab_agents.config import Config
from mazelab_agents.core.protocols import Json
from mazelab_agents.core.saved_files import find_agent, find_r_network
from mazelab_agents.scenarios import is_file, short_name
from mazelab_agents.user_code import source_file

# By a setting's name, or "scenario/NAME": the "digest" of its files, and the place of its "copy".
Inputs = dict[str, Json]

_FOLDER = "inputs"
_BUILT_IN_LOOKS = ("default", "lab", "random")
_PICTURES = (".png", ".jpg", ".jpeg")


def describe_inputs(config: Config, source: bytes = b"") -> Inputs:
    """`source` is the code of a bonus that was given as a class."""
    inputs = {}
    for key, path in _user_paths(config).items():
        root = _root(path)
        copy = Path(_FOLDER, key, os.path.relpath(path, root))
        inputs[key] = {"digest": _digest(path), "copy": copy.as_posix()}
    if source:
        digest = hashlib.sha256(source).hexdigest()
        inputs["method"] = {"digest": digest, "copy": f"{_FOLDER}/method/{config.method_name}.py"}
    return inputs


def keep_copies(config: Config, source: bytes, inputs: Inputs, folder: Path) -> None:
    contents = {}
    for key, path in _user_paths(config).items():
        root = _root(path)
        for file in _files(path):
            contents[folder / _FOLDER / key / os.path.relpath(file, root)] = file
    for copy, file in contents.items():
        with atomic_write(copy) as draft:
            shutil.copyfile(file, draft)
    if source:
        with atomic_write(folder / inputs["method"]["copy"]) as draft:
            draft.write_bytes(source)


def from_copies(
    config: Config,
    inputs: Inputs,
    folder: Path,
    settings: Collection[str] = ("scenario", "network", "look"),
) -> Config:
    """The settings, with the run's own copies in place of the files that these ones name.

    Without a copy, as where the agent's file has been moved, the original must be unchanged.
    """

    def find(key: str, original: str) -> str:
        if key not in inputs or key.partition("/")[0] not in settings:
            return original
        for path in (folder / inputs[key]["copy"], Path(original).expanduser()):
            if path.exists() and _digest(path) == inputs[key]["digest"]:
                return str(path.absolute())
        raise UsageError(
            f"Neither {original} nor its copy in {folder / _FOLDER} is as the run had it."
        )

    file, colon, function = config.network.rpartition(":")
    return dataclasses.replace(
        config,
        scenario=tuple(find(scenario_key(name), name) for name in config.scenarios),
        network=find("network", file) + colon + function,
        look=find("look", config.look),
    )


def class_source(bonus: type) -> bytes:
    """Empty where Python no longer has it, as for a class in a notebook."""
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(bonus).encode()
    return b""


def scenario_key(scenario: str) -> str:
    return f"scenario/{short_name(scenario)}" if is_file(scenario) else ""


def _user_paths(config: Config) -> dict[str, Path]:
    paths: dict[str, Any] = {scenario_key(name): name for name in config.scenarios if is_file(name)}
    paths |= {"method": source_file(config.method), "network": source_file(config.network)}
    paths["look"] = config.look not in _BUILT_IN_LOOKS and _look_folder(config.look)
    paths["init_from"] = config.init_from and find_agent(config.init_from)[0]
    paths["r_networks_path"] = config.r_networks_path and find_r_network(config.r_networks_path)
    return {key: Path(os.path.abspath(os.path.expanduser(p))) for key, p in paths.items() if p}


def _look_folder(look: str) -> str:
    if not os.path.isdir(os.path.expanduser(look)):
        choices = ", ".join(_BUILT_IN_LOOKS)
        raise UsageError(f"Unknown look {look!r}. Valid choices: {choices}, or a folder.")
    return look


def _files(path: Path) -> list[Path]:
    """The file and those that it names if it is a task file, or a look's pictures."""
    if path.is_dir():
        found = (file for depth in range(1, 5) for file in path.glob("/".join("*" * depth)))
        return sorted(f for f in found if f.suffix.lower() in _PICTURES and f.is_file())
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.suffix.lower() != ".toml":
        return [path]
    try:
        table = tomllib.loads(read_text(path, "task file"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    named = (path.parent / os.path.expanduser(text) for text in _texts(table))
    return [path, *(file for file in named if os.path.isfile(file))]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _root(path: Path) -> str:
    """Copies keep their places below this folder, so that relative paths between them hold."""
    return os.path.commonpath([os.path.abspath(file.parent) for file in (path, *_files(path))])


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for file in _files(path):
        if path.is_dir():  # A picture's name says what it shows.
            digest.update(os.fsencode(file.relative_to(path).as_posix()))
        with open(file, "rb") as opened:
            digest.update(hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()
