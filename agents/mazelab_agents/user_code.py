"""Running the user's own Python file, named with one of its definitions as FILE.py:name."""

import runpy
from pathlib import Path

from mazelab import UsageError


def source_file(value: str) -> Path | None:
    file = value.rpartition(":")[0]
    return Path(file).expanduser() if file.endswith(".py") else None


def load_definition(value: str, setting: str) -> object:
    """None if the file defines no such name."""
    file = source_file(value)
    if file is None or not file.is_file():
        raise UsageError(f"The {setting}'s file in {value!r} does not exist, or is no .py file.")
    return runpy.run_path(str(file)).get(value.rpartition(":")[2])
