"""Action sets as commands take them, and action files: episodes recorded as text."""

import logging
import re
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mazelab.errors import UsageError
from mazelab.sim.actions import ACTION_SETS, ActionSet, read_action_set
from mazelab.support import atomic_write, read_action_table, read_text
from mazelab.support.action_tables import COMMENT_HINT, parse_numbers, split_comment
from mazelab.task.definition import Task

log = logging.getLogger(__name__)

ACTION_SET_HELP = f"{', '.join(ACTION_SETS)}; or a file with 7 numbers for each action"
EPISODE_KEYS = ("seed", "level", "split", "action_set")

_FORMATS = (1, 3)  # Version 3 names the task.
_HEADER_KEYS = ("format", *EPISODE_KEYS, "task", "fingerprint", "action_repeat")
_PAIR = re.compile(r"(\w+) *= *([^\s,;]+)")
_INLINE_TABLE = re.compile(r"[-+.e\d]+([:/][-+.e\d]+)+")


def format_action_set(actions: ActionSet) -> str:
    """The set as one word: its name, or rows such as `0:0:0:1:0:0:0/20:0:0:0:0:0:0`."""
    names = [name for name in ACTION_SETS if read_action_set(name) == actions]
    return names[0] if names else "/".join(":".join(map(str, row)) for row in actions.rows)


def parse_action_set(text: str) -> Any:
    """The env's `action_set`, from a word of `format_action_set` or the path of a table."""
    if _INLINE_TABLE.fullmatch(text):
        return [parse_numbers(row.split(":"), "The action set") for row in text.split("/")]
    if text in ACTION_SETS or not (Path(text).suffix or Path(text).expanduser().exists()):
        return text
    rows = read_action_table(text)
    try:
        read_action_set(rows)
    except UsageError as error:
        raise UsageError(f"{text}: {error}") from None
    return rows


class Demonstration(NamedTuple):
    """A recorded episode: a header that says how it began, and then its actions."""

    path: Path
    header: dict[str, Any]
    words: list[tuple[int, str]]  # each action as it is written, after its line number

    def check_task(self, task: Task) -> None:
        """Refuse a task in which the same actions would play another episode."""
        own = _identify_task(task)
        keys = ("fingerprint", "action_repeat") if "fingerprint" in self.header else ()
        if any(str(self.header.get(key, own[key])) != own[key] for key in keys):
            name = urllib.parse.unquote(str(self.header.get("task", "another task")))
            how = "which has changed since" if name == task.name else f"not on {task.name}"
            raise UsageError(f"{self.path} was recorded on {name}, {how}.")

    def action_numbers(self, names: Sequence[str]) -> list[int]:
        if not names:
            raise UsageError("An action file cannot hold continuous actions.")
        known = {word: n for n, name in enumerate(names) for word in (name, str(n))}
        for line, word in self.words:
            if word.lower() not in known:
                raise UsageError(
                    f"{self.path}, line {line}: unknown action {word!r}. Valid choices: "
                    f"{', '.join(names)}, or their numbers from 0.{COMMENT_HINT * ('#' in word)}"
                )
        return [known[word.lower()] for _, word in self.words]


def write_demonstration(
    path: Path, task: Task, episode: Mapping[str, Any], actions: Sequence[str]
) -> None:
    """`episode` has a value, or None, for each of `EPISODE_KEYS`."""
    header = {"format": _FORMATS[-1]} | {key: episode[key] for key in EPISODE_KEYS}
    lines = [
        " ".join(["#", *(f"{key}={value}" for key, value in pairs.items() if value is not None)])
        for pairs in (header, _identify_task(task))
    ]
    with atomic_write(path) as draft:
        draft.write_text("\n".join([*lines, *actions, ""]))


def read_demonstration(path: Path) -> Demonstration:
    """The header is the comments above the first action that hold nothing but `key=value` pairs."""
    header: dict[str, Any] = {}
    words: list[tuple[int, str]] = []
    unread = {}
    for number, line in enumerate(read_text(path, "action file").split("\n"), start=1):
        line, comment = split_comment(line)
        words += [(number, word) for word in re.findall(r"[^\s,;\[\]\"']+", line)]
        is_header = not words and not _PAIR.sub("", comment).strip('# \t,;"')
        for key, text in _PAIR.findall(comment):
            value = int(text) if text.isdecimal() and key != "fingerprint" else text
            if is_header and key in _HEADER_KEYS:
                if header.setdefault(key, value) != value:
                    raise UsageError(f"{path}, line {number}: a second value for {key}.")
            elif is_header or key in EPISODE_KEYS:
                unread[key] = number
    if (version := header.get("format", 1)) not in _FORMATS:
        raise UsageError(f"{path} has format {version}: upgrade MazeLab to read it.")
    if not words:
        raise UsageError(f"{path} holds no actions.")
    for key in sorted(unread.keys() - header.keys()):
        log.warning(
            "%s, line %d: %s is not read. A header is a first line such as `# seed=5`, with "
            "any of %s.",
            *(path, unread[key], key, ", ".join(EPISODE_KEYS)),
        )
    return Demonstration(path, header, words)


def _identify_task(task: Task) -> dict[str, str]:
    return {
        "task": urllib.parse.quote(task.name, errors="replace"),
        "fingerprint": task.fingerprint.hex(),
        "action_repeat": str(task.action_repeat),
    }
