"""`mazelab as-lab` and `mazelab as-memory-maze`."""

import argparse
import functools
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import mazelab
from mazelab.cli.main import Runner
from mazelab.errors import UsageError


def as_lab(parser: argparse.ArgumentParser) -> Runner:
    """Run a command in which `import deepmind_lab` gives MazeLab, in child processes too."""
    return _add_command(parser, "lab")


def as_memory_maze(parser: argparse.ArgumentParser) -> Runner:
    """Run a command in which `import memory_maze` gives MazeLab, in child processes too."""
    return _add_command(parser, "memory_maze")


def _add_command(parser: argparse.ArgumentParser, package: str) -> Runner:
    """The folder `shim` of this package of MazeLab's holds a package with the original's name."""
    parser.add_argument("command", nargs=argparse.REMAINDER, help="such as: python train.py")
    parser.set_defaults(passes_flags_on=True)
    return functools.partial(_run, parser.prog, Path(mazelab.__file__).parent / package / "shim")


def _run(program: str, shim: Path, args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise UsageError(f"Give a command to run, such as: {program} python train.py")
    env = dict(os.environ)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(shim), env.get("PYTHONPATH")]))
    # In a venv that is not activated, `python` would otherwise be one that lacks MazeLab.
    if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():
        env["PATH"] = os.pathsep.join([scripts, *os.get_exec_path()])
    try:
        if sys.platform == "win32":  # Its exec returns to the shell at once.
            return subprocess.call(command, env=env)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # The command would inherit Python's.
        os.execvpe(command[0], command, env)
    except OSError as error:
        hint = f" Try: {program} python {command[0]}" if command[0].endswith(".py") else ""
        raise UsageError(f"Cannot run {command[0]!r}: {error.strerror}.{hint}") from None
