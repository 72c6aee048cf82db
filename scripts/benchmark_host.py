"""A process in which benchmark.py times its cases. It needs only the standard library.

A case is a generator. Each item is how many steps it has just taken, or 0 after work that should
not be timed. Orders arrive as lines of JSON, and each is answered with a rate.
"""

import json
import os
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator


def rate(work: Iterator[int], seconds: float, clock: Callable[[], float]) -> float:
    next(work)  # Other cases have had the processor's caches.
    spent, steps = 0.0, 0
    while spent < seconds:
        started = clock()
        if taken := next(work):
            spent, steps = spent + clock() - started, steps + taken
    return steps / spent


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Some peers print.
    running = {}
    for line in sys.stdin:
        function, options, cores, seconds, counts_cpu = json.loads(line)
        name = repr((function, options, cores))
        clock = time.process_time if counts_cpu else time.perf_counter
        os.sched_setaffinity(0, cores)  # Threads and processes that a case starts inherit this.
        if name not in running:
            running[name] = pkgutil.resolve_name(function)(**options)
            rate(running[name], seconds, clock)
        print(rate(running[name], seconds, clock), file=answers, flush=True)
    for work in running.values():
        work.close()


if __name__ == "__main__":
    main()
