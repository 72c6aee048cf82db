"""Text maps in DeepMind Lab's format, as people save and paste them."""

import os
import re
import string
from collections.abc import Sequence
from typing import TypeGuard

from mazelab._common.files import MAX_TEXT_BYTES, read_text
from mazelab.errors import UsageError
from mazelab.level.plan import MAX_SIDE, Place, Plan

_SEPARATOR = "[variations]"
_MEANINGS = {"#": "*", ".": " ", **{mark: mark.upper() for mark in "* PGAHIpgahi"}}
_LEGEND = "* or # (wall), space or . (floor), P (spawn), G (goal), A (apple), H or I (door)"

MapLike = str | os.PathLike[str] | Sequence[str]


def is_path(source: MapLike) -> TypeGuard[str | os.PathLike[str]]:
    """A string of several lines is the map; a path or a one-line string is its file."""
    is_one_line = isinstance(source, str) and not re.search("[\r\n]", source)
    return is_one_line or isinstance(source, os.PathLike)


def load_map(source: MapLike) -> Plan:
    if is_path(source):
        text = read_text(source, "map file")
        try:
            return parse_map(text)
        except UsageError as error:
            raise UsageError(f"{os.fspath(source)}: {error}") from None
    return parse_map(source)


def parse_map(source: object) -> Plan:
    """Parse a map's text, or a list of its rows."""
    if isinstance(source, list | tuple) and all(isinstance(row, str) for row in source):
        source = "\n".join(source)
    if not isinstance(source, str):
        raise UsageError(f"A map must be text or a list of rows, not {type(source).__name__}.")
    if len(source) > MAX_TEXT_BYTES:
        raise UsageError("The map is over the limit of 1 MB.")

    text = source.lstrip("\ufeff").rstrip("\x1a").replace("\xa0", " ")
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    labels = [line.strip().lower() for line in lines]
    split = labels.index(_SEPARATOR) if _SEPARATOR in labels else len(lines)
    if split == 0:
        raise UsageError("The map is empty.")
    lines = _dedent(lines, split)
    _check_size(split, max(map(len, lines[:split])))
    rows = _entity_rows(lines[:split])
    variations = _variation_rows(lines[split + 1 :], rows)
    _check_reachable(rows)
    return _with_closed_border(rows, variations)


def _dedent(lines: list[str], entity_count: int) -> list[str]:
    for tab_size in (4, 8, 2):
        expanded = [_indent(line).expandtabs(tab_size) + line.lstrip(" \t") for line in lines]
        depths = [len(_indent(line)) for line in expanded[:entity_count]]
        if len(set(depths)) == 1:
            return [line.removeprefix(" " * depths[0]) for line in expanded]

    # A paste or a triple-quoted string often loses the indentation of its first line alone.
    first, *rest = lines[:entity_count]
    indent = _common([_indent(line) for line in rest])
    if not _indent(first) and all(len(line) - len(indent) == len(first) for line in rest):
        return [line.removeprefix(indent) for line in lines]
    indent = _common([indent, _indent(first)])
    return [line.removeprefix(indent) for line in lines]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _common(indents: list[str]) -> str:
    return os.path.commonprefix(indents)  # noqa: RUF071


def _check_size(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise UsageError(
            f"The map is {width}×{height} cells; "
            f"the limit is {MAX_SIDE}×{MAX_SIDE}, outer wall included."
        )


def _where(place: Place) -> str:
    return f"row {place[0] + 1}, column {place[1] + 1}"


def _entity_rows(lines: list[str]) -> list[str]:
    for row, line in enumerate(lines):
        for column, mark in enumerate(line):
            if mark not in _MEANINGS:
                raise UsageError(
                    f"Ambiguous character {mark!r} at {_where((row, column))}. Use {_LEGEND}."
                )
    width = max(map(len, lines))
    return ["".join(map(_MEANINGS.__getitem__, line)).ljust(width, "*") for line in lines]


def _variation_rows(lines: list[str], rows: list[str]) -> list[str]:
    height, width = len(rows), len(rows[0])
    variations = [["."] * width for _ in rows]
    for row, line in enumerate(lines):
        for column, mark in enumerate(line):
            if mark not in string.ascii_letters:
                continue
            if row >= height or column >= width:
                raise UsageError(
                    f"The variation {mark!r} at {_where((row, column))} is outside the map."
                )
            variations[row][column] = mark.upper()
    return ["".join(marks) for marks in variations]


def _check_reachable(rows: list[str]) -> None:
    marks = {(r, c): mark for r, row in enumerate(rows) for c, mark in enumerate(row)}
    frontier = [place for place, mark in marks.items() if mark == "P"]
    if not frontier:
        raise UsageError("The map has no spawn: put a P on at least one floor cell.")
    reached = set(frontier)
    while frontier:
        r, c = frontier.pop()
        for place in ((r + 1, c), (r - 1, c), (r, c + 1), (r, c - 1)):
            if place not in reached and marks.get(place, "*") != "*":
                reached.add(place)
                frontier.append(place)
    for place, mark in marks.items():
        if mark in "GA" and place not in reached:
            name = "goal" if mark == "G" else "apple"
            raise UsageError(f"The {name} at {_where(place)} is unreachable from every spawn.")


def _with_closed_border(rows: list[str], variations: list[str]) -> Plan:
    edges = rows[0], rows[-1], [row[0] for row in rows], [row[-1] for row in rows]
    top, bottom, left, right = (int(set(edge) != {"*"}) for edge in edges)
    width = len(rows[0]) + left + right
    _check_size(len(rows) + top + bottom, width)

    def framed(layer: list[str], fill: str) -> list[str]:
        middle = [fill * left + row + fill * right for row in layer]
        return [fill * width] * top + middle + [fill * width] * bottom

    return Plan(framed(rows, "*"), framed(variations, "."))
