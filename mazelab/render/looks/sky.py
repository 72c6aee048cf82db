"""The skies that a scene can name."""

import cv2
import numpy as np

from mazelab.level.rng import StableRandom
from mazelab.render.looks.paint import clouds, colour, mix, panorama, ramp, randoms, rgb

FLAT = (150, 224, 255)
_DEEPEST = 0.75  # the blue deepens up to this slope, and clouds thin out above


def sky(width: int, slopes: np.ndarray, edge: float) -> np.ndarray:
    """The default. Its skyline differs in every direction, and so gives a compass."""
    stream = StableRandom(500)
    turn, slope = panorama(width, slopes)
    low = np.minimum(slope, _DEEPEST)

    def bump(centre: float, spread: float) -> np.ndarray:
        return np.exp(-((((turn - centre + 0.5) % 1 - 0.5) / spread) ** 2))

    def ridge(peaks: int) -> np.ndarray:
        return np.interp(turn, np.arange(peaks) / peaks, randoms(stream, peaks), period=1)

    haze = colour(0.56, 0.16, 0.97)
    image = mix(haze, colour(0.6, 0.62, 0.88), low / _DEEPEST)
    image = mix(image, colour(0.11, 0.4, 1), 0.8 * bump(0, 0.09) * np.maximum(1 - slope, 0))
    puffs = clouds(stream, 256, 16, 8) + 0.4 * clouds(stream, 256, 64, 16)
    rows = max(round(_DEEPEST / edge), 1)
    row = np.floor(rows * (1 - slopes / _DEEPEST)).clip(-rows, rows - 1).astype(int)  # They tile.
    cover = ramp(cv2.resize(puffs, (width, rows))[row] - 0.3, 0.4) * ramp(1.25 - slope, 0.5)
    image = mix(image, colour(0, 0, 1), 0.7 * cover * ramp(slope - 0.3, 0.2))
    sun = 0.06 - np.hypot(((turn + 0.5) % 1 - 0.5) * 2 * np.pi, slope - 0.5)
    image = mix(image, colour(0.14, 0.25, 1), ramp(sun, edge + 0.02))

    peaks = (0.12 + 0.42 * bump(0.25, 0.11)) * (0.6 + 0.35 * ridge(28) + 0.1 * ridge(110))
    snow = ramp(slope - 0.33 - 0.05 * ridge(90), edge)
    rock = mix(colour(0.66, 0.27, 0.6), colour(0.6, 0.05, 0.97), snow)
    image = mix(image, rock, ramp(peaks - slope, edge))

    block = (turn * 128).astype(int)
    towers = (0.18 + 0.38 * randoms(stream, 128)[block]) * bump(0.5, 0.09)
    concrete = colour(0.6, 0.3, 0.42) * (0.75 + 0.5 * randoms(stream, 128)[block])[..., None]
    image = mix(image, concrete, ramp(towers - slope, edge))

    hills = 0.07 + bump(0.75, 0.1) * (0.26 + 0.05 * np.sin(turn * 22 * np.pi)) + 0.02 * ridge(200)
    return mix(image, mix(colour(0.38, 0.45, 0.34), haze, 0.5 * low), ramp(hills - slope, edge))


def stadium(width: int, slopes: np.ndarray, edge: float) -> np.ndarray:
    """Tiers of stands, higher at the two ends, under a few towers that give a compass."""
    turn, slope = panorama(width, slopes)
    deep = np.broadcast_to(np.minimum(slope, 1.2), (len(slopes), width))
    image = mix(rgb(100, 176, 255), rgb(140, 212, 255), deep)
    for bearing, half_width, top in ((0.02, 0.004, 1), (0.97, 0.006, 0.85), (0.3, 0.01, 0.9)):
        inside = ramp(half_width - np.abs(turn - bearing), 1 / width) * ramp(top - slope, edge)
        image = mix(image, rgb(70, 76, 83), inside)
    rim = 0.52 + 0.08 * np.cos(4 * np.pi * turn) + 0.03 * np.sin(2 * np.pi * turn)
    lamps = mix(rgb(30, 34, 42), rgb(225, 228, 235), ramp(np.sin(96 * np.pi * turn) + 0.3, 0.5))
    for share, paint in ((1, rgb(24, 72, 112)), (0.78, rgb(88, 140, 190)), (0.6, rgb(22, 62, 98))):
        below = share * rim - slope
        image = mix(image, paint, ramp(below, edge))
        image = mix(image, rgb(30, 34, 42), ramp(0.022 - np.abs(below), edge))
        image = mix(image, lamps, ramp(0.009 - np.abs(below), edge))
    return image


def flat(width: int, slopes: np.ndarray, edge: float) -> np.ndarray:
    return np.full((len(slopes), width, 3), rgb(*FLAT))
