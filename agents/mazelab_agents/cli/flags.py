"""A run's settings from flags and from a TOML file."""

import argparse
import codecs
import dataclasses
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab_agents.config import Config

_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_MAX_FILE_BYTES = 1 << 20


def add_setting_flags(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    parser.add_argument("--config", type=Path, help="a TOML file of settings; flags override it")
    group = parser.add_argument_group(
        "settings (defaults are ppo_plus_eco's, under the fast preset)"
    )
    for field in dataclasses.fields(Config):
        if field.name in without:
            continue
        choices = field.metadata.get("choices")
        default = f" [{field.default}]" if field.default != "" else ""
        group.add_argument(
            f"--{field.name}",
            type={bool: truth, int: whole_number}.get(field.type, field.type),  # type: ignore[arg-type]
            help=field.metadata["help"] + default,
            metavar="|".join(choices) if choices else "X",
            **({"nargs": "?", "const": True} if field.type is bool else {}),  # type: ignore[arg-type]
        )


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    flags = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(Config)}
    from_file = _read_settings(args.config) if args.config else {}
    return from_file | {name: value for name, value in flags.items() if value is not None}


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


def _read_settings(path: Path) -> dict[str, Any]:
    with open(path, "rb") as file:
        raw = file.read(_MAX_FILE_BYTES + 1)
    if len(raw) > _MAX_FILE_BYTES:
        raise UsageError(f"{path} is over the limit of 1 MB.")
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = raw.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    try:
        table = tomllib.loads("\n".join(text.splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None
    return {key.replace("-", "_"): value for key, value in table.items()}
