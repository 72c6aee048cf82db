"""A task: where its levels come from, its rules and objects, and the frames that it expects."""

import functools
import hashlib
import json
import math
from typing import Any

from mazelab.level.generators.maze import Maze
from mazelab.level.plan import DOOR_STYLES, Plan
from mazelab.level.source import BuiltInGenerator, FixedMap, Generator, UserGenerator, family_of
from mazelab.level.textmap import Legend, MapLike, load_map
from mazelab.scene import SHAPES
from mazelab.sim.ruleset import FIRST_OWN_NAME, Ruleset
from mazelab.sim.state import ticks_in
from mazelab.task.compile import count_of, list_sprites
from mazelab.task.playable import check_on_map
from mazelab.task.schema import Object, TaskFile

UNNAMED = "a task given as a dict"

Table = dict[str, Any]  # as TOML is read


class Task(TaskFile):
    """A task file's keys, and what follows from them. `load_task` makes one."""

    name: str  # its id or its file, as a command line would give it
    id: str | None  # of a built-in task
    table: Table  # what it was read from, with its files' contents in place of their names
    generator: Generator
    ruleset: Ruleset

    __eq__, __hash__ = object.__eq__, object.__hash__  # Compare fingerprints instead.

    def __repr__(self) -> str:
        return f"<Task {self.name}>"

    @property
    def label(self) -> str:
        return self.description if self.name == UNNAMED and self.description else self.name

    @property
    def steps(self) -> int:
        """In an episode, with the task's own options."""
        return math.ceil(ticks_in(self.rules.seconds) / self.action_repeat)

    @property
    def size(self) -> tuple[int, int] | None:
        """Its levels' width and height in cells, with the outer wall; None if they may vary."""
        if isinstance(self.generator, UserGenerator):
            return None
        if isinstance(self.generator, Maze):
            return self.generator.width, self.generator.height
        rows = self.generator.plan(0).rows
        return len(rows[0]), len(rows)

    @property
    def is_symmetric(self) -> bool:
        """Whether the mirror image of any episode is known to be about as likely as the episode."""
        return self.id is not None and isinstance(self.generator, BuiltInGenerator)

    @property
    def has_thin_walls(self) -> bool:
        """Whether some walls are no cells: they stand between cells, or anywhere."""
        is_thin_map = isinstance(self.generator, FixedMap) and self.generator.drawn.thin_walls
        return bool(is_thin_map or self.ruleset.rules["wall_count"][0])

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """By an entity's `name`, which is also its bit in what a step touched. Some are unused."""
        return (*SHAPES, *[""] * (FIRST_OWN_NAME - len(SHAPES)), *self.ruleset.object_names)

    @property
    def targets(self) -> dict[int, tuple[int, int, int]]:
        """The kind and the colour of each object that can be cued."""
        return {n: each.colour[0] for n, each in enumerate(self.objects.values()) if each.target}

    def read_map(self, source: MapLike) -> Plan:
        """A map for one episode, if this task can be played on it."""
        check = functools.partial(check_on_map, self.ruleset)
        return load_map(source, Legend(self.marks), check)

    @functools.cached_property
    def fingerprint(self) -> bytes:
        """Identifies the levels, rules and objects.

        Snapshots hold it, so its form is fixed. Keys that keep their defaults are left out.
        """
        parts = [family_of(self.generator), self.rules.model_dump(exclude_defaults=True)]
        parts += [self._describe(key, each) for key, each in self.objects.items()]
        parts += filter(None, [self.spawn.model_dump(exclude_defaults=True)])
        text = json.dumps(parts, sort_keys=True, default=bytes.hex)
        return hashlib.blake2b(text.encode(), digest_size=8).digest()

    def _describe(self, key: str, each: Object) -> Table:
        first, *other_sprites = list_sprites(self, each)
        described = each.model_dump(exclude_defaults=True, exclude=_DESCRIBED_APART)
        described |= {"mark": key, "name": each.name or key, "sprite": first}
        described |= {"is_visible": each.visible, "reach": each.reach, "reward": each.reward}
        unusual = {
            "touch": each.usual_touch,
            "other_sprites": other_sprites,
            "unlocks": each.unlocks and DOOR_STYLES.index(each.unlocks),
            "is_target": each.target,
            "count": count_of(key, each, isinstance(self.generator, BuiltInGenerator)),
            "is_drawn": each.at and each.count is not None,
        }
        return described | {name: value for name, value in unusual.items() if value}


_DESCRIBED_APART = {"shape", "picture", "colour", "size", "lift", "visible"}
_DESCRIBED_APART |= {"unlocks", "target", "count"}
