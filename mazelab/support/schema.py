"""The base of every group of settings: a pydantic model whose errors are plain sentences."""

import os
import types
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

import numpy as np
import pydantic

from mazelab.errors import UsageError
from mazelab.support.checks import one_of

_NOUNS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "None",
}


class Schema(pydantic.BaseModel):
    """Declare each setting once, as a field. Its docstring, below it, is its help text.

    A subclass's own validators raise `UsageError`.
    """

    model_config = pydantic.ConfigDict(
        frozen=True,
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def keys_allowed(cls) -> list[str]:
        """The settings, as users spell them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def parse(cls, values: Mapping[str, Any], section: str = "") -> Self:
        """Check the user's values, or raise a `UsageError` that names the first wrong one."""
        try:
            return cls.model_validate(dict(values))
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
        path = ".".join(str(part) for part in (section, *error["loc"]) if part != "")
        cause = error.get("ctx", {}).get("error", error["msg"])
        if isinstance(cause, _WrongValue):
            raise UsageError(cause.message(path))
        is_named = str(cause).startswith((path, f"Unknown {path} "))
        raise UsageError(str(cause) if is_named else f"{path}: {cause}")

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_names(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for name in values:
                one_of(cls.model_config.get("title") or "key", name, cls.keys_allowed())
        return values

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _check_value(cls, value: Any, validate: Any, info: pydantic.ValidationInfo) -> Any:
        value = _as_python(value)
        try:
            return validate(value)
        except pydantic.ValidationError as errors:
            if any(error["type"] == "value_error" for error in errors.errors()):
                raise  # A nested schema or a validator has already worded it.
            field = cls.model_fields[str(info.field_name)]
            raise _WrongValue(value, field.annotation, field.metadata) from None


class _WrongValue(ValueError):
    """A value of the wrong type or size. It is worded once its full path is known."""

    def message(self, path: str) -> str:
        value, annotation, bounds = self.args
        if get_origin(annotation) is Literal:
            try:
                one_of(path, value, get_args(annotation))
            except UsageError as error:
                return str(error)
        return f"{path} must be {_describe(annotation, bounds)}, not {value!r:.80}."


def _as_python(value: Any, depth: int = 3) -> Any:
    """Lists and arrays become tuples, and NumPy's numbers Python's, as strict fields need."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple) and depth:
        return tuple(_as_python(item, depth - 1) for item in value)
    return value


def _describe(annotation: Any, bounds: list[Any]) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        nested = [each for part in parts[1:] for each in getattr(part, "metadata", [part])]
        return _describe(parts[0], bounds + nested)
    if origin in (Union, types.UnionType):
        return " or ".join(dict.fromkeys(_describe(part, bounds) for part in parts))
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is tuple:
        count = "" if parts[-1] is ... else f" of {len(parts)}"
        return f"a list{count}, each {_describe(parts[0], [])}"
    if annotation in (int, float):
        return _NOUNS[annotation] + _describe_range(bounds)
    if annotation in _NOUNS:
        return _NOUNS[annotation]
    kind = origin or annotation
    if not isinstance(kind, type):
        return str(kind)
    if issubclass(kind, Mapping | pydantic.BaseModel):
        return "a table"
    return "a path" if issubclass(kind, os.PathLike) else f"a {kind.__name__}"


def _describe_range(bounds: list[Any]) -> str:
    words = {"ge": "of at least", "gt": "above", "le": "of at most", "lt": "below"}
    found = {key: f"{getattr(b, key):,.10g}" for key in words for b in bounds if hasattr(b, key)}
    if found.keys() == {"ge", "le"}:
        return f" from {found['ge']} to {found['le']}"
    return " and".join(f" {words[key]} {limit}" for key, limit in found.items())
