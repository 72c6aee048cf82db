"""Walls, floors and the plain door."""

from collections.abc import Callable

import numpy as np

from mazelab.level.stream import Stream
from mazelab.render.looks.paint import clouds, colour, grid, mix, ramp, randoms

_GOLDEN = 0.618034  # successive multiples spread hues evenly

# A pattern gives each texel a brightness, and how much it takes of the accent colour.
Pattern = Callable[[Stream, int], tuple[np.ndarray, np.ndarray]]


def _blocks(across: int, down: int, stagger: float = 0.0, chequer: bool = False) -> Pattern:
    def pattern(stream: Stream, size: int) -> tuple[np.ndarray, np.ndarray]:
        u, v = grid(size)
        row = (v * down).astype(int)
        along = u * across + stagger * (row % 2)
        column = along.astype(int) % across
        x, y = along - np.floor(along), v * down - row
        near_side, far_side = np.minimum(x / across, y / down), (1 - x) / across
        far_side = np.minimum(far_side, (1 - y) / down)
        joint = ramp(0.009 - np.minimum(near_side, far_side), 1.5 / size)
        bevel = 0.14 * (ramp(0.022 - near_side, 0.012) - ramp(0.022 - far_side, 0.012))
        brightness = 0.9 + 0.2 * randoms(stream, down, across)[row, column] + bevel
        if chequer:
            return brightness * (1 - 0.35 * joint), ((row + column) % 2).astype(np.float32)
        return brightness * (1 - 0.3 * joint), joint

    return pattern


def _lines(shape: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Pattern:
    def pattern(stream: Stream, size: int) -> tuple[np.ndarray, np.ndarray]:
        accent = np.broadcast_to(ramp(shape(*grid(size)), 2 / size), (size, size))
        return np.ones((size, size), np.float32), 0.8 * accent

    return pattern


def _wave(position: np.ndarray, repeats: int) -> np.ndarray:
    """The distance to the nearest of `repeats` evenly spaced marks."""
    scaled = position * repeats
    return np.abs(scaled - np.floor(scaled) - 0.5) / repeats


_DIAMONDS = _lines(lambda u, v: 0.085 - _wave(u, 4) - _wave(v, 4))
_WALLS = (
    _blocks(3, 6, stagger=0.5),
    _blocks(2, 2),
    _lines(lambda u, v: 0.04 - _wave(u, 4)),
    _blocks(2, 4, stagger=0.5),
    _DIAMONDS,
    _blocks(5, 1),
    _lines(lambda u, v: 0.04 - _wave(v + _wave(u, 2), 4)),
)
_FLOORS = (
    _blocks(2, 2),
    _blocks(2, 2, chequer=True),
    _blocks(1, 5, stagger=0.5),
    _blocks(3, 3),
    _lines(lambda u, v: 0.03 - np.abs(np.hypot(_wave(u, 2), _wave(v, 2)) - 0.16)),
    _DIAMONDS,
)


def _surface(
    pattern: Pattern, stream: Stream, size: int, base: np.ndarray, accent: np.ndarray
) -> np.ndarray:
    brightness, accented = pattern(stream, size)
    grain = 1 + 0.09 * clouds(stream, size, 4, 4) + 0.07 * clouds(stream, size, 16, 16)
    return mix(base, accent, accented) * (brightness * grain)[..., None]


def wall(theme: int, size: int) -> np.ndarray:
    """Theme 0 is the corridors' green brick."""
    hue = 0.36 + _GOLDEN * theme
    base = colour(hue, 0.2 + 0.1 * (theme % 4), 0.82) if theme else colour(hue, 0.55, 0.62)
    accent = colour(hue + 0.06, 0.45, 0.52) if theme % 2 else colour(hue - 0.06, 0.18, 0.9)
    image = _surface(_WALLS[theme % len(_WALLS)], Stream(100 + theme), size, base, accent)
    _, v = grid(size)
    image = mix(image, 0.35 + 0.65 * base, ramp(0.04 - v, 1 / size))  # coping
    image = mix(image, 0.45 * base, ramp(v - 0.93, 1 / size))  # skirting
    return image * (1 - 0.22 * np.clip((v - 0.6) / 0.4, 0, 1) ** 2)[..., None]


def floor(theme: int, size: int) -> np.ndarray:
    """Theme 0 is the corridors' orange tile."""
    hue = 0.075 + _GOLDEN * theme
    base = colour(hue, 0.18 + 0.1 * (theme % 3), 0.66) if theme else colour(hue, 0.68, 0.82)
    accent = colour(hue + 0.03, 0.4, 0.48)
    return _surface(_FLOORS[theme % len(_FLOORS)], Stream(200 + theme), size, base, accent)


def door(size: int) -> np.ndarray:
    u, v = grid(size)
    steel = colour(0.6, 0.32, 0.56)
    image = _surface(_blocks(2, 1), Stream(300), size, steel, 0.4 * steel)
    stripes = ramp(0.022 - _wave(u + v, 10), 1 / size)
    band = mix(colour(0.14, 0.85, 0.92), colour(0, 0, 0.14), stripes)
    image = mix(image, band, ramp(0.06 - np.abs(v - 0.62), 1 / size))
    window = np.minimum(0.1 - _wave(u, 2), 0.08 - np.abs(v - 0.27))
    image = mix(image, colour(0.52, 0.35, 0.92), ramp(window, 1 / size))
    frame = np.maximum(np.abs(u - 0.5), np.abs(v - 0.5)) - 0.45
    return mix(image, 0.45 * steel, ramp(frame, 1 / size))
