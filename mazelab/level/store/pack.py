"""A level pack: one read-only file of sealed levels, safe on network disks.

header   magic, version, level count, where the index starts, the index's checksum
records  a level's key, a newline, its sealed entry
index    (hash of key, offset, length) for each record, sorted by hash
"""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mazelab.errors import UsageError
from mazelab.support.files import atomic_write

MAGIC = b"MAZEPACK"
_VERSION = 1
_HEADER = struct.Struct("<8sIQQ8s")
_INDEX_ROW_BYTES = 24


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def _hash(key: str) -> int:
    return int.from_bytes(_digest(key.encode()), "little", signed=True)


def write_pack(path: Path, entries: Iterable[tuple[str, bytes]]) -> int:
    """Write the entries and return their number."""
    with atomic_write(path) as draft, open(draft, "wb") as file:
        file.seek(_HEADER.size)
        rows = [
            (_hash(key), file.tell(), file.write(key.encode() + b"\n" + entry))
            for key, entry in entries
        ]
        index = np.array(sorted(rows), "<i8").tobytes()
        header = _HEADER.pack(MAGIC, _VERSION, len(rows), file.tell(), _digest(index))
        file.write(index)
        file.seek(0)
        file.write(header)
    return len(rows)


class Pack:
    """Reads levels in place. Only the index is held in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        try:
            self._hashes, self._offsets, self._lengths = self._read_index().T.copy()
        except BaseException:
            self.close()
            raise

    def _read_index(self) -> np.ndarray:
        header = self._file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(MAGIC):
            raise UsageError(f"{self.path} is not a level pack.")
        _, version, count, start, checksum = _HEADER.unpack(header)
        if version != _VERSION:
            raise UsageError(f"{self.path} is a version {version} level pack: upgrade MazeLab.")
        if start + count * _INDEX_ROW_BYTES == self.size():
            self._file.seek(start)
            if _digest(index := self._file.read()) == checksum:
                return np.frombuffer(index, "<i8").reshape(count, 3)
        raise UsageError(f"The level pack {self.path} is truncated or damaged.")

    def _record(self, row: int) -> tuple[str, bytes]:
        self._file.seek(self._offsets[row])
        key, _, entry = self._file.read(self._lengths[row]).partition(b"\n")
        return key.decode(errors="replace"), entry

    def get(self, key: str) -> bytes | None:
        wanted = _hash(key)
        row = int(self._hashes.searchsorted(wanted))
        found = row < len(self._hashes) and self._hashes[row] == wanted
        return self._record(row)[1] if found else None

    def keys(self) -> Iterator[str]:
        return (self._record(row)[0] for row in np.argsort(self._offsets))

    def size(self) -> int:
        return self.path.stat().st_size

    def close(self) -> None:
        self._file.close()
