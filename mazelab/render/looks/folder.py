"""A look from a folder of the user's pictures. What the folder lacks keeps the default look."""

import functools
import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from mazelab.errors import UsageError
from mazelab.level.plan import PICTURE_COUNT, PLAIN, THEME_COUNT
from mazelab.render.looks import sprites
from mazelab.render.looks.base import Light, Look, Stock
from mazelab.render.looks.paint import resized
from mazelab.scene import SHAPES
from mazelab.support.pictures import decode_picture, picture_bytes

# What a file may show, and how many of each there may be.
_LIMITS = {"wall": 256, "floor": 256, "picture": PICTURE_COUNT, "sky": 16, "door": 1}
_LIMITS |= {shape: 1 for shape in SHAPES if shape != "sprite"}
_MAX_DEPTH = 3
_CLUTTER = re.compile(r"\..*|__macosx|thumbs\.db|desktop\.ini|(readme|licen[cs]e).*|.*\.(txt|md)")
_SIDE, _SKY_WIDTH = 256, 2048
_BACKING = (128, 128, 128, 255)  # behind what is see-through in an opaque part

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
    def stock(self) -> Stock:
        walls, floors, skies = (len(self.images.get(k, ())) for k in ("wall", "floor", "sky"))
        return Stock(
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

    def picture(self, number: int, size: int) -> np.ndarray:
        return self._own("picture", number, size, self.default.picture)

    def door(self, style: int, size: int) -> np.ndarray:
        if style != PLAIN:
            return self.default.door(style, size)
        return self._own("door", PLAIN, size, self.default.door)

    def thing(self, shape: int, size: int) -> np.ndarray:
        if SHAPES[shape] not in self.images:
            return self.default.thing(shape, size)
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
    files = []
    counts: Counter[str] = Counter()
    for path in _files_in(folder):
        counts[part := _part_of(path, folder)] += 1
        if counts[part] > _LIMITS[part]:
            raise UsageError(f"{path} is one {part} too many: the limit is {_LIMITS[part]}.")
        files.append((part, path, _stamp(path)))
    if not files:
        raise UsageError(f"The look's folder {folder} holds no pictures.")
    return FolderLook(*_decoded(tuple(files)), default)


def _files_in(folder: Path, depth: int = 0) -> Iterator[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"Cannot read the look's folder {folder}: {error.strerror}.") from None
    for path in paths:
        if _CLUTTER.fullmatch(path.name.lower()):
            continue
        if not path.is_dir():
            yield path
        elif depth < _MAX_DEPTH:
            yield from _files_in(path, depth + 1)
        else:
            raise UsageError(f"{path} is more than {_MAX_DEPTH} folders deep in its look.")


def _part_of(path: Path, folder: Path) -> str:
    """What a file shows, by the first words of its folder's name, or else of its own."""
    for name in path.relative_to(folder).with_suffix("").parts:
        words = " ".join(re.findall("[a-z]+", name.lower())).replace("skies", "sky")
        for part in sorted(_LIMITS, key=len, reverse=True):
            if re.match(f"{part}s?( |$)", words):
                return part
    raise UsageError(
        f"Cannot tell what {path} shows. Start its name, or its folder's, with one of: "
        f"{', '.join(_LIMITS)}."
    )


def _stamp(path: Path) -> tuple[int, int]:
    if not path.is_file():
        raise UsageError(f"Cannot read the picture {path}: it is not a file.")
    return path.stat().st_size, path.stat().st_mtime_ns


@functools.lru_cache(maxsize=2)
def _decoded(files: tuple[tuple[str, Path, object], ...]) -> tuple[bytes, Images]:
    digest = hashlib.blake2b(digest_size=16)
    images: Images = {}
    for part, path, _ in files:
        data = picture_bytes(path)
        digest.update(part.encode() + data)
        image = decode_picture(data, str(path), _SKY_WIDTH if part == "sky" else 2 * _SIDE)
        if part not in SHAPES:
            backing = Image.new("RGBA", image.size, _BACKING)
            image = Image.alpha_composite(backing, image).convert("RGB")
            image = image if part == "sky" else image.resize((_SIDE, _SIDE))
        elif not image.getbbox():
            raise UsageError(f"The picture {path} is wholly transparent.")
        images.setdefault(part, []).append(np.asarray(image))
    return digest.digest(), images
