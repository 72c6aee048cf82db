"""Helper threads that Ctrl-C cannot confuse.

Only the calling thread can be interrupted, so it holds no lock and keeps no count. It publishes a
job, withdraws it, and waits for a condition that the helpers alone maintain.
"""

import os
import queue
import threading
import weakref
from collections.abc import Callable

Work = Callable[[int], object]  # given the thread's number; helpers count from 1


class _Job:
    def __init__(self, work: Work | None) -> None:
        self.work = work  # None once it is withdrawn
        self.running: set[int] = set()
        self.finished: set[int] = set()
        self.errors: list[BaseException] = []
        self.wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()

    def run(self, thread: int) -> None:
        self.running.add(thread)  # Before reading `work`, so that withdrawing it cannot miss us.
        try:
            if work := self.work:
                work(thread)
        except BaseException as error:
            self.errors.append(error)
        self.finished.add(thread)
        self.running.remove(thread)
        self.wake_ups.put(None)


_Orders = queue.SimpleQueue[tuple[_Job, int] | None]


class ThreadPool:
    """Threads that run one job at a time. They start when first needed, and again after a fork."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._job = _Job(None)
        self._orders = _Orders()
        self._pid: int | None = None  # of the process in which the threads live

    def start(self, work: Work, count: int) -> None:
        """Offer work to this many helpers, in place of any that was offered before."""
        self.cancel()
        if self._pid != os.getpid():
            self._spawn()
        self._job = job = _Job(work)
        for thread in range(1, count + 1):
            self._orders.put((job, thread))

    def wait(self) -> None:
        """Return once a helper has run the work and none still does, and raise their errors."""
        job = self._job
        while not job.finished:
            job.wake_ups.get()
        self.join()

    def join(self) -> None:
        """Like `wait`, for work that helpers who have not begun it need not do."""
        self.cancel()
        if self._job.errors:
            raise self._job.errors[0]

    def withdraw(self) -> None:
        """Let no further helper begin the work."""
        self._job.work = None

    def cancel(self) -> None:
        """Return once no helper runs the work, or ever will."""
        job = self._job
        job.work = None
        while job.running and self._pid == os.getpid():
            job.wake_ups.get()

    def close(self) -> None:
        self.cancel()
        self._pid = None
        self._orders.put(None)

    def _spawn(self) -> None:
        self._orders.put(None)  # Ends those of an attempt that was interrupted.
        self._orders = orders = _Orders()
        weakref.finalize(self, orders.put, None)
        for _ in range(self.count):
            threading.Thread(target=_serve, args=[orders], name="mazelab-draw", daemon=True).start()
        self._pid = os.getpid()


def _serve(orders: _Orders) -> None:
    while order := orders.get():
        order[0].run(order[1])
        del order  # It keeps the renderer, and so this thread, alive.
    orders.put(None)  # Pass the word to the next helper.
