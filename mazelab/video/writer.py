"""Encode frames with PyAV as they come, into a file that takes its name once it is whole."""

import contextlib
import shutil
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from mazelab.errors import UsageError
from mazelab.support import atomic_write

# By suffix: FFmpeg's codec, its pixel format, and its options.
FORMATS: dict[str, tuple[str, str, dict[str, str]]] = {
    ".mp4": ("libx264", "yuv420p", {"crf": "20", "preset": "veryfast"}),
    ".webm": ("libvpx-vp9", "yuv420p", {"crf": "26", "deadline": "realtime", "cpu-used": "6"}),
    ".gif": ("gif", "pal8", {}),
}
_MIN_GIF_DELAY = 2  # hundredths of a second; browsers slow anything shorter right down


class VideoWriter:
    """Its methods raise `OSError` when the disk fails."""

    def __init__(self, path: Path, frames_per_second: float) -> None:
        self._path, suffix = path, path.suffix.lower()
        self._codec, self._pixel_format, self._options = FORMATS[suffix]
        self._rate = Fraction(frames_per_second).limit_denominator(1000)
        if suffix == ".gif":
            self._rate = min(self._rate, Fraction(100, _MIN_GIF_DELAY))
        path.parent.mkdir(parents=True, exist_ok=True)
        # FFmpeg is given an open file, since it takes some paths for URLs or patterns.
        self._file = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._container = av.open(self._file, "w", format=suffix[1:])
        self._stream: Any = None
        self._shape: tuple[int, ...] = ()

    def write(self, rgb: np.ndarray) -> None:
        if self._stream and rgb.shape != self._shape:
            raise UsageError(f"Every frame must be {self._shape} like the first, not {rgb.shape}.")
        frame = _quantize(rgb) if self._pixel_format == "pal8" else _pad_to_even(rgb)
        if not self._stream:
            self._shape = rgb.shape
            self._stream = self._container.add_stream(self._codec, self._rate, self._options)
            self._stream.width, self._stream.height = frame.width, frame.height
            self._stream.pix_fmt = self._pixel_format
        self._container.mux(self._stream.encode(frame))

    def save(self) -> None:
        """Put the video at its path, unless it has no frames."""
        if self._stream:
            self._container.mux(self._stream.encode())
            self._container.close()
            self._file.seek(0)
            with atomic_write(self._path) as draft, open(draft, "wb") as file:
                shutil.copyfileobj(self._file, file)

    def close(self) -> None:
        for part in (self._container, self._file):
            with contextlib.suppress(OSError, av.FFmpegError):  # What is unsaved is unwanted.
                part.close()


def _quantize(rgb: np.ndarray) -> av.VideoFrame:
    """Give the frame a palette of its own. One palette for all would need every frame first."""
    image = Image.fromarray(rgb).quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    argb = np.full((256, 4), 255, np.uint8)
    argb[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(image), argb), "pal8")  # type: ignore[arg-type]


def _pad_to_even(rgb: np.ndarray) -> av.VideoFrame:
    """These codecs store colour for squares of four pixels."""
    padding = [(0, side % 2) for side in rgb.shape[:2]]
    return av.VideoFrame.from_ndarray(np.pad(rgb, [*padding, (0, 0)], "edge"), "rgb24")
