"""Fill the cache in parallel."""

import contextlib
import functools
import multiprocessing
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import cloudpickle

from mazelab.errors import WorkerError
from mazelab.level.source import LevelSource
from mazelab.level.store.database import Database
from mazelab.level.store.entry import seal, unseal
from mazelab.support.processes import follow_parent, interrupts_deferred

_CHUNK = 100


def fill(
    database: Database,
    source: LevelSource,
    count: int,
    workers: int,
    on_progress: Callable[[int], object] = lambda levels: None,
) -> int:
    """Store the missing or damaged levels among 0…count−1, and return how many there were.

    Each chunk is one transaction, so an interruption loses only the chunks under way.
    """
    missing = []
    for number in range(count):
        key = source.key(number)
        if unseal(key, database.get(key)) is None:
            missing.append(number)
    on_progress(count - len(missing))
    chunks = [missing[i : i + _CHUNK] for i in range(0, len(missing), _CHUNK)]
    with contextlib.closing(_compiled(source, chunks, min(workers, len(chunks)))) as results:
        for entries in results:
            database.put(entries)
            on_progress(len(entries))
    return len(missing)


def _compiled(
    source: LevelSource, chunks: list[list[int]], workers: int
) -> Generator[dict[str, bytes], None, None]:
    if workers <= 1:
        yield from (_sealed(source, chunk) for chunk in chunks)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), follow_parent)
    try:
        work = functools.partial(_sealed_in_worker, cloudpickle.dumps(source))
        with interrupts_deferred():  # The processes start here.
            results = pool.map(work, chunks)
        yield from results
    except BrokenProcessPool:
        raise WorkerError("A process died while compiling levels. Run again to go on.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _sealed(source: LevelSource, numbers: list[int]) -> dict[str, bytes]:
    return {source.key(n): seal(source.key(n), source.build(n)) for n in numbers}


def _sealed_in_worker(source: bytes, numbers: list[int]) -> dict[str, bytes]:
    return _sealed(cloudpickle.loads(source), numbers)
