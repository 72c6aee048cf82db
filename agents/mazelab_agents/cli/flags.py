"""A run's settings as flags, which follow from their schemas, and from a TOML file."""

import argparse
import contextlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from mazelab import UsageError
from mazelab.support import read_toml
from mazelab_agents.config import FIELDS, Settings, is_task_file
from mazelab_agents.inputs import CODE, PARENTS, code_file, is_look_folder
from mazelab_agents.presets import configure, is_action_file
from mazelab_agents.registry import built_in_schemas, find_schemas
from mazelab_agents.runs.sweep import SET_BY_SWEEP, names_in
from mazelab_agents.upgrade import RETIRED

Runner = Callable[[argparse.Namespace], int | None]

_PREFIX = "setting:"  # keeps settings apart from a command's other flags
_LISTS = ("scenario", "observations", "wrapper")


def add_setting_flags(parser: argparse.ArgumentParser, for_sweep: bool = False) -> None:
    """The flags of the user's own parts are added once the arguments have named those."""
    actions: dict[str, tuple[argparse.Action, FieldInfo]] = {}

    def add(title: str, fields: Mapping[str, FieldInfo]) -> None:
        group = parser.add_argument_group(title)
        for name, field in fields.items():
            if name not in actions and not (for_sweep and name in SET_BY_SWEEP):
                flag = group.add_argument(f"--{name}", **_describe(name, field, for_sweep))
                actions[name] = flag, field

    def add_own(arguments: Sequence[str]) -> None:
        early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for name in ("method", "network", "recurrent"):
            early.add_argument(f"--{name}", f"--{name}s", nargs="*", default=[])
        early.add_argument("--config", nargs="?", type=Path)
        named = vars(early.parse_known_args(arguments)[0])
        in_file = _read_settings(named.pop("config"))
        for setting, words in named.items():
            value = words or in_file.get(setting, [])
            values = value if isinstance(value, list) else [value]
            for choice in names_in(list(map(str, values))):
                schemas = find_schemas(setting, choice)
                add(f"settings of {choice}", {k: s.model_fields[k] for k, s in schemas.items()})
        if {"-h", "--help"} & set(arguments):
            _show_defaults(parser, actions, arguments, for_sweep)

    parser.add_argument("--config", type=Path, help="a TOML file of settings; flags override it")
    add("settings [with the defaults that follow from the other flags given]", FIELDS)
    built_in = {name: schema.model_fields[name] for name, schema in built_in_schemas().items()}
    add("settings of the built-in parts", built_in)
    for name in RETIRED:  # An old run's flags.txt has these.
        parser.add_argument(
            f"--{name}",
            dest=_PREFIX + name,
            type=lambda text: text.lower() not in ("false", "0", "0.0"),
            help=argparse.SUPPRESS,
        )
    parser.set_defaults(add_flags=add_own)


def given_settings(args: argparse.Namespace) -> Settings:
    settings = _read_settings(args.config)
    for name, value in vars(args).items():
        if name.startswith(_PREFIX) and value is not None:
            name = name.removeprefix(_PREFIX)
            if name in _LISTS:  # A lone word may be a JSON list, as in flags.txt.
                settings[name] = value[0] if len(value) == 1 else value
            else:
                settings[name] = True if value == [] else value
    return settings


def positive(text: str) -> int:
    if not isinstance(number := _read_value(FIELDS["num_timesteps"], text), int) or number < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of at least 1")
    return number


def _describe(name: str, field: FieldInfo, takes_several: bool) -> dict[str, Any]:
    kinds = get_args(field.annotation) or (field.annotation,)
    options = {
        "dest": _PREFIX + name,
        "type": lambda text: _read_value(field, text),
        "help": (field.description or "").replace("%", "%%"),
        "metavar": "|".join(kinds) if get_origin(field.annotation) is Literal else "X",
    }
    if takes_several or name in _LISTS:
        return options | {"nargs": "*" if bool in kinds else "+"}
    return options | ({"nargs": "?", "const": True} if bool in kinds else {})


def _read_value(field: FieldInfo, text: str) -> Any:
    """The flag's text in the field's type. Wrong text is left for the schema to refuse."""
    kinds = get_args(field.annotation) or (field.annotation,)
    with contextlib.suppress(ValueError):
        if text.startswith("[") and field.annotation is not str:
            return json.loads(text)
        for kind in {bool, int, float} & set(kinds):
            is_power = kind is int and "e" in text.lower()  # such as 3e6
            return TypeAdapter(kind).validate_python(float(text) if is_power else text)
    return text


def _show_defaults(
    parser: Any, actions: Mapping[str, Any], arguments: Sequence[str], for_sweep: bool
) -> None:
    rest = [word for word in arguments if word not in ("-h", "--help")]
    args = parser.parse_known_args([*rest, "--workdir=.", *["--scenarios=."] * for_sweep])[0]
    given = {name: value for name, value in given_settings(args).items() if name not in RETIRED}
    if for_sweep:  # Its first run stands for them all.
        given |= {k: v[0] for k, v in given.items() if isinstance(v, list) and k not in _LISTS}
        given |= {"method": names_in(args.methods)[0]} if args.methods else {}
    used = configure(given).flat()
    for name, (action, field) in actions.items():
        if (value := used.get(name, field.default)) not in ("", ()):
            is_list = name in _LISTS and isinstance(value, tuple)
            shown = " ".join(map(str, value)) if is_list else value
            action.help += f" [{shown}]".replace("%", "%%")


def _read_settings(path: Path | None) -> Settings:
    """The paths in the file count from its folder."""
    if not path:
        return {}
    settings = {k.replace("-", "_"): v for k, v in read_toml(path, "settings file").items()}
    for name in settings.keys() & {"workdir", "ray_address"}:
        raise UsageError(f"{path} cannot set {name}. Give it as a flag.")
    folder = path.expanduser().parent

    def locate(name: str, value: Any) -> Any:
        if not isinstance(value, str):
            return [locate(name, each) for each in value] if isinstance(value, list) else value
        if name == "scenario" and "+" in value and not (folder / value).is_file():
            return "+".join(locate(name, each) for each in value.split("+"))
        is_path = {
            **dict.fromkeys(CODE, code_file(value)),
            **dict.fromkeys((*PARENTS, "cache_dir"), value not in ("", "off")),
            "scenario": is_task_file(value),
            "look": is_look_folder(value, folder),
            "action_set": is_action_file(value),
        }
        is_moved = is_path.get(name) and folder != Path()
        return os.path.join(folder, os.path.expanduser(value)) if is_moved else value

    return {name: locate(name, value) for name, value in settings.items()}
