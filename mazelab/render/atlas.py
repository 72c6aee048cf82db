"""All of a look's textures in one flat array of RGBA words, filtered ahead of time.

A texture is kept at every pair of power-of-two widths and heights (a rip map), so a wall seen
edge-on loses detail along its length alone. Each copy is stored column by column.
"""

import functools
import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mazelab.level.plan import DOOR_STYLES, PICTURE_COUNT
from mazelab.render.config import RenderConfig
from mazelab.render.looks import sky
from mazelab.render.looks.base import SHAPE_LIFT, SHAPE_SIDE, Look
from mazelab.render.renderer import SEGMENTATION_CLASSES
from mazelab.scene import SHAPES, Sprite

# Textures of full size, by number. Floors follow the walls; then come pictures, skies and sprites.
PLAIN_DOOR = 0  # a see-through door is at PLAIN_DOOR + its style
CEILING = PLAIN_DOOR + len(DOOR_STYLES)
FIRST_SHAPE = CEILING + 1
FIRST_WALL = FIRST_SHAPE + len(SHAPES)
PICTURE_SHRINK = 2  # pictures' sides are this many times shorter

INSET = 0.001  # of a column of texels, left unused so that rounding cannot pass its ends
PADDING = np.zeros(64, np.int32)  # lets vector loads run past the last texel
_MAX_CAP_ROWS = 128

# How to draw each of `SHAPES`, and then each of a simulation's sprites.
BILLBOARD = np.dtype([("texture", "i4"), ("label", "i4"), ("side", "f8"), ("lift", "f8")])


class Skies(NamedTuple):
    """Panoramas, whose rows run clockwise from +x and on past a full turn.

    Each has a row for each of a level frame's above the horizon, and before those a cap for what
    only a pitched camera sees: a slope that is e steeper than the frame's top is e / (1 + e) of
    the way up the cap.
    """

    texels: np.ndarray  # int32: sky, row, column
    turn: int  # texels in a full turn
    cap_rows: int


