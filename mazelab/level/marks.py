"""What the marks of a text map mean."""

import re
import string
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mazelab.errors import UsageError
from mazelab.level import plan
from mazelab.level.plan import DOOR_STYLES, FENCE, KEY_STYLES, MAX_SIDE, Item, Lock, Place, Plan
from mazelab.scene import SHAPES

_MEANINGS = {"#": "*", ".": " ", **{mark: mark.upper() for mark in "* PGAHIKB-|pgahikb"}}
_USUAL_MARKS = (
    "* or # (wall), space or . (floor), P (spawn), G (goal), A (apple), B (bad object), K (key), "
    "H or I (door), - or | (fence)"
)
_FENCES = {"-": "H", "|": "I"}
_STYLES = {colour[0].upper(): DOOR_STYLES.index(colour) for colour in plan.COLOURS}
_OWN = "?"  # stands for any character that places items
_ITEMS = {
    "P": (plan.SPAWN, 0),
    "G": (plan.GOAL, plan.GOAL_SHAPE),
    "A": (plan.CANDIDATE, plan.APPLE_SHAPE),
    "B": (plan.BAD, SHAPES.index("hat")),
}

ThinWalls = list[tuple[Place, int]]  # `Plan.thin_walls`


class Legend(NamedTuple):
    """What a task adds to the usual marks, or puts in their place."""

    own_marks: str = ""  # of its objects
    shorthands: Mapping[str, str] = {}  # a character, and the marks that it stands for

    @property
    def characters(self) -> str:
        return self.own_marks + "".join(self.shorthands)

    def items_of(self, character: str) -> list[tuple[int, int]]:
        """The role and the shape of each."""
        marks = self.shorthands.get(character, character)
        if len(character) != 1 or not set(marks) <= {*_ITEMS, *self.own_marks}:
            raise UsageError(
                f"level.legend must give one character some of P, G, A, B and the objects' marks, "
                f"not {character!r} = {marks!r}."
            )
        return [(plan.OBJECT, ord(m)) if m in self.own_marks else _ITEMS[m] for m in marks]


def has_thin_walls(rows: list[str], legend: Legend) -> bool:
    return "+" not in legend.characters and bool(re.match(r"\+[- ]\+", rows[0]))


