"""Memory Maze's names and keywords, and the tasks that they describe."""

import copy
import math
import re
from typing import Any

from pydantic import Field

from mazelab.scene import MAX_FRAME, MIN_FRAME
from mazelab.sim.state import TICKS_PER_SECOND
from mazelab.support import Schema, one_of

MODULE = "mazelab.memory_maze"  # Importing it registers the ids.
SIZES = ("9x9", "11x11", "13x13", "15x15")

_PARTS: dict[str, dict[str, Any]] = {
    "ExtraObs": {"image_only_obs": False, "global_observables": True},
    "HD": {"camera_resolution": 256},
    "Vis": {"good_visibility": True},
    "Top": {"camera_resolution": 256, "top_camera": True},
    "Oracle": {"global_observables": True, "show_path": True},
    "HiFreq": {"control_freq": 40},
    "6CL": {"randomize_colors": True},
}
_PAIRS = "ExtraObs-Vis ExtraObs-Top Oracle-Top Oracle-ExtraObs HiFreq-Vis HiFreq-HD"
_VARIANTS = [*_PARTS, *_PAIRS.split(), "6CL-Top", "6CL-ExtraObs"]

# Each of the original's ids, with its size and the keywords that it stands for.
IDS: dict[str, tuple[str, dict[str, Any]]] = {
    "-".join(["MemoryMaze", size, *parts, "v0"]): (
        size,
        {"image_only_obs": True} | {key: v for part in parts for key, v in _PARTS[part].items()},
    )
    for size in SIZES
    for parts in ([], *(variant.split("-") for variant in _VARIANTS))
}

COLOUR_SCALE = 220  # The targets' colours are given in these parts.
COLOURS = (
    *((170, 38, 30), (99, 170, 88), (39, 140, 217)),
    *((93, 105, 199), (220, 193, 59), (220, 128, 107)),
)
_LOW_WALL_HEIGHT, _BALL_LIFT = 0.2, 0.25  # in cells


def find_id(name: str) -> str | None:
    """The id that is meant by such names as "memory_maze:MemoryMaze-9x9-v0" or "memory_maze_9x9".

    Returns None for a name that is not of Memory Maze's kind.
    """
    match = re.fullmatch(
        r"(?:(?:mazelab\.)?memory_maze:)?memory_?maze[-_](.+?)(?:-v0)?", name, re.I
    )
    if not match:
        return None
    by_lower_case = {id.lower(): id for id in IDS}
    wanted = f"MemoryMaze-{match[1]}-v0"
    plain = [f"MemoryMaze-{size}-v0" for size in SIZES]
    of_its_size = [id for id in IDS if IDS[id][0] in wanted] or plain
    return by_lower_case.get(wanted.lower()) or one_of("task", wanted, of_its_size)


class Variant(Schema):
    """The original's keywords that change the task or its picture."""

    control_freq: float = Field(4.0, ge=0.1, le=200)  # steps a second
    camera_resolution: int = Field(64, ge=MIN_FRAME, le=MAX_FRAME)
    top_camera: bool = False
    good_visibility: bool = False
    show_path: bool = False
    randomize_colors: bool = False
    target_color_in_image: bool = True
    max_rooms: int | None = None
    room_min_size: int | None = None
    room_max_size: int | None = None

    def apply_to(self, plain: dict[str, Any]) -> dict[str, Any]:
        """The table of this variant's task, given that of the built-in task of its size."""
        table = copy.deepcopy(plain)
        level, rules, scene = table["level"], table["rules"], table["scene"]
        table["width"] = table["height"] = self.camera_resolution
        scene |= {"scenery": "memory-maze", "camera": "above" if self.top_camera else "eye"}
        scene |= {"minimap": self.show_path, "border": self.target_color_in_image}

        # A step must be a whole number of ticks, so the ball moves less in each where it is not.
        ticks = TICKS_PER_SECOND / self.control_freq
        table["action_repeat"], rules["pace"] = math.ceil(ticks), ticks / math.ceil(ticks)
        steps = math.ceil((rules["seconds"] - 1e-3) * self.control_freq)
        rules["seconds"] = steps * table["action_repeat"] / TICKS_PER_SECOND

        rooms = {"max_rooms": self.max_rooms, "min_room_size": self.room_min_size}
        rooms["max_room_size"] = self.room_max_size
        level |= {key: value for key, value in rooms.items() if value is not None}
        if self.good_visibility:
            scene["wall_height"] = _LOW_WALL_HEIGHT
        for number, target in enumerate(table["objects"].values()):
            if self.good_visibility:
                target |= {"shape": "ball", "lift": _BALL_LIFT}
            if self.randomize_colors:
                target["name"] = f"target {number}"
                target["colour"] = [to_bytes(colour) for colour in COLOURS]
        return table


def to_bytes(colour: tuple[int, int, int]) -> list[int]:
    return [round(255 * part / COLOUR_SCALE) for part in colour]
