"""`mazelab as-lab`."""

import argparse
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import mazelab
from mazelab.cli.main import Runner
from mazelab.errors import UsageError

_SHIM = Path(mazelab.__file__).parent / "lab" / "shim"


def as_lab(parser: argparse.ArgumentParser) -> Runner:
    """Run a command in which `import deepmind_lab` gives MazeLab, in child processes too."""
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: python train.py")
    parser.set_defaults(passes_flags_on=True)
    return _run


def _run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise UsageError("Give a command to run, such as: mazelab as-lab python train.py")
    env = dict(os.environ)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_SHIM), env.get("PYTHONPATH")]))
    # In a venv that is not activated, `python` would otherwise be one that lacks MazeLab.
    if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():
        env["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
    try:
        if sys.platform == "win32":  # Its exec returns to the shell at once.
            return subprocess.call(command, env=env)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # The command would inherit Python's.
        os.execvpe(command[0], command, env)
    except OSError as error:
        hint = f" Try: mazelab as-lab python {command[0]}" if command[0].endswith(".py") else ""
        raise UsageError(f"Cannot run {command[0]!r}: {error.strerror}.{hint}") from None
