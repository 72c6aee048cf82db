"""Carry workers' log records to the parent's handlers, whole and tagged."""

import logging
from logging.handlers import QueueHandler, QueueListener
from multiprocessing.connection import Connection

from mazelab.support.logs import send_records_to


class LogPipe:
    """A queue for one worker alone, so that one that is killed holds no lock that others need."""

    def __init__(self, end: Connection) -> None:
        self._end = end

    def put_nowait(self, record: logging.LogRecord) -> None:
        self._end.send(record)

    def get(self, block: bool = True) -> logging.LogRecord | None:
        """None, which stops a listener, once the worker has gone."""
        try:
            return self._end.recv()
        except (EOFError, OSError):
            self._end.close()
            return None


class Relay(QueueListener):
    """In the parent. `stop` waits for the last record of a worker that has ended."""

    def enqueue_sentinel(self) -> None:
        """The end of the pipe is the sentinel."""


def send_to(end: Connection, number: int, level: int) -> None:
    """In a worker: send every record of at least this level down the pipe."""
    handler = QueueHandler(LogPipe(end))
    handler.setFormatter(logging.Formatter(f"[worker {number}] %(message)s"))
    send_records_to(handler, level)
