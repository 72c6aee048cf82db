"""Maps as people have them: text in DeepMind Lab's format, a file of it, rows or an array."""

import numbers
import os
import re
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from mazelab.errors import UsageError
from mazelab.level.marks import Legend, read_marks
from mazelab.level.plan import Plan
from mazelab.level.text_layers import split_layers
from mazelab.support.files import MAX_TEXT_BYTES, read_text

MapLike = str | os.PathLike[str] | Sequence[Sequence[object]] | np.ndarray
Check = Callable[[Plan], None]  # refuses a map on which a task cannot be played

_LISTS = list, tuple, np.ndarray
_USUAL = Legend()


def is_path(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """A string of several lines is the map; a path or a one-line string is its file."""
    is_one_line = isinstance(source, str) and not re.search("[\r\n]", source)
    return is_one_line or isinstance(source, os.PathLike)


def is_one_map(items: Sequence[object] | np.ndarray) -> bool:
    """Whether a list holds the rows of one map, rather than several maps."""

    def is_row(item: object) -> bool:
        if isinstance(item, str):
            is_file = os.path.isfile(os.path.expanduser(item)) or item.endswith((".txt", ".map"))
            return is_path(item) and not is_file
        return isinstance(item, _LISTS) and all(
            len(cell) == 1 if isinstance(cell, str | bytes) else np.isscalar(cell) for cell in item
        )

    return all(map(is_row, items))


def load_map(source: MapLike, legend: Legend = _USUAL, check: Check | None = None) -> Plan:
    if not is_path(source):
        return parse_map(source, legend, check)
    if isinstance(source, str) and not os.path.exists(os.path.expanduser(source)):
        raise UsageError(
            f"Cannot read the map file {source!r}: there is no such file. A string of one line "
            "names a file; if this is the map itself, end it with a newline."
        )
    text = read_text(source, "map file")
    try:
        return parse_map(text, legend, check)
    except UsageError as error:
        raise UsageError(f"{os.fspath(source)}: {error}") from None


def parse_map(source: object, legend: Legend = _USUAL, check: Check | None = None) -> Plan:
    """Parse a map that is not in a file."""
    text = source if isinstance(source, str) else "\n".join(_as_rows(source)) + "\n"
    if len(text) > MAX_TEXT_BYTES:
        raise UsageError("The map is over the limit of 1 MB.")
    rows, layers, thin_walls = split_layers(text, legend)
    plan = read_marks(rows, layers, legend, thin_walls)
    if check:
        check(plan)
    plan.text = text.rstrip("\x1a").removesuffix("\n") + "\n"  # never taken for a file's name
    return plan


def _as_rows(source: object) -> list[str]:
    rows = source.tolist() if isinstance(source, np.ndarray) else source
    if not isinstance(rows, list | tuple):
        raise UsageError(f"A map must be text, a list of rows or an array, not {source!r:.60}.")
    cells = [_as_cells(number, row) for number, row in enumerate(rows, start=1)]
    if all(isinstance(row, str) for row in cells):
        return [str(row).rstrip("\r\n") for row in cells]
    if len(widths := {len(row) for row in cells}) > 1:
        raise UsageError(f"The map's rows have from {min(widths)} to {max(widths)} cells.")
    are_numbers = not any(isinstance(cell, str) for row in cells for cell in row)
    return [
        "".join(_as_mark(cell, are_numbers, r, c) for c, cell in enumerate(row, start=1))
        for r, row in enumerate(cells, start=1)
    ]


def _as_cells(number: int, row: object) -> Sequence[object]:
    if isinstance(row, bytes):
        return row.decode(errors="replace")
    if isinstance(row, str):
        return row
    if not isinstance(row, _LISTS) or getattr(row, "ndim", 1) == 0:
        raise UsageError(f"Row {number} of the map must be text or a list of cells, not {row!r}.")
    return [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in row]


def _as_mark(cell: object, are_numbers: bool, row: int, column: int) -> str:
    if are_numbers and isinstance(cell, numbers.Real | np.bool_) and cell in (0, 1):
        return "*" if cell else "P"
    if isinstance(cell, str) and len(cell) == 1 and cell.isprintable():
        return cell.replace(" ", ".")  # A cell of its own cannot be padding.
    raise UsageError(
        f"The map has {cell!r:.40} at row {row}, column {column}. Its cells must all be "
        "single marks, or all be 0 for floor and 1 for wall."
    )
