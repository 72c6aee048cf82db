"""How a task's world appears: its camera, its walls and its own objects' sprites."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from mazelab.errors import UsageError
from mazelab.support.checks import bounded, chosen

MIN_FRAME, MAX_FRAME = 8, 2048  # pixels a side


@dataclass(frozen=True)
class Scene:
    """A task file's `[scene]` table. Lengths are in cells and angles in degrees."""

    field_of_view: float = bounded(90.0, 40, 110)  # across the frame
    aspect: float = bounded(4 / 3, 1, 2)  # of the view, whatever the frame's shape
    eye_height: float = bounded(0.511, 0.1, 0.9)
    eye_ahead: float = bounded(0.0, 0, 0.08)  # of the agent's centre, and within its body
    tilt: float = bounded(0.0, -10, 10)  # up is positive; drawn as a shift of the horizon
    wall_height: float = bounded(1.0, 0.2, 1)
    scenery: str = chosen("rooms", "blocks")  # which textures, sky and light the default look has

    def __post_init__(self) -> None:
        if self.eye_height > self.wall_height - 0.02:
            raise UsageError("scene.eye_height must be at least 0.02 below scene.wall_height.")

    @property
    def tan_half_width(self) -> float:
        return round(math.tan(math.radians(self.field_of_view / 2)), 12)

    @property
    def tan_half_height(self) -> float:
        return self.tan_half_width / self.aspect


class Sprite(NamedTuple):
    """How one of the user's objects is drawn: on an upright square that faces the camera."""

    shape: str  # one of `LOOKS`
    colour: tuple[int, int, int] | None  # in place of the shape's own; tints a picture
    picture: bytes | None  # a PNG or JPEG file's contents, in place of the shape
    size: float  # the square's side, in cells
    lift: float  # from the floor to its lower edge
