"""Files that are written whole or not at all, and named arrays that load without pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mazelab import UsageError
from mazelab.support.files import atomic_write
from mazelab_agents.errors import DamagedFileError

Arrays = dict[str, np.ndarray]
Json = dict[str, Any]
Metrics = dict[str, float]

FORMAT = 4  # of checkpoints, and of the JSON files in a run's folder

_METADATA = "facts"  # the array that holds it, as JSON
_MALFORMED = (OSError, ValueError, KeyError, EOFError, TypeError, RuntimeError)


class Saved(NamedTuple):
    """What a checkpoint, a final agent or a learner's report holds."""

    metadata: Json
    arrays: Arrays


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Json) -> None:
    """One line for each key, which keeps long curves short and diffs readable."""
    items = ({"format": FORMAT} | content | {"format": FORMAT}).items()
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in items)
    write_text(path, f"{{\n{lines}\n}}\n")


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedFileError(f"{path} is damaged: {error}.") from None
    return _of_known_format(content, path)


def write_archive(file: IO[bytes], saved: Saved) -> None:
    text = json.dumps(saved.metadata).encode()
    arrays = {_METADATA: np.frombuffer(text, np.uint8)} | saved.arrays
    np.savez(file, **arrays)  # type: ignore[arg-type]


def read_archive(file: IO[bytes]) -> Saved:
    """Reads every array, so that the archive's checksums are all verified."""
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    return Saved(json.loads(arrays.pop(_METADATA).tobytes()), arrays)


def save_arrays(path: Path, metadata: Json, arrays: Arrays) -> None:
    with atomic_write(path) as draft, open(draft, "wb") as file:
        write_archive(file, Saved(metadata | {"format": FORMAT}, arrays))


def load_arrays(path: Path) -> Saved:
    try:
        with open(path, "rb") as file:
            metadata, arrays = read_archive(file)
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, *_MALFORMED):
        raise DamagedFileError(f"{path} is damaged, or is not a MazeLab checkpoint.") from None
    return Saved(_of_known_format(metadata, path), arrays)


def within(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def nested(**parts: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{part}/{name}": a for part, arrays in parts.items() for name, a in arrays.items()}


def fill(array: np.ndarray, saved: np.ndarray) -> None:
    """Copy in place. Records are matched by their fields' names, and may have gained some."""
    array[list(saved.dtype.names) if saved.dtype.names else ...] = saved


def _of_known_format(content: object, path: Path) -> Json:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise DamagedFileError(f"{path} is damaged, or is not MazeLab's.")
    if content["format"] > FORMAT:
        raise UsageError(f"{path} has format {content['format']}: upgrade MazeLab to read it.")
    return content
