"""Facts and habits shared by everything that starts processes or threads."""

import contextlib
import multiprocessing
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CPUS = Path("/sys/devices/system/cpu")


def available_cores() -> int:
    """The logical cores that this process may keep busy, under its affinity and CPU quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quotas = _group_limits("cpu", "cpu.max")
    quotas += _group_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return max(min([cores, *(quota // period for quota, period in quotas)]), 1)


def physical_cores() -> int:
    """Like `available_cores`, counting the hardware threads of one core once."""
    cores = psutil.cpu_count(logical=False) or available_cores()
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            lists = (f"cpu{n}/topology/thread_siblings_list" for n in os.sched_getaffinity(0))
            cores = len({(_CPUS / name).read_text() for name in lists})
    return min(cores, available_cores())


def memory_limit() -> int:
    """The bytes that this process may use: the machine's, or its container's or job's."""
    limits = _group_limits("memory", "memory.max")
    limits += _group_limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _group_limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in these files, for each of our control groups or their parents that sets them.

    Slurm sets its limits on a job, several levels above the group of the job's processes.
    """
    found = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2, or 1
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = _GROUPS / (controllers and controller) / group
                with contextlib.suppress(OSError):
                    words = " ".join((folder / name).read_text() for name in files).split()
                    if words and all(map(str.isdecimal, words)):  # No limit is "max" or -1.
                        found.append([int(word) for word in words])
    return found


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, and from processes started in it.

    Those processes should call `follow_parent`. Create their queues and locks before the block:
    multiprocessing lets interrupts through again when it makes its first.
    """
    if threading.current_thread() is not threading.main_thread() or sys.platform == "win32":
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # Children inherit this.
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


def follow_parent() -> None:
    """In a child process: leave Ctrl-C to the parent, and exit when it dies, however it dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def processor_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
