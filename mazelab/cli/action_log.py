"""A recorded episode as text: a header that says how it began, then one action to a line."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mazelab._common.files import read_text, replacing
from mazelab.errors import UsageError

_FORMAT = 1
_SETTINGS = {"seed": int, "level": int, "split": str, "action_set": str}


def write_log(path: Path, settings: Mapping[str, Any], actions: Sequence[str]) -> None:
    header = " ".join(f"{key}={settings[key]}" for key in _SETTINGS if settings[key] is not None)
    with replacing(path) as draft:
        draft.write_text("\n".join([f"# format={_FORMAT} {header}", *actions, ""]))


def read_log(path: Path) -> tuple[dict[str, Any], list[tuple[int, str]]]:
    """The header's settings, and each action as written, with its line number."""
    settings: dict[str, Any] = {}
    words = []
    for number, line in enumerate(read_text(path, "action file").split("\n"), start=1):
        line, _, comment = line.partition("#")
        for key, value in re.findall(r"(\w+)=(\w+)", comment):
            if key == "format" and value != str(_FORMAT):
                raise UsageError(f"{path} has format {value}: upgrade MazeLab to read it.")
            if key in _SETTINGS:
                settings[key] = int(value) if value.isdecimal() else value
        words += [(number, word) for word in re.findall(r"[^\s,;\[\]\"']+", line)]
    if not words:
        raise UsageError(f"{path} holds no actions.")
    return settings, words


def as_actions(path: Path, words: Sequence[tuple[int, str]], names: Sequence[str]) -> list[int]:
    known = {word: n for n, name in enumerate(names) for word in (name, str(n))}
    for line, word in words:
        if word.lower() not in known:
            raise UsageError(
                f"{path}, line {line}: unknown action {word!r}. "
                f"Valid choices: {', '.join(names)}, or their numbers from 0."
            )
    return [known[word.lower()] for _, word in words]
