"""Cut a map's text into layers of rows, telling spaces that are cells from those that are not."""

import os
import re

from mazelab.errors import UsageError
from mazelab.level.marks import Legend, ThinWalls, check_marks, has_thin_walls, split_thin_walls
from mazelab.level.plan import beside, flood

_HEADINGS = {"[variations]": "variations", "[colours]": "colours", "[colors]": "colours"}
_WALLS = "*#"


def split_layers(text: str, legend: Legend) -> tuple[list[str], dict[str, list[str]], ThinWalls]:
    """The map's rows and those of each other layer, without padding; and its thin walls."""
    sections: dict[str, list[str]] = {"": []}
    lines = sections[""]
    for line in text.lstrip("\ufeff").rstrip("\x1a").replace("\xa0", " ").splitlines():
        if (name := _HEADINGS.get(line.strip().lower())) is None:
            lines.append(line)
        elif name in sections:
            raise UsageError(f"The map has two [{name}] layers.")
        else:
            lines = sections[name] = []
    drawn = _filled(sections[""])
    if not drawn:
        raise UsageError("The map is empty.")

    indent, tab_size = _indentation(drawn)
    layers = {
        name: [_expanded(line, tab_size).removeprefix(indent) for line in lines]
        for name, lines in sections.items()
    }
    lines = layers.pop("")
    rows = _filled(lines)
    is_double_spaced = _is_double_spaced(lines)
    thin_walls: ThinWalls = []
    if has_thin_walls(rows, legend):  # Its frame leaves no doubt about any space.
        rows, thin_walls = split_thin_walls(rows)
        check_marks(rows, legend.characters)
    else:
        check_marks(rows, legend.characters)
        _refuse_spaced_cells(rows)
        if " " in "".join(rows) or "." not in "".join(rows):  # Otherwise floor is written as dots.
            is_quoted = not sections[""][0].startswith(" ")  # Its indentation is then Python's.
            spaced = [line for line in lines if line or not is_double_spaced]
            _refuse_doubtful_spaces(spaced, has_margin=bool(indent) and not is_quoted)
    aligned = {
        name: _aligned(name, each, len(rows), is_double_spaced) for name, each in layers.items()
    }
    return rows, aligned, thin_walls


def _filled(lines: list[str]) -> list[str]:
    return [line.rstrip() for line in lines if line.strip()]


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _expanded(line: str, tab_size: int | None) -> str:
    return _indent_of(line).expandtabs(tab_size) + line.lstrip(" \t") if tab_size else line


def _indentation(rows: list[str]) -> tuple[str, int | None]:
    """What to take off the start of each line, once tabs of this size have been expanded."""
    for tab_size in (4, 8, 2):
        indents = {_indent_of(_expanded(row, tab_size)) for row in rows}
        if len(indents) == 1:
            return indents.pop(), tab_size

    # A paste or a triple-quoted string often loses the indentation of its first line alone.
    first, *rest = rows
    indent = os.path.commonprefix([_indent_of(row) for row in rest])  # noqa: RUF071
    if _indent_of(first) or any(len(row) - len(indent) != len(first) for row in rest):
        indent = os.path.commonprefix([indent, _indent_of(first)])  # noqa: RUF071
    return indent, None


def _is_double_spaced(lines: list[str]) -> bool:
    inner = "\n".join(lines).strip("\n")
    return "\n\n" in inner and not re.search("[^\n]\n[^\n]", inner)


def _refuse_spaced_cells(rows: list[str]) -> None:
    if any(row[1::2].strip() for row in rows) or max(map(len, rows)) < 3:
        return
    cells = "".join(row[::2] for row in rows)
    has_outer_wall = len(rows) > 2 and re.fullmatch(r"[*#]( [*#]){2,}", rows[0])
    is_full = len(rows) > 1 and " " not in cells and any(wall in cells for wall in _WALLS)
    if "." in cells or has_outer_wall or is_full:
        raise UsageError(
            "Every second column of the map is a space, which may be floor or a gap between "
            "cells. Remove the gaps, or write that floor as dots."
        )


def _refuse_doubtful_spaces(lines: list[str], has_margin: bool) -> None:
    """Spaces around the rows are dropped, which is safe only if they cannot be walked to."""
    rows = _filled(lines)
    places = [k for k, line in enumerate(lines) if line.strip()]
    cells = {(r, c): mark for r, row in enumerate(rows) for c, mark in enumerate(row)}
    reached = flood(cells, [place for place in cells if cells[place] in "Pp"], _WALLS)
    edge = {(r, c) for r, c in reached if not all(side in cells for side in beside((r, c)))}
    width = max(map(len, rows))
    # Editors strip trailing spaces, so a short row may have held more floor.
    may_be_stripped = " " in cells.values() and any(c == width - 1 for _, c in edge)

    def is_dropped_space(line: int, column: int) -> bool:
        if column < 0 or not 0 <= line < len(lines):
            return column < 0 and has_margin
        is_missing = places[0] <= line <= places[-1] and len(lines[line]) <= column < width
        is_trailing = len(lines[line].rstrip()) <= column < len(lines[line])
        return is_trailing or (is_missing and may_be_stripped)

    for r, c in sorted(reached) if edge else ():
        if any(is_dropped_space(*side) for side in beside((places[r], c))):
            raise UsageError(
                f"The space beside row {r + 1}, column {c + 1} may be floor or padding, since "
                "the map has no wall there. Write floor as dots, or put a wall around the map."
            )


def _aligned(name: str, lines: list[str], height: int, is_double_spaced: bool) -> list[str]:
    """A layer's rows. A blank line is one of them, unless there are enough without it."""
    filled = _filled(lines)
    through_last = lines[: max((k + 1 for k, line in enumerate(lines) if line.strip()), default=0)]
    if is_double_spaced or len(filled) in (height, len(through_last)):
        return filled
    if all(through_last) or len(lines) == height:
        return through_last
    raise UsageError(
        f"An empty line in the map's [{name}] layer may be a row or padding. Fill it with dots."
    )
