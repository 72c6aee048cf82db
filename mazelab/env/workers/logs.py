"""Carry workers' log records to the parent's handlers, whole and tagged."""

import logging
import logging.handlers
import queue
import threading
from multiprocessing.connection import Connection, wait
from typing import Any

from multiprocessing_logging import MultiProcessingHandler


def send_to(pipe: Connection, number: int, level: int) -> None:
    """In a worker: send every record of at least this level down the pipe."""
    handler = logging.handlers.QueueHandler(_Pipes([pipe]))  # type: ignore[arg-type]
    handler.setFormatter(logging.Formatter(f"[worker {number}] %(message)s"))
    logging.basicConfig(handlers=[handler], level=level, force=True)
    logging.captureWarnings(True)


def lowest_level() -> int:
    """The least severe level that any of this process's loggers lets through."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return min(log.getEffectiveLevel() for log in loggers if isinstance(log, logging.Logger))


class Relay(MultiProcessingHandler):
    """In the parent. The library's own constructor makes a queue that only forks can share."""

    def __init__(self, pipes: list[Connection]) -> None:
        logging.Handler.__init__(self)
        self.sub_handler = _Dispatcher()
        self.queue = _Pipes(pipes)
        self._is_closed = False
        self._receive_thread = threading.Thread(target=self._receive, name="worker-logs")
        self._receive_thread.daemon = True
        self._receive_thread.start()


class _Dispatcher(logging.Handler):
    """Hands each record to the logger of its name, and drops repeats of a `once` record."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        topic = getattr(record, "once", None)
        logger = logging.getLogger(record.name)
        if topic not in self._said and logger.isEnabledFor(record.levelno):
            logger.handle(record)
        if topic:
            self._said.add(topic)


class _Pipes:
    """A queue made of a pipe per worker: one that is killed holds no lock that others need."""

    def __init__(self, pipes: list[Connection]) -> None:
        self._pipes = pipes

    def put_nowait(self, record: logging.LogRecord) -> None:
        self._pipes[0].send(record)

    def get(self, timeout: float) -> Any:
        if not self._pipes:
            raise EOFError
        pipe: Any
        for pipe in wait(self._pipes, timeout):
            try:
                return pipe.recv()
            except (EOFError, OSError):
                self._pipes.remove(pipe)
                pipe.close()
        raise queue.Empty

    def qsize(self) -> int:
        return len(wait(self._pipes, 0))

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()

    def join_thread(self) -> None:
        pass
