"""A table of actions in a text file, with DeepMind Lab's seven numbers for each."""

import ast
import os
import re
from collections.abc import Sequence

from mazelab.errors import UsageError
from mazelab.support.checks import one_of
from mazelab.support.files import read_text

_COLUMNS = ("look_right", "look_down", "strafe_right", "forward", "fire", "jump", "crouch")
_LAB_COLUMNS = {
    "look_left_right_pixels_per_frame": "look_right",
    "look_down_up_pixels_per_frame": "look_down",
    "strafe_left_right": "strafe_right",
    "move_back_forward": "forward",
}
# The space tells a comment from a spreadsheet's failed cell, such as #DIV/0!.
_COMMENT = re.compile(r"#+(?=\s|$|\w+ *=)")
COMMENT_HINT = ' A comment starts with "#" and a space.'


def read_action_table(path: str | os.PathLike[str]) -> list[list[float]]:
    """Read a JSON or Python list of rows, or a row on each line, for the env's `action_set`."""
    table = read_text(path, "action table")
    try:
        is_literal = re.match(r"(\s*#.*\n)*\s*[\[(]", table)
        return _parse_literal(table) if is_literal else _parse_lines(table)
    except UsageError as error:
        raise UsageError(f"{os.fspath(path)}: {error}") from None


def _parse_literal(table: str) -> list[list[float]]:
    try:
        return [[float(number) for number in row] for row in ast.literal_eval(f"({table}\n)")]
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        raise UsageError("A table in brackets must be a JSON or Python list of rows.") from None


def _parse_lines(table: str) -> list[list[float]]:
    """A row on each line, below an optional heading. Columns that a heading omits are 0."""
    heading: Sequence[str] = ()
    rows: list[list[float]] = []
    for number, line in enumerate(table.split("\n"), start=1):
        line, comment = split_comment(line)
        cells = _split_cells(line)
        if not (rows or heading):
            names = [_column_name(cell) for cell in cells or _split_cells(comment)]
            if cells and all(cell[:1].isalpha() for cell in cells):
                heading, cells = [one_of("column", name, _COLUMNS) for name in names], []
            elif not cells and sorted(names) == sorted(_COLUMNS):  # as numpy.savetxt writes it
                heading = names
            if len(set(heading)) < len(heading):
                raise UsageError(f"The heading on line {number} names a column twice.")
        if cells:
            row, columns = parse_numbers(cells, f"Line {number}"), heading or _COLUMNS
            if len(row) != len(columns):
                raise UsageError(
                    f"Line {number} must have {len(columns)} numbers ({', '.join(columns)}), "
                    f"not {len(row)}."
                )
            rows.append([dict(zip(columns, row, strict=True)).get(name, 0) for name in _COLUMNS])
    return rows


def split_comment(line: str) -> tuple[str, str]:
    content, *comment = _COMMENT.split(line, maxsplit=1)
    return content, "".join(comment)


def _split_cells(line: str) -> list[str]:
    line = line.replace('"', "").strip().rstrip(",; \t")
    separator = next((mark for mark in ";,\t" if mark in line), None)
    return [cell.strip() for cell in line.split(separator)]


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.lower())
    return _LAB_COLUMNS.get(name, name)


def parse_numbers(cells: Sequence[str], place: str) -> list[float]:
    numbers = []
    for cell in cells:
        try:
            numbers.append(float(cell))
        except ValueError:
            hint = COMMENT_HINT * ("#" in cell)
            raise UsageError(f"{place} has {cell!r:.40} in place of a number.{hint}") from None
    return numbers
