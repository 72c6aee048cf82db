"""A recorded episode as text: a header that says how it began, then one action to a line."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mazelab.errors import UsageError
from mazelab.support.files import atomic_write, read_text

log = logging.getLogger(__name__)

_FORMAT = 1
_SETTINGS = ("seed", "level", "split", "action_set")
_PAIR = re.compile(r"(\w+) *= *([^\s,;]+)")


def write_log(path: Path, settings: Mapping[str, Any], actions: Sequence[str]) -> None:
    header = " ".join(f"{key}={settings[key]}" for key in _SETTINGS if settings[key] is not None)
    with atomic_write(path) as draft:
        draft.write_text("\n".join([f"# format={_FORMAT} {header}", *actions, ""]))


def read_log(path: Path) -> tuple[dict[str, Any], list[tuple[int, str]]]:
    """The header's settings, and each action as written, with its line number.

    The header is the comments above the first action that hold nothing but `key=value` pairs.
    """
    settings: dict[str, Any] = {}
    words: list[tuple[int, str]] = []
    remarks = {}
    for number, line in enumerate(read_text(path, "action file").split("\n"), start=1):
        line, _, comment = line.partition("#")
        words += [(number, word) for word in re.findall(r"[^\s,;\[\]\"']+", line)]
        is_header = not words and not _PAIR.sub("", comment).strip("# \t,;")
        for key, text in _PAIR.findall(comment):
            value = int(text) if text.isdecimal() else text
            if not is_header:
                remarks[key] = number
            elif settings.setdefault(key, value) != value:
                raise UsageError(f"{path}, line {number}: a second value for {key}.")
    if (version := settings.get("format", _FORMAT)) != _FORMAT:
        raise UsageError(f"{path} has format {version}: upgrade MazeLab to read it.")
    if not words:
        raise UsageError(f"{path} holds no actions.")
    for key in _SETTINGS:
        if key in remarks and key not in settings:
            log.warning(
                "%s, line %d: %s is in a remark, and not read. A header is a first line such "
                "as `# seed=5`.",
                path,
                remarks[key],
                key,
            )
    return {key: settings[key] for key in _SETTINGS if key in settings}, words


def as_actions(path: Path, words: Sequence[tuple[int, str]], names: Sequence[str]) -> list[int]:
    known = {word: n for n, name in enumerate(names) for word in (name, str(n))}
    for line, word in words:
        if word.lower() not in known:
            raise UsageError(
                f"{path}, line {line}: unknown action {word!r}. "
                f"Valid choices: {', '.join(names)}, or their numbers from 0."
            )
    return [known[word.lower()] for _, word in words]
