"""Videos of an env: the agent's view beside a map with its trail."""

import contextlib
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mazelab.env.options import frame_side
from mazelab.errors import UsageError
from mazelab.support.checks import one_of
from mazelab.support.files import atomic_write
from mazelab.video.writers import WRITERS, Writer

_TRAIL, _OLD_TRAIL = (0, 110, 255), (150, 180, 225)
_GAIN, _LOSS = (90, 220, 110), (240, 90, 80)
_MAX_STRIDE = 0.6  # cells a step at action_repeat 4, beyond which the agent has respawned


class Recorder:
    """Writes a .webm or .gif of a single env. Call `add` after the reset and after each step."""

    def __init__(
        self,
        env: Any,
        path: str | os.PathLike[str],
        width: int = 480,
        height: int = 360,
        show_map: bool = True,
    ) -> None:
        self._env, self._path, self._show_map = env.unwrapped, Path(path), show_map
        self._new_writer = WRITERS[one_of("video type", self._path.suffix.lower(), WRITERS)]
        if self._path.is_dir():
            raise UsageError(f"{self._path} is a folder.")
        self._width, self._height = frame_side("width", width), frame_side("height", height)
        self._rate = self._env.metadata["render_fps"]
        self._layout = ""
        self._trails: list[list[np.ndarray]] = []
        self._writer: Writer | None = None
        self._is_closed = False
        with self._failing_cleanly():  # An unwritable folder fails now, not after the filming.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._path.parent).close()

    def add(
        self,
        info: dict[str, Any],
        caption: str = "",
        gauge: float | None = None,
        beside: np.ndarray | None = None,
    ) -> None:
        """Add the env as it is now, given its newest info.

        `gauge` draws a bar, from −1 to 1. `beside` is an RGB picture of the video's height.
        """
        if self._is_closed:
            raise UsageError(f"The recorder of {self._path} is closed.")
        frame = self._env.view(self._width, self._height)
        _annotate(frame, caption, gauge)
        if self._show_map:
            frame = np.hstack([frame, self._map(np.asarray(info["position"]))])
        if beside is not None:
            if beside.shape[::2] != (self._height, 3) or beside.dtype != np.uint8:
                raise UsageError(f"beside must be uint8 of shape ({self._height}, any width, 3).")
            frame = np.hstack([frame, beside])
        with self._failing_cleanly():
            self._writer = self._writer or self._new_writer(frame, self._rate)
            self._writer.write(frame)

    def close(self) -> None:
        """Finish the file. Until it is whole, any older file of that name is left as it is."""
        if self._writer:
            with self._failing_cleanly(), atomic_write(self._path) as draft:
                self._writer.save(draft)
        self._discard()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is None:
            self.close()
        self._discard()

    def _discard(self) -> None:
        writer, self._writer, self._is_closed = self._writer, None, True
        if writer:
            writer.close()

    @contextlib.contextmanager
    def _failing_cleanly(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._discard()
            raise OSError(error.errno, f"Cannot write {self._path}: {error.strerror}") from None

    def _map(self, position: np.ndarray) -> np.ndarray:
        side, layout = self._height, self._env.layout()
        if layout != self._layout:
            self._layout, self._trails = layout, []
        stride = _MAX_STRIDE * max(15 / self._rate, 1)
        if not self._trails or math.dist(self._trails[-1][-1], position) > stride:
            self._trails.append([])
        self._trails[-1].append(position)

        size = np.array([layout.index("\n"), layout.count("\n")])
        image = self._env.top_down(side, side)
        for trail in self._trails:
            points = side / 2 + (np.array(trail) - size / 2) * (1, -1) * side / size.max()
            paint = _TRAIL if trail is self._trails[-1] else _OLD_TRAIL
            cv2.polylines(image, [(16 * points).astype(np.int32)], False, paint, 1, cv2.LINE_AA, 4)
        return image


def _annotate(frame: np.ndarray, caption: str, gauge: float | None) -> None:
    height, width, _ = frame.shape
    band = max(height // 14, 14)
    if caption:
        frame[:band] //= 3
        at, font = (band // 3, 3 * band // 4), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(frame, caption, at, font, band / 42, (255, 255, 255), 1, cv2.LINE_AA)
    if gauge is not None:
        frame[-band // 2 :] //= 3
        left, right = sorted((width // 2, int(width / 2 * (1 + np.clip(gauge, -1, 1)))))
        frame[-band // 2 :, left : right + 1] = _GAIN if gauge > 0 else _LOSS
