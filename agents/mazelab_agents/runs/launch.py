"""The one way to launch runs, here or on Ray: start their learners, and restart any that die."""

import collections
import contextlib
import logging
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle

from mazelab import UsageError, WorkerError
from mazelab_agents import storage
from mazelab_agents.errors import RunInUseError
from mazelab_agents.runs import child
from mazelab_agents.runs.child import Assignment, Child
from mazelab_agents.runs.cluster import Cluster, Needs
from mazelab_agents.team import ALONE, Team

if TYPE_CHECKING:
    from mazelab_agents.runs.folder import RunFolder

log = logging.getLogger(__name__)

FAILURE_FILE = "failure.txt"  # in a run's folder, for `plot` to quote
RETRIES = 3

_POLL_SECONDS = 0.05
_LAST_WORDS_SECONDS = 1.0  # for the learner that caused a failure to be heard
_ERRORS = {child.IN_USE: RunInUseError, child.REFUSED: UsageError, child.FAILED: WorkerError}


class Job(NamedTuple):
    """A run. Each learner calls `work`, which stops at a checkpoint on SIGTERM.

    On Ray, each learner reserves `cpus` (0 is a whole node), `memory` bytes, and perhaps a GPU.
    """

    folder: "RunFolder"
    work: Callable[[Team], Any]
    learners: int = 1
    cpus: int = 1
    wants_gpu: bool = False
    memory: int = 0


def run_job(job: Job, ray_address: str | None = None) -> int:
    """Returns the signal that stopped the job, or 0. A lone local learner runs in this process."""
    if job.learners == 1 and not ray_address:
        with _noting_failure(job):
            return job.work(ALONE)
    with stop_requests() as stop_signal:
        for _, error in launch([job], stop_signal, ray_address, is_quiet=False):
            if error:
                raise error
        return stop_signal()


def launch(
    jobs: Sequence[Job],
    should_stop: Callable[[], object],
    ray_address: str | None = None,
    at_once: int = 1,
    retries: int = RETRIES,
    is_quiet: bool = True,
) -> Iterator[tuple[Job, BaseException | None]]:
    """Yield each job as it ends, with its error. On Ray, as many run at once as there are CPUs."""
    site = Cluster(ray_address, not is_quiet) if ray_address else _ThisMachine(at_once)
    supervisor = _Supervisor(site, should_stop, retries, is_quiet)
    with contextlib.closing(site), ThreadPoolExecutor(site.at_once) as pool:
        try:
            futures = {pool.submit(supervisor.complete, job): job for job in jobs}
            for future in as_completed(futures):
                yield futures[future], future.exception()
        finally:
            supervisor.is_abandoned = True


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


class _ThisMachine:
    """Places learners here, each on the GPU that has the fewest of ours."""

    def __init__(self, at_once: int) -> None:
        self.at_once, self._lock = at_once, threading.Lock()
        gpus: Sequence[str | None] = _list_gpus()
        self._load = collections.Counter(dict.fromkeys(gpus or [None], 0))

    @contextlib.contextmanager
    def place(self, count: int, *_: object) -> Iterator[Sequence[Child]]:
        gpus = []
        with self._lock:
            for _rank in range(count):
                gpus.append(min(self._load, key=self._load.__getitem__))
                self._load[gpus[-1]] += 1
        yield [Child(gpu=gpu) for gpu in gpus]
        with self._lock:
            self._load.subtract(gpus)

    def close(self) -> None:
        pass


class _Supervisor:
    def __init__(
        self,
        site: Cluster | _ThisMachine,
        should_stop: Callable[[], object],
        retries: int,
        is_quiet: bool,
    ) -> None:
        self._site, self._retries, self._is_quiet = site, retries, is_quiet
        self.is_abandoned = False  # Learners are then killed without a checkpoint.
        self._should_stop = lambda: self.is_abandoned or bool(should_stop())

    def complete(self, job: Job) -> None:
        """Restart a job from its checkpoint, until it has died too often without a new one."""
        reached, deaths = None, 0
        while not self._should_stop():
            with _noting_failure(job):
                status, problem = self._attempt(job)
                if status in _ERRORS:
                    raise _ERRORS[status](problem)
                if not status or self._should_stop():
                    return
                before, reached = reached, job.folder.checkpoints()
                deaths = deaths + 1 if reached == before else 1
                if deaths > self._retries:
                    raise WorkerError(f"{problem} Tries since the last checkpoint: {deaths}.")
            log.warning("%s Resuming %s from its last checkpoint.", problem, job.folder.path)

    def _attempt(self, job: Job) -> tuple[int, str]:
        """Returns 0, or the status and the message of the learner that explains the failure."""
        work, needs = cloudpickle.dumps(job.work), Needs(job.cpus, job.wants_gpu, job.memory)
        shown = self._is_quiet, logging.root.hasHandlers()
        with self._site.place(job.learners, needs, self._should_stop) as children:
            if isinstance(self._site, Cluster):
                job.folder.await_release()
            first = Assignment(work, 0, job.learners, "", Path.cwd(), *shown)
            try:
                states = self._watch(children, first)
            finally:
                for each in children:
                    each.close()
        # An error explains more than a death does, and a death more than a lost connection.
        ranked = [
            (status not in _ERRORS, status == child.LOST, rank, status, message)
            for rank, (status, message) in enumerate(states)
            if status
        ]
        if not ranked:
            return 0, ""
        *_, rank, status, message = min(ranked)
        is_refusal = status in (child.IN_USE, child.REFUSED)
        return status, message if is_refusal else f"Learner {rank} failed. {message}"

    def _watch(self, children: Sequence[Any], first: Assignment) -> list[tuple[int | None, str]]:
        """Start the leader, then the others at its port, and wait until all end or one fails."""
        started, states, was_told = children[:1], [], False
        for leader in started:
            leader.start(first)
        while started and not self.is_abandoned:
            states = [each.poll() for each in started]
            if all(status is not None for status, _ in states):
                break
            if any(status for status, _ in states):
                time.sleep(_LAST_WORDS_SECONDS)
                return [each.poll() for each in started]
            if len(started) < len(children) and (port := states[0][1]):
                for rank, each in enumerate(children[1:], start=1):
                    each.start(first._replace(rank=rank, port=port))
                started = children
            if self._should_stop() and not was_told:
                children[0].terminate()
                was_told = True
            time.sleep(_POLL_SECONDS)
        return states


@contextlib.contextmanager
def _noting_failure(job: Job) -> Iterator[None]:
    """Leave the reason for a failure in the run's folder. A refusal makes no folder."""
    note = job.folder.path / FAILURE_FILE
    with contextlib.suppress(OSError):
        note.unlink()
    try:
        yield
    except RunInUseError:
        raise
    except Exception as error:
        if job.folder.path.is_dir() or not isinstance(error, UsageError):
            with contextlib.suppress(OSError):
                storage.write_text(note, f"{child.describe_error(error)}\n")
        raise


def _list_gpus() -> list[str]:
    """This process's GPUs, as CUDA_VISIBLE_DEVICES would name them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return visible.split(",")
    if not shutil.which("nvidia-smi"):
        return []
    lines = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout.splitlines()
    return [str(number) for number in range(sum(line.startswith("GPU ") for line in lines))]
