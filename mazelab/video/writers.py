"""Encode frames as they come into a temporary file, which is copied out once it is whole."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from PIL import GifImagePlugin, Image

from mazelab.errors import MazeLabError


class Writer(Protocol):
    """Raises `OSError` when the disk fails it."""

    def write(self, frame: np.ndarray) -> None: ...

    def save(self, path: Path) -> None: ...

    def close(self) -> None: ...


class _Gif:
    """A frame at a time, each with its own palette: Pillow's `save_all` holds them all."""

    def __init__(self, first: np.ndarray, rate: float) -> None:
        self._milliseconds = max(10 * round(100 / rate), 20)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        blank = Image.new("P", first.shape[1::-1])
        self._file.writelines(GifImagePlugin.getheader(blank, info={"loop": 0})[0])

    def write(self, frame: np.ndarray) -> None:
        image = Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE)
        self._file.writelines(
            GifImagePlugin.getdata(image, duration=self._milliseconds, include_color_table=True)
        )

    def save(self, path: Path) -> None:
        self._file.write(b";")
        self._file.seek(0)
        with open(path, "wb") as file:
            shutil.copyfileobj(self._file, file)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # What it failed to flush is unwanted.
            self._file.close()


class _WebM:
    """OpenCV never sees the user's path: it crashes on some names, and takes others for URLs."""

    def __init__(self, first: np.ndarray, rate: float) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="mazelab-")
        self._path = os.path.join(self._folder.name, "video.webm")
        self._count = 0
        with _quiet_stderr():
            codec = cv2.VideoWriter.fourcc(*"VP80")
            self._writer = cv2.VideoWriter(self._path, codec, rate, _even(first).shape[1::-1])
        if not self._writer.isOpened():
            self.close()
            raise MazeLabError(f"OpenCV cannot write WebM in {tempfile.gettempdir()}. Try a .gif.")

    def write(self, frame: np.ndarray) -> None:
        self._writer.write(cv2.cvtColor(_even(frame), cv2.COLOR_RGB2BGR))
        self._count += 1

    def save(self, path: Path) -> None:
        with _quiet_stderr():  # OpenCV reports no failed write, so the video is read back.
            self._writer.release()
            video = cv2.VideoCapture(self._path)
            count = sum(1 for _ in iter(video.grab, False))
            video.release()
        if count != self._count:
            raise OSError(errno.EIO, f"it was cut short. Is {tempfile.gettempdir()} full?")
        shutil.copyfile(self._path, path)

    def close(self) -> None:
        self._writer.release()
        self._folder.cleanup()


# By suffix. Each is given the first frame, for its size alone, and the frames a second.
WRITERS: dict[str, Callable[[np.ndarray, float], Writer]] = {".webm": _WebM, ".gif": _Gif}


def _even(frame: np.ndarray) -> np.ndarray:
    return np.pad(frame, [(0, side % 2) for side in frame.shape[:2]] + [(0, 0)], "edge")


@contextlib.contextmanager
def _quiet_stderr() -> Iterator[None]:
    """OpenCV's native code complains about WebM's codec tag, then writes the file correctly."""
    with open(os.devnull, "wb") as sink:
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
