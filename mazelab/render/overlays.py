"""What lies on the screen rather than in the maze: the flash of firing, a cue, and the noisy TV."""

import functools
import math

import cv2
import numpy as np

from mazelab.bound import Bound, Packed, unpack
from mazelab.jit import bindable, inlined
from mazelab.render.config import RenderConfig
from mazelab.render.cpu.lanes import LANES, flat, repeated, store_rgb
from mazelab.render.looks.pictures import picture
from mazelab.render.passes import bind_pass
from mazelab.sim.rng import hash_at

_TV_PICTURES = 30


def bind_overlays(config: RenderConfig, agents: np.ndarray) -> list[Bound]:
    flash = paint_flash(config.width, config.height)
    passes = [bind_pass(_draw_flash_and_border, agents, flash, border_width(config))]
    return passes + bind_tv(config, agents)


def bind_tv(config: RenderConfig, agents: np.ndarray) -> list[Bound]:
    if not (tv := config.noisy_tv):
        return []
    quadrant = config.width - config.width // 2, config.height - config.height // 2
    images = _paint_tv_images(*quadrant, _TV_PICTURES if "image" in tv else 0)
    return [bind_pass(_draw_tv, agents, images, int(tv.endswith("_action")))]


def border_width(config: RenderConfig) -> int:
    """In pixels, as in Memory Maze."""
    return max(math.isqrt(4 * (config.height // 64)), 1) if config.scene.border else 0


@functools.lru_cache(maxsize=4)
def paint_flash(width: int, height: int) -> np.ndarray:
    """The light that firing adds to the middle of the frame."""
    x = np.linspace(-1, 1, width - 2 * int(0.34 * width))[None, :]
    y = np.linspace(-1, 1, height - 2 * int(0.29 * height))[:, None]
    reach = 0.72 + 0.28 * np.cos(8 * np.arctan2(y, x))
    glow = np.clip(1 - np.hypot(x, y) / reach, 0, 1)[..., None] ** (2.0, 1.3, 0.9)
    return np.minimum(330 * glow, 255).astype(np.uint8)


@functools.lru_cache(maxsize=4)
def _paint_tv_images(width: int, height: int, count: int) -> np.ndarray:
    images = np.zeros((count, height, width, 3), np.uint8)
    for number, image in enumerate(images):
        full = picture(1000 + number, 256)
        image[:] = 255 * cv2.resize(full, (width, height), interpolation=cv2.INTER_AREA)
    return images


@bindable
def _draw_flash_and_border(
    packed: Packed, env: int, rgb: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> int:
    agents, flash, thickness = unpack(packed)
    if len(rgb) and agents[env]["is_firing"]:
        top, left = (len(rgb) - len(flash)) // 2, (rgb.shape[1] - flash.shape[1]) // 2
        for row in range(len(flash)):
            # As rows of bytes, the loop vectorises.
            pixels, light = flat(rgb[top + row, left:]), flat(flash[row])
            for i in range(len(light)):
                pixels[i] = pixels[i] + min(light[i], np.uint8(~pixels[i]))  # saturating
    if len(rgb) and thickness and agents[env]["border"]:
        _draw_border(agents[env]["border"], thickness, rgb)
    return 0


@inlined
def _draw_border(rgba: int, thickness: int, rgb: np.ndarray) -> None:
    """In memory, each row's right edge and the next one's left edge are one run of pixels."""
    height, width, pixels = len(rgb), rgb.shape[1], flat(rgb)
    sideways = min(thickness, width)
    for row in range(thickness, height - thickness + 1):
        start = 0 if row == thickness else row * width - sideways
        end = height * width if row == height - thickness else row * width + sideways
        while end - start >= LANES:
            store_rgb(pixels, 3 * start, repeated(rgba))
            start += LANES
        for pixel in range(start, end):
            for channel in range(3):
                pixels[np.uint32(3 * pixel + channel)] = rgba >> 8 * channel


@bindable
def _draw_tv(
    packed: Packed, env: int, rgb: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> int:
    agents, images, is_switched = unpack(packed)
    agent, top, left, length = agents[env], len(rgb) // 2, rgb.shape[1] // 2, 3 * images.shape[2]
    channel = agent["tv_channel"] if is_switched else hash_at(agent["tv_random"], agent["tick"])
    for row in range(len(rgb) - top):
        pixels = flat(rgb[top + row, left:])
        if channel == 0:
            for i in range(length):
                pixels[i] = 0
        elif len(images):
            image = flat(images[(channel >> np.uint64(1)) % np.uint64(len(images)), row])
            for i in range(length):
                pixels[i] = image[i]
        else:
            for i in range(length):  # uniform on 0…254, as in the original
                noise = hash_at(channel, row * length + i) >> np.uint64(32)
                pixels[i] = noise * np.uint64(255) >> np.uint64(32)
    return 0
