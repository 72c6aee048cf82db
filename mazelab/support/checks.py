"""Checks on what users pass in. Each error names the value and the valid choices."""

import dataclasses
import difflib
import numbers
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from mazelab.errors import UsageError

T = TypeVar("T")


def one_of(what: str, value: Any, choices: Collection[Any]) -> Any:
    if isinstance(value, str | None) and value in choices:
        return value
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise UsageError(f"Unknown {what} {value!r}.{hint} Valid choices: {', '.join(names)}.")


def whole_number(what: str, value: Any, low: int, high: int | None = None) -> int:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or value < low or (high is not None and value > high):
        bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise UsageError(f"{what} must be a whole number {bounds}, not {value!r}.")
    return int(value)


def real_number(what: str, value: Any, low: float, high: float) -> float:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not low <= value <= high:
        raise UsageError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def flag(what: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{what} must be true or false, not {value!r}.")
    return value


def bounded(default: T, low: float, high: float) -> T:
    """A dataclass field that `from_table` keeps within bounds."""
    return dataclasses.field(default=default, metadata={"bounds": (low, high)})


def chosen(*choices: str) -> str:
    """A dataclass field that `from_table` keeps among choices; the first is the default."""
    return dataclasses.field(default=choices[0], metadata={"choices": choices})


def from_table(kind: type[T], table: Mapping[str, Any], section: str) -> T:
    """Build a dataclass of `bounded`, `chosen` and boolean fields from a TOML table."""
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    values: dict[str, Any] = {}
    for key, value in table.items():
        field = fields[one_of(f"[{section}] key", key, fields)]
        what = f"{section}.{key}"
        if field.type is bool:
            values[key] = flag(what, value)
        elif field.type is str:
            values[key] = one_of(what, value, field.metadata["choices"])
        else:
            check = whole_number if field.type is int else real_number
            values[key] = check(what, value, *field.metadata["bounds"])
    return kind(**values)
