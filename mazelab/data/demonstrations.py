"""Saved demonstrations as a dataset's episodes: which files, and how each of them began."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mazelab.data.player import Start
from mazelab.env.action_files import Demonstration, parse_action_set, read_demonstration
from mazelab.env.options import Options, level_number
from mazelab.errors import UsageError
from mazelab.sim.simulation import Simulation
from mazelab.support.checks import whole_number
from mazelab.task.definition import Task


def read_demonstrations(names: Sequence[str | os.PathLike[str]]) -> list[Demonstration]:
    """Read these action files, and those in these folders."""
    files = []
    for path in (Path(name).expanduser() for name in names):
        inside = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
        files += [file for file in inside if file.name not in ("Thumbs.db", "desktop.ini")]
    if not files:
        raise UsageError(f"There are no action files in {[str(name) for name in names]!r:.80}.")
    return [read_demonstration(file) for file in files]


def split_of(demonstration: Demonstration) -> str:
    return str(demonstration.header.get("split", "train"))


def select(given: list[Demonstration], split: str | None, task: Task) -> list[Demonstration]:
    """The demonstrations of this split. Without a split, they must all have the same one."""
    for each in given:
        each.check_task(task)
    chosen = [each for each in given if split in (None, split_of(each))]
    if not chosen:
        raise UsageError(f"None of the demonstrations was recorded on the {split} split.")
    for each in chosen:
        pair = f"{chosen[0].path} and {each.path}"
        if split_of(each) != split_of(chosen[0]):
            raise UsageError(f"{pair} differ in their split. Choose one with split=.")
        if each.header.get("action_set") != chosen[0].header.get("action_set"):
            raise UsageError(f"{pair} differ in their action_set.")
    return chosen


def env_options_of(demonstration: Demonstration) -> dict[str, Any]:
    action_set = demonstration.header.get("action_set")
    return {} if action_set is None else {"action_set": parse_action_set(str(action_set))}


def start_of(demonstration: Demonstration, options: Options) -> Start:
    header = demonstration.header
    try:
        seed = whole_number("seed", header.get("seed", 0), 0)
        if "level" in header:
            return Start(seed, level_number(header["level"]))
    except UsageError as error:
        raise UsageError(f"{demonstration.path}: {error}") from None
    simulation = Simulation(1, 1)  # Without a level, the seed draws one as it does in an env.
    simulation.seed(0, seed % (1 << 64))
    listed = np.array(options.levels, np.int64)
    return Start(seed, simulation.upcoming_levels(np.arange(1), options.pool, listed)[0][1])


def check(demonstration: Demonstration, options: Options, steps: int | None) -> None:
    """Refuse now what would otherwise fail only when its episode is made."""
    start_of(demonstration, options)
    length = len(demonstration.action_numbers(options.action_set.names))
    if length < (steps or 0):
        raise UsageError(f"{demonstration.path} has {length} actions, fewer than {steps} steps.")
