"""Refuse a task that cannot work: a teleport to nowhere, a trigger loop, or a reward out of reach.

The check paints the map at ten pixels a cell, and floods it from the spawns. It gives the benefit
of the doubt to whatever is drawn anew for an episode: that is checked as the episode starts.
"""

import collections
import functools
import graphlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from mazelab.errors import UsageError
from mazelab.level import plan as plans
from mazelab.level.plan import CELL, Plan
from mazelab.level.source import BuiltInGenerator
from mazelab.sim import ruleset as kinds
from mazelab.sim.movement.collision import RADIUS
from mazelab.sim.ruleset import BUILT_IN, Ruleset

_PIXEL = 10  # world units
_PIXELS = CELL // _PIXEL  # to a cell
_CELLS_TO_TRY = 30_000
_ROLES = {"P": plans.SPAWN, "G": plans.GOAL, "A": plans.GOOD}
_NAMES = {BUILT_IN + plans.GOAL: "goal", BUILT_IN + plans.GOOD: "apple"}


class _Place(NamedTuple):
    """A point at which an entity of some kind may stand."""

    kind: int
    x: int
    y: int
    shape: int = 0


def check_for_any_level(ruleset: Ruleset) -> None:
    """For generated levels, in which no point is sure to be floor."""
    checker = _Checker(ruleset, Plan([]))
    checker.check_destinations_exist(is_map=False)
    uses = ["[spawn] at"] * int(checker.rules["spawn_points"] > 0)
    for number, name in enumerate(ruleset.object_names):
        kind, triggers = checker.rules["kinds"][number], checker.triggers_of(number)
        is_used = kind["is_wall"] or kind["is_barrier"] or np.any(triggers["reward"] > 0)
        if (kind["end_point"] > kind["first_point"] and kind["extent"] >= 0) or kind["is_wall"]:
            uses += [f"The object {name!r}"] * bool(is_used or number in checker.destinations)
        uses += [f"The teleport of {name!r}"] * bool(np.isfinite(triggers["teleport_x"]).any())
    if uses:
        raise UsageError(f"{uses[0]} is at fixed points, which needs a map or an open level.")


def check_room_in_levels(ruleset: Ruleset, generator: BuiltInGenerator) -> None:
    """Try some levels, so that too many objects are refused now and not in the middle of a run."""
    tried = 0
    for seed in itertools.count() if ruleset.rules["unmarked_count"][0] else ():
        plan = generator.plan(seed)
        is_roomy = _Checker(ruleset, plan).check_free_cells() < 0.25
        tried += len(plan.rows) * len(plan.rows[0]) * (20 if is_roomy else 1)
        if tried > _CELLS_TO_TRY:
            return


def check_on_map(ruleset: Ruleset, plan: Plan) -> None:
    checker = _Checker(ruleset, plan)
    checker.check_destinations_exist(is_map=True)
    checker.check_room()
    checker.check_free_cells()
    checker.check_loops()
    checker.check_rewards()


