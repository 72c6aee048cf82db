"""Videos of an env: the agent's view beside a map with its trail."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from gymnasium.vector import VectorEnv

from mazelab.env.options import frame_side
from mazelab.errors import UsageError
from mazelab.support.checks import one_of, whole_number
from mazelab.video.writer import FORMATS, VideoWriter

_TRAIL, _OLD_TRAIL = (0, 110, 255), (150, 180, 225)
_GAIN, _LOSS = (90, 220, 110), (240, 90, 80)


class Recorder:
    """Writes an .mp4, .webm or .gif of an env. Call `add` after the reset and after each step.

    Of a vector env, it films the one numbered `index`.
    """

    def __init__(
        self,
        env: Any,
        path: str | os.PathLike[str],
        width: int = 480,
        height: int = 360,
        show_map: bool = True,
        *,
        show_view: bool = True,
        index: int = 0,
    ) -> None:
        self._env, self._path, self._show_map = env.unwrapped, Path(path), show_map
        self._show_view, self._is_batch = show_view, isinstance(self._env, VectorEnv)
        if not hasattr(self._env, "top_down"):
            raise UsageError(
                f"A Recorder films a MazeLab env or a native batch, not {self._env!r:.80}."
            )
        self._index = whole_number("index", index, 0, getattr(self._env, "num_envs", 1) - 1)
        if not (show_map or show_view):
            raise UsageError("A video needs show_map or show_view.")
        one_of("video type", self._path.suffix.lower(), FORMATS)
        if self._path.is_dir():
            raise UsageError(f"{self._path} is a folder.")
        self._width, self._height = frame_side("width", width), frame_side("height", height)
        self._bins_visited = 0
        self._trails: list[list[np.ndarray]] = []
        self._writer: VideoWriter | None = None
        with self._failing_cleanly():  # An unwritable folder fails now, not after the filming.
            self._writer = VideoWriter(self._path, self._env.metadata["render_fps"])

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
        panels = [self._env.view(self._width, self._height, self._index)] if self._show_view else []
        if self._show_map:
            panels.append(self._draw_map(info))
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

    def _extend_trail(self, info: Any) -> None:
        keys = "position", "respawned", "bins_visited"
        if not self._is_batch:
            position, has_respawned, bins = (info[key] for key in keys)
        elif isinstance(info, Mapping) and len(info["position"]) == self._env.num_envs:
            position, has_respawned, bins = (info[key][self._index] for key in keys)
        else:
            raise UsageError("add() needs the info of the whole batch, as its step() returns it.")
        if bins == 1 or bins < self._bins_visited:  # The count starts again in each episode.
            self._trails = []
        if has_respawned or not self._trails:
            self._trails.append([])
        self._trails[-1].append(np.array(position))
        self._bins_visited = int(bins)

    def _draw_map(self, info: Any) -> np.ndarray:
        self._extend_trail(info)
        side, size = self._height, np.array(self._env.map_size(self._index))
        image = self._env.top_down(side, side, self._index)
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
