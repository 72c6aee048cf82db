"""Helper threads that share a job with the thread that starts it."""

import os
import queue
import threading
import weakref
from collections.abc import Callable

# Given the thread's number, 0 being the caller's. Returns whether all the work is known to be done.
Job = Callable[[int], bool]


class Crew:
    """A job must divide its own work among whichever threads turn up."""

    def __init__(self, helpers: int) -> None:
        self.helpers = helpers
        self._pid: int | None = None
        self._busy = 0
        self._stop: Callable[[], object] = lambda: None

    def start(self, job: Job, helpers: int) -> None:
        self._job = job
        if helpers and self._pid != os.getpid():  # First use, or the threads were lost in a fork.
            self._hire()
        for number in range(helpers):
            self._busy += 1
            self._jobs.put((job, number + 1))

    def finish(self) -> None:
        """Join in, and return once the work is done."""
        is_done = False
        try:
            is_done = self._job(0)
        finally:
            del self._job
            if not is_done:
                self.wait()

    def wait(self) -> None:
        while self._busy and self._pid == os.getpid():
            error = self._done.get()
            self._busy -= 1
            if error:
                raise error

    def close(self) -> None:
        self._stop()
        self._pid = None

    def _hire(self) -> None:
        self._pid, self._busy = os.getpid(), 0
        self._jobs: queue.SimpleQueue[tuple[Job, int] | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        for _ in range(self.helpers):
            work = self._jobs, self._done
            threading.Thread(target=_serve, args=work, name="mazelab-draw", daemon=True).start()
        self._stop = weakref.finalize(self, self._jobs.put, None)


def _serve(jobs: queue.SimpleQueue, done: queue.SimpleQueue) -> None:
    while (order := jobs.get()) is not None:
        error = None
        try:
            order[0](order[1])
        except BaseException as caught:
            error = caught
        del order  # It keeps the renderer, and so this thread, alive.
        done.put(error)
    jobs.put(None)  # Pass the word to the next helper.
