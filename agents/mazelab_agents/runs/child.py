"""A function in a fresh process that ends with its parent.

Unlike multiprocessing's, it does not import the user's script again, which so needs no guard.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

import cloudpickle

from mazelab import MazeLabError, UsageError

USAGE_STATUS = 2  # Trying again would fail in the same way.

_GRACE_SECONDS = 20  # for an orphan to reach a checkpoint
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Child:
    def __init__(self, function: Callable[..., object], *arguments: Any) -> None:
        job = cloudpickle.dumps((function, arguments))
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own, it hears of Ctrl-C once, from us.
        self.process = subprocess.Popen(
            [sys.executable, "-c", _MAIN, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(job)
            self.process.stdin.flush()

    def close(self) -> str:
        """Wait for its end, and return the last line that it wrote."""
        self.process.wait()
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        with self._output:
            self._output.seek(0)
            return self._output.read().decode(errors="replace").strip().rpartition("\n")[2]


def serve() -> None:
    function, arguments = cloudpickle.load(sys.stdin.buffer)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        function(*arguments)
    except (MazeLabError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(USAGE_STATUS if isinstance(error, UsageError) else 1)


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # It returns when the parent has gone.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)
