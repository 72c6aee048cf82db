"""The parent's end of one worker: send orders, wait for replies, and explain a failure."""

import collections
import contextlib
import logging
import os
import signal
import socket
import struct
from collections.abc import Iterator
from multiprocessing.connection import wait
from multiprocessing.context import SpawnContext
from typing import Any, NoReturn

from mazelab.env.workers import logs, worker
from mazelab.env.workers.shared import NOT_COMPILING, Shared
from mazelab.errors import WorkerError
from mazelab.support.logs import lowest_level

_TICK = 0.1  # Time is counted in ticks, so that a suspended job does not time out on waking.
_START_SECONDS = 120.0
_KERNEL_SECONDS = 1200.0


class Link:
    def __init__(
        self,
        context: SpawnContext,
        number: int,
        shared: Shared,
        slices: list[slice],
        timeout: float,
        log_handler: logging.Handler,
    ) -> None:
        self._number, self._slices, self._timeout = number, slices, timeout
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
        self._relay = logs.Relay(logs.LogPipe(own_logs), log_handler)
        self._relay.start()

    def introduce(self, assignment: bytes) -> None:
        self._send(assignment)

    def wait_until_ready(self) -> None:
        self._receive(max(self._timeout, _START_SECONDS))
        self._is_ready = True
        if os.name == "posix":  # A worker may also freeze halfway through a long message.
            with socket.socket(fileno=os.dup(self._pipe.fileno())) as pipe:
                pipe.setblocking(True)
                for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                    limit = struct.pack("ll", int(self._timeout) + 1, 0)
                    pipe.setsockopt(socket.SOL_SOCKET, option, limit)

    def ask(self, order: worker.Order) -> None:
        self._asked.append(order.group)
        self._send(order)

    def reply(self, group: int) -> Any:
        while group not in self._replies:
            self._replies[self._asked[0]] = self._receive(self._timeout)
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

    def _send(self, message: object) -> None:
        try:
            self._pipe.send(message)
        except OSError:
            self._fail()

    def _receive(self, patience: float) -> Any:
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
            raise WorkerError(f"Worker {self._number} failed {self._doing()}:\n{reply.traceback}")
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
        raise WorkerError(f"Worker {self._number} {event} {self._doing()}.{advice}") from None

    def _doing(self) -> str:
        if not self._is_ready:
            return "while starting"
        if self._status["compiling"] != NOT_COMPILING:
            return f"while compiling level {self._status['compiling']}"
        levels = [str(level) for envs in self._slices for level in self._levels[envs]]
        return f"on level {', '.join(levels[:8])}{', …' * (len(levels) > 8)}"


class Links(list[Link]):
    """Every worker of a pool. They stop together."""

    def __init__(self) -> None:
        self.failure = ""
        self._owner = os.getpid()

    @contextlib.contextmanager
    def closing_on_error(self) -> Iterator[None]:
        if self.failure:
            raise WorkerError(f"The workers have stopped; make a new env. Cause: {self.failure}")
        try:
            yield
        except BaseException as error:
            self.failure = str(error) if isinstance(error, WorkerError) else ""
            self.close()
            raise

    def close(self) -> None:
        if os.getpid() != self._owner:  # A fork inherits the object, but not the workers.
            return
        for link in self:
            link.dismiss()
        while self:
            self.pop().close()
