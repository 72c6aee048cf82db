"""The `look` option."""

import os

from mazelab._common.checks import one_of
from mazelab.render.looks.base import Look

LookOption = str | os.PathLike[str]


def check_look(look: LookOption) -> str:
    """Refuse a bad `look` at once. Return its name, or its folder's absolute path."""
    return one_of("look", look, ("default",))


def load_look(look: LookOption = "default", scenery: str = "rooms", split: str = "train") -> Look:
    check_look(look)
    return Look()
