"""What a look is, and the default one, from which the others differ in part."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mazelab.level.plan import PLAIN, THEME_COUNT
from mazelab.render.looks import pictures, sky, sprites, surfaces
from mazelab.render.looks.paint import rgb
from mazelab.scene import SHAPES, Sprite
from mazelab.support.pictures import decode_picture

SHAPE_SIDE, SHAPE_LIFT = 0.64, 0.02  # of the square on which a shape is drawn by default, in cells


class Light(NamedTuple):
    """In 256ths, and never more in all. Objects, barred doors and the sky are not lit.

    A wall gets `(face + headlight × |its normal · the agent's heading|) / (1 + fade × depth)`,
    and the floor `floor / (1 + fade × depth)`, with depth in cells.
    """

    faces: tuple[float, float, float, float]  # by the way that a ray goes: E, N, W, S
    headlight: float
    floor: float
    fade: float


class TextureCounts(NamedTuple):
    """How many textures a look has, and how a level's themes choose among them."""

    walls: int = THEME_COUNT
    floors: int = THEME_COUNT
    skies: int = 1  # each episode draws one
    shuffles_walls: bool = False  # each episode draws each theme's wall; else theme n has wall n
    shuffles_floors: bool = False
    varies_sky: bool = False  # its skies replace a scene's stadium too
    largest_size: int = 256  # keeps many textures within memory


@dataclass(frozen=True)
class Look:
    """Paints square images of any size: floats in 0…1, top row first. Equal looks paint alike."""

    @property
    def light(self) -> Light:
        return Light((212.0, 238.0, 256.0, 190.0), headlight=0.0, floor=256.0, fade=0.03)

    @property
    def counts(self) -> TextureCounts:
        return TextureCounts()

    def wall(self, number: int, size: int) -> np.ndarray:
        """RGB, for one cell's face from its top to the floor."""
        return surfaces.wall(number, size)

    def floor(self, number: int, size: int) -> np.ndarray:
        """RGB."""
        return surfaces.floor(number, size)

    def ceiling(self, size: int) -> np.ndarray:
        """RGB."""
        return surfaces.ceiling(size)

    def picture(self, number: int, size: int) -> np.ndarray:
        """RGB, for any number from 0."""
        return pictures.picture(number, size)

    def door(self, style: int, size: int) -> np.ndarray:
        """RGB for the plain door, and premultiplied RGBA for the other `DOOR_STYLES`."""
        return surfaces.door(size) if style == PLAIN else sprites.barrier(style, size)

    def shape(self, shape: int, size: int) -> np.ndarray:
        """Premultiplied RGBA, for one of `SHAPES`."""
        return sprites.paint_shape(shape, size)

    def sprite(self, sprite: Sprite, size: int) -> np.ndarray:
        """Premultiplied RGBA, for one of a task's own objects."""
        if sprite.picture is None:
            image = self.shape(SHAPES.index(sprite.shape), size)
            if not sprite.colour:
                return image
            return sprites.recolour(image, sprite.colour, sprite.shape.endswith(" sign"))
        picture = np.asarray(decode_picture(sprite.picture, sprite.shape, 2 * size))
        image = sprites.cut_out(picture, size)
        if sprite.colour:
            image[..., :3] *= rgb(*sprite.colour)
        return image

    def sky(self, number: int, width: int, slopes: np.ndarray, row_slope: float) -> np.ndarray:
        """RGB. Columns run a full turn anticlockwise from +x, and row i looks up at `slopes[i]`.

        Slopes may be as steep as you like. Edges are blurred over `row_slope`.
        """
        return sky.sky(width, slopes, row_slope)
