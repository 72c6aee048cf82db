"""One learner in a fresh process that ends with its parent.

Unlike multiprocessing's, it does not import the user's script again, which so needs no guard.
"""

import contextlib
import functools
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

import cloudpickle

from mazelab import MazeLabError, UsageError, WorkerError
from mazelab_agents import storage
from mazelab_agents.errors import RunInUseError
from mazelab_agents.runs.mpi import LOOPBACK, MpiTeam, mpi_environment
from mazelab_agents.team import ALONE, Team

# A learner's exit status tells the kind of its error. Only after the last is it worth restarting.
IN_USE, REFUSED, FAILED, LOST = 3, 2, 1, 75
_STATUSES = {RunInUseError: IN_USE, UsageError: REFUSED, WorkerError: LOST, OSError: LOST}

_GRACE_SECONDS = 20  # for an orphan to reach a checkpoint
_MAIN = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


class Assignment(NamedTuple):
    """What one learner is to do. It travels to the learner's node, where `work` is unpickled."""

    work: bytes  # a function of the team
    rank: int
    size: int
    port: str  # the leader's
    current_folder: Path
    is_quiet: bool  # Its output is not shown.
    is_verbose: bool  # Its log is shown, and not only its warnings.


class Child:
    """`gpu` is the learner's CUDA_VISIBLE_DEVICES, or None to inherit that."""

    def __init__(self, host: str = LOOPBACK, gpu: str | None = None) -> None:
        self._host, self._gpu = host, gpu
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, assignment: Assignment) -> None:
        variables = mpi_environment(self._host) if assignment.size > 1 else dict(os.environ)
        if self._gpu is not None:
            variables["CUDA_VISIBLE_DEVICES"] = self._gpu
        self._folder = tempfile.TemporaryDirectory()
        with open(Path(self._folder.name, "output"), "ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _MAIN, self._folder.name, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=output if assignment.is_quiet else None,
                stderr=output if assignment.is_quiet else None,
                env=variables,
                start_new_session=True,  # It then hears of Ctrl-C once, from us.
            )
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            cloudpickle.dump(assignment, self._process.stdin)
            self._process.stdin.flush()

    def poll(self) -> tuple[int | None, str]:
        """None and the port that it has opened, if any; or its exit status and what went wrong."""
        assert self._process
        if (status := self._process.poll()) is None:
            return None, self._read("port")
        if status < 0:
            return status, f"It was ended by signal {-status} ({signal.strsignal(-status)})."
        last_line = self._read("output").rpartition("\n")[2]
        return status, self._read("error") or f"It ended with status {status}. {last_line}".strip()

    def terminate(self) -> None:
        """Ask it to stop at a checkpoint."""
        assert self._process
        self._process.terminate()

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._folder.cleanup()

    def _read(self, name: str) -> str:
        path = Path(self._folder.name, name)
        return path.read_text("utf-8", "replace").strip() if path.exists() else ""


def serve() -> None:
    folder = Path(sys.argv[1])
    abort = functools.partial(_abort, folder)
    try:
        assignment: Assignment = cloudpickle.load(sys.stdin.buffer)
        threading.Thread(target=_follow_parent, daemon=True).start()
        with contextlib.suppress(OSError):  # Only relative paths in the settings need it.
            os.chdir(assignment.current_folder)
        if assignment.is_verbose or assignment.rank:  # The others would repeat the leader's log.
            handler = logging.StreamHandler()
            handler.setLevel(logging.ERROR if assignment.rank else logging.INFO)
            logging.basicConfig(format="%(message)s", handlers=[handler])
        team = _join_team(assignment, folder, abort) if assignment.size > 1 else ALONE
        cloudpickle.loads(assignment.work)(team)
        team.wait_for_all()
    except Exception as error:
        if not isinstance(error, MazeLabError | OSError):
            traceback.print_exc()
        abort(error)


def _join_team(own: Assignment, folder: Path, abort: Callable[[Exception], NoReturn]) -> Team:
    team = MpiTeam(own.rank, own.size, abort)
    storage.write_text(folder / "port", port := own.port or team.open_port())
    team.join(port)
    return team


def _abort(folder: Path, error: Exception) -> NoReturn:
    storage.write_text(folder / "error", describe_error(error))
    sys.stdout.flush()
    os._exit(next((n for kind, n in _STATUSES.items() if isinstance(error, kind)), FAILED))


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, MazeLabError | OSError) else repr(error)


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # It returns when the parent has gone.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)