def split_thin_walls(drawing: list[str]) -> tuple[list[str], ThinWalls]:
    """The cells of a map that is drawn with + at their corners, and the walls between them."""
    width = max(map(len, drawing))
    if len(drawing) % 2 == 0 or width % 2 == 0 or len(drawing) < 3:
        raise UsageError("A map with thin walls needs + at its four corners, around some cells.")
    drawing, walls = [line.ljust(width) for line in drawing], []
    for (row, column), mark in _cells(drawing):
        allowed = ("+ ", "- ", "| ", "")[2 * (row % 2) + column % 2]
        if (allowed and mark not in allowed) or (not allowed and mark in "+-|HIhi"):
            expected = f"{allowed[0]} or a space" if allowed else "a cell, with no door or fence"
            raise UsageError(
                f"The map has thin walls, so {_where((row, column))} is for {expected}, "
                f"not {mark!r}."
            )
        if mark in "|-" and 0 < column < width - 1 and 0 < row < len(drawing) - 1:
            walls.append(((row // 2, (column - 1) // 2), int(mark == "-")))
    return [line[1::2] for line in drawing[1::2]], walls


def read_marks(
    lines: list[str], layers: Mapping[str, list[str]], legend: Legend, thin_walls: ThinWalls
) -> Plan:
    """Read lines that `check_marks` has passed."""
    height, width = len(lines), max(map(len, lines))
    items = {character: legend.items_of(character) for character in legend.characters}
    meanings = _MEANINGS | dict.fromkeys(items, _OWN)
    rows = ["".join(map(meanings.__getitem__, line)).ljust(width, "*") for line in lines]
    variations, colours = (
        _letters(name, layers.get(name + "s", []), height, width)
        for name in ("variation", "colour")
    )
    _check_colours(rows, colours)
    _check_doors(rows)

    edges = rows[0], rows[-1], [row[0] for row in rows], [row[-1] for row in rows]
    top, bottom, left, right = (int(set(edge) != {"*"}) for edge in edges)
    height, width = top + height + bottom, left + width + right
    _check_size(height, width)
    walled = Plan([], offset=(left, bottom), rows_added_above=top)
    for (row, column), facing in thin_walls:
        if "*" not in (rows[row][column], rows[row - facing][column + 1 - facing]):
            walled.thin_walls.append(((row + top, column + left), facing))
    entities, themes = ([[fill] * width for _ in range(height)] for fill in "*.")
    for (row, column), mark in _cells(rows):
        place = row + top, column + left
        style = _STYLES.get(colours.get((row, column), ""))
        if mark == _OWN:
            found = items[lines[row][column]]
        elif mark == "K":
            found = [(plan.KEY, KEY_STYLES.index(style or _STYLES["R"]))]
        else:
            found = [_ITEMS[mark]] if mark == "B" else []
        walled.items += [Item(*plan.centre(place, height), *item) for item in found]
        if mark in _FENCES or (style and mark != "K"):
            walled.locks[place] = Lock(style or FENCE)
        entities[place[0]][place[1]] = " " if mark in _OWN + "KB" else _FENCES.get(mark, mark)
        themes[place[0]][place[1]] = variations.get((row, column), ".")
    walled.rows, walled.variations = (list(map("".join, layer)) for layer in (entities, themes))
    if "P" not in "".join(rows) and all(item.role != plan.SPAWN for item in walled.items):
        raise UsageError("The map has no spawn: put a P on at least one floor cell.")
    return walled


def _cells(rows: list[str]) -> Iterator[tuple[Place, str]]:
    return (((r, c), mark) for r, row in enumerate(rows) for c, mark in enumerate(row))


def _where(place: Place) -> str:
    return f"row {place[0] + 1}, column {place[1] + 1}"


def _check_size(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise UsageError(
            f"The map is {width}×{height} cells; "
            f"the limit is {MAX_SIDE}×{MAX_SIDE}, outer wall included."
        )


def check_marks(lines: list[str], own_marks: str) -> None:
    _check_size(len(lines), max(map(len, lines)))
    meanings = {*_MEANINGS, *own_marks}
    for place, mark in _cells(lines):
        if mark not in meanings:
            hint = ""
            if set("".join(lines)) <= set("01 ,\t"):
                hint = " Give a map of 0 and 1 as an array, such as numpy.loadtxt returns."
            elif place[0] == 0 and sum(map(str.isalnum, set(lines[0]) - meanings)) > 1:
                hint = " If the first lines are a header or a title, remove them."
            raise UsageError(
                f"Ambiguous character {mark!r} at {_where(place)}.{hint} "
                f"Use {_USUAL_MARKS}, or the mark of one of the task's objects."
            )


def _letters(what: str, lines: list[str], height: int, width: int) -> dict[Place, str]:
    found = {place: mark for place, mark in _cells(lines) if mark in string.ascii_letters}
    for place, mark in found.items():
        if place[0] >= height or place[1] >= width:
            raise UsageError(f"The {what} {mark!r} at {_where(place)} is outside the map.")
    return {place: mark.upper() for place, mark in found.items()}


def _check_colours(rows: list[str], colours: Mapping[Place, str]) -> None:
    for place, letter in colours.items():
        if letter not in _STYLES:
            raise UsageError(
                f"Unknown colour {letter!r} at {_where(place)}. "
                f"Use the first letter of {', '.join(plan.COLOURS)}."
            )
        if rows[place[0]][place[1]] not in "KHI":
            raise UsageError(f"The colour at {_where(place)} is on neither a key nor a door.")


def _check_doors(rows: list[str]) -> None:
    marks = dict(_cells(rows))
    for (r, c), mark in marks.items():
        if mark in "HI":
            sides = ((r - 1, c), (r + 1, c)), ((r, c - 1), (r, c + 1))
            is_through = [all(marks.get(side, "*") != "*" for side in pair) for pair in sides]
            if not is_through[mark == "I"] and is_through[mark == "H"]:
                raise UsageError(
                    f"The door {mark} at {_where((r, c))} is the wrong way round: "
                    "H is crossed up and down, and I left and right."
                )
