"""A task: levels, rules, objects, a scene, and the actions and frames that it expects."""

import dataclasses
import functools
import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Any

from mazelab.level.generators.maze import Maze
from mazelab.level.source import Generator, family_of
from mazelab.scene import Scene
from mazelab.sim.actions import ActionSet, read_action_set
from mazelab.sim.rules.table import Object, Rules, ticks_in

UNNAMED = "a task given as a dict"

Table = dict[str, Any]  # as `tomllib` returns it


@dataclass(frozen=True)
class Task:
    generator: Generator = field(default_factory=Maze)
    rules: Rules = field(default_factory=Rules)
    objects: tuple[Object, ...] = ()
    scene: Scene = field(default_factory=Scene)

    # Defaults for the env options of the same names.
    action_set: ActionSet = field(default_factory=lambda: read_action_set("default"))
    action_repeat: int = 4
    width: int = 84
    height: int = 84

    description: str = ""
    scenario: str = ""  # its name in the episodic-curiosity launcher
    original: str = ""  # the DeepMind Lab level that it is
    name: str = UNNAMED  # its id or its file, as a command line would give it
    table: Table = field(default_factory=dict)  # what it was read from, with its files' contents

    @property
    def label(self) -> str:
        return self.description if self.name == UNNAMED and self.description else self.name

    @property
    def steps(self) -> int:
        """In an episode, with the task's own options."""
        return math.ceil(ticks_in(self.rules.seconds) / self.action_repeat)

    @property
    def marks(self) -> str:
        return "".join(each.mark for each in self.objects)

    @property
    def targets(self) -> list[int]:
        return [number for number, each in enumerate(self.objects) if each.is_target]

    @functools.cached_property
    def fingerprint(self) -> bytes:
        """Identifies the levels, rules and objects. Defaults are left out, so more can be added."""
        parts = [family_of(self.generator), _unusual(self.rules), *map(_unusual, self.objects)]
        text = json.dumps(parts, sort_keys=True, default=bytes.hex)
        return hashlib.blake2b(text.encode(), digest_size=8).digest()


def _unusual(settings: Rules | Object) -> Table:
    fields = dataclasses.fields(settings)
    return {f.name: value for f in fields if (value := getattr(settings, f.name)) != f.default}
