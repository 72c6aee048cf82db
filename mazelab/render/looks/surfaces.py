"""The default look's walls, floors, ceiling and plain door."""

import numpy as np

from mazelab.level.rng import StableRandom
from mazelab.render.looks.paint import colour, grid, mix, ramp, rgb
from mazelab.render.looks.patterns import blocks, lines, surface, wave

_GOLDEN = 0.618034  # successive multiples spread hues evenly

_DIAMONDS = lines(lambda u, v: 0.085 - wave(u, 4) - wave(v, 4))
_WALLS = (
    blocks(3, 6, stagger=0.5),
    blocks(2, 2),
    lines(lambda u, v: 0.04 - wave(u, 4)),
    blocks(2, 4, stagger=0.5),
    _DIAMONDS,
    blocks(5, 1),
    lines(lambda u, v: 0.04 - wave(v + wave(u, 2), 4)),
)
_FLOORS = (
    blocks(2, 2),
    blocks(2, 2, chequer=True),
    blocks(1, 5, stagger=0.5),
    blocks(3, 3),
    lines(lambda u, v: 0.03 - np.abs(np.hypot(wave(u, 2), wave(v, 2)) - 0.16)),
    _DIAMONDS,
)


def wall(theme: int, size: int) -> np.ndarray:
    """Theme 0 is the corridors' green brick."""
    hue = 0.36 + _GOLDEN * theme
    base = colour(hue, 0.2 + 0.1 * (theme % 4), 0.82) if theme else colour(hue, 0.55, 0.62)
    accent = colour(hue + 0.06, 0.45, 0.52) if theme % 2 else colour(hue - 0.06, 0.18, 0.9)
    image = surface(_WALLS[theme % len(_WALLS)], StableRandom(100 + theme), size, base, accent)
    _, v = grid(size)
    image = mix(image, 0.35 + 0.65 * base, ramp(0.04 - v, 1 / size))  # coping
    image = mix(image, 0.45 * base, ramp(v - 0.93, 1 / size))  # skirting
    return image * (1 - 0.22 * np.clip((v - 0.6) / 0.4, 0, 1) ** 2)[..., None]


def floor(theme: int, size: int) -> np.ndarray:
    """Theme 0 is the corridors' orange tile."""
    hue = 0.075 + _GOLDEN * theme
    base = colour(hue, 0.18 + 0.1 * (theme % 3), 0.66) if theme else colour(hue, 0.68, 0.82)
    accent = colour(hue + 0.03, 0.4, 0.48)
    return surface(_FLOORS[theme % len(_FLOORS)], StableRandom(200 + theme), size, base, accent)


def ceiling(size: int) -> np.ndarray:
    u, v = grid(size)
    tiles = surface(blocks(1, 1), StableRandom(350), size, rgb(168, 163, 148), rgb(120, 117, 108))
    edge = np.minimum(wave(u + 0.5, 1), wave(v + 0.5, 1))
    struts = np.maximum(0.04 - edge, 0.014 - np.abs(np.abs(u - 0.5) - np.abs(v - 0.5)))
    return mix(tiles, rgb(92, 90, 85), ramp(struts, 1 / size))


def door(size: int) -> np.ndarray:
    u, v = grid(size)
    steel = colour(0.6, 0.32, 0.56)
    image = surface(blocks(2, 1), StableRandom(300), size, steel, 0.4 * steel)
    stripes = ramp(0.022 - wave(u + v, 10), 1 / size)
    band = mix(colour(0.14, 0.85, 0.92), colour(0, 0, 0.14), stripes)
    image = mix(image, band, ramp(0.06 - np.abs(v - 0.62), 1 / size))
    window = np.minimum(0.1 - wave(u, 2), 0.08 - np.abs(v - 0.27))
    image = mix(image, colour(0.52, 0.35, 0.92), ramp(window, 1 / size))
    frame = np.maximum(np.abs(u - 0.5), np.abs(v - 0.5)) - 0.45
    return mix(image, 0.45 * steel, ramp(frame, 1 / size))
