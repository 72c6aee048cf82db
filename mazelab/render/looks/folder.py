"""A look from a folder of the user's pictures. What the folder lacks keeps the default look."""

import functools
import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from mazelab.errors import UsageError
from mazelab.level.plan import PLAIN, THEME_COUNT
from mazelab.render.looks import sprites
from mazelab.render.looks.base import Light, Look, TextureCounts
from mazelab.render.looks.files import Source, find_sources
from mazelab.render.looks.paint import grid, resized
from mazelab.scene import SHAPES
from mazelab.support.pictures import decode_picture, picture_bytes

_SIDE, _SKY_WIDTH = 256, 2048
_BACKING = (128, 128, 128, 255)  # behind what is see-through in a wall's picture

Painter = Callable[[int, int], np.ndarray]
Images = dict[str, list[np.ndarray]]  # bytes, by what they show


@dataclass(frozen=True)
class FolderLook(Look):
    digest: bytes
    images: Images = field(compare=False, repr=False)
    default: Look

    @property
    def light(self) -> Light:
        return self.default.light

    @property
    def counts(self) -> TextureCounts:
        walls, floors, skies = (len(self.images.get(k, ())) for k in ("wall", "floor", "sky"))
        return TextureCounts(
            walls or THEME_COUNT,
            floors or THEME_COUNT,
            skies or 1,
            shuffles_walls=walls > 0,
            shuffles_floors=floors > 0,
            varies_sky=skies > 0,
            largest_size=_SIDE if walls + floors <= 64 else _SIDE // 2,
        )

    def wall(self, number: int, size: int) -> np.ndarray:
        return self._own("wall", number, size, self.default.wall)

    def floor(self, number: int, size: int) -> np.ndarray:
        return self._own("floor", number, size, self.default.floor)

    def ceiling(self, size: int) -> np.ndarray:
        return self._own("ceiling", 0, size, lambda _, size: self.default.ceiling(size))

    def picture(self, number: int, size: int) -> np.ndarray:
        return self._own("picture", number, size, self.default.picture)

    def door(self, style: int, size: int) -> np.ndarray:
        if style != PLAIN:
            return self.default.door(style, size)
        return self._own("door", PLAIN, size, self.default.door)

    def shape(self, shape: int, size: int) -> np.ndarray:
        if SHAPES[shape] not in self.images:
            return self.default.shape(shape, size)
        return sprites.cut_out(self.images[SHAPES[shape]][0], size)

    def sky(self, number: int, width: int, slopes: np.ndarray, row_slope: float) -> np.ndarray:
        if "sky" not in self.images:
            return self.default.sky(number, width, slopes, row_slope)
        image = self.images["sky"][number]
        if abs(image.shape[1] - 2 * len(image)) <= 1:  # a whole sphere
            image = image[: (len(image) + 1) // 2]
        rows = math.ceil(math.pi / 2 / row_slope)
        down = (1 - np.arctan(slopes) / (math.pi / 2)) * rows
        image = resized(image, width, rows)[down.astype(int).clip(0, rows - 1), ::-1]
        return image / np.float32(255)

    def _own(self, part: str, number: int, size: int, otherwise: Painter) -> np.ndarray:
        if not (images := self.images.get(part)):
            return otherwise(number, size)
        return resized(images[number % len(images)], size, size) / np.float32(255)


def read_folder(folder: Path, default: Look) -> FolderLook:
    sources = tuple(find_sources(folder))
    stamps = tuple(_stamp(path) for source in sources for path in source.paths)
    return FolderLook(*_decode_sources(sources, stamps), default)


def _stamp(path: Path) -> tuple[int, int]:
    if not path.is_file():
        raise UsageError(f"Cannot read the picture {path}: it is not a file.")
    return path.stat().st_size, path.stat().st_mtime_ns


@functools.lru_cache(maxsize=2)
def _decode_sources(sources: tuple[Source, ...], stamps: object) -> tuple[bytes, Images]:
    """`stamps` is part of the cache's key, so that a file that has changed is read again."""
    digest = hashlib.blake2b(digest_size=16)
    images: Images = {}
    for part, paths in sources:
        faces = []
        for path in paths:
            data = picture_bytes(path)
            digest.update(f"{part} {len(paths)}".encode() + data)
            faces.append(_decode(part, data, path))
        images.setdefault(part, []).append(_unfold_cube(faces) if faces[1:] else faces[0])
    return digest.digest(), images


def _decode(part: str, data: bytes, path: Path) -> np.ndarray:
    if part == "sky":
        return np.asarray(decode_picture(data, str(path), _SKY_WIDTH, keeps_alpha=False))
    # In a game's walls and floors, alpha is a mask for effects and not transparency.
    image = decode_picture(data, str(path), 2 * _SIDE, part in ("picture", *SHAPES))
    if part in SHAPES:
        if not image.getbbox():
            raise UsageError(f"The picture {path} is wholly transparent.")
        return np.asarray(image)
    if part == "picture":
        image = Image.alpha_composite(Image.new("RGBA", image.size, _BACKING), image)
    return np.asarray(image.convert("RGB").resize((_SIDE, _SIDE)))


def _unfold_cube(faces: list[np.ndarray]) -> np.ndarray:
    """A panorama from straight up to the horizon, from a cube's four sides and its top.

    Engines disagree on which side is the left and on how the top is turned, so the faces are
    joined in the way that shows the least seam.
    """
    size = _SKY_WIDTH // 4
    front, right, back, left, top = (resized(face, size, size) for face in faces)

    def seam(edges: Iterable[tuple[np.ndarray, np.ndarray]]) -> int:
        return sum(np.abs(a.astype(int) - b).sum() for a, b in edges)

    sides = min(
        ([front, right, back, left], [front, left, back, right]),
        key=lambda ring: seam((ring[n - 1][:, -1], ring[n][:, 0]) for n in range(4)),
    )
    top = min(
        (np.rot90(top, turns) for turns in range(4)),
        key=lambda top: seam((np.rot90(top, -n)[-1], sides[n][0]) for n in range(4)),
    )
    # Each quarter of the panorama shows one side, with the half of the top that joins it.
    across, down = grid(size)
    aside = np.tan((across - 0.5) * math.pi / 2)
    slope = np.hypot(aside, 1) / np.tan(down * math.pi / 2)
    columns = (1 + aside / np.maximum(slope, 1)) * size / 2
    rows = np.where(slope > 1, 1 + 1 / slope, 3 - slope) * size / 2
    pairs = [np.vstack([np.rot90(top, -n), side]) for n, side in enumerate(sides)]
    return np.hstack([pair[rows.astype(int), columns.astype(int)] for pair in pairs])
