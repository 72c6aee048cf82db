"""Fill the cache in parallel."""

import contextlib
import functools
import logging
import multiprocessing
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from logging.handlers import QueueHandler, QueueListener
from multiprocessing.queues import Queue

import cloudpickle
from multiprocessing_logging import install_mp_handler, uninstall_mp_handler

from mazelab.errors import WorkerError
from mazelab.level.source import LevelSource
from mazelab.level.store.database import Database
from mazelab.level.store.entry import seal, unseal
from mazelab.support.logs import Dispatcher, lowest_level, send_records_to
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
    with contextlib.closing(_compile_chunks(source, chunks, min(workers, len(chunks)))) as results:
        for entries in results:
            database.put(entries)
            on_progress(len(entries))
    return len(missing)


def _compile_chunks(
    source: LevelSource, chunks: list[list[int]], workers: int
) -> Generator[dict[str, bytes], None, None]:
    if workers <= 1:
        yield from (_compile_chunk(source, chunk) for chunk in chunks)
        return
    # Pre-generation loads neither GL nor TensorFlow, so it can fork where forking is sound.
    method, relay = ("fork", _relay_forks) if sys.platform == "linux" else ("spawn", _relay_spawns)
    with relay() as outlet:
        context = multiprocessing.get_context(method)
        pool = ProcessPoolExecutor(workers, context, _start_worker, (outlet, lowest_level()))
        try:
            work = functools.partial(_compile_in_worker, cloudpickle.dumps(source))
            with interrupts_deferred():  # The processes start here.
                results = pool.map(work, chunks)
            yield from results
        except BrokenProcessPool:
            message = "A process died while compiling levels. Run again to go on."
            raise WorkerError(message) from None
        finally:
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _relay_forks() -> Iterator[logging.Handler]:
    """Yield a handler that carries a forked worker's log records to this process's loggers.

    It is installed on a logger of its own, since closing it closes the handlers that it wraps.
    """
    logger = logging.Logger("relay")
    logger.addHandler(Dispatcher())
    usual_method = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("fork", force=True)  # The library reads this global.
    try:
        install_mp_handler(logger)
    finally:
        multiprocessing.set_start_method(usual_method, force=True)
    (handler,) = logger.handlers
    try:
        yield handler
    finally:
        uninstall_mp_handler(logger)
        handler.close()  # This waits for the last records, and ends the library's thread.


@contextlib.contextmanager
def _relay_spawns() -> Iterator[Queue]:
    """Yield a queue that does the same for spawned workers, which the library cannot serve."""
    queue = multiprocessing.get_context("spawn").Queue()
    listener = QueueListener(queue, Dispatcher())
    listener.start()
    try:
        yield queue
    finally:
        listener.stop()
        queue.close()


def _start_worker(outlet: logging.Handler | Queue, log_level: int) -> None:
    follow_parent()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # A fork inherits the progress bar's.
    send_records_to(QueueHandler(outlet) if isinstance(outlet, Queue) else outlet, log_level)


def _compile_chunk(source: LevelSource, numbers: list[int]) -> dict[str, bytes]:
    return {source.key(n): seal(source.key(n), source.build(n)) for n in numbers}


def _compile_in_worker(source: bytes, numbers: list[int]) -> dict[str, bytes]:
    return _compile_chunk(cloudpickle.loads(source), numbers)
