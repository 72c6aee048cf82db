"""How a setting is declared and checked, for `Config` and for a bonus's own `Settings`."""

import dataclasses
import os
from typing import Any, TypeVar

import numpy as np

from mazelab import UsageError
from mazelab.support import checks

T = TypeVar("T")
ActionSet = str | tuple[tuple[float, ...], ...]
Field = dataclasses.Field[Any]

_LARGEST = 3e38  # that float32 holds


def setting(default: T, help: str, low: float = 0, high: float | None = None, **more: Any) -> T:
    """`choices` limits text, `check` replaces the checks, and a `resumable` one may change."""
    return dataclasses.field(default=default, metadata=dict(help=help, low=low, high=high, **more))


def choice(help: str, *choices: str) -> str:
    """The first is the default."""
    return setting(choices[0], help, choices=choices)


def checked(field: Field, value: Any) -> Any:
    """The value in the field's type, which is how it is recorded."""
    name, kind, declared = field.name, kind_of(field), field.metadata
    low, high = declared.get("low", -_LARGEST), declared.get("high")
    if check := declared.get("check"):
        return check(value)
    if kind is bool:
        return checks.flag(name, value)
    if kind is int:
        is_whole = isinstance(value, float) and value.is_integer()  # as TOML reads 3e6
        return checks.whole_number(name, int(value) if is_whole else value, int(low), high)
    if kind is float:
        return checks.real_number(name, value, low, high or _LARGEST)
    if choices := declared.get("choices"):
        return checks.one_of(name, value, choices)
    return text(name, value)


def kind_of(field: Field) -> type:
    return float if field.type in (float, "float") else type(field.default)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{name} must be text, not {value!r}.")
    return os.fspath(value)


def checked_action_set(value: Any) -> ActionSet:
    """The env checks the name, or the numbers in each row."""
    if isinstance(value, str):
        return value
    try:
        return tuple(tuple(row) for row in np.array(value, float).tolist()) or text("rows", value)
    except (TypeError, ValueError):
        raise UsageError(
            f"action_set must be a name or rows of 7 numbers, not {value!r:.80}."
        ) from None


def own_fields(bonus: type) -> tuple[Field, ...]:
    """The fields of a bonus's `Settings` dataclass."""
    declared = getattr(bonus, "Settings", None)
    fields = dataclasses.fields(declared) if dataclasses.is_dataclass(declared) else ()
    for field in fields:
        if type(field.default) not in (bool, int, float, str):
            raise UsageError(
                f"{bonus.__name__}.Settings.{field.name} needs a default that is a number, text, "
                "True or False."
            )
    return fields
