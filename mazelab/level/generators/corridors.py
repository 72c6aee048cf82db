"""The generator of TECO's videos: corridors carved depth-first, with some walls knocked out."""

from typing import Self

from pydantic import Field, model_validator

from mazelab.errors import UsageError
from mazelab.level.plan import MAX_SIDE, Place, Plan, beside
from mazelab.level.rng import StableRandom
from mazelab.support.schema import Schema

_SPAWN_DISTANCE = 5  # Spawns are more moves than this from one random cell, where any cell is.
_ROOM_THEMES = range(1, 21)


class Corridors(Schema):
    """A task file's `[level]` table with `kind = "corridors"`."""

    width: int = Field(9, ge=5, le=MAX_SIDE)
    height: int = Field(9, ge=5, le=MAX_SIDE)
    openings: float = Field(0.15, ge=0, le=1)  # the chance that each inner wall is knocked out

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("width", "height"):
            if getattr(self, name) % 2 == 0:
                raise UsageError(f"level.{name} must be odd, not {getattr(self, name)}.")
        return self

    def plan(self, seed: int) -> Plan:
        rng = StableRandom(seed)
        inside = [(r, c) for r in range(1, self.height - 1) for c in range(1, self.width - 1)]
        corridors = _carve([(r, c) for r, c in inside if r % 2 and c % 2], rng)
        floor = corridors | {place for place in inside if rng.uniform() < self.openings}
        # An opening that no corridor reaches has no distance, and so stays a wall.
        distances = _measure(floor, rng.choice(sorted(corridors)))
        nearest_spawn = min(_SPAWN_DISTANCE + 1, max(distances.values()))
        marks = {place: "P" if far >= nearest_spawn else " " for place, far in distances.items()}

        rows, columns = range(self.height), range(self.width)
        themes = zip(rng.sample(_ROOM_THEMES, 4), rng.sample(_ROOM_THEMES, 4), strict=True)
        return Plan(
            ["".join(marks.get((r, c), "*") for c in columns) for r in rows],
            ["".join(self._quadrant(r, c) for c in columns) for r in rows],
            themes=dict(zip("ABCD", themes, strict=True)),
        )

    def _quadrant(self, row: int, column: int) -> str:
        return "ABCD"[2 * (row > self.height // 2) + (column > self.width // 2)]


def _carve(nodes: list[Place], rng: StableRandom) -> set[Place]:
    """A random depth-first tree over nodes that are two cells apart."""
    trail = [rng.choice(nodes)]
    floor, unseen = set(trail), set(nodes) - set(trail)
    while trail:
        row, column = trail[-1]
        ways = [((r, c), (2 * r - row, 2 * c - column)) for r, c in beside(trail[-1])]
        if ways := [way for way in ways if way[1] in unseen]:
            between, node = rng.choice(ways)
            floor |= {between, node}
            unseen.remove(node)
            trail.append(node)
        else:
            trail.pop()
    return floor


def _measure(floor: set[Place], start: Place) -> dict[Place, int]:
    distances, frontier = {start: 0}, [start]
    for here in frontier:
        for place in beside(here):
            if place in floor and place not in distances:
                distances[place] = distances[here] + 1
                frontier.append(place)
    return distances
