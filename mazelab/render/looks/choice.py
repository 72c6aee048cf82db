"""The `look` option."""

import os
from pathlib import Path

from mazelab.errors import UsageError
from mazelab.render.looks.base import Look
from mazelab.render.looks.blocks import BlocksLook
from mazelab.render.looks.folder import read_folder
from mazelab.render.looks.lab import LabLook
from mazelab.render.looks.memory_maze import MemoryMazeLook
from mazelab.render.looks.panels import PanelsLook
from mazelab.render.looks.varied import RandomLook
from mazelab.support.checks import one_of

LookOption = str | os.PathLike[str]

MEMORY_MAZE = "memory-maze"  # a look, and a scenery that takes no other
LOOK_NAMES = ("default", "lab", MEMORY_MAZE, "random")


def check_look(look: LookOption) -> str:
    """Refuse a bad `look` at once. Return its name, or its folder's absolute path."""
    load_look(look)
    return str(look if look in LOOK_NAMES else _folder(look))


def load_look(look: LookOption = "default", scenery: str = "rooms", split: str = "train") -> Look:
    if MEMORY_MAZE in (look, scenery):
        if look not in ("default", MEMORY_MAZE):
            raise UsageError(f'A task with the scenery "{MEMORY_MAZE}" takes no other look.')
        return MemoryMazeLook()
    default = {"rooms": Look, "blocks": BlocksLook, "panels": PanelsLook}[scenery]()
    lab = default if isinstance(default, LabLook) else LabLook()
    if isinstance(look, str) and look in LOOK_NAMES:
        return {"default": default, "lab": lab, "random": RandomLook(split)}[look]
    return read_folder(_folder(look), default)


def _folder(look: LookOption) -> Path:
    is_path = isinstance(look, os.PathLike) or (
        isinstance(look, str) and (os.path.dirname(look) or os.path.exists(look))
    )
    if not is_path:
        try:
            one_of("look", look, LOOK_NAMES)
        except UsageError as error:
            raise UsageError(f"{error} Or give a folder of pictures.") from None
    return Path(os.path.abspath(os.path.expanduser(look)))
