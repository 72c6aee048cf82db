"""What the marks of a text map mean, and whether they make a level that can be played."""

import string
from collections.abc import Iterator, Mapping

from mazelab.errors import UsageError
from mazelab.level import plan
from mazelab.level.plan import (
    DOOR_STYLES,
    FENCE,
    KEY_STYLES,
    MAX_SIDE,
    Item,
    Lock,
    Place,
    Plan,
    flood,
)
from mazelab.scene import SHAPES

_MEANINGS = {"#": "*", ".": " ", **{mark: mark.upper() for mark in "* PGAHIKB-|pgahikb"}}
_LEGEND = (
    "* or # (wall), space or . (floor), P (spawn), G (goal), A (apple), B (bad object), K (key), "
    "H or I (door), - or | (fence)"
)
_FENCES = {"-": "H", "|": "I"}
_STYLES = {colour[0].upper(): DOOR_STYLES.index(colour) for colour in plan.COLOURS}
_OWN = "?"  # stands for any of the task's own objects


def read_marks(lines: list[str], layers: Mapping[str, list[str]], own_marks: str) -> Plan:
    """Read lines that `check_marks` has passed. The task's own marks override the usual ones."""
    height, width = len(lines), max(map(len, lines))
    meanings = _MEANINGS | dict.fromkeys(own_marks, _OWN)
    rows = ["".join(map(meanings.__getitem__, line)).ljust(width, "*") for line in lines]
    variations, colours = (
        _letters(name, layers.get(name + "s", []), height, width)
        for name in ("variation", "colour")
    )
    _check_colours(rows, colours)
    _check_doors(rows)
    _check_reachable(rows)

    edges = rows[0], rows[-1], [row[0] for row in rows], [row[-1] for row in rows]
    top, bottom, left, right = (int(set(edge) != {"*"}) for edge in edges)
    height, width = top + height + bottom, left + width + right
    _check_size(height, width)
    walled = Plan([], offset=(left, bottom))
    entities, themes = ([[fill] * width for _ in range(height)] for fill in "*.")
    for (row, column), mark in _cells(rows):
        place = row + top, column + left
        style = _STYLES.get(colours.get((row, column), ""))
        if item := _item(mark, style, lines[row][column : column + 1]):
            walled.items.append(Item(*plan.centre(place, height), *item))
        elif mark in _FENCES or style:
            walled.locks[place] = Lock(style or FENCE)
        entities[place[0]][place[1]] = " " if item else _FENCES.get(mark, mark)
        themes[place[0]][place[1]] = variations.get((row, column), ".")
    walled.rows, walled.variations = (list(map("".join, layer)) for layer in (entities, themes))
    return walled


def _item(mark: str, style: int | None, written: str) -> tuple[int, int] | None:
    """The role and look of a mark that a plan's rows cannot hold."""
    if mark == "K":
        return plan.KEY, KEY_STYLES.index(style or _STYLES["R"])
    if mark == "B":
        return plan.BAD, SHAPES.index("hat")
    return (plan.OBJECT, ord(written)) if mark == _OWN else None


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
                f"Use {_LEGEND}, or the mark of one of the task's objects."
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


def _check_reachable(rows: list[str]) -> None:
    marks = dict(_cells(rows))
    spawns = [place for place, mark in marks.items() if mark == "P"]
    if not spawns:
        raise UsageError("The map has no spawn: put a P on at least one floor cell.")
    reached = flood(marks, spawns, "*-|")
    for place, mark in marks.items():
        if mark in "GA" and place not in reached:
            name = "goal" if mark == "G" else "apple"
            raise UsageError(f"The {name} at {_where(place)} is unreachable from every spawn.")
