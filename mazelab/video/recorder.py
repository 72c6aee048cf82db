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

from mazelab._common.checks import one_of
from mazelab._common.files import replacing
from mazelab.env.options import frame_side
from mazelab.errors import MazeLabError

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
        one_of("video type", self._path.suffix.lower(), (".webm", ".gif"))
        self._width, self._height = frame_side("width", width), frame_side("height", height)
        self._rate = self._env.metadata["render_fps"]
        self._layout = ""
        self._trails: list[list[np.ndarray]] = []
        self._frames: list[np.ndarray] = []  # A GIF is written in one go.
        self._writer: Any = None
        self._files = contextlib.ExitStack()
        self._draft = str(self._files.enter_context(replacing(self._path)))
        Path(self._draft).touch()  # An unwritable folder fails now, not after the filming.
        Path(self._draft).unlink()

    def add(self, info: dict[str, Any], caption: str = "", gauge: float | None = None) -> None:
        """Add the env as it is now, given its newest info. `gauge` draws a bar, from −1 to 1."""
        frame = self._env.view(self._width, self._height)
        _annotate(frame, caption, gauge)
        if self._show_map:
            frame = np.hstack([frame, self._map(np.asarray(info["position"]))])
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        if self._path.suffix.lower() == ".gif":
            self._frames.append(frame)
            return
        frame = np.pad(frame, [(0, side % 2) for side in frame.shape[:2]] + [(0, 0)], "edge")
        if self._writer is None:
            with _quiet_stderr():
                codec = cv2.VideoWriter.fourcc(*"VP80")
                self._writer = cv2.VideoWriter(self._draft, codec, self._rate, frame.shape[1::-1])
            if not self._writer.isOpened():
                raise MazeLabError(f"OpenCV cannot write WebM to {self._path}. Try a .gif.")
        self._writer.write(frame)

    def close(self) -> None:
        """Finish the file. Until then, any older file of that name is left as it is."""
        writer, frames, self._writer, self._frames = self._writer, self._frames, None, []
        with self._files:
            if writer is not None:
                writer.release()
            elif frames:
                animation = cv2.Animation()
                animation.frames = frames
                animation.durations = [max(round(1000 / self._rate), 20)] * len(frames)
                if not cv2.imwriteanimation(self._draft, animation):
                    raise MazeLabError(f"OpenCV cannot write a GIF to {self._path}.")

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is None:
            self.close()
        else:
            self._files.__exit__(*failure)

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


@contextlib.contextmanager
def _quiet_stderr() -> Iterator[None]:
    """OpenCV's native code complains about WebM's codec tag, then writes the file correctly."""
    with tempfile.TemporaryFile() as sink:
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
