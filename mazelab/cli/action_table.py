"""An action set on a command line or in an action file: a name, or a table of the user's."""

import re
from pathlib import Path

from mazelab.errors import UsageError
from mazelab.sim.actions import ACTION_SETS, ActionSet, read_action_set
from mazelab.support.files import read_text

ACTION_SET_HELP = f"{', '.join(ACTION_SETS)}; or a file with 7 numbers for each action"

Given = str | list[list[float]]  # as the env's `action_set` takes it

_SPELLED = re.compile(r"[-+.e\d]+([:/][-+.e\d]+)+")


def spelled(actions: ActionSet) -> str:
    """As one word: its name, or rows such as `0:0:0:1:0:0:0/20:0:0:0:0:0:0`."""
    names = [name for name in ACTION_SETS if read_action_set(name) == actions]
    return names[0] if names else "/".join(":".join(map(str, row)) for row in actions.rows)


def given_action_set(text: str) -> Given:
    """From what `spelled` returns, or from the path of a file of rows."""
    if _SPELLED.fullmatch(text):
        return [_numbers(row.split(":"), "the action set") for row in text.split("/")]
    if text in ACTION_SETS or not (Path(text).suffix or Path(text).expanduser().exists()):
        return text
    table = re.sub("#.*", "", read_text(text, "action table"))
    has_brackets = re.search(r"\d[\s,]*[])]", table)  # as in JSON or Python, laid out in any way
    lines = re.split(r"[])]" if has_brackets else "\n", table)
    rows = [words for line in lines if (words := re.findall(r"[^\s,;([\"]+", line))]
    has_heading = rows and not has_brackets and all(word[0].isalpha() for word in rows[0])
    return [_numbers(words, text) for words in rows[bool(has_heading) :]]


def _numbers(words: list[str], source: str) -> list[float]:
    try:
        return [float(word) for word in words]
    except ValueError:
        raise UsageError(f"Not a row of numbers, in {source}: {' '.join(words):.80}") from None
