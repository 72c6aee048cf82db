"""The cache's folder: sealed levels in a diskcache database that never unpickles."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import diskcache
import platformdirs
import psutil
from diskcache.core import DBNAME, MODE_RAW

from mazelab.level.store.entry import FORMAT_VERSION

SIZE_LIMIT = 4 << 30
STORAGE_FAULTS = (OSError, sqlite3.Error, diskcache.Timeout)
FAULTS = (*STORAGE_FAULTS, ValueError, TypeError, KeyError)  # Damaged settings raise the rest.
_NETWORK_DISKS = (
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "sshfs", "glusterfs"),
    *("lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs"),
)


def default_cache_dir() -> Path:
    chosen = os.environ.get("MAZELAB_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("mazelab")


def network_problem(folder: Path) -> str | None:
    """Why the folder is unsafe for a database that several machines may open, if it is."""
    kinds = {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}
    folder = Path(os.path.realpath(folder))
    kind = next((kinds[place] for place in (folder, *folder.parents) if place in kinds), "")
    if kind.removeprefix("fuse.") not in _NETWORK_DISKS:
        return None
    return (
        f"it is on a network disk ({kind}), where SQLite is unsafe, so envs do not use it. Set "
        "MAZELAB_CACHE_DIR to a local folder, or to a pack made by `mazelab cache export`"
    )


def database_path(cache_dir: Path) -> Path:
    return cache_dir / f"levels-v{FORMAT_VERSION}" / DBNAME


def delete_database(cache_dir: Path) -> int:
    """Remove the database's own files and nothing else. Returns the bytes freed."""
    path = database_path(cache_dir)
    freed = 0
    for suffix in ("", "-wal", "-shm", "-journal"):
        with contextlib.suppress(FileNotFoundError):
            file = path.with_name(path.name + suffix)
            freed += file.stat().st_size
            file.unlink()
    with contextlib.suppress(OSError):  # It holds something of the user's, or is gone.
        path.parent.rmdir()
    return freed


class _RawDisk(diskcache.Disk):
    """Keeps values inside the database, and reads a pickle or a file's name as damage."""

    def store(self, value: bytes, read: bool, key: Any = None) -> tuple[int, int, None, bytes]:
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        return value if mode == MODE_RAW and value is not None else b""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else None

    def remove(self, file_path: str) -> None:
        """No value lives in a file, so a row that names one must not delete it."""


class Database:
    """Raises one of `FAULTS` when the disk or the database fails."""

    def __init__(self, cache_dir: Path, patience: float = 30.0) -> None:
        self.path = database_path(cache_dir)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # diskcache would wait a whole minute for a lock while it opens.
        with contextlib.closing(sqlite3.connect(self.path, timeout=patience)) as probe:
            probe.execute("BEGIN IMMEDIATE")
        self._cache = diskcache.Cache(
            str(self.path.parent),
            timeout=patience,
            disk=_RawDisk,
            size_limit=SIZE_LIMIT,
            sqlite_mmap_size=0,  # Truncating a mapped file would kill the process.
            sqlite_cache_size=512,
        )
        self._inode = self.path.stat().st_ino

    def check_in_place(self) -> None:
        """SQLite would carry on silently with a file that has been deleted."""
        if self.path.stat().st_ino != self._inode:
            raise FileNotFoundError("the database was replaced")

    def get(self, key: str) -> object | None:
        return self._cache.get(key)

    def put(self, entries: Mapping[str, bytes]) -> None:
        with self._cache.transact():
            for key, entry in entries.items():
                self._cache.set(key, entry)

    def delete(self, key: str) -> None:
        self._cache.delete(key)

    def keys(self) -> Iterator[str]:
        return (key for key in self._cache if isinstance(key, str))

    def size(self) -> int:
        return self._cache.volume()

    def close(self) -> None:
        self._cache.close()
