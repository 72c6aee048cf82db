"""Checks on what users pass in. Each error names the value and the valid choices."""

import difflib
import numbers
from collections.abc import Collection
from typing import Any

from mazelab.errors import UsageError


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
