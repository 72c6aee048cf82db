"""What each env plays next: the tasks of a batch, and what `reset` and `set_next` ask for."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mazelab.env.observations import observation_spaces
from mazelab.env.options import Options, level_number
from mazelab.errors import UsageError
from mazelab.level.plan import Plan
from mazelab.level.textmap import MapLike, is_one_map
from mazelab.support.checks import one_of, whole_number
from mazelab.task.definition import Task
from mazelab.task.load import load_task

RESET_OPTIONS = ("level", "map", "elapsed_steps")


class ResetRequest(NamedTuple):
    """How one env's next episode departs from what its seed alone would give."""

    seed: int | None = None
    level: int | None = None
    plan: Plan | None = None
    elapsed_ticks: int = 0
    task: int | None = None


class TaskSet:
    """The tasks that a batch was made with, and those that were added. They are numbered from 0."""

    def __init__(self, options: Options) -> None:
        self._options, self.spaces = options, observation_spaces(options)
        self.tasks: list[Task] = []
        self.longest = options.tasks[0]  # the task with the longest episodes of its own
        self._numbers: dict[bytes, int] = {}  # by fingerprint
        for task in options.tasks:
            self.check(task)
            self.add(task)
        self.next_tasks = [env % len(self.tasks) for env in range(options.num_envs)]

    def add(self, task: Task) -> None:
        self._numbers.setdefault(task.fingerprint, len(self.tasks))
        self.tasks.append(task)
        self.longest = max(self.longest, task, key=lambda each: each.rules.seconds)

    def check(self, task: Task) -> None:
        """Refuse a task that cannot join this batch."""
        self._options.check_fit(task)
        if task is self._options.tasks[0]:
            return
        for name, box in observation_spaces(self._options, task).items():
            if box.shape != self.spaces[name].shape:
                raise UsageError(
                    f"The observation {name!r} is {self.spaces[name]} in this batch, "
                    f"and {task.name} needs {box}."
                )

    def find(self, given: Any) -> tuple[int, Task]:
        """The number that a task has or would get, and the task. It may be given by its number."""
        if isinstance(given, numbers.Integral):
            number = whole_number("task", given, 0, len(self.tasks) - 1)
            return number, self.tasks[number]
        self.check(task := load_task(given))
        known = self.number_of(task.fingerprint)
        return (len(self.tasks), task) if known is None else (known, self.tasks[known])

    def number_of(self, fingerprint: bytes, likeliest: int = 0) -> int | None:
        if likeliest < len(self.tasks) and self.tasks[likeliest].fingerprint == fingerprint:
            return likeliest
        return self._numbers.get(fingerprint)

    def read_map(self, source: MapLike, task: Task) -> Plan:
        plan = task.read_map(source)
        self.check_size(len(plan.rows[0]), len(plan.rows))
        if plan.thin_walls and "maze_layout" in self.spaces:
            raise UsageError("The observation 'maze_layout' cannot show this map's thin walls.")
        return plan

    def check_size(self, width: int, height: int) -> None:
        inner = height - 2, width - 2
        if (box := self.spaces.get("maze_layout")) and box.shape != inner:
            raise UsageError(
                f"The observation 'maze_layout' is {box.shape}; this map's is {inner}."
            )


def check_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def read_reset_options(
    given: object, seeds: Sequence[int | None], options: Options, tasks: TaskSet, is_vector: bool
) -> dict[int, ResetRequest]:
    """A request for each env that is to be reset. A vector env's options may be lists."""
    count = len(seeds)
    if not isinstance(given, Mapping | None):
        raise UsageError(f"Reset options must be a dict, not {given!r}.")
    if not given:
        return {env: ResetRequest(seed) for env, seed in enumerate(seeds)}
    for key in given:
        one_of("reset option", key, RESET_OPTIONS + ("reset_mask",) * is_vector)

    def for_each_env(key: str) -> Any:
        value: Any = given.get(key)
        is_list = isinstance(value, list | tuple | range) or np.ndim(value) > 0
        if not (is_vector and is_list) or (key == "map" and is_one_map(value)):
            return [value] * count
        if len(value) != count:
            raise UsageError(f"The reset option {key!r} has {len(value)} values for {count} envs.")
        return list(value)

    levels, maps, elapsed = map(for_each_env, RESET_OPTIONS)
    mask = np.asarray(given["reset_mask"]) if "reset_mask" in given else np.ones(count, bool)
    if mask.shape != (count,) or mask.dtype != bool:
        raise UsageError(f"reset_mask must be {count} booleans, not {mask.dtype} {mask.shape}.")

    requests, last_step = {}, options.step_limit(tasks.longest) - 1
    plans: dict[tuple[int, int], Plan] = {}  # A map that many envs share is read once for a task.
    for env in np.flatnonzero(mask).tolist():
        key = id(maps[env]), tasks.next_tasks[env]
        if maps[env] is not None and key not in plans:
            plans[key] = tasks.read_map(maps[env], tasks.tasks[key[1]])
        level = None if levels[env] is None else level_number(levels[env])
        steps = 0 if elapsed[env] is None else elapsed[env]
        ticks = whole_number("elapsed_steps", steps, 0, last_step) * options.action_repeat
        requests[env] = ResetRequest(seeds[env], level, plans.get(key), ticks)
    return requests
