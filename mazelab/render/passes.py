"""The CPU makes a frame by running passes over it, such as its colour, its depth and the TV.

A pass is a bound kernel `(packed, env, rgb, depth, labels)` for one frame, in which an output that
has no rows is not wanted. It returns which of COLOUR and GEOMETRY it has drawn.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mazelab.bound import Bound, call
from mazelab.jit import inlined, kernel
from mazelab.render.renderer import Frames

COLOUR, GEOMETRY = 1, 2

Outputs = tuple[np.ndarray, np.ndarray, np.ndarray]  # rgb, depth and labels, a row for each frame
# An output that is not wanted has one empty frame, which stands for them all.
NO_RGB, NO_DEPTH, NO_LABELS = _UNWANTED = (
    np.empty((1, 0, 0, 3), np.uint8),
    np.empty((1, 0, 0), np.float32),
    np.empty((1, 0, 0), np.uint8),
)
_ONE_FRAME = tuple(np.empty(each.shape[1:], each.dtype) for each in _UNWANTED)


class Passes:
    """Passes to run in order. `handles` is valid for as long as this object lives."""

    def __init__(self, passes: Sequence[Bound]) -> None:
        self._passes = passes
        self.handles = np.array([each.handle for each in passes], np.int64)

    def run(self, envs: np.ndarray, outputs: Outputs) -> bool:
        """Returns whether the passes drew all that is wanted."""
        return _draw_all(self.handles, envs, *outputs)


def bind_pass(function: Callable[..., int], *fixed: Any) -> Bound:
    return Bound(function, fixed, 0, *_ONE_FRAME)


def outputs_of(frames: Frames) -> Outputs:
    return (
        frames.get("rgb", NO_RGB),
        frames.get("depth", NO_DEPTH),
        frames.get("segmentation", NO_LABELS),
    )


@kernel
def _draw_all(
    handles: np.ndarray, envs: np.ndarray, rgb: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> bool:
    is_whole = True
    for k in range(len(envs)):
        is_whole &= draw_frame(handles, envs[k], k, (rgb, depth, labels))
    return is_whole


@inlined
def draw_frame(handles: np.ndarray, env: int, row: int, outputs: Outputs) -> bool:
    """Draw into one row of the outputs, and return whether the passes drew all that is wanted."""
    rgb = outputs[0][row if outputs[0].size else 0]
    depth = outputs[1][row if outputs[1].size else 0]
    labels = outputs[2][row if outputs[2].size else 0]
    missing = COLOUR * (len(rgb) > 0) | GEOMETRY * (len(depth) + len(labels) > 0)
    for handle in handles:
        missing &= ~call(handle, env, rgb, depth, labels)
    return missing == 0
