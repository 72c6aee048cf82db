"""How a task's world appears: its camera, its walls and its own objects' sprites."""

import math
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from mazelab.errors import UsageError
from mazelab.support import Schema

MIN_FRAME, MAX_FRAME = 8, 2048  # pixels a side

# Stored levels, snapshots and segmentation classes refer to shapes by position, so this list only
# grows at its end, to 64 at most. Nothing that draws at random may depend on its length.
SHAPES = (
    *("goal", "apple", "red key", "green key", "blue key", "yellow key", "violet key"),
    *("hat", "can", "cake", "balloon", "ball", "cube"),
    *("cone", "ring", "star", "barrel", "gem", "mushroom"),
    *("dome", "sprite"),  # "sprite" is the class of any object that is drawn from a picture
    *("lemon", "barbell", "coil", "crossbar", "cylinder", "double prism", "glowing ball"),
    *("pot", "jack", "pad", "pedestal"),
    # A sign fills its square: a pale symbol on a ground, and `colour` replaces the ground's alone.
    *("plus sign", "triangle sign", "square sign", "diamond sign"),
    *("disc sign", "hexagon sign", "arch sign", "cross sign"),
)

# What task files call the themes of floors and walls, by number. The "panels" scenery has these
# colours; any other scenery or look shows its own texture for each number.
THEMES = (
    *("green", "yellow", "orange", "blue", "red", "grey", "slate"),
    *("bright green", "bright yellow", "bright orange", "bright blue", "bright red"),
    *("bright grey", "bright slate", "water", "black", "charcoal", "framed yellow"),
)


class Scene(Schema):
    """A task file's `[scene]` table. Lengths are in cells and angles in degrees."""

    field_of_view: float = Field(default=90.0, ge=40, le=110)  # across the frame
    aspect: float = Field(default=4 / 3, ge=1, le=2)  # of the view, whatever the frame's shape
    eye_height: float = Field(default=0.511, ge=0.1, le=0.9)
    eye_ahead: float = Field(default=0.0, ge=0, le=0.08)  # of its centre, within its body
    tilt: float = Field(default=0.0, ge=-10, le=10)  # upwards; drawn as a shift of the horizon
    wall_height: float = Field(default=1.0, ge=0.2, le=4)
    ceiling: bool = False  # at the walls' height, in place of the sky
    # The default look's textures, sky and light.
    scenery: Literal["rooms", "blocks", "panels", "memory-maze"] = "rooms"
    sky: Literal["scenery", "flat", "stadium"] = "scenery"  # "flat" gives no compass in any look
    # These, and an eye above the walls, go with the scenery "memory-maze" alone.
    camera: Literal["eye", "above"] = "eye"
    minimap: bool = False  # with the shortest path to the cued target
    border: bool = True  # shows the cue

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.scenery == "memory-maze":
            return self
        if self.camera != "eye" or self.minimap or not self.border:
            raise UsageError('camera, minimap and border need scenery = "memory-maze".')
        if self.eye_height > self.wall_height - 0.02:
            raise UsageError("eye_height must be at least 0.02 below wall_height.")
        return self

    @property
    def tan_half_width(self) -> float:
        return round(math.tan(math.radians(self.field_of_view / 2)), 12)

    @property
    def tan_half_height(self) -> float:
        return self.tan_half_width / self.aspect


class Sprite(NamedTuple):
    """How one of the user's objects is drawn: on an upright square that faces the camera."""

    shape: str  # one of `SHAPES`
    colour: tuple[int, int, int] | None  # in place of the shape's own; tints a picture
    picture: bytes | None  # a picture file's contents, in place of the shape
    size: float  # the square's side, in cells
    lift: float  # from the floor to its lower edge
