"""How a run names its tasks: by the original launcher's names, or by the user's files."""

import os
from pathlib import Path
from typing import Any

import mazelab
from mazelab import UsageError
from mazelab_agents.settings import text

Scenario = str | tuple[str, ...]  # one task, or a mix

_FILE_SUFFIXES = (".toml", ".txt")


def is_file(scenario: str) -> bool:
    return scenario.lower().endswith(_FILE_SUFFIXES)


def scores_coverage(scenario: str) -> bool:
    """Without reward, the score is the number of bins visited."""
    return scenario.startswith("noreward") and not is_file(scenario)


def short_name(scenario: str) -> str:
    return Path(scenario).stem if is_file(scenario) else scenario


def checked_scenario(value: Any) -> Scenario:
    if not (isinstance(value, list | tuple) and value):
        return text("scenario", value)
    names = tuple(text("scenario", name) for name in value)
    if len(set(map(short_name, names))) < len(names):
        raise UsageError(f"The tasks of a mix need different names, unlike {', '.join(names)}.")
    return names if len(names) > 1 else names[0]


def canonical_scenario(value: Any) -> Scenario:
    """From what a user gives: any name that `task_id` takes, a file, or several joined by +."""
    given = checked_scenario(value)
    if isinstance(given, str):
        given = (given,) if os.path.isfile(os.path.expanduser(given)) else tuple(given.split("+"))
    return checked_scenario([name if is_file(name) else _launcher_name(name) for name in given])


def _launcher_name(name: str) -> str:
    """Later versions of a task keep their suffix."""
    short = mazelab.task_id(name).removeprefix("MazeLab-").removesuffix("-v0").lower()
    return "sparseplusdoors" if short == "sparsedoors" else short
