"""The rooms-and-corridors generator of DeepMind Lab's explore levels."""

import heapq
import string
from typing import Literal, Self

from pydantic import Field, model_validator

from mazelab.errors import UsageError
from mazelab.level.plan import MAX_SIDE, Plan
from mazelab.level.rng import StableRandom
from mazelab.support.schema import Schema

_SOLID, _OPENING = 0, -1  # any other cell holds its region's number
_MAX_REJECTIONS = 1000
_MAX_REDRAWS = 200
_BLOCKS, _BLOCK_THEMES = 3, 8

_Bend = tuple[int, int, int, int]  # its base's length and first corner; steps along it and aside


class Maze(Schema):
    """A task file's `[level]` table with `kind = "maze"`."""

    width: int = Field(17, ge=5, le=MAX_SIDE)
    height: int = Field(17, ge=5, le=MAX_SIDE)
    max_rooms: int = Field(9, ge=1, le=4096)
    min_room_size: int = Field(3, ge=3, le=MAX_SIDE - 2)
    max_room_size: int = Field(3, ge=3, le=MAX_SIDE - 2)
    extra_connections: float = Field(0.0, ge=0, le=1)
    variations: int = Field(1, ge=1, le=26)
    spawns_per_room: int = Field(5, ge=1, le=4096)
    objects_per_room: int = Field(5, ge=0, le=4096)
    objects: Literal["goals", "pickups"] = "goals"
    doors: bool = False
    min_rooms: int = Field(1, ge=1, le=4096)
    decor: Literal["rooms", "blocks"] = "rooms"

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("width", "height", "min_room_size", "max_room_size"):
            if getattr(self, name) % 2 == 0:
                raise UsageError(f"level.{name} must be odd, not {getattr(self, name)}.")
        if not self.min_room_size <= self.max_room_size <= min(self.width, self.height) - 2:
            raise UsageError(
                "level.max_room_size must be at least level.min_room_size, "
                "and at most the maze's shorter side less 2."
            )
        if self.min_rooms > self.max_rooms:
            raise UsageError("level.min_rooms must be at most level.max_rooms.")
        if self.objects_per_room and self.spawns_per_room >= self.min_room_size**2:
            raise UsageError("level.spawns_per_room leaves no cell of a room for objects.")
        return self

    def plan(self, seed: int) -> Plan:
        rng = StableRandom(seed)
        for _ in range(_MAX_REDRAWS):
            grid = _Grid(self.width, self.height)
            if len(rooms := self._place_rooms(grid, rng)) >= self.min_rooms:
                break
        else:
            raise UsageError(f"level.min_rooms is too high: {self.min_rooms} rooms do not fit.")
        grid.carve_corridors(rng)
        grid.connect_regions(rng, self.extra_connections)
        grid.fill_dead_ends()
        grid.straighten_detours()
        plan = self._furnish(grid, rooms, rng)
        return _in_blocks(plan, rng) if self.decor == "blocks" else plan

    def _place_rooms(self, grid: "_Grid", rng: StableRandom) -> list[list[int]]:
        rooms: list[list[int]] = []
        rejections = 0
        smallest, largest = self.min_room_size // 2, self.max_room_size // 2
        middle = (smallest + largest) // 2
        while len(rooms) < self.max_rooms and rejections < _MAX_REJECTIONS:
            halves = [rng.between(smallest, middle) for _ in range(2)]
            halves[rng.below(2)] += rng.between(0, largest - middle)
            across, down = (2 * half + 1 for half in halves)
            left = 2 * rng.below((self.width - across) // 2) + 1
            top = 2 * rng.below((self.height - down) // 2) + 1
            cells = [(top + r) * self.width + left + c for r in range(down) for c in range(across)]
            if any(grid.cells[cell] for cell in cells):
                rejections += 1
                if rejections % 32 == 0 and not grid.has_space(self.min_room_size):
                    # Every try to come would fail, so only its six random numbers are drawn.
                    rng.skip(6 * (_MAX_REJECTIONS - rejections))
                    break
            else:
                grid.add_room(cells)
                rooms.append(cells)
        return rng.sample(rooms)

    def _furnish(self, grid: "_Grid", rooms: list[list[int]], rng: StableRandom) -> Plan:
        entities = ["*" if region == _SOLID else " " for region in grid.cells]
        variations = ["."] * len(entities)
        marks = "P" * self.spawns_per_room
        marks += ("G" if self.objects == "goals" else "A") * self.objects_per_room
        for number, room in enumerate(rooms):
            for cell in room:
                variations[cell] = string.ascii_uppercase[number % self.variations]
            for cell, mark in zip(rng.sample(room, len(marks)), marks, strict=False):
                entities[cell] = mark
        for cell, step in grid.openings:
            if _SOLID in (grid.cells[cell - step], grid.cells[cell + step]):
                entities[cell] = "*"
            elif self.doors:
                entities[cell] = "I" if step == 1 else "H"
        return Plan(grid.as_rows(entities), grid.as_rows(variations))


def _in_blocks(plan: Plan, rng: StableRandom) -> Plan:
    """Memory Maze's decor: one floor for all rooms, and a wall for each ninth of the maze."""

    def block(index: int, length: int) -> int:
        """Block k starts at k * length // _BLOCKS."""
        return (_BLOCKS * (index + 1) - 1) // length

    def letter(row: int, column: int) -> str:
        if plan.rows[row][column] == "*":
            return str(_BLOCKS * block(row, height) + block(column, width))
        return "." if plan.variations[row][column] == "." else "A"

    height, width = len(plan.rows), len(plan.rows[0])
    themes = {str(k): (0, rng.between(1, _BLOCK_THEMES)) for k in range(_BLOCKS**2)}
    letters = ["".join(letter(row, column) for column in range(width)) for row in range(height)]
    return Plan(plan.rows, letters, themes=themes | {"A": (1, 0)}, is_blocks=True)


class _Grid:
    """Cells in row order. Rooms and corridors join at cells whose row and column are odd."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self.cells = [_SOLID] * (width * height)
        self.steps = (1, -1, width, -width)
        self.nodes = [r * width + c for r in range(1, height, 2) for c in range(1, width, 2)]
        self.is_node = set(self.nodes)
        self.region_count = self.room_count = 0
        self.openings: list[tuple[int, int]] = []  # the cell, and the step that crosses it

    def as_rows(self, marks: list[str]) -> list[str]:
        return ["".join(marks[i : i + self.width]) for i in range(0, len(marks), self.width)]

    def has_space(self, side: int) -> bool:
        """Whether a square room of this side can still be added."""
        rows = len(self.cells) // self.width
        inside = [r * self.width + c for r in range(0, side, 2) for c in range(0, side, 2)]
        return any(
            not any(self.cells[top * self.width + left + step] for step in inside)
            for top in range(1, rows - side, 2)
            for left in range(1, self.width - side, 2)
        )

    def add_room(self, cells: list[int]) -> None:
        self.region_count = self.room_count = self.room_count + 1
        for cell in cells:
            self.cells[cell] = self.region_count

    def carve_corridors(self, rng: StableRandom) -> None:
        cells = self.cells
        for start in self.nodes:
            if cells[start] != _SOLID:
                continue
            self.region_count += 1
            cells[start] = self.region_count
            trail = [start]
            while trail:
                here = trail[-1]
                ways = [
                    step
                    for step in self.steps
                    if here + 2 * step in self.is_node and cells[here + 2 * step] == _SOLID
                ]
                if ways:
                    step = rng.choice(ways)
                    cells[here + step] = cells[here + 2 * step] = self.region_count
                    trail.append(here + 2 * step)
                else:
                    trail.pop()

    def connect_regions(self, rng: StableRandom, extra_probability: float) -> None:
        """Open one cell between every pair of regions that are a wall apart."""
        cells = self.cells
        borders: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for node in self.nodes:
            for step in (1, self.width):
                beyond = node + 2 * step
                if beyond in self.is_node and cells[node] != cells[beyond]:
                    pair = min(cells[node], cells[beyond]), max(cells[node], cells[beyond])
                    borders.setdefault(pair, []).append((node + step, step))
        for border in borders.values():
            self._open(*rng.choice(border))
        if extra_probability:
            for border in borders.values():
                for cell, step in border:
                    if cells[cell] == _SOLID and rng.uniform() < extra_probability:
                        self._open(cell, step)

    def _open(self, cell: int, step: int) -> None:
        self.cells[cell] = _OPENING
        self.openings.append((cell, step))

    def fill_dead_ends(self) -> None:
        suspects = self.nodes.copy()
        while suspects:
            cell = suspects.pop()
            if self._is_corridor(cell) and len(exits := self._exits(cell)) <= 1:
                self.cells[cell] = _SOLID
                suspects += [cell + step for step in exits]

    def straighten_detours(self) -> None:
        """Replace each U-shaped bend by the cut across its mouth, narrowest first."""
        bends: dict[int, _Bend | None] = {}  # by corner
        queue: list[_Bend] = []  # a heap, in which some are out of date
        suspects = set(self.nodes)
        while suspects or queue:
            for corner in suspects:
                bends[corner] = bend = self._bend_from(corner)
                if bend:
                    heapq.heappush(queue, bend)
            narrowest: list[_Bend] = []
            while queue and not (narrowest and queue[0][0] > narrowest[0][0]):
                if (bend := heapq.heappop(queue)) == bends[bend[1]]:
                    narrowest.append(bend)
            suspects = set()
            for bend in dict.fromkeys(narrowest):
                suspects |= self._cut_across(*bend) if self._bend_from(bend[1]) == bend else set()

    def _cut_across(self, length: int, corner: int, along: int, side: int) -> set[int]:
        """Straighten one bend, and return the corners whose own bends may have changed."""
        region = self.cells[corner]
        for cell in range(corner, corner + (length + 1) * along, along):
            self.cells[cell] = self.cells[cell + side] = _SOLID
            self.cells[cell + 2 * side] = region
        suspects = set(range(corner, corner + (length + 1) * along, 2 * along))
        for across in (-2 * side, 0, 2 * side, 4 * side):
            start = corner + across - 2 * along
            for node in range(start, start + (length + 5) * along, 2 * along):
                if node in self.is_node and self._is_corridor(node):
                    suspects.add(node)
                    for back in (1, self.width):  # A base that gets here starts left or above.
                        cell = node
                        while self._is_corridor(cell - back):
                            suspects.add(cell := cell - 2 * back)
        return suspects

    def _bend_from(self, corner: int) -> _Bend | None:
        """The U whose base runs right or down from `corner`."""
        if not self._is_corridor(corner) or len(exits := self._exits(corner)) != 2:
            return None
        for along, side in (exits, exits[::-1]):
            if along < 0 or side == -along or not self._is_corridor(corner + side):
                continue
            cell = corner + along
            while self._is_corridor(cell):
                ways = set(self._exits(cell))
                if ways == {-along, side} and self._is_corridor(cell + side):
                    return (cell - corner) // along, corner, along, side
                if ways != {-along, along} or self.cells[cell + 2 * side] != _SOLID:
                    break
                cell += along
        return None

    def _is_corridor(self, cell: int) -> bool:
        return self.cells[cell] > self.room_count

    def _exits(self, cell: int) -> list[int]:
        return [step for step in self.steps if self.cells[cell + step] != _SOLID]
