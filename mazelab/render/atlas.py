"""All of a look's textures in one flat array of RGBA words, filtered ahead of time.

A texture is kept at every pair of power-of-two widths and heights (a rip map), so a wall seen
edge-on loses detail along its length alone. Each copy is stored column by column.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mazelab.level.plan import DOOR_STYLES, PICTURE_COUNT
from mazelab.render.looks import sky
from mazelab.render.looks.base import THING_LIFT, THING_SIDE, Look
from mazelab.render.optics import Optics
from mazelab.scene import SHAPES, Sprite

# Textures of full size, by number. Floors follow the walls; then come pictures, skies and sprites.
PLAIN_DOOR = 0  # a see-through door is at PLAIN_DOOR + its style
FIRST_THING = PLAIN_DOOR + len(DOOR_STYLES)
FIRST_WALL = FIRST_THING + len(SHAPES)
PICTURE_SHRINK = 2  # pictures' sides are this many times shorter

INSET = 0.001  # of a column of texels, left unused so that rounding cannot pass its ends
_PADDING = 64  # lets vector loads run past the last texel
_MAX_CAP_ROWS = 128

# How to draw each of `SHAPES`, and then each of a simulation's sprites.
BILLBOARD = np.dtype([("texture", "i8"), ("side", "f8"), ("lift", "f8")])


class Skies(NamedTuple):
    """Panoramas, whose rows run clockwise from +x and on past a full turn.

    Each has a row for each of a level frame's above the horizon, and before those a cap for what
    only a pitched camera sees: a slope that is e steeper than the frame's top is e / (1 + e) of
    the way up the cap.
    """

    texels: np.ndarray  # int32: sky, row, column
    turn: int  # texels in a full turn
    cap_rows: int


class Atlas(NamedTuple):
    texels: np.ndarray  # int32
    billboards: np.ndarray
    size: int  # of a texture's largest copy; it takes up (2 × size)² texels in all
    pictures_at: int
    skies_at: int
    skies: Skies


@functools.lru_cache(maxsize=4)
def atlas_for(optics: Optics, look: Look, sprites: tuple[Sprite, ...] = ()) -> Atlas:
    if sprites:
        return _with_sprites(atlas_for(optics, look, ()), look, sprites)
    size = min(64 if max(optics.width, optics.height) <= 160 else 256, look.stock.largest_size)
    (full, pictures), skies = _textures(look, size), _skies(optics, look)
    skies_at = len(full) + len(pictures)
    padding = _PADDING + -(skies_at + skies.texels.size + _PADDING) % (2 * size) ** 2
    texels = np.concatenate([full, pictures, skies.texels.ravel(), np.zeros(padding, np.int32)])
    entities = [(FIRST_THING + shape, THING_SIDE, THING_LIFT) for shape in range(len(SHAPES))]
    return Atlas(texels, np.array(entities, BILLBOARD), size, len(full), skies_at, skies)


def _with_sprites(atlas: Atlas, look: Look, sprites: Sequence[Sprite]) -> Atlas:
    first = len(atlas.texels) // (2 * atlas.size) ** 2
    textures = _rip_maps([look.sprite(sprite, atlas.size) for sprite in sprites])
    billboards = [(first + n, sprite.size, sprite.lift) for n, sprite in enumerate(sprites)]
    return atlas._replace(
        texels=np.concatenate([atlas.texels, textures, np.zeros(_PADDING, np.int32)]),
        billboards=np.concatenate([atlas.billboards, np.array(billboards, BILLBOARD)]),
    )


@functools.lru_cache(maxsize=4)
def _textures(look: Look, size: int) -> tuple[np.ndarray, np.ndarray]:
    full = [
        *(look.door(style, size) for style in range(len(DOOR_STYLES))),
        *(look.thing(shape, size) for shape in range(len(SHAPES))),
        *(look.wall(number, size) for number in range(look.stock.walls)),
        *(look.floor(number, size) for number in range(look.stock.floors)),
    ]
    pictures = [look.picture(number, size // PICTURE_SHRINK) for number in range(PICTURE_COUNT)]
    return _rip_maps(full), _rip_maps(pictures)


def _skies(optics: Optics, look: Look) -> Skies:
    fx, fy, _, horizon = optics.intrinsics
    turn = int(0.98 * math.tau * fx)  # so that texels are no smaller than pixels
    rows, cap_rows = math.ceil(horizon), min(math.ceil(fy), _MAX_CAP_ROWS)
    finer = 2 if optics.width <= 320 else 1
    top = optics.top_slope
    down = (np.arange(finer * rows, dtype=np.float32) + 0.5) / (finer * rows)
    up = 1 - (np.arange(finer * cap_rows, dtype=np.float32) + 0.5) / (finer * cap_rows)
    slopes = np.concatenate([top + up / (1 - up), top * (1 - down)])
    stride = turn + math.ceil(turn * optics.scene.field_of_view / 360) + 2

    def panorama(number: int) -> np.ndarray:
        paint = functools.partial(look.sky, number)
        if optics.scene.sky == "flat":
            paint = functools.partial(sky.flat)
        elif optics.scene.sky == "stadium" and not look.stock.varies_sky:
            paint = functools.partial(sky.stadium)
        image = _as_bytes(paint(finer * turn, slopes, top / (finer * rows)))
        image = cv2.resize(image, (turn, cap_rows + rows), interpolation=cv2.INTER_AREA)
        if optics.sky == "plain":
            image[:] = image.mean(axis=1, keepdims=True)
        return image.view(np.int32)[:, -1 - np.arange(stride) % turn, 0]

    return Skies(np.array([panorama(n) for n in range(look.stock.skies)]), turn, cap_rows)


def _as_bytes(image: np.ndarray) -> np.ndarray:
    scaled = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    return scaled if scaled.shape[2] == 4 else cv2.cvtColor(scaled, cv2.COLOR_RGB2RGBA)


def _rip_maps(images: list[np.ndarray]) -> np.ndarray:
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
