"""Reading text as people save it, and writing files whole or not at all."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli
from bs4 import UnicodeDammit

from mazelab.errors import UsageError

MAX_TEXT_BYTES = 1 << 20


def read_text(path: str | os.PathLike[str], what: str) -> str:
    """Read a small text file in any usual encoding, with its line endings made "\\n"."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            raw = file.read(MAX_TEXT_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read the {what} {os.fspath(path)!r}: {reason}.") from None
    if len(raw) > MAX_TEXT_BYTES:
        raise UsageError(f"The {what} {os.fspath(path)!r} is over the limit of 1 MB.")
    # A byte-order mark decides. Without one, whatever is valid UTF-8 is read as UTF-8.
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None:
        raise UsageError(f"The {what} {os.fspath(path)!r} is not text. Save it as UTF-8.")
    return re.sub(r"\r{0,2}\n|\r", "\n", text.replace("\0", ""))  # NULs: UTF-16 without a BOM


def read_toml(path: str | os.PathLike[str], what: str) -> dict[str, Any]:
    """Read a TOML 1.1 file."""
    try:
        return tomli.loads(read_text(path, what))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{os.fspath(path)}: {error}") from None


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and move the draft to `path` if the block wrote it and succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        if draft.exists():
            with open(draft, "rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
