"""`pregenerate-levels`."""

import argparse
import contextlib
import functools
import logging
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID, TextColumn

from mazelab.catalog import CUSTOM
from mazelab.cli.arguments import TASK_HELP
from mazelab.cli.cache import add_cache_flag, opened_database
from mazelab.cli.main import Runner
from mazelab.env.options import read_options
from mazelab.errors import UsageError
from mazelab.level.source import DEFAULT_POOL, EVALUATION_POOL, MAX_LEVELS, SPLITS, LevelSource
from mazelab.level.store.database import SIZE_LIMIT
from mazelab.level.store.pregenerate import fill
from mazelab.support.checks import whole_number
from mazelab.support.processes import available_cores


def pregenerate(parser: argparse.ArgumentParser) -> Runner:
    """Compile levels into the cache ahead of time. Interrupt it freely: it skips what is there."""
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=TASK_HELP)
    parser.add_argument("--count", type=int, help=f"training levels (default: {DEFAULT_POOL:,})")
    parser.add_argument(
        "--split",
        choices=SPLITS,
        help=f"this split alone (default: train, and {EVALUATION_POOL:,} each of valid and test)",
    )
    parser.add_argument(
        "--workers", type=int, default=available_cores(), help="default: every core"
    )
    parser.add_argument("--generator", help="your own, as module:function or file.py:function")
    parser.add_argument("--generator-name", help="as the env's generator_name")
    parser.add_argument("--generator-version", help="as the env's generator_version")
    parser.add_argument(
        "--log-level",
        type=str.lower,
        choices=("debug", "info", "warning", "error"),
        default="info",
        help="the least severe of a generator's log records to show (default: info)",
    )
    add_cache_flag(parser)
    return _run


def _run(args: argparse.Namespace) -> None:
    workers = whole_number("--workers", args.workers, 1, 1024)
    counts = {"train": DEFAULT_POOL, "valid": EVALUATION_POOL, "test": EVALUATION_POOL}
    if args.count is not None:
        counts[args.split or "train"] = whole_number("--count", args.count, 1, MAX_LEVELS)
    jobs = [
        (label, read_options(name, options | {"split": split}).level_source())
        for label, (name, options) in _list_level_sets(args).items()
        for split in ([args.split] if args.split else SPLITS)
    ]
    console = Console(stderr=True)
    name_column = TextColumn("{task.description}", markup=False)
    columns = name_column, *Progress.get_default_columns()[1:], MofNCompleteColumn()
    with opened_database(args.cache_dir, create=True) as database, _show_logs(args.log_level):
        for name, source in jobs:
            count = counts[source.split]
            # A thread that refreshed the bar could be holding a lock when the workers fork.
            with Progress(
                *columns, console=console, transient=console.is_terminal, auto_refresh=False
            ) as bar:
                row = bar.add_task(_label(name, source), total=count)
                made = fill(database, source, count, workers, functools.partial(_advance, bar, row))
            print(
                f"{_label(name, source)}: {made:,} levels compiled, {count - made:,} already cached"
            )
        if database.size() > 0.95 * SIZE_LIMIT:
            print("The cache is at its size limit, so the oldest levels have been dropped.")
    if args.count is not None:
        print(f"To play only these levels, pass num_levels={args.count}.")


@contextlib.contextmanager
def _show_logs(level: str) -> Iterator[None]:
    numba = logging.getLogger("numba")  # It logs every step of compiling a kernel.
    usual = {logger: logger.level for logger in (logging.root, numba)}
    logging.root.setLevel(level.upper())
    numba.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for logger, number in usual.items():
            logger.setLevel(number)


def _advance(bar: Progress, row: TaskID, levels: int) -> None:
    bar.update(row, advance=levels, refresh=True)


def _label(name: str, source: LevelSource) -> str:
    return f"{name} {source.split}"


def _list_level_sets(args: argparse.Namespace) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each set of levels that was asked for: its label, and its env's name and options."""
    described: dict[str, tuple[str, dict[str, Any]]] = {task: (task, {}) for task in args.tasks}
    own = {key: getattr(args, key) for key in ("generator", "generator_name", "generator_version")}
    if any(own.values()):
        if not all(own.values()):
            raise UsageError("Give --generator, --generator-name and --generator-version together.")
        described[args.generator_name] = CUSTOM, own
    if not described:
        raise UsageError("Name at least one task, or a --generator. `mazelab list` shows them.")
    return described
