"""Videos of an env: the agent's view beside a map with its trail."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mazelab.env.options import frame_side
from mazelab.errors import UsageError
from mazelab.support.checks import one_of
from mazelab.video.writer import FORMATS, VideoWriter

_TRAIL, _OLD_TRAIL = (0, 110, 255), (150, 180, 225)
_GAIN, _LOSS = (90, 220, 110), (240, 90, 80)
_MAX_STRIDE = 0.6  # cells a step at action_repeat 4, beyond which the agent has respawned


class Recorder:
    """Writes an .mp4, .webm or .gif of an env. Call `add` after the reset and after each step."""

    def __init__(
        self,
        env: Any,
        path: str | os.PathLike[str],
        width: int = 480,
        height: int = 360,
        show_map: bool = True,
        *,
        show_view: bool = True,
    ) -> None:
        self._env, self._path, self._show_map = env.unwrapped, Path(path), show_map
        self._show_view = show_view
        if not (show_map or show_view):
            raise UsageError("A video needs show_map or show_view.")
        one_of("video type", self._path.suffix.lower(), FORMATS)
        if self._path.is_dir():
            raise UsageError(f"{self._path} is a folder.")
        self._width, self._height = frame_side("width", width), frame_side("height", height)
        self._rate = self._env.metadata["render_fps"]
        self._layout = ""
        self._trails: list[list[np.ndarray]] = []
        self._writer: VideoWriter | None = None
        with self._failing_cleanly():  # An unwritable folder fails now, not after the filming.
            self._writer = VideoWriter(self._path, self._rate)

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
        if not self._writer:
            raise UsageError(f"The recorder of {self._path} is closed.")
        panels = [self._env.view(self._width, self._height)] if self._show_view else []
        if self._show_map:
            panels.append(self._map(np.asarray(info["position"])))
        _annotate(panels[0], caption, gauge)
        if beside is not None:
            if beside.shape[::2] != (self._height, 3) or beside.dtype != np.uint8:
                raise UsageError(f"beside must be uint8 of shape ({self._height}, any width, 3).")
            panels.append(beside)
        with self._failing_cleanly():
            self._writer.write(np.hstack(panels))

    def close(self) -> None:
        """Finish the file. Until it is whole, any older file of that name is left as it is."""
        if self._writer:
            with self._failing_cleanly():
                self._writer.save()
        self._discard()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is None:
            self.close()
        self._discard()

    def _discard(self) -> None:
        writer, self._writer = self._writer, None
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
