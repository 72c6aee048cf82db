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
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from mazelab import MazeLabError, UsageError

USAGE_STATUS = 2  # Trying again would fail in the same way.

_GRACE_SECONDS = 20  # for an orphan to reach a checkpoint
_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Child:
    """A quiet one keeps its output to itself."""

    def __init__(self, function: Callable[..., object], *arguments: Any, is_quiet: bool) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._words = Path(self._folder.name, "words")
        job = cloudpickle.dumps((function, arguments, self._words))
        with open(self._words, "ab") as words:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _MAIN, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=words if is_quiet else None,
                stderr=words if is_quiet else None,
                start_new_session=True,  # So it hears of Ctrl-C once, from us.
            )
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(job)
            self.process.stdin.flush()

    def close(self) -> str:
        """Wait for its end, and return its error's message, or a quiet one's last line."""
        self.process.wait()
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        with self._folder:
            return self._words.read_text("utf-8", "replace").strip().rpartition("\n")[2]


def serve() -> None:
    function, arguments, words = cloudpickle.load(sys.stdin.buffer)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        function(*arguments)
    except Exception as error:
        is_ours = isinstance(error, MazeLabError | OSError)
        if not is_ours:
            traceback.print_exc()
        message = str(error) if is_ours else repr(error)
        words.write_text(message.replace("\n", " "), "utf-8", "backslashreplace")
        sys.exit(USAGE_STATUS if isinstance(error, UsageError) else 1)


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # It returns when the parent has gone.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)
