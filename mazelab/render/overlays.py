"""What lies on the screen rather than in the maze: the flash of firing, a cue, and the noisy TV."""

import functools
import math

import cv2
import numpy as np

from mazelab.jit import inlined, kernel
from mazelab.render.looks.pictures import picture
from mazelab.render.optics import Optics
from mazelab.sim.rng import hash_at

NOISY_TVS = ("image", "image_action", "noise", "noise_action")
_TV_PICTURES = 30


class Overlays:
    def __init__(self, optics: Optics, noisy_tv: str | None) -> None:
        width, height = optics.width, optics.height
        self._flash = _flash(width, height)
        self._border = max(math.isqrt(4 * (height // 64)), 1)  # in pixels, as in Memory Maze
        self._tv = noisy_tv
        quadrant = width - width // 2, height - height // 2
        self._programmes = _programmes(*quadrant, _TV_PICTURES if "image" in str(noisy_tv) else 0)

    def draw(self, agents: np.ndarray, envs: np.ndarray, rgb: np.ndarray) -> None:
        rgb = rgb.reshape(*rgb.shape[:2], -1)  # As rows of bytes, the kernels' loops vectorise.
        _draw_flashes_and_borders(agents, envs, self._flash, self._border, rgb)
        if self._tv:
            _draw_tvs(agents, envs, self._programmes, self._tv.endswith("_action"), rgb)


def _flash(width: int, height: int) -> np.ndarray:
    """The light that firing adds to the middle of the frame, as rows of bytes."""
    x = np.linspace(-1, 1, width - 2 * int(0.34 * width))[None, :]
    y = np.linspace(-1, 1, height - 2 * int(0.29 * height))[:, None]
    reach = 0.72 + 0.28 * np.cos(8 * np.arctan2(y, x))
    glow = np.clip(1 - np.hypot(x, y) / reach, 0, 1)[..., None] ** (2.0, 1.3, 0.9)
    return np.minimum(330 * glow, 255).astype(np.uint8).reshape(len(y), -1)


@functools.lru_cache(maxsize=4)
def _programmes(width: int, height: int, count: int) -> np.ndarray:
    shows = np.zeros((count, height, width, 3), np.uint8)
    for number, show in enumerate(shows):
        image = picture(1000 + number, 256)
        show[:] = 255 * cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return shows.reshape(count, height, 3 * width)


@kernel
def _draw_flashes_and_borders(
    agents: np.ndarray, envs: np.ndarray, flash: np.ndarray, border: int, rgb: np.ndarray
) -> None:
    top = (rgb.shape[1] - flash.shape[0]) // 2
    left = (rgb.shape[2] - flash.shape[1]) // 2
    for k, env in enumerate(envs):
        if agents[env]["is_firing"]:
            for row in range(len(flash)):
                pixels, light = rgb[k, top + row, left:], flash[row]
                for i in range(len(light)):
                    pixels[i] = pixels[i] + min(light[i], np.uint8(~pixels[i]))  # saturating
        if agents[env]["border"]:
            _draw_border(agents[env]["border"], border, rgb[k])


@inlined
def _draw_border(rgba: int, thickness: int, frame: np.ndarray) -> None:
    height, width = frame.shape[0], frame.shape[1] // 3
    for row in range(height):
        is_whole = min(row, height - 1 - row) < thickness or width <= 2 * thickness
        for inset in range((width + 1) // 2 if is_whole else thickness):
            left, right = frame[row, 3 * inset :], frame[row, 3 * (width - 1 - inset) :]
            for channel in range(3):
                left[channel] = right[channel] = rgba >> 8 * channel


@kernel
def _draw_tvs(
    agents: np.ndarray, envs: np.ndarray, programmes: np.ndarray, is_switched: bool, rgb: np.ndarray
) -> None:
    top, left = rgb.shape[1] // 2, rgb.shape[2] // 6 * 3
    count, rows, length = len(programmes), programmes.shape[1], programmes.shape[2]
    for k, env in enumerate(envs):
        agent = agents[env]
        channel = agent["tv_channel"] if is_switched else hash_at(agent["tv_random"], agent["tick"])
        for row in range(rows):
            pixels = rgb[k, top + row, left:]
            if channel == 0:
                for i in range(length):
                    pixels[i] = 0
            elif count:
                show = programmes[(channel >> np.uint64(1)) % np.uint64(count), row]
                for i in range(length):
                    pixels[i] = show[i]
            else:
                for i in range(length):  # uniform on 0…254, as in the original
                    noise = hash_at(channel, row * length + i) >> np.uint64(32)
                    pixels[i] = noise * np.uint64(255) >> np.uint64(32)