class Atlas:
    """Renderers share it. It gains each task's sprites at its end, and nothing in it moves."""

    def __init__(self, config: RenderConfig, look: Look) -> None:
        longer_side = max(config.width, config.height)
        # The side of a texture's largest copy. The texture takes up (2 × size)² texels in all.
        self.size = min(64 if longer_side <= 160 else 256, look.counts.largest_size)
        (full, pictures), self.skies = _textures(look, self.size), _skies(config, look)
        self.pictures_at, self.skies_at = len(full), len(full) + len(pictures)
        self._look, self._texture_words = look, (2 * self.size) ** 2
        self.texels = np.concatenate([full, pictures, self.skies.texels.ravel(), PADDING])
        self._store = self.texels  # It has room to spare, of which `texels` is the used part.
        self._texture_count = math.ceil(len(self.texels) / self._texture_words)
        self._sprite_textures: dict[object, int] = {}
        self._lock = threading.Lock()

    def add_sprites(self, sprites: Sequence[Sprite], known: np.ndarray | None = None) -> np.ndarray:
        """Returns their billboards. `known` is what a call with the first of them returned."""
        if known is None:
            shapes = enumerate(map(SEGMENTATION_CLASSES.index, SHAPES), FIRST_SHAPE)
            known = np.array([(*shape, SHAPE_SIDE, SHAPE_LIFT) for shape in shapes], BILLBOARD)
        with self._lock:
            new = [
                (self._texture_of(s), SEGMENTATION_CLASSES.index(s.shape), s.size, s.lift)
                for s in sprites[len(known) - len(SHAPES) :]
            ]
        return np.concatenate([known, np.array(new, BILLBOARD)]) if new else known

    def _texture_of(self, sprite: Sprite) -> int:
        key = sprite.shape, sprite.colour, sprite.picture
        if key not in self._sprite_textures:
            number = self._texture_count
            start, end = number * self._texture_words, (number + 1) * self._texture_words
            if end + len(PADDING) > len(self._store):
                larger = np.zeros(end + end // 2, np.int32)
                larger[: len(self.texels)] = self.texels
                self._store = larger
            self._store[start:end] = make_rip_maps([self._look.sprite(sprite, self.size)])
            self.texels, self._texture_count = self._store[: end + len(PADDING)], number + 1
            self._sprite_textures[key] = number
        return self._sprite_textures[key]


atlas_for = functools.lru_cache(maxsize=4)(Atlas)


@functools.lru_cache(maxsize=4)
def _textures(look: Look, size: int) -> tuple[np.ndarray, np.ndarray]:
    full = [
        *(look.door(style, size) for style in range(len(DOOR_STYLES))),
        look.ceiling(size),
        *(look.shape(shape, size) for shape in range(len(SHAPES))),
        *(look.wall(number, size) for number in range(look.counts.walls)),
        *(look.floor(number, size) for number in range(look.counts.floors)),
    ]
    pictures = [look.picture(number, size // PICTURE_SHRINK) for number in range(PICTURE_COUNT)]
    return make_rip_maps(full), make_rip_maps(pictures)


def _skies(config: RenderConfig, look: Look) -> Skies:
    fx, fy, _, horizon = config.intrinsics
    turn = int(0.98 * math.tau * fx)  # so that texels are no smaller than pixels
    rows, cap_rows = math.ceil(horizon), min(math.ceil(fy), _MAX_CAP_ROWS)
    finer = 2 if config.width <= 320 else 1
    top = config.top_slope
    down = (np.arange(finer * rows, dtype=np.float32) + 0.5) / (finer * rows)
    up = 1 - (np.arange(finer * cap_rows, dtype=np.float32) + 0.5) / (finer * cap_rows)
    slopes = np.concatenate([top + up / (1 - up), top * (1 - down)])
    stride = turn + math.ceil(turn * config.scene.field_of_view / 360) + 2

    def panorama(number: int) -> np.ndarray:
        paint = functools.partial(look.sky, number)
        if config.scene.sky == "flat":
            paint = functools.partial(sky.flat)
        elif config.scene.sky == "stadium" and not look.counts.varies_sky:
            paint = functools.partial(sky.stadium)
        image = _as_bytes(paint(finer * turn, slopes, top / (finer * rows)))
        image = cv2.resize(image, (turn, cap_rows + rows), interpolation=cv2.INTER_AREA)
        if config.sky == "plain":
            image[:] = image.mean(axis=1, keepdims=True)
        return image.view(np.int32)[:, -1 - np.arange(stride) % turn, 0]

    return Skies(np.array([panorama(n) for n in range(look.counts.skies)]), turn, cap_rows)


def _as_bytes(image: np.ndarray) -> np.ndarray:
    scaled = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    return scaled if scaled.shape[2] == 4 else cv2.cvtColor(scaled, cv2.COLOR_RGB2RGBA)


def make_rip_maps(images: list[np.ndarray]) -> np.ndarray:
    """The copy that is w × h starts at (2s − 2w) × 2s + (2s − 2h) × w, for a full size of s."""
    count, size = len(images), len(images[0])
    out = np.zeros((count, (2 * size) ** 2), np.int32)
    # All the images as one, a column of texels to a row, so that each resize serves them all.
    stack = np.concatenate([cv2.transpose(_as_bytes(image)) for image in images])
    sides = [size >> level for level in range(size.bit_length())]
    for w in sides:
        copy = stack = cv2.resize(stack, (size, count * w), interpolation=cv2.INTER_AREA)
        for h in sides:
            copy = cv2.resize(copy, (h, count * w), interpolation=cv2.INTER_AREA)
            start = (2 * size - 2 * w) * 2 * size + (2 * size - 2 * h) * w
            out[:, start : start + w * h] = copy.view(np.int32).reshape(count, w * h)
    return out.ravel()
