"""A run's settings from flags and from a TOML file."""

import argparse
import json
import tomllib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab.support.files import read_text
from mazelab_agents.bonuses.registry import declaring_class
from mazelab_agents.config import FIELDS
from mazelab_agents.presets import Settings
from mazelab_agents.runs.sweep import SET_BY_SWEEP, names_in
from mazelab_agents.settings import Field, kind_of, own_fields

Runner = Callable[[argparse.Namespace], int | None]

_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_PREFIX = "setting:"  # keeps settings apart from a command's other flags


def add_setting_flags(parser: argparse.ArgumentParser, for_sweep: bool = False) -> None:
    """A bonus's own flags are added once the arguments have named it."""

    def add(title: str, fields: Iterable[Field]) -> None:
        group = parser.add_argument_group(title)
        for field in fields:
            try:
                group.add_argument(f"--{field.name}", **_described(field, for_sweep))
            except argparse.ArgumentError:
                raise UsageError(f"The setting {field.name} is taken. Rename yours.") from None

    def add_own(arguments: Sequence[str]) -> None:
        bonuses = map(declaring_class, _methods_named(arguments))
        fields = {field.name: field for bonus in bonuses for field in own_fields(bonus)}
        add("the bonus's own settings", fields.values())

    parser.add_argument("--config", type=Path, help="a TOML file of settings; flags override it")
    shared = (f for name, f in FIELDS.items() if not (for_sweep and name in SET_BY_SWEEP))
    add("settings (a preset or a method may have other defaults)", shared)
    parser.set_defaults(add_flags=add_own)


def given_settings(args: argparse.Namespace) -> Settings:
    settings = _read_settings(args.config)
    for name, value in vars(args).items():
        if name.startswith(_PREFIX) and value is not None:
            is_bare = value == []  # as `--recurrent` is in a sweep
            settings[name.removeprefix(_PREFIX)] = True if is_bare else value
    return settings


def truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return _TRUTHS[text.lower()]


def whole_number(text: str) -> int:
    """Also takes 3e6."""
    try:
        return int(text)
    except ValueError:
        if not float(text).is_integer():
            raise
        return int(float(text))


def positive(text: str) -> int:
    if (number := whole_number(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return number


def name_or_list(text: str) -> Any:
    return json.loads(text) if text.startswith("[") and text.endswith("]") else text


class _Tasks(argparse.Action):
    """Several words, or one JSON list as `flags.txt` has it."""

    def __call__(
        self, parser: Any, args: argparse.Namespace, values: Any, flag: Any = None
    ) -> None:
        setattr(args, self.dest, values if len(values) > 1 else values[0])


def _described(field: Field, takes_several: bool) -> dict[str, Any]:
    kind, choices = kind_of(field), field.metadata.get("choices")
    readers: dict[type, Callable[[str], Any]] = {bool: truth, int: whole_number}
    default = f" [{field.default}]" if field.default != "" else ""
    options = {
        "dest": _PREFIX + field.name,
        "type": name_or_list if "check" in field.metadata else readers.get(kind, kind),
        "help": (field.metadata.get("help", "") + default).replace("%", "%%"),
        "metavar": "|".join(choices) if choices else "X",
    }
    if takes_several:
        return options | {"nargs": "*" if kind is bool else "+"}
    if field.name == "scenario":
        return options | {"nargs": "+", "action": _Tasks}
    return options | ({"nargs": "?", "const": True} if kind is bool else {})


def _methods_named(arguments: Sequence[str]) -> list[str]:
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--method", "--methods", nargs="*")
    early.add_argument("--config", nargs="?", type=Path)
    args, _ = early.parse_known_args(arguments)
    in_file = _read_settings(args.config).get("method")
    return names_in(args.method or ([in_file] if isinstance(in_file, str) else []))


def _read_settings(path: Path | None) -> Settings:
    try:
        table = tomllib.loads(read_text(path, "settings file")) if path else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
    settings = {key.replace("-", "_"): value for key, value in table.items()}
    for name in settings.keys() & {"workdir", "ray_address"}:
        raise UsageError(f"{path} cannot set {name}. Give it as a flag.")
    return settings
