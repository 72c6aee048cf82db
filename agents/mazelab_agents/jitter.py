"""Vary the light and colour of training frames, so that what is learnt holds in other engines.

Each level has a camera of its own, with a tint, uneven light, blur, grain and a few smudges.
"""

import cv2
import numpy as np

from mazelab.jit import kernel
from mazelab_agents.config import Config
from mazelab_agents.envs import load_tasks

_CAMERAS = 256
# At a strength of 1: deviations of the log of the gain, and the most blur, grain and smudges.
_BRIGHTNESS, _TINT, _UNEVENNESS = 0.15, 0.08, 0.08
_BLUR, _GRAIN, _SMUDGES = 0.15, 12.0, 30


class Jitter:
    """What it does to a frame depends only on that frame and its level, so it needs no state."""

    def __init__(self, config: Config) -> None:
        random, strength = np.random.default_rng(config.seed_for("jitter")), config.jitter
        height, width, channels = shape = config.observed["rgb"][0]
        gains, offsets = np.empty((2, _CAMERAS, *shape), np.float32)
        for gain, offset in zip(gains, offsets, strict=True):
            light = cv2.resize(random.normal(0, _UNEVENNESS, (3, 3)), (width, height))[..., None]
            tint = np.resize(random.normal(random.normal(0, _BRIGHTNESS), _TINT, 3), channels)
            gain[:], offset[:] = np.exp(strength * (light + tint)), 0.5
            for _ in range(random.integers(_SMUDGES + 1)):
                # They keep off the horizon, where they would hide all that is far away.
                top = int(height * (random.uniform(0.7, 1.3) % 1))
                left, (tall, wide) = random.integers(width), random.integers(1, 2 + width // 12, 2)
                smudge = np.s_[top : top + tall, left : left + wide]
                cover = min(random.uniform(0, strength), 1)
                gain[smudge] *= 1 - cover
                offset[smudge] += cover * np.resize(random.uniform(0, 255, 3), channels)
        self._cameras = gains.reshape(_CAMERAS, -1), offsets.reshape(_CAMERAS, -1)
        self._lenses = random.uniform(0, (_BLUR, _GRAIN), (_CAMERAS, 2)).astype("f4") * strength
        self._noise = random.standard_normal(2 * gains[0].size, np.float32)
        self._has_border = any(task.targets for task in load_tasks(config))

    def __call__(self, frames: np.ndarray, levels: np.ndarray) -> np.ndarray:
        out, row = np.empty(frames.shape, np.uint8), frames[0, 0].size
        flat = np.ascontiguousarray(frames).reshape(len(frames), -1)
        padded = np.hstack([flat[:, :row], flat, flat[:, -row:]])
        film = *self._cameras, self._lenses, self._noise, out.reshape(flat.shape)
        _film(padded, frames.shape[-1], levels % _CAMERAS, *film)
        if self._has_border:  # A cue is drawn on the screen, and no light falls on it.
            out[:, [0, -1]], out[:, :, [0, -1]] = frames[:, [0, -1]], frames[:, :, [0, -1]]
        return out


@kernel
def _film(
    padded: np.ndarray,  # (N, bytes), with a row more at each end
    channels: int,
    cameras: np.ndarray,
    gains: np.ndarray,
    offsets: np.ndarray,
    lenses: np.ndarray,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    size = out.shape[1]
    row = (padded.shape[1] - size) // 2
    for n, camera in enumerate(cameras):
        up, centre, down = padded[n], padded[n, row:], padded[n, 2 * row :]
        left, right = padded[n, row - channels :], padded[n, row + channels :]
        gain, offset, (blur, grain), filmed = gains[camera], offsets[camera], lenses[camera], out[n]
        grains = noise[(int(centre[size // 2]) * 251 + int(centre[size * 3 // 4])) % size :]
        for i in range(size):
            around = np.float32(np.int32(up[i] + down[i] + left[i] + right[i] - 4 * centre[i]))
            value = np.float32(centre[i]) + blur * around + grain * grains[i]
            filmed[i] = min(max(value * gain[i] + offset[i], np.float32(0)), np.float32(255))
