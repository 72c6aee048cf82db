"""The scenery "panels": our own patterns in the colours of DeepMind Lab's nav mazes and rooms."""

from dataclasses import dataclass

import numpy as np

from mazelab.render.looks.base import Light
from mazelab.render.looks.lab import HONEYCOMB, PANELS, LabLook
from mazelab.render.looks.paint import Rgb, grid, mix, ramp, rgb
from mazelab.render.looks.patterns import Pattern, blocks, grooves, lines, matched, spots, wave
from mazelab.scene import THEMES

_BRICKS, _TILES, _DOTS = blocks(5, 8, 0.5), blocks(4, 6, 0.5), spots(8, 10, 0.4)
_PORTHOLES = lines(lambda u, v: 0.16 - np.hypot(wave(u, 2), wave(v, 2)))

# By hue: the pattern, the spread of its brightness, and its mean colour when plain and bright.
Hues = dict[str, tuple[Pattern, float, Rgb, Rgb]]
_WALLS: Hues = {
    "green": (PANELS, 9, (85, 121, 76), (166, 197, 157)),
    "yellow": (_BRICKS, 17, (190, 141, 9), (212, 184, 53)),
    "orange": (_PORTHOLES, 15, (152, 82, 0), (232, 119, 14)),
    "blue": (grooves(12, 12), 12, (32, 116, 177), (120, 180, 220)),
    "red": (PANELS, 9, (143, 32, 26), (213, 124, 104)),
    "grey": (_PORTHOLES, 15, (77, 75, 80), (145, 143, 148)),
    "slate": (_BRICKS, 14, (77, 94, 114), (120, 136, 154)),
}
_FLOORS: Hues = {
    "green": (_DOTS, 11, (23, 92, 50), (79, 148, 106)),
    "yellow": (_TILES, 11, (208, 169, 62), (245, 226, 119)),
    "orange": (HONEYCOMB, 11, (211, 146, 27), (247, 219, 106)),
    "blue": (_TILES, 11, (52, 118, 174), (151, 190, 228)),
    "red": (_TILES, 9, (150, 52, 40), (214, 123, 108)),
    "grey": (_TILES, 9, (105, 105, 110), (175, 175, 180)),
    "slate": (_DOTS, 11, (85, 137, 150), (155, 207, 220)),
}
_PLAIN = {"black": (0, 0, 0), "charcoal": (58, 58, 58)}


@dataclass(frozen=True)
class PanelsLook(LabLook):
    @property
    def light(self) -> Light:
        return Light((226.0, 244.0, 256.0, 236.0), headlight=0.0, floor=256.0, fade=0.0)

    def wall(self, number: int, size: int) -> np.ndarray:
        return _surface(_WALLS, number, size)

    def floor(self, number: int, size: int) -> np.ndarray:
        return _surface(_FLOORS, number, size)


def _surface(hues: Hues, number: int, size: int) -> np.ndarray:
    theme = THEMES[number % len(THEMES)]
    if theme in _PLAIN:
        return np.full((size, size, 3), rgb(*_PLAIN[theme]))
    if theme == "water":
        return matched(spots(6, 8), 1200, size, (84, 132, 190), 13)
    if theme == "framed yellow":
        return _framed(size)
    pattern, spread, plain, bright = hues[theme.removeprefix("bright ")]
    return matched(pattern, 1200 + number, size, plain if theme in hues else bright, spread)


def _framed(size: int) -> np.ndarray:
    u, v = grid(size)
    image = matched(blocks(4, 4), 1250, size, (192, 142, 14), 4)
    rim = np.maximum(np.abs(u - 0.5), np.abs(v - 0.5))
    image = mix(image, rgb(58, 56, 52), ramp(rim - 0.43, 1 / size))
    return mix(image, rgb(140, 150, 155), ramp(0.018 - np.abs(np.abs(v - 0.5) - 0.465), 1 / size))
