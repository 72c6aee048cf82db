"""The keys-and-doors generator: nine fenced rooms, and locks between spawn and goal."""

import itertools

from pydantic import Field

from mazelab.level.plan import FENCE, KEY, KEY_STYLES, Item, Lock, Place, Plan, centre
from mazelab.level.rng import StableRandom
from mazelab.support.schema import Schema

_LOCK_STYLES = range(1, 6)  # The first five colours: another must not change these levels.
_ROOMS = list(itertools.product(range(3), range(3)))


class Puzzle(Schema):
    """A task file's `[level]` table with `kind = "puzzle"`."""

    room_size: int = Field(3, ge=2, le=15)
    max_locks: int = Field(3, ge=1, le=len(_LOCK_STYLES) - 1)
    side_rooms: int = Field(2, ge=0, le=4)

    def plan(self, seed: int) -> Plan:
        rng = StableRandom(seed)
        yard = _Yard(self.room_size, rng)
        route = _route(rng, rooms=rng.between(1, self.max_locks) + 1)
        *colours, spare = rng.sample(_LOCK_STYLES, len(route))
        yard.mark(route[0], "P")
        yard.mark(route[-1], "G")
        for (room, following), colour in zip(itertools.pairwise(route), colours, strict=True):
            yard.add_key(room, colour)
            yard.add_door(room, following, Lock(colour))

        # Off the route, a trap takes the key that the route needs; a decoy's key is out of reach.
        taken = set(route)
        for _ in range(self.side_rooms):
            stage = rng.below(len(colours))
            if free := [room for room in _beside(route[stage]) if room not in taken]:
                taken.add(room := rng.choice(free))
                colour = rng.choice([colours[stage], spare])
                yard.add_door(route[stage], room, Lock(colour, is_trap=True))
                yard.add_key(room, spare)
        return yard.plan()


def _beside(room: Place) -> list[Place]:
    return [other for other in _ROOMS if abs(other[0] - room[0]) + abs(other[1] - room[1]) == 1]


def _route(rng: StableRandom, rooms: int) -> list[Place]:
    route: list[Place] = []
    while len(route) < rooms:
        ways = [room for room in _beside(route[-1]) if room not in route] if route else _ROOMS
        route = [*route, rng.choice(ways)] if ways else []
    return route


class _Yard:
    """Three rows of three rooms, with fences between them and a pillar where fences cross."""

    def __init__(self, room_size: int, rng: StableRandom) -> None:
        self._size, self._pitch, self._stream = room_size, room_size + 1, rng
        self._side = 3 * self._pitch + 1
        self._marks = [["*"] * self._side for _ in range(self._side)]
        self._locks: dict[Place, Lock] = {}
        self._items: list[Item] = []
        for row, column in itertools.product(range(1, self._side - 1), repeat=2):
            mark = " IH*"[2 * (row % self._pitch == 0) + (column % self._pitch == 0)]
            self._marks[row][column] = mark
            if mark in "HI":
                self._locks[row, column] = Lock(FENCE)
        self._free = {room: rng.sample(self._cells(room)) for room in _ROOMS}

    def _cells(self, room: Place) -> list[Place]:
        top, left = (self._pitch * index + 1 for index in room)
        return [(top + r, left + c) for r in range(self._size) for c in range(self._size)]

    def mark(self, room: Place, mark: str) -> None:
        row, column = self._free[room].pop()
        self._marks[row][column] = mark

    def add_key(self, room: Place, colour: int) -> None:
        x, y = centre(self._free[room].pop(), self._side)
        self._items.append(Item(x, y, KEY, KEY_STYLES.index(colour)))

    def add_door(self, room: Place, other: Place, lock: Lock) -> None:
        along = 1 + self._stream.below(self._size)
        row, column = (
            self._pitch * a + along if a == b else self._pitch * max(a, b)
            for a, b in zip(room, other, strict=True)
        )
        self._locks[row, column] = lock

    def plan(self) -> Plan:
        rows = ["".join(marks) for marks in self._marks]
        variations = ["A" * self._side] * self._side
        return Plan(rows, variations, self._items, self._locks, themes={"A": (3, 3)})
