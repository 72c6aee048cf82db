"""The "memory-maze" look: our own patterns, in the colours and contrast of Memory Maze's."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from mazelab.level.rng import StableRandom
from mazelab.render.looks.blocks import CORRIDOR_FLOOR, ROOM_FLOOR, WALLS, BlocksLook
from mazelab.render.looks.paint import Rgb, resized, rgb
from mazelab.render.looks.patterns import spots

_SIDE = 512  # of the canvas that a pattern is drawn on
_LATTICE = 16  # Plates and wires keep to this many lines a side.
_SKIRTING = slice(_SIDE * 29 // 32, _SIDE * 31 // 32)  # a dark strip that shows on walls' tops

# For each of `WALLS`: how far its wires and its seams darken it, and how much its plates vary.
_CONTRASTS = (
    (0.95, 0.45, 0.11),
    (0.65, 0.35, 0.10),
    (0.15, 0.55, 0.07),
    (0.35, 0.25, 0.05),
    (0.85, 0.45, 0.12),
    (0.85, 0.45, 0.12),
    (0.40, 0.25, 0.05),
    (0.75, 0.40, 0.09),
)


@dataclass(frozen=True)
class MemoryMazeLook(BlocksLook):
    """`render.cpu.traced` draws it. A wall's texture is one cell square, and hangs from its top."""

    def wall(self, number: int, size: int) -> np.ndarray:
        number = (number - 1) % len(WALLS)
        (plates, seams, wires), (wire, seam, plate) = _circuit(), _CONTRASTS[number]
        brightness = (1 + plate * plates) * (1 - seam * seams) * (1 - wire * wires)
        brightness[_SKIRTING] *= 0.7
        return _tinted(resized(brightness, size, size), WALLS[number][0])

    def floor(self, number: int, size: int) -> np.ndarray:
        mean, spread = (ROOM_FLOOR, 0.047) if number else (CORRIDOR_FLOOR, 0.075)
        tiles, joints = spots(8, 10)(StableRandom(1103), max(size, 128))
        tiles = tiles * (1 - 0.27 * joints)
        return _tinted(resized(1 + spread * (tiles - tiles.mean()) / tiles.std(), size, size), mean)


def sky_colours(sines: np.ndarray) -> np.ndarray:
    """By the sine of a direction's elevation. It is blue overhead and black underfoot."""
    height = np.arcsin(sines) / (math.pi / 2)
    return (0.5 + height / np.sqrt(2 + 2 * height**2))[..., None] * rgb(102, 153, 204)


def _tinted(brightness: np.ndarray, mean: Rgb) -> np.ndarray:
    return np.minimum(rgb(*mean) * (brightness / brightness.mean())[..., None], 1)


@functools.cache
def _circuit() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Overlapping plates' shades from −1 to 1, the seams between them, and wires that cross them.

    It tiles: everything is drawn nine times, a side apart.
    """
    stream, step = StableRandom(1102), _SIDE // _LATTICE
    copies = [np.array((x, y)) * _SIDE for x in (-1, 0, 1) for y in (-1, 0, 1)]
    plates, seams, wires = np.zeros((3, _SIDE, _SIDE), np.float32)

    def draw_point(low: int, high: int) -> np.ndarray:
        return np.array([stream.between(low, high), stream.between(low, high)]) * step

    for place in stream.sample(range(36)):
        corner = np.array(divmod(place, 6)) * _SIDE // 6 + draw_point(0, 1)
        extent, shade = draw_point(3, 4), 2 * stream.uniform() - 1
        for copy in copies:
            box = (*(corner + copy).tolist(), *extent.tolist())
            cv2.rectangle(plates, box, [shade], cv2.FILLED)
            cv2.rectangle(seams, box, [0], cv2.FILLED)
            cv2.rectangle(seams, box, [1], 2)
    plates[: step * 2 // 3], seams[: step * 2 // 3] = -1.5, 0  # the coping

    for number in range(15):
        start = np.array([7 * number % _LATTICE, 1 + number]) * step + step // 3
        run = draw_point(4, 6) * (1, stream.choice((-0.5, 0, 0.5)))
        points = start + np.array([(0, 0), (run[0], 0), run], np.int32)
        for copy in copies:
            cv2.polylines(wires, [(points + copy).astype(np.int32)], False, [1], 2)
            cv2.circle(wires, (start + copy).tolist(), 4, [1], cv2.FILLED)
    return plates, cv2.GaussianBlur(seams, (0, 0), 1.2), wires
