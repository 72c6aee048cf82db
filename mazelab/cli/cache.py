"""`mazelab cache`."""

import argparse
import collections
import contextlib
import itertools
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

from mazelab.cli.main import Runner
from mazelab.errors import MazeLabError, UsageError
from mazelab.level.store.database import (
    STORAGE_FAULTS,
    Database,
    database_path,
    default_cache_dir,
    delete_database,
    network_problem,
)
from mazelab.level.store.entry import unseal
from mazelab.level.store.pack import MAGIC, Pack, write_pack

_IMPORT_BATCH = 1000


def add_cache_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache-dir",
        type=lambda text: Path(text).expanduser(),
        default=default_cache_dir(),
        help="default: MAZELAB_CACHE_DIR, or your cache folder",
    )


@contextlib.contextmanager
def opened_database(folder: Path, create: bool) -> Iterator[Database]:
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and this needs a cache folder.")
    if not create and not database_path(folder).exists():
        raise UsageError(f"There is no level cache in {folder}.")
    if problem := network_problem(folder):
        print(f"About the cache in {folder}: {problem}.", file=sys.stderr)
    try:
        with contextlib.closing(Database(folder)) as database:
            yield database
    except BrokenPipeError:  # of our output
        raise
    except STORAGE_FAULTS as error:
        # SQLite has subclasses for a full disk, a lock and so on, and raises the base for damage.
        is_damaged = type(error) is sqlite3.DatabaseError
        advice = " It is damaged: `mazelab cache clear` resets it." if is_damaged else ""
        raise MazeLabError(
            f"Cannot use the level cache in {folder}: {str(error) or 'it is locked'}.{advice}"
        ) from None


def _opened_store(location: Path) -> contextlib.AbstractContextManager[Database | Pack]:
    if location.is_file():
        return contextlib.closing(Pack(location))
    return opened_database(location, create=False)


def cache(parser: argparse.ArgumentParser) -> Runner:
    """Inspect, check or clear the level cache, or move levels through a pack file."""
    actions = {
        "info": _info,
        "verify": _verify,
        "clear": _clear,
        "export": _export,
        "import": _import,
    }
    parser.add_argument("action", choices=actions)
    parser.add_argument("pack", nargs="?", type=Path, help="the level pack to write, read or check")
    add_cache_flag(parser)

    def run(args: argparse.Namespace) -> int | None:
        if args.action in ("export", "import") and not args.pack:
            raise UsageError(f"Name the pack: mazelab cache {args.action} levels.pack")
        if args.action == "clear" and args.pack:
            raise UsageError("clear takes no file. To name a folder, use --cache-dir.")
        return actions[args.action](args)

    return run


def describe(location: Path) -> list[str]:
    if not location.is_file() and not database_path(location).exists():
        return [f"{location}: empty"]
    with _opened_store(location) as store:
        sets = collections.Counter(key.rpartition("/")[0] for key in store.keys())  # noqa: SIM118
        head = f"{location}: {sets.total():,} levels, {store.size() / 1e6:,.1f} MB"
    return [head, *(f"  {name}: {count:,}" for name, count in sorted(sets.items()))]


def _info(args: argparse.Namespace) -> None:
    print("\n".join(describe(args.pack or args.cache_dir)))


def _intact(store: Database | Pack, damaged: list[str]) -> Iterator[tuple[str, bytes]]:
    for key in store.keys():  # noqa: SIM118
        entry = store.get(key)
        if isinstance(entry, bytes) and unseal(key, entry) is not None:
            yield key, entry
        else:
            damaged.append(key)


def _verify(args: argparse.Namespace) -> int:
    damaged: list[str] = []
    with _opened_store(args.pack or args.cache_dir) as store:
        count = sum(1 for _ in _intact(store, damaged))
    print(f"{count:,} levels are intact and {len(damaged):,} damaged.")
    if damaged:
        print(*damaged[:10], "`pregenerate-levels` replaces damaged levels.", sep="\n")
    return int(bool(damaged))


def _clear(args: argparse.Namespace) -> None:
    if args.cache_dir.is_file():
        raise UsageError(f"{args.cache_dir} is a file, not a cache folder.")
    print(f"Freed {delete_database(args.cache_dir) / 1e6:,.1f} MB in {args.cache_dir}.")


def _export(args: argparse.Namespace) -> None:
    if args.pack.is_dir():
        raise UsageError(f"{args.pack} is a folder. Name a file, such as levels.pack.")
    if args.pack.exists():
        with open(args.pack, "rb") as file:
            if file.read(len(MAGIC)) not in (MAGIC, b""):
                raise UsageError(
                    f"{args.pack} exists and is not a level pack. Choose another name."
                )
    damaged: list[str] = []
    with _opened_store(args.cache_dir) as store:
        try:
            count = write_pack(args.pack, _intact(store, damaged))
        except OSError as error:
            raise UsageError(f"Cannot write {args.pack}: {error.strerror}.") from None
    print(f"Wrote {count:,} levels to {args.pack}; left out {len(damaged):,} damaged.")


def _import(args: argparse.Namespace) -> int:
    damaged: list[str] = []
    count = 0
    with (
        contextlib.closing(Pack(args.pack)) as pack,
        opened_database(args.cache_dir, True) as database,
    ):
        entries = _intact(pack, damaged)
        while batch := dict(itertools.islice(entries, _IMPORT_BATCH)):
            database.put(batch)
            count += len(batch)
    print(f"Imported {count:,} levels into {args.cache_dir}; left out {len(damaged):,} damaged.")
    return int(bool(damaged))
