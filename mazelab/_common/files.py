"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from mazelab.errors import UsageError

MAX_TEXT_BYTES = 1 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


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
    return _decode(raw).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _decode(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return raw.decode(encoding, errors="replace")
    if b"\0" in raw[:2]:
        return raw.decode("utf-16-be" if raw[0] == 0 else "utf-16-le", errors="replace")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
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
