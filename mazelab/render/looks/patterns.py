"""Patterns that tile, from which each look makes its walls and floors."""

from collections.abc import Callable

import cv2
import numpy as np

from mazelab.level.rng import StableRandom
from mazelab.render.looks.paint import Rgb, clouds, grid, mix, ramp, randoms, resized

# A pattern gives each texel a brightness, and how much it takes of the accent colour.
Pattern = Callable[[StableRandom, int], tuple[np.ndarray, np.ndarray]]


def blocks(across: int, down: int, stagger: float = 0.0, chequer: bool = False) -> Pattern:
    def pattern(stream: StableRandom, size: int) -> tuple[np.ndarray, np.ndarray]:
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


def lines(shape: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Pattern:
    def pattern(stream: StableRandom, size: int) -> tuple[np.ndarray, np.ndarray]:
        accent = np.broadcast_to(ramp(shape(*grid(size)), 2 / size), (size, size))
        return np.ones((size, size), np.float32), 0.8 * accent

    return pattern


def wave(position: np.ndarray, repeats: int) -> np.ndarray:
    """The distance to the nearest of `repeats` evenly spaced marks."""
    scaled = position * repeats
    return np.abs(scaled - np.floor(scaled) - 0.5) / repeats


def spots(across: int, down: int, radius: float = 0.0) -> Pattern:
    """Staggered discs, with the radius in columns; or, without one, a honeycomb. `down` is even."""

    def pattern(stream: StableRandom, size: int) -> tuple[np.ndarray, np.ndarray]:
        u, v = grid(size)
        shades, distances = [], []
        shade = randoms(stream, down, across) ** 4  # A few stand out.
        for parity in (0, 1):
            column, row = np.rint(u * across - parity / 2), 2 * np.rint((v * down - parity) / 2)
            row += parity
            distances.append(np.hypot(u - (column + parity / 2) / across, v - row / down))
            shades.append(shade[row.astype(int) % down, column.astype(int) % across])
        own = np.where(distances[0] < distances[1], *shades)
        if radius:
            inside = ramp(radius / across - np.minimum(*distances), 1.5 / size)
            return 1 + inside * (0.05 + 0.3 * own), inside
        side = 2 * wave(u + (distances[0] < distances[1]) / (2 * across), across)
        gap = np.minimum(np.abs(distances[0] - distances[1]), 1 / across - side)
        joint = ramp(0.12 / across - gap, 2 / size)
        return 1 - 0.25 * own * (1 - joint) + 0.22 * joint, joint

    return pattern


def grooves(count: int, lattice: int) -> Pattern:
    """Thin dark lines that turn at right angles, as between panels."""

    def pattern(stream: StableRandom, size: int) -> tuple[np.ndarray, np.ndarray]:
        canvas = np.zeros((768, 768), np.uint8)
        for _ in range(count):
            points = [[lattice + stream.below(lattice), lattice + stream.below(lattice)]]
            for turn in range(3):
                points.append(points[-1].copy())
                points[-1][turn % 2] += stream.choice((-1, 1)) * stream.between(1, lattice // 3)
            cv2.polylines(canvas, [np.array(points, np.int32) * 256 // lattice], False, [255], 3)
        tile = canvas.reshape(3, 256, 3, 256).max(axis=(0, 2))
        groove = resized(tile.astype(np.float32) / 255, size, size)
        return 1 - 0.4 * groove, groove

    return pattern


def blotches(across: int, down: int) -> Pattern:
    def pattern(stream: StableRandom, size: int) -> tuple[np.ndarray, np.ndarray]:
        noise = clouds(stream, size, across, down)
        return 1 + 0.2 * noise, ramp(noise, 0.15)

    return pattern


def surface(
    pattern: Pattern, stream: StableRandom, size: int, base: np.ndarray, accent: np.ndarray
) -> np.ndarray:
    brightness, accented = pattern(stream, size)
    grain = 1 + 0.09 * clouds(stream, size, 4, 4) + 0.07 * clouds(stream, size, 16, 16)
    return mix(base, accent, accented) * (brightness * grain)[..., None]


def matched(pattern: Pattern, seed: int, size: int, mean: Rgb, spread: float) -> np.ndarray:
    """A pattern in one hue, with this mean colour and spread of brightness, both out of 255."""
    image = surface(
        pattern,
        StableRandom(seed),
        max(size, 128),
        np.ones(3, np.float32),
        np.full(3, 0.9, np.float32),
    )
    deviation = (image - image.mean()) / image.std()
    paint = np.array(mean, np.float32) / 255
    return resized(np.clip(paint * (1 + deviation * spread / (sum(mean) / 3)), 0, 1), size, size)
