"""The parent's end of one worker: send commands, wait for replies, and explain a failure."""

import collections
import contextlib
import logging
import os
import signal
import socket
import struct
from logging.handlers import QueueListener
from multiprocessing.connection import wait
from multiprocessing.context import SpawnContext
from typing import Any, NoReturn

from mazelab.env.workers import worker
from mazelab.env.workers.shared import NOT_COMPILING, SharedArrays
from mazelab.errors import WorkerError
from mazelab.support.logs import lowest_level

_TICK = 0.1  # Time is counted in ticks, so that a suspended job does not time out on waking.
_START_SECONDS = 120.0
_KERNEL_SECONDS = 1200.0


class _LogRelay(QueueListener):
    """Passes a worker's log records to the parent's handlers, until its pipe ends."""

    def enqueue_sentinel(self) -> None:
        """The end of the pipe is the sentinel, so `stop` waits for the worker's last record."""


class WorkerHandle:
    def __init__(
        self,
        context: SpawnContext,
        number: int,
        shared: SharedArrays,
        shards: list[slice],
        timeout: float,
        log_handler: logging.Handler,
    ) -> None:
        self._number, self.shards, self._timeout = number, shards, timeout
        self._status = shared.array("status")[number]
        self._levels = shared.array("outcomes")["level"]
        self._asked: collections.deque[int] = collections.deque()
        self._replies: dict[int, Any] = {}
        self._is_ready = False
        self._pipe, its_pipe = context.Pipe()
        own_logs, its_logs = context.Pipe(duplex=False)
        arguments = number, its_pipe, its_logs, lowest_level(), shared
        self._process = context.Process(
            target=worker.main, args=arguments, name=f"mazelab-worker-{number}", daemon=True
        )
        self._process.start()
        its_pipe.close()
        its_logs.close()
        self._relay = _LogRelay(worker.LogPipe(own_logs), log_handler)
        self._relay.start()

    def introduce(self, assignment: bytes) -> None:
        self._write(assignment)

    def wait_until_ready(self) -> None:
        self._read(max(self._timeout, _START_SECONDS))
        self._is_ready = True
        if os.name == "posix":  # A worker may also freeze halfway through a long message.
            with socket.socket(fileno=os.dup(self._pipe.fileno())) as pipe:
                pipe.setblocking(True)
                for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                    limit = struct.pack("ll", int(self._timeout) + 1, 0)
                    pipe.setsockopt(socket.SOL_SOCKET, option, limit)

    def send(self, command: worker.Command) -> None:
        self._asked.append(command.group)
        self._write(command)

    def receive(self, group: int) -> Any:
        while group not in self._replies:
            self._replies[self._asked[0]] = self._read(self._timeout)
            self._asked.popleft()
        return self._replies.pop(group)

    def dismiss(self) -> None:
        """Ask an idle worker to leave, and end a busy one."""
        if self._asked or not self._is_ready:
            self._process.kill()
        with contextlib.suppress(OSError):
            self._pipe.send(None)

    def close(self) -> None:
        self._process.join(timeout=2)
        self._process.kill()
        self._process.join()
        self._relay.stop()
        self._process.close()
        self._pipe.close()

    def _write(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            self._fail()

    def _read(self, patience: float) -> Any:
        quiet, progress = 0.0, int(self._status["progress"])
        while not wait([self._pipe, self._process.sentinel], _TICK):
            quiet = quiet + _TICK if progress == self._status["progress"] else 0.0
            progress = int(self._status["progress"])
            if quiet >= max(patience, _KERNEL_SECONDS * bool(self._status["kernels"])):
                self._fail()
        try:
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self._fail()
        if isinstance(reply, worker.Failure):
            raise WorkerError(
                f"Worker {self._number} failed {self._describe_work()}:\n{reply.traceback}"
            )
        return reply

    def _fail(self) -> NoReturn:
        self._process.join(timeout=0.5)
        code, advice = self._process.exitcode, ""
        if code is None:
            self._process.kill()
            event = "stopped answering"
            advice = f" If it is only slow, raise worker_timeout, now {self._timeout:g} seconds."
        elif code < 0:
            event = f"was killed by {signal.Signals(-code).name}"
        else:
            event = f"exited with status {code}"
            if not self._is_ready:
                advice = ' A script that starts workers needs `if __name__ == "__main__":`.'
        raise WorkerError(
            f"Worker {self._number} {event} {self._describe_work()}.{advice}"
        ) from None

    def _describe_work(self) -> str:
        if not self._is_ready:
            return "while starting"
        if self._status["compiling"] != NOT_COMPILING:
            return f"while compiling level {self._status['compiling']}"
        levels = [str(level) for envs in self.shards for level in self._levels[envs]]
        return f"on level {', '.join(levels[:8])}{', …' * (len(levels) > 8)}"
