"""The tasks that a batch plays: those that it was made with, and those that were added."""

import numbers
from typing import Any

import numpy as np

from mazelab.env.options import Options
from mazelab.env.spaces import observation_boxes
from mazelab.errors import UsageError
from mazelab.level.plan import Plan
from mazelab.level.textmap import MapLike
from mazelab.support.checks import whole_number
from mazelab.task.definition import Task
from mazelab.task.load import load_task


class Mix:
    def __init__(self, options: Options, count: int) -> None:
        self._options, self._boxes = options, observation_boxes(options)
        for task in options.tasks[1:]:
            self.check(task)
        self.tasks = list(options.tasks)
        self.next_tasks = [env % len(self.tasks) for env in range(count)]

    def check(self, task: Task) -> None:
        self._options.check_fit(task)
        for name, box in observation_boxes(self._options, task).items():
            if box != self._boxes[name]:
                raise UsageError(
                    f"The observation {name!r} is {self._boxes[name]} in this batch, "
                    f"and {task.name} needs {box}."
                )

    def find(self, given: Any) -> Task:
        """A task that fits this batch, given as for `task=` or by its place among `tasks`."""
        if isinstance(given, numbers.Integral):
            return self.tasks[whole_number("task", given, 0, len(self.tasks) - 1)]
        task = load_task(given)
        if (known := self.number_of(task.fingerprint)) is None:
            self.check(task)
            return task
        self._options.check_fit(task)
        return self.tasks[known]

    def place_of(self, task: Task) -> int:
        """Where a task that `find` returned is among `tasks`, or would go."""
        return next((n for n, known in enumerate(self.tasks) if known is task), len(self.tasks))

    def number_of(self, fingerprint: bytes, likeliest: int = 0) -> int | None:
        found = [n for n, task in enumerate(self.tasks) if task.fingerprint == fingerprint]
        return likeliest if likeliest in found else next(iter(found), None)

    def read_map(self, source: MapLike, task: Task) -> Plan:
        plan = task.read_map(source)
        self.check_size(len(plan.rows[0]), len(plan.rows))
        return plan

    def check_size(self, width: int, height: int) -> None:
        inner = height - 2, width - 2
        if (box := self._boxes.get("maze_layout")) and box.shape != inner:
            raise UsageError(
                f"The observation 'maze_layout' is {box.shape}; this map's is {inner}."
            )

    def touched(self, task: int, words: np.ndarray) -> str:
        """The names of what a step touched, from the bits that it reported."""
        bits = int(words[0]) | int(words[1]) << 64
        return ",".join(name for bit, name in enumerate(self.tasks[task].names) if bits >> bit & 1)