class _Checker:
    def __init__(self, ruleset: Ruleset, plan: Plan) -> None:
        self.rules, self._plan = ruleset.rules[0], plan
        self._names = _NAMES | dict(enumerate(ruleset.object_names))
        self._own = range(self.rules["object_count"])
        self.destinations = {n for k in self._own for n in _bits(self.triggers_of(k)["teleport"])}

        places = [
            _Place(BUILT_IN + _ROLES[mark], *plans.centre((row, column), len(plan.rows)))
            for row, marks in enumerate(plan.rows)
            for column, mark in enumerate(marks)
            if mark in _ROLES
        ]
        for x, y, role, shape in plan.items:
            if role == plans.OBJECT:
                marked = [k for k in self._own if self._is_on_mark(k, shape)]
                places += [_Place(k, x, y) for k in marked]
            else:
                role = plans.GOOD if role == plans.CANDIDATE else role
                places.append(_Place(BUILT_IN + role, x, y, shape))
        for k in self._own:
            if self.rules["kinds"][k]["extent"] >= 0:
                places += [_Place(k, x, y) for x, y, _, _ in self._points_of(k)]
        self._places = [place for place in places if place.kind != BUILT_IN + plans.SPAWN]
        self._spawns = [
            point[:2] for point in self.rules["points"][: self.rules["spawn_points"]].tolist()
        ]
        self._spawns = self._spawns or [
            (p.x, p.y) for p in places if p.kind == BUILT_IN + plans.SPAWN
        ]

    def triggers_of(self, number: int) -> np.ndarray:
        kind = self.rules["kinds"][number]
        return self.rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]

    def check_destinations_exist(self, is_map: bool) -> None:
        for number in self.destinations:
            kind = self.rules["kinds"][number]
            is_placed = kind["count"] or any(place.kind == number for place in self._places)
            if kind["extent"] < 0 or not (is_placed or (not is_map and kind["mark"] >= 0)):
                raise UsageError(f"A teleport leads nowhere: {self._names[number]!r} has no place.")

    def check_room(self) -> None:
        """The agent must fit wherever it is put, and objects need places enough."""
        for x, y in self._spawns[: self.rules["spawn_points"]]:
            if not self._has_room(x, y):
                raise UsageError(f"The spawn at {_coordinates(x, y)} is not on open floor.")
        wanted: dict[frozenset[tuple[int, int]], int] = {}
        for number in self._own:
            kind, name = self.rules["kinds"][number], self._names[number]
            for x, y in itertools.chain(*map(self._landings, self.triggers_of(number))):
                if not self._has_room(x, y):
                    raise UsageError(
                        f"The teleport of {name!r} leads nowhere: {_coordinates(x, y)} is not on "
                        "open floor."
                    )
            places = frozenset(place[1:3] for place in self._places if place.kind == number)
            if kind["placement"] in (kinds.AMONG_MARKS, kinds.AMONG_POINTS):
                wanted[places] = wanted.get(places, places == set(self._spawns)) + kind["count"]
                if wanted[places] > len(places):
                    raise UsageError(f"{name!r} is one object too many for {len(places)} places.")
            is_on_free_cells = kind["placement"] == kinds.ON_MARKS and kind["count"] and not places
            if is_on_free_cells and self.rules["wall_count"]:
                raise UsageError(f"Among free-standing walls, {name!r} needs at or a mark.")

    def check_free_cells(self) -> float:
        """Returns the share of the free cells that objects without a mark will take."""
        plan, table = self._plan, self.rules["kinds"]
        marked = {place.kind for place in self._places}
        counts = {
            k: table[k]["count"]
            for k in self._own
            if table[k]["placement"] == kinds.ON_MARKS and k not in marked and table[k]["count"]
        }
        if not counts:
            return 0.0
        marks = {(r, c): mark for r, row in enumerate(plan.rows) for c, mark in enumerate(row)}
        marks |= {place: "*" for place, lock in plan.locks.items() if lock.style == plans.FENCE}
        starts = [(len(plan.rows) - 1 - y // CELL, x // CELL) for x, y in self._spawns]
        found = collections.Counter(map(marks.get, plans.flood(marks, starts, "*")))
        free = found.total() - found["H"] - found["I"] - min(found["G"], 1)
        free -= int(found["A"] * self.rules["object_share"])
        if sum(counts.values()) > free:
            wanted = ", ".join(f"{count} {self._names[k]!r}" for k, count in counts.items())
            raise UsageError(
                f"A level with {free} free cells has no room for every object ({wanted}). "
                "Lower their count, or make the level larger."
            )
        return sum(counts.values()) / free

    def check_loops(self) -> None:
        """Arrivals that each cause the next must not come full circle."""
        barriers = [p for p in self._places if self.rules["kinds"][p.kind]["is_barrier"]]
        sets_off: dict[int, set[int]] = {}
        for number in {place.kind for place in barriers}:
            for trigger in self.triggers_of(number):
                if trigger["event"] != kinds.ARRIVAL or trigger["after"] or trigger["hold"]:
                    continue
                landings = self._spawns if trigger["respawn"] else list(self._landings(trigger))
                for other in barriers if landings else ():
                    # After a teleport within its own reach, the agent has not arrived anew.
                    is_same = other.kind == number and not trigger["respawn"]
                    is_fixed = self._is_permanent(other.kind)
                    if (
                        is_fixed
                        and not is_same
                        and all(self._reaches(other, *at) for at in landings)
                    ):
                        sets_off.setdefault(number, set()).add(other.kind)
        try:
            graphlib.TopologicalSorter(sets_off).prepare()
        except graphlib.CycleError as error:
            loop = " → ".join(repr(self._names[number]) for number in error.args[1][::-1])
            raise UsageError(
                f"There is a trigger loop, {loop}: each puts the agent within the next one's reach."
            ) from None

    def check_rewards(self) -> None:
        reached, shown = self._explore()
        for place in self._places:
            if place.kind in self._names and place not in reached and self._pays(place.kind):
                name = self._names[place.kind]
                if not self._is_present(place.kind, shown):
                    raise UsageError(f"The reward of {name!r} is unreachable: nothing shows it.")
                what = name if place.kind >= BUILT_IN else f"object {name!r}"
                raise UsageError(
                    f"The {what} at {self._where(place)} is unreachable from every spawn."
                )

    def _explore(self) -> tuple[set[_Place], set[int]]:
        """The places that the agent can get to, and the objects that it can have shown."""
        seeds, reached = set(self._spawns), set()
        opened, hidden, shown = {plans.PLAIN}, set(), set()
        fired = [t for k in self._own for t in self.triggers_of(k) if t["event"] == kinds.SPAWN]
        marked = {place.kind for place in self._places}
        fired += [t for k in self._own if k not in marked for t in self.triggers_of(k)]
        state = None
        while True:
            for trigger in fired:
                opened |= _bits(trigger["open"])
                hidden |= _bits(trigger["hide"])
                shown |= _bits(trigger["show"])
                seeds.update(self._landings(trigger))
            if state == (state := (len(opened), len(hidden), len(shown), len(seeds))):
                return reached, shown
            floor = self._flood(seeds, opened, hidden)
            found = [
                place
                for place in self._places
                if place not in reached
                and self._is_present(place.kind, shown)
                and self._borders(place, floor)
            ]
            reached.update(found)
            opened |= {plans.KEY_STYLES[p.shape] for p in found if p.kind == BUILT_IN + plans.KEY}
            fired = [t for k in {place.kind for place in found} for t in self.triggers_of(k)]

    def _flood(self, seeds: set[tuple[int, int]], opened: set[int], hidden: set[int]) -> np.ndarray:
        """The pixels that can be walked to."""
        solid = self._paint_walls(hidden)
        for (row, column), lock in self._plan.locks.items():
            is_drawn = self.rules["redraw_doors"] and lock.style != plans.FENCE
            if lock.style not in opened and not is_drawn:
                top = (len(self._plan.rows) - 1 - row) * _PIXELS
                solid[top : top + _PIXELS, column * _PIXELS : (column + 1) * _PIXELS] = 1
        for place in self._places:
            kind = self.rules["kinds"][place.kind]
            if kind["is_barrier"] and self._is_permanent(place.kind) and place.kind not in hidden:
                window, is_covered = self._window(place, solid.shape, 0)
                solid[window] |= is_covered
        labels = cv2.connectedComponents(1 - solid, connectivity=4)[1]
        is_reached = np.zeros(labels.max() + 1, bool)
        is_reached[[labels[y // _PIXEL, x // _PIXEL] for x, y in seeds]] = True
        floor = is_reached[labels] & (solid == 0)
        for x, y in seeds:  # The agent may land on a barrier.
            floor[y // _PIXEL, x // _PIXEL] = True
        return floor

    def _paint_walls(self, hidden: set[int]) -> np.ndarray:
        """1 where the agent's centre cannot be."""
        rows = self._plan.rows[::-1]
        blocks = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1) == ord("*")
        solid = blocks.repeat(_PIXELS, 0).repeat(_PIXELS, 1).astype(np.uint8)
        for x, y, span_x, span_y in self._segments(hidden):
            ends = (x // _PIXEL, y // _PIXEL), ((x + span_x) // _PIXEL, (y + span_y) // _PIXEL)
            cv2.line(solid, *ends, 1)
        return cv2.dilate(solid, np.ones((3, 3), np.uint8))

    def _segments(self, hidden: set[int]) -> Iterator[tuple[int, int, int, int]]:
        for place, facing in self._plan.thin_walls:
            x, y = plans.centre(place, len(self._plan.rows))
            yield x + CELL // 2, y + CELL // 2, -CELL * facing, -CELL * (1 - facing)
        for number in self._own:
            is_wall = self.rules["kinds"][number]["is_wall"]
            if is_wall and self._is_permanent(number) and number not in hidden:
                yield from self._points_of(number)

    @functools.cached_property
    def _standing_room(self) -> np.ndarray:
        hidden = {n for k in self._own for n in _bits(self.triggers_of(k)["hide"])}
        return self._paint_walls(hidden) == 0

    def _has_room(self, x: int, y: int) -> bool:
        rows, reach = self._plan.rows, int(RADIUS) + 1
        corners = list(itertools.product((x - reach, x + reach), (y - reach, y + reach)))
        if not all(0 <= x < CELL * len(rows[0]) and 0 <= y < CELL * len(rows) for x, y in corners):
            return False
        if any(rows[-1 - y // CELL][x // CELL] in "*HI" for x, y in corners):
            return False
        cells = {(len(rows) - 1 - y // CELL, x // CELL) for x, y in corners}
        for (row, column), facing in self._plan.thin_walls if len(cells) > 1 else ():
            if {(row, column), (row - facing, column + 1 - facing)} <= cells:
                return False
        return self._standing_room[y // _PIXEL, x // _PIXEL]

    def _window(self, place: _Place, shape: tuple[int, ...], margin: int) -> tuple[Any, np.ndarray]:
        """Some pixels around a place, and which of them are within its reach."""
        extent = self.rules["kinds"][place.kind]["extent"] + margin
        rows, columns = (
            slice(max(at - extent, 0) // _PIXEL, min(max(at + extent, 0) // _PIXEL + 1, end))
            for at, end in zip((place.y, place.x), shape, strict=True)
        )
        y, x = ((np.arange(each.start, each.stop) + 0.5) * _PIXEL for each in (rows, columns))
        return (rows, columns), self._reaches(place, x[None], y[:, None], margin)

    def _borders(self, place: _Place, floor: np.ndarray) -> bool:
        row, column = place.y // _PIXEL, place.x // _PIXEL
        if 0 <= row < len(floor) and 0 <= column < floor.shape[1] and floor[row, column]:
            return True
        window, is_within = self._window(place, floor.shape, _PIXEL if place.kind < BUILT_IN else 0)
        return bool(np.any(floor[window] & is_within))

    def _reaches(self, place: _Place, x: Any, y: Any, margin: int = 0) -> Any:
        kind, dx, dy = self.rules["kinds"][place.kind], x - place.x, y - place.y
        if kind["radius"]:
            return np.hypot(dx, dy) < kind["radius"] + margin
        is_between = (dx >= -kind["west"] - margin) & (dx <= kind["east"] + margin)
        return is_between & (abs(dy) <= kind["half_depth"] + margin)

    def _landings(self, trigger: Any) -> Iterator[tuple[int, int]]:
        """Where a trigger may teleport to. A disc counts as its centre and its rim."""
        if np.isfinite(trigger["teleport_x"]):
            yield int(trigger["teleport_x"]), int(trigger["teleport_y"])
        numbers = _bits(trigger["teleport"])
        for place in self._places if numbers else ():
            if place.kind in numbers:
                yield place.x, place.y
                radius = self.rules["kinds"][place.kind]["disc"]
                for point in radius * np.exp(1j * np.linspace(0, 2 * np.pi, 64 * bool(radius))):
                    yield place.x + int(point.real), place.y + int(point.imag)

    def _points_of(self, number: int) -> list[tuple[int, int, int, int]]:
        kind = self.rules["kinds"][number]
        return self.rules["points"][kind["first_point"] : kind["end_point"]].tolist()

    def _is_on_mark(self, number: int, mark: int) -> bool:
        kind = self.rules["kinds"][number]
        return kind["mark"] == mark and kind["placement"] in (kinds.ON_MARKS, kinds.AMONG_MARKS)

    def _is_present(self, number: int, shown: set[int]) -> bool:
        return self.rules["kinds"][number]["starts_present"] or number in shown

    def _is_permanent(self, number: int) -> bool:
        """Whether every trial starts with it in the same place, and it always acts the same."""
        kind, every = self.rules["kinds"][number], (1 << self.rules["variant_count"].item()) - 1
        is_fixed = kind["placement"] in (kinds.ON_MARKS, kinds.ON_POINTS) and not kind["is_target"]
        return is_fixed and kind["starts_present"] and kind["variants"] & every == every

    def _pays(self, number: int) -> bool:
        triggers = self.triggers_of(number)
        paying = (triggers["reward"] > 0) & (triggers["event"] != kinds.SPAWN)
        return number >= BUILT_IN or bool(paying.any())

    def _where(self, place: _Place) -> str:
        if place.kind < BUILT_IN and self._points_of(place.kind):
            return _coordinates(place.x, place.y)
        row = len(self._plan.rows) - place.y // CELL - self._plan.rows_added_above
        return f"row {row}, column {place.x // CELL + 1 - self._plan.offset[0]}"


def _bits(words: Any) -> set[int]:
    word = int(np.bitwise_or.reduce(np.atleast_1d(words)))
    return {bit for bit in range(word.bit_length()) if word >> bit & 1}


def _coordinates(x: int, y: int) -> str:
    return f"[{x / CELL:g}, {y / CELL:g}]"
