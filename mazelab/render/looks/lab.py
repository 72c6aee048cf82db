"""The "lab" look: our own patterns in the colours and sizes of DeepMind Lab's explore levels."""

import math
from dataclasses import dataclass

import numpy as np

from mazelab.level.plan import APPLE_SHAPE, CELL, GOAL_SHAPE, PLAIN
from mazelab.level.rng import StableRandom
from mazelab.render.looks import pictures
from mazelab.render.looks.base import SHAPE_LIFT, SHAPE_SIDE, Light, Look
from mazelab.render.looks.paint import grid, mix, panorama, ramp, rgb
from mazelab.render.looks.patterns import blocks, grooves, lines, matched, spots, wave
from mazelab.render.looks.sprites import Canvas
from mazelab.scene import SHAPES

PANELS, HONEYCOMB = grooves(7, 8), spots(12, 14)
_PORTHOLES = lines(lambda u, v: 0.14 - np.hypot(wave(u, 2), wave(v, 2)))

# The rooms' patterns, spreads of brightness and mean colours, unlit: five styles, each in two
# hues, plain and bright.
ROOM_WALLS = [
    (pattern, mean, spread)
    for pattern, spread, *means in (
        (PANELS, 9, (85, 121, 76), (166, 197, 157), (143, 32, 26), (213, 124, 104)),
        (blocks(7, 10, 0.5), 17, (190, 141, 9), (212, 184, 53), (77, 94, 114), (120, 136, 154)),
        (_PORTHOLES, 15, (152, 82, 0), (232, 119, 14), (77, 75, 80), (145, 143, 148)),
        (grooves(4, 6), 10, (92, 122, 54), (164, 193, 118), (154, 74, 49), (217, 143, 112)),
        (blocks(11, 11), 17, (181, 72, 55), (214, 123, 108), (227, 172, 23), (241, 207, 78)),
    )
    for mean in means
]
ROOM_FLOORS = [
    (pattern, mean)
    for pattern, *means in (
        (HONEYCOMB, (211, 146, 27), (247, 219, 106), (55, 89, 109), (111, 148, 170)),
        (blocks(4, 6, 0.5), (52, 118, 174), (151, 190, 228), (94, 134, 57), (165, 203, 121)),
        (spots(12, 14, 0.4), (23, 92, 50), (79, 148, 106), (85, 137, 150), (155, 207, 220)),
        (blocks(3, 3), (62, 146, 208), (119, 203, 241), (208, 169, 62), (245, 226, 119)),
        (blocks(12, 12, 0, True), (48, 132, 205), (118, 177, 213), (183, 107, 44), (213, 168, 119)),
    )
    for mean in means
]

# Corridors lie in shade, which is painted in.
_CORRIDOR_WALL, _CORRIDOR_FLOOR = (75, 106, 68), (186, 143, 47)

# In world units: the middle's height, half the width and half the thickness; then the colours
# on top and underneath, where the floor's glow falls.
_GOAL_DISCS = (
    (28.0, 12.5, 6.0, rgb(100, 22, 10), rgb(220, 42, 18)),
    (39.0, 10.5, 7.2, rgb(112, 80, 3), rgb(255, 100, 3)),
    (49.0, 7.2, 5.5, rgb(125, 77, 2), rgb(250, 180, 8)),
)
_TOWERS = 9


@dataclass(frozen=True)
class LabLook(Look):
    @property
    def light(self) -> Light:
        return Light((214.0, 240.0, 256.0, 226.0), headlight=0.0, floor=244.0, fade=0.0)

    def wall(self, number: int, size: int) -> np.ndarray:
        _, v = grid(size)
        shade = (1.1 - 0.2 * v)[..., None]  # Less of the sky's light reaches a wall's foot.
        if number:
            pattern, mean, spread = ROOM_WALLS[(number - 1) % len(ROOM_WALLS)]
            return np.minimum(shade * matched(pattern, 600 + number, size, mean, spread), 1)
        image = shade * matched(PANELS, 600, size, _CORRIDOR_WALL, 7)
        image = mix(image, rgb(38, 118, 146), ramp(v - 0.945, 1 / size))
        return mix(image, rgb(25, 50, 50), ramp(v - 0.985, 1 / size))

    def floor(self, number: int, size: int) -> np.ndarray:
        pattern, mean = ROOM_FLOORS[(number - 1) % len(ROOM_FLOORS)]
        if number == 0:
            pattern, mean = HONEYCOMB, _CORRIDOR_FLOOR
        return matched(pattern, 700 + number, size, mean, 11)

    def picture(self, number: int, size: int) -> np.ndarray:
        image = pictures.picture(number, size)
        return 0.85 * image.max(axis=2, keepdims=True) + 0.15 * image

    def door(self, style: int, size: int) -> np.ndarray:
        if style == PLAIN:
            return matched(blocks(1, 1), 800, size, (29, 32, 33), 2)
        return super().door(style, size)

    def shape(self, shape: int, size: int) -> np.ndarray:
        c = Canvas(size)
        unit = 2 / (SHAPE_SIDE * CELL)
        c.x, c.y = c.x / unit, (c.y + 1) / unit + SHAPE_LIFT * CELL
        if shape == GOAL_SHAPE:
            for middle, wide, tall, top, under in _GOAL_DISCS:
                paint = mix(top, under, ramp(middle - c.y, 1.4 * tall))
                c.cover(unit * c.oval(0, middle, wide, tall), paint)
        elif shape == APPLE_SHAPE:
            c.cover(unit * c.box(0, 50, 0.8, 4), rgb(60, 40, 15))
            paint = mix(rgb(95, 12, 10), rgb(165, 28, 22), ramp(38 - c.y, 20))
            c.cover(unit * c.oval(0, 37, 12.5, 11.5), paint)
        elif SHAPES[shape] == "lemon":
            paint = mix(rgb(205, 205, 50), rgb(140, 135, 20), ramp(33 - c.y, 24))
            c.cover(unit * np.maximum(c.oval(0, 34, 13.5, 12.5), c.oval(0, 34, 15.5, 5)), paint)
        else:
            return super().shape(shape, size)
        return c.image

    def sky(self, number: int, width: int, slopes: np.ndarray, row_slope: float) -> np.ndarray:
        turn, slope = panorama(width, slopes)
        height = np.broadcast_to(np.minimum(slope / 0.75, 1.2), (len(slopes), width))
        image = mix(rgb(92, 170, 255), rgb(136, 214, 255), height)
        stream = StableRandom(900)
        for tower in range(_TOWERS):
            half_width = 0.015 + 0.075 * stream.uniform() ** 2  # radians
            top = 0.9 - 5 * half_width - 0.2 * stream.uniform()
            aside = math.tau * np.abs(turn - (tower + 0.2 + 0.6 * stream.uniform()) / _TOWERS)
            inside = ramp(half_width - aside, math.tau / width) * ramp(top - slope, row_slope)
            image = mix(image, rgb(70, 76, 83), inside)
        return image
