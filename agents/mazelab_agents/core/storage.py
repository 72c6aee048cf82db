"""Files that are written whole or not at all, and named arrays that load without pickle."""

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mazelab import UsageError

FORMAT = 1  # of checkpoints, and of the JSON files in a run's folder


class DamagedFileError(UsageError):
    pass


class Saved(NamedTuple):
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]


@contextlib.contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    with open(draft, "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def write_json(path: Path, facts: Mapping[str, Any]) -> None:
    """One line for each key, which keeps long curves short and diffs readable."""
    items = {"format": FORMAT, **facts}.items()
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in items)
    with writing(path) as file:
        file.write(f"{{\n{lines}\n}}\n".encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        facts = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedFileError(f"{path} is damaged: {error}.") from None
    return _of_known_format(facts, path)


def save_arrays(path: Path, facts: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **facts}).encode()
    with writing(path) as file:
        np.savez(file, allow_pickle=False, facts=np.frombuffer(text, np.uint8), **arrays)


def load_arrays(path: Path) -> Saved:
    """Reads every array, so that the archive's checksums are all verified."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        facts = json.loads(arrays.pop("facts").tobytes())
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, *_MALFORMED):
        raise DamagedFileError(f"{path} is damaged, or is not a MazeLab checkpoint.") from None
    return Saved(_of_known_format(facts, path), arrays)


_MALFORMED = (OSError, ValueError, KeyError, EOFError, TypeError, RuntimeError)


def within(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def nested(**parts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{part}/{name}": a for part, arrays in parts.items() for name, a in arrays.items()}


def _of_known_format(facts: Any, path: Path) -> dict[str, Any]:
    if not isinstance(facts, dict) or not isinstance(facts.get("format"), int):
        raise DamagedFileError(f"{path} is damaged, or is not MazeLab's.")
    if facts["format"] > FORMAT:
        raise UsageError(f"{path} has format {facts['format']}: upgrade MazeLab to read it.")
    return facts
