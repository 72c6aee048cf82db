import os
import signal
import sys

import pytest

from helpers import python
from mazelab.support import processes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Eight cores of two threads each, of which we may use threads 0 to 11."""
    monkeypatch.setattr(processes, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(processes, "_GROUPS", tmp_path)
    monkeypatch.setattr(processes, "_CPUS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)))

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    write({f"cpu{n}/topology/thread_siblings_list": f"{n & ~1}-{n | 1}" for n in range(16)})
    return write


def test_without_limits(machine):
    machine({"own": "0::/", "cpu.max": "max 100000", "memory.max": "max"})
    assert (processes.available_cores(), processes.physical_cores()) == (12, 6)
    assert processes.memory_limit() == processes.psutil.virtual_memory().total


def test_a_jobs_limits_reach_the_groups_below_it(machine):
    machine({"own": "0::/slurm/job/step", "slurm/job/step/memory.max": "max"})
    machine({"slurm/job/memory.max": 5000, "slurm/memory.max": 9000, "other/memory.max": 1})
    machine({"slurm/job/cpu.max": "350000 100000", "slurm/cpu.max": "800000 100000"})
    assert (processes.available_cores(), processes.physical_cores()) == (3, 3)
    assert processes.memory_limit() == 5000


def test_version_1_groups_in_a_container_that_sees_its_own_as_the_root(machine):
    machine({"own": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a"})
    machine({"memory/memory.limit_in_bytes": 7000, "cpu/cpu.cfs_period_us": 100000})
    for quota, cores in ((-1, 12), (50000, 1), (200000, 2)):
        machine({"cpu/cpu.cfs_quota_us": quota})
        assert (processes.available_cores(), processes.memory_limit()) == (cores, 7000)


def test_a_deferred_interrupt_comes_after_the_block_and_spares_children():
    usual, done = signal.signal(signal.SIGINT, signal.default_int_handler), []
    child = "import os, signal; os.kill(os.getpid(), signal.SIGINT); print('alive')"
    try:
        with pytest.raises(KeyboardInterrupt), processes.interrupts_deferred():
            os.kill(os.getpid(), signal.SIGINT)
            done.append(python("-c", child).stdout)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert done == ["alive\n"]
