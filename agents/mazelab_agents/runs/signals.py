"""Stopping at a checkpoint when asked to."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], int]]:
    """Note Ctrl-C or SIGTERM instead of stopping. Gives a function that returns which, or 0.

    A second Ctrl-C acts at once. SIGTERM may come twice by itself, from a scheduler and a sweep.
    """
    caught = [0]
    is_main = threading.current_thread() is threading.main_thread()

    def note(number: int, frame: object) -> None:
        if caught[0] and number == signal.SIGINT:
            raise KeyboardInterrupt
        caught[0] = caught[0] or number

    usual = {n: signal.signal(n, note) for n in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield lambda: caught[0]
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler or signal.SIG_DFL)
