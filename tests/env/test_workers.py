"""Each failure is really caused."""

import contextlib
import logging
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

import psutil
import pytest
from numba.core import compiler_lock

from helpers import carry_on, make_vec, play, python, wait_until
from mazelab import UsageError, WorkerError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and /dev/shm"),
]


def workers():
    children = [child for child in multiprocessing.active_children() if "mazelab" in child.name]
    return sorted(children, key=lambda child: child.name)


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (signal.SIGKILL, "was killed by SIGKILL"),
        (signal.SIGSTOP, "stopped answering"),
    ],
)
def test_a_lost_worker_is_named_with_its_levels(number, message):
    with make_vec(num_workers=2, worker_timeout=2, num_levels=1) as envs:
        envs.reset(seed=0, options={"level": [0, 0, 12, 13]})
        time.sleep(0.3)  # Let it finish compiling ahead.
        os.kill(workers()[1].pid, number)
        with pytest.raises(WorkerError, match=f"Worker 1 {message} on level 12, 13"):
            play(envs, 3)
        assert not workers()
        with pytest.raises(WorkerError, match="make a new env"):
            envs.step([0] * 4)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            lambda: 1 / 0,
            "(?s)Worker 0 failed while compiling level 77.*Traceback.*ZeroDivisionError",
        ),
        (lambda: time.sleep(600), "Worker 0 stopped answering while compiling level 77"),
        (lambda: os._exit(3), "Worker 0 exited with status 3 while compiling level 77"),
    ],
)
def test_a_failing_generator_is_named_with_its_level(fault, message):
    options = {"generator": lambda seed: fault() if seed == 77 else "PG\n", "worker_timeout": 2}
    with (
        make_vec("Custom", 2, num_workers=1, **options) as envs,
        pytest.raises(WorkerError, match=message),
    ):
        envs.reset(options={"level": [0, 77]})
    assert not workers()


def test_slow_progress_is_not_a_hang():
    options = {"generator": lambda seed: time.sleep(0.3) or "PG\n", "worker_timeout": 1.5}
    with make_vec("Custom", 8, num_workers=1, **options) as envs:
        assert envs.reset(options={"level": range(8)})[1]["level"].tolist() == list(range(8))


def test_compiling_a_kernel_is_not_a_hang():
    def compile_slowly(seed):
        with compiler_lock.global_compiler_lock:
            time.sleep(1.5 * (seed == 3))
        return "PG\n"

    with make_vec("Custom", 1, num_workers=1, generator=compile_slowly, worker_timeout=0.5) as envs:
        assert envs.reset(seed=0, options={"level": 3})[1]["level"] == 3


def test_workers_outlive_a_sigterm_and_a_forks_frames_stay_its_own():
    with make_vec(num_workers=1) as envs:
        frames = envs.reset(seed=0)[0]
        os.kill(workers()[0].pid, signal.SIGTERM)
        expected, (reader, writer) = frames.copy(), os.pipe()
        if not (child := os.fork()):
            os.read(reader, 1)
            os._exit(int((frames != expected).any()))
        del frames
        try:
            carry_on(envs, 3)
        finally:
            os.write(writer, b"!")
        assert os.waitpid(child, 0)[1] == 0


def test_too_little_shared_memory_is_explained(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=200_000))
    with pytest.raises(UsageError, match=r"0\.3 MB of shared memory.*--shm-size"):
        make_vec(num_workers=1)


def test_log_records_arrive_whole_and_tagged(caplog):
    def chatty(seed):
        if seed < 2:
            logging.getLogger("mine").info("level %d: %s", seed, "x" * 200_000)
            logging.getLogger("mine").debug("too quiet")
        return "PG\n"

    caplog.set_level(logging.INFO, "mine")
    with make_vec("Custom", 2, num_workers=2, generator=chatty) as envs:
        envs.reset(seed=0, options={"level": [0, 1]})
    mine = sorted(record.getMessage() for record in caplog.records if record.name == "mine")
    assert mine == [f"[worker {n}] level {n}: {'x' * 200_000}" for n in (0, 1)]


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import gymnasium, mazelab\ngymnasium.make_vec('MazeLab-Sparse-v0', 2, num_workers=1)"
    )
    assert "workers needs `if __name__" in python(script, check=False).stderr


PARENT = """
import gymnasium, mazelab, sys
envs = gymnasium.make_vec("MazeLab-Sparse-v0", 64, num_workers=2, cache_dir=False)
envs.reset()
print("ready", flush=True)
if sys.argv[1] == "exception":
    input()
    raise RuntimeError
while True:
    envs.step(envs.action_space.sample())
"""


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("ending", ["ctrl-c", "exception", "killed"])
def test_however_the_parent_ends_nothing_is_left(ending):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", PARENT, ending]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command, text=True, start_new_session=True, **pipes, **interruptible
    ) as parent:
        assert parent.stdout.readline() == "ready\n"
        children = psutil.Process(parent.pid).children(recursive=True)
        mapped = {
            m.path.removesuffix(" (deleted)") for m in psutil.Process(parent.pid).memory_maps()
        }
        shared = [Path(path) for path in mapped if "/dev/shm/" in path or "/pym-" in path]
        if ending == "ctrl-c":
            os.killpg(parent.pid, signal.SIGINT)
        elif ending == "killed":
            parent.kill()
        errors = parent.communicate("\n", timeout=60)[1]
    assert len(children) >= 2 and shared
    wait_until(lambda: all(map(is_gone, children)), seconds=20)
    assert not any(path.exists() for path in shared)
    assert errors.count("Traceback") == (ending != "killed")


def test_a_forgotten_env_takes_its_workers_with_it():
    envs = make_vec(num_workers=1).thing
    assert workers()
    del envs
    assert not workers()
