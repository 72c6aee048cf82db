"""The "random" look: hundreds of textures, of which no two splits share one."""

from dataclasses import dataclass

import numpy as np

from mazelab.level.rng import StableRandom
from mazelab.level.source import SPLITS
from mazelab.render.looks import patterns, pictures
from mazelab.render.looks.base import Look, TextureCounts
from mazelab.render.looks.paint import colour, mix, panorama, ramp, randoms
from mazelab.render.looks.patterns import Pattern, wave

_WALLS, _FLOORS, _PICTURES, _SKIES = range(4)


@dataclass(frozen=True)
class RandomLook(Look):
    """Doors and objects stay as they are, so that the task can still be read."""

    split: str

    @property
    def counts(self) -> TextureCounts:
        return TextureCounts(
            160,
            160,
            12,
            shuffles_walls=True,
            shuffles_floors=True,
            varies_sky=True,
            largest_size=128,
        )

    def wall(self, number: int, size: int) -> np.ndarray:
        return _texture(StableRandom(self._seed(_WALLS, number)), size)

    def floor(self, number: int, size: int) -> np.ndarray:
        return _texture(StableRandom(self._seed(_FLOORS, number)), size)

    def picture(self, number: int, size: int) -> np.ndarray:
        return pictures.picture(self._seed(_PICTURES, number), size)

    def sky(self, number: int, width: int, slopes: np.ndarray, row_slope: float) -> np.ndarray:
        stream = StableRandom(self._seed(_SKIES, number))
        turn, slope = panorama(width, slopes)
        image = mix(_colour(stream), _colour(stream), np.minimum(slope, 1))
        for top in (0.55, 0.35):  # a far skyline and a near one, of hills or of towers
            count = stream.between(5, 60)
            heights = top * randoms(stream, count) ** stream.between(1, 3)
            hills = np.interp(turn, np.arange(count) / count, heights, period=1).astype(np.float32)
            skyline = stream.choice((hills, heights[(turn * count).astype(int)]))
            image = mix(image, _colour(stream), ramp(skyline - slope, row_slope))
        return image

    def _seed(self, part: int, number: int) -> int:
        return (1 + SPLITS.index(self.split)) << 32 | part << 24 | number


def _colour(stream: StableRandom) -> np.ndarray:
    return colour(stream.uniform(), 0.9 * stream.uniform(), 0.3 + 0.65 * stream.uniform())


def _texture(stream: StableRandom, size: int) -> np.ndarray:
    image = patterns.surface(_pattern(stream), stream, size, _colour(stream), _colour(stream))
    return np.minimum(image, 1)


def _pattern(stream: StableRandom) -> Pattern:
    across, down, share = stream.between(1, 6), 2 * stream.between(1, 4), stream.uniform()
    a, b = stream.choice(((1, 0), (0, 1), (1, 1), (1, -1), (2, 1)))
    half = (0.1 + 0.2 * share) / down  # of a line's width
    families = (
        patterns.blocks(across, down, stream.choice((0, 0.5))),
        patterns.blocks(2 * ((across + 1) // 2), down, chequer=True),
        patterns.spots(down, down),
        patterns.spots(down, down, 0.2 + 0.25 * share),
        patterns.grooves(4 + 3 * across, 6 + down),
        patterns.blotches(2 ** (1 + across % 3), 2 ** (down // 2)),
        patterns.lines(lambda u, v: half - wave(a * u + b * v, down)),
        patterns.lines(lambda u, v: half - np.minimum(wave(u, across), wave(v, down))),
        patterns.lines(lambda u, v: half - wave(v + wave(u, across), down)),
        patterns.lines(lambda u, v: half - wave(u + np.sin(2 * np.pi * across * v) / 24, down)),
        patterns.lines(lambda u, v: 2 * half - wave(u, down) - wave(v, down)),
        patterns.lines(lambda u, v: half - wave(np.hypot(wave(u, 1), wave(v, 1)), down)),
    )
    return stream.choice(families)
