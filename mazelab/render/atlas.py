"""All textures in one flat array of RGBA words, filtered ahead of time.

A texture is kept at every pair of power-of-two widths and heights (a rip map), so a wall seen
edge-on loses detail along its length alone. Each copy is stored column by column.
"""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from mazelab.level.plan import DOOR_STYLES, LOOKS, PICTURE_COUNT, THEME_COUNT
from mazelab.render import camera
from mazelab.render.looks import pictures, sky, sprites, surfaces

# Textures of full size, by number.
FIRST_WALL = 0
FIRST_FLOOR = FIRST_WALL + THEME_COUNT
PLAIN_DOOR = FIRST_FLOOR + THEME_COUNT  # a see-through door is at PLAIN_DOOR + its style
FIRST_THING = PLAIN_DOOR + len(DOOR_STYLES)
TEXTURE_COUNT = FIRST_THING + len(LOOKS)
PICTURE_SHRINK = 2  # pictures follow, with sides this many times shorter

INSET = 0.001  # of a column of texels, left unused so that rounding cannot pass its ends
_PADDING = 64  # lets vector loads run past the last texel


class Atlas(NamedTuple):
    texels: np.ndarray  # int32
    size: int  # of a texture's largest copy; it takes up (2 × size)² texels in all
    pictures_at: int
    sky_at: int
    sky_width: int  # of a full turn; the sky has a row for each of the frame's above the horizon
    sky_stride: int  # its rows run clockwise from +x, and on past a full turn


@functools.lru_cache(maxsize=4)
def atlas_for(width: int, height: int) -> Atlas:
    size = 64 if max(width, height) <= 160 else 256
    textures = _textures(size)
    sky_width = int(0.98 * math.tau * camera.intrinsics(width, height)[0])  # texels ≥ pixels
    rows = (height + 1) // 2
    finer = 2 if width <= 320 else 1
    down = (np.arange(finer * rows, dtype=np.float32) + 0.5) / (finer * rows)
    top = camera.TAN_HALF_HEIGHT
    panorama = sky.sky(finer * sky_width, top * (1 - down), top / (finer * rows))
    panorama = cv2.resize(_as_bytes(panorama), (sky_width, rows), interpolation=cv2.INTER_AREA)
    stride = sky_width + sky_width // 4 + 2
    clockwise = panorama.view(np.int32)[:, -1 - np.arange(stride) % sky_width]
    texels = np.concatenate([textures, clockwise.ravel(), np.zeros(_PADDING, np.int32)])
    pictures_at = TEXTURE_COUNT * (2 * size) ** 2
    return Atlas(texels, size, pictures_at, len(textures), sky_width, stride)


@functools.cache
def _textures(size: int) -> np.ndarray:
    full = [
        *(surfaces.wall(theme, size) for theme in range(THEME_COUNT)),
        *(surfaces.floor(theme, size) for theme in range(THEME_COUNT)),
        surfaces.door(size),
        *(sprites.barrier(style, size) for style in range(1, len(DOOR_STYLES))),
        *(sprites.thing(look, size) for look in range(len(LOOKS))),
    ]
    small = [pictures.picture(number, size // PICTURE_SHRINK) for number in range(PICTURE_COUNT)]
    return np.concatenate([_rip_maps(full).ravel(), _rip_maps(small).ravel()])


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
    return out
