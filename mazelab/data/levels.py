"""Which level each episode plays, so that no evaluation episode has a training floor plan.

A hash of its walls puts every floor plan on one side or the other, for any count and any seed.
"""

import contextlib
import hashlib
import itertools
import logging

import numpy as np

from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.level import layout
from mazelab.level.layout import Level
from mazelab.level.source import LevelSource
from mazelab.level.store.supply import LevelSupply

log = logging.getLogger(__name__)

_HELD_OUT_ONE_IN = 8
_SURVEYED = 32  # levels
_MAX_DRAWS = 2000


def stable_hash(*parts: object) -> int:
    """63 bits that are the same on every machine. The parts are Python's numbers, text or bytes."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def floor_plan(level: Level) -> bytes:
    """Where a level's walls are. A doorway counts as floor."""
    cells = layout.sections(level)[0]
    kinds = cells & layout.KIND_MASK
    thin_walls = np.where(kinds == layout.FLOOR, cells >> layout.EDGE_SHIFT & 15, 0)
    walls = np.where(kinds == layout.WALL, 16, thin_walls).astype(np.uint8)
    return bytes(cells.shape) + walls.tobytes()


def new_supply(options: Options) -> LevelSupply:
    supply = LevelSupply(options.cache_dir)
    supply.add_source(0, options.level_source())
    return supply


class LevelChooser:
    """Draws levels for an episode until one has a floor plan that belongs to the split."""

    def __init__(self, options: Options, seed: int) -> None:
        self._options, self._seed = options, seed
        self._salt = None if options.levels else _find_salt(options)
        with contextlib.closing(new_supply(options)) as supply:
            self.choose(0, supply)  # Too small a pool of levels is refused at once.

    def choose(self, index: int, supply: LevelSupply) -> tuple[int, Level]:
        """The number of this episode's level, and the level."""
        options, rejected = self._options, set()
        for draw in range(_MAX_DRAWS):
            if options.levels:
                number = options.levels[index % len(options.levels)]
            else:
                number = stable_hash("level", self._seed, index, draw) % options.pool
            if number in rejected:
                continue
            (level,) = supply.take([(0, number)])
            if self._salt is None or (
                _is_held_out(floor_plan(level), self._salt) == (options.split != "train")
            ):
                return number, level
            rejected.add(number)
        raise UsageError(
            f"None of the {options.split} levels that were drawn has a floor plan of that split's "
            "own. Raise num_levels, or name the levels to play with levels=."
        )


def _find_salt(options: Options) -> int | None:
    """The first hash that leaves some plans on each side, however few plans a task has."""
    task = options.tasks[0]
    source = LevelSource(task.generator, "train")
    plans = [floor_plan(source.build(number)) for number in range(_SURVEYED)]
    if len(set(plans)) == 1:
        if options.split != "train":
            log.warning(
                "%s has a single floor plan, so its evaluation episodes differ from its training "
                "episodes in everything but that.",
                task.label,
            )
        return None
    # Level 0 stays in training, so that num_levels=1 has a level to play.
    return next(
        salt
        for salt in itertools.count()
        if not _is_held_out(plans[0], salt) and any(_is_held_out(plan, salt) for plan in plans)
    )


def _is_held_out(plan: bytes, salt: int) -> bool:
    return stable_hash(salt, plan) % _HELD_OUT_ONE_IN == 0
