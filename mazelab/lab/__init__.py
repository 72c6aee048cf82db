"""DeepMind Lab's Python module, played by MazeLab. docs/lab.md says what differs."""

from mazelab.lab.environment import LISTABLE, READ_WRITABLE, READABLE, WRITABLE, Lab

__all__ = [
    "LISTABLE",
    "READABLE",
    "READ_WRITABLE",
    "WRITABLE",
    "Lab",
    "runfiles_path",
    "set_runfiles_path",
    "version",
]

_runfiles_path = "."


def version() -> str:
    """Of the interface."""
    return "1.0"


def runfiles_path() -> str:
    return _runfiles_path


def set_runfiles_path(path: str) -> None:
    """Only kept for `runfiles_path`, since MazeLab has no assets to find."""
    global _runfiles_path
    _runfiles_path = path
