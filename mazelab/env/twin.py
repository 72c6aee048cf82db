"""A single env that stands in for one env of a batch at a time."""

import dataclasses

from mazelab.env.options import Options
from mazelab.env.single import MazeEnv
from mazelab.env.snapshot import Saved
from mazelab.task.definition import Task


class Twin(MazeEnv):
    def __init__(self, options: Options) -> None:
        mode = None if options.render_mode == "human" else options.render_mode
        self._make(dataclasses.replace(options, render_mode=mode))

    def adopt(self, saved: Saved) -> None:
        self._restore([(0, saved)])
        self._has_started = True
        self._outcome()

    def captured(self) -> tuple[Saved, list[Task]]:
        return self._batch.capture([0])[0], self._mix.tasks
