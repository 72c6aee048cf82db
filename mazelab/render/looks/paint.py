"""Small tools that the painters share."""

import colorsys

import cv2
import numpy as np

from mazelab.level.rng import StableRandom

Rgb = tuple[int, int, int]  # out of 255


def rgb(red: float, green: float, blue: float) -> np.ndarray:
    return np.array((red, green, blue), np.float32) / 255


def colour(hue: float, saturation: float, value: float) -> np.ndarray:
    return np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value), np.float32)


def grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Texel centres in 0…1: a row that runs right, and a column that runs down."""
    centres = (np.arange(size, dtype=np.float32) + 0.5) / size
    return centres[None, :], centres[:, None]


def randoms(stream: StableRandom, *shape: int) -> np.ndarray:
    values = [stream.uniform() for _ in range(int(np.prod(shape)))]
    return np.array(values, np.float32).reshape(shape)


def clouds(stream: StableRandom, size: int, across: int, down: int) -> np.ndarray:
    """Smooth noise in about −0.5…0.5 that tiles, and looks the same at any size."""
    lattice = np.pad(randoms(stream, down, across) - 0.5, 2, mode="wrap")
    left, top = 2 * size // across, 2 * size // down
    smooth = cv2.resize(lattice, (size + 2 * left, size + 2 * top), interpolation=cv2.INTER_CUBIC)
    return smooth[top : top + size, left : left + size]


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    method = cv2.INTER_AREA if width <= image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def panorama(width: int, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sky's texel centres: a row in turns, and a column of slopes."""
    return grid(width)[0], slopes.astype(np.float32)[:, None]


def ramp(distance: np.ndarray, width: float) -> np.ndarray:
    """0 below zero, 1 above, and a smooth edge of this width between."""
    return np.clip(distance / width + 0.5, 0, 1)


def mix(under: np.ndarray, over: np.ndarray, amount: np.ndarray) -> np.ndarray:
    return under + (over - under) * amount[..., None]
