"""Observation and action spaces, and the check that keeps a bad action from the kernels."""

import copy
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from mazelab.env.options import Options
from mazelab.errors import UsageError
from mazelab.level.plan import MAX_SIDE
from mazelab.render.base import Frames
from mazelab.render.classes import SEGMENTATION_CLASSES
from mazelab.render.uniforms import SKY_DEPTH
from mazelab.sim import actions


def observation_boxes(options: Options) -> dict[str, spaces.Box]:
    frame = options.height, options.width
    corner = np.array([[0, 0, -math.pi], [MAX_SIDE, MAX_SIDE, math.pi]], np.float32)
    makers: dict[str, Callable[[], spaces.Box]] = {
        "rgb": lambda: spaces.Box(0, 255, (*frame, 3), np.uint8),
        "depth": lambda: spaces.Box(0, SKY_DEPTH, frame, np.float32),
        "segmentation": lambda: spaces.Box(0, len(SEGMENTATION_CLASSES) - 1, frame, np.uint8),
        "top_down": lambda: spaces.Box(0, 255, (*frame, 3), np.uint8),
        "pose": lambda: spaces.Box(corner[0], corner[1]),
        "velocity": lambda: spaces.Box(-10, 10, (3,), np.float32),
    }
    return {name: makers[name]() for name in options.observations}


def new_frames(boxes: dict[str, spaces.Box], count: int) -> Frames:
    return {name: np.empty((count, *box.shape), box.dtype) for name, box in boxes.items()}


def batched(space: Any, count: int) -> spaces.Space[Any]:
    """Like Gymnasium's `batch_space`, but without four arrays as large as the batch itself."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: batched(box, count) for name, box in space.items()})
    box = copy.copy(space)
    box._shape = (count, *space.shape)
    for bound in ("low", "high", "bounded_below", "bounded_above"):
        setattr(box, bound, np.broadcast_to(getattr(space, bound), box.shape))
    return box


class Actions:
    """An action set: its space, and the controls that its actions set."""

    def __init__(self, action_set: str) -> None:
        self._names = actions.ACTION_SETS[action_set]
        self._table = actions.control_table(action_set)
        self.space: spaces.Space[Any] = (
            spaces.Discrete(len(self._names))
            if self._names
            else spaces.Box(-1, 1, (3,), np.float32)
        )

    def control(self, action: Any) -> np.ndarray:
        """One env's action, as a batch of one row of controls."""
        if type(action) in (int, np.int64) and 0 <= action < len(self._names):
            return self._table[operator.index(action), None]
        return self._checked(action, ())[None]

    def controls(self, batch: Any, count: int) -> np.ndarray:
        return self._checked(batch, (count,))

    def closest_to(self, wishes: np.ndarray) -> np.ndarray:
        """The actions that come nearest to each row's turn and advance."""
        turn, advance = wishes.T
        if not self._names:
            return np.stack([turn, np.zeros_like(turn), advance], axis=1)
        table = self._table
        miss = 2 * np.abs(table[:, actions.TURN] - turn[:, None]) + np.abs(table[:, actions.STRAFE])
        return (miss + np.abs(table[:, actions.FORWARD] - advance[:, None]) / 2).argmin(axis=1)

    def _checked(self, given: Any, batch_shape: tuple[int, ...]) -> np.ndarray:
        shape = batch_shape if self._names else (*batch_shape, 3)
        try:
            array = np.asarray(given)
        except ValueError:
            raise self._error(f"Invalid action {given!r}") from None
        if array.dtype.kind not in ("iu" if self._names else "iuf"):
            raise self._error(f"Invalid action {given!r:.80} of type {array.dtype}")
        if array.shape != shape:
            raise self._error(f"Actions must have shape {shape}, not {array.shape}")
        low, high = (0, len(self._names) - 1) if self._names else (-1, 1)
        if not (array.min() >= low and array.max() <= high):
            place = tuple(np.argwhere(~((array >= low) & (array <= high)))[0])
            whose = f" for env {place[0]}" if batch_shape else ""
            raise self._error(f"Invalid action {array[place]}{whose}")
        if self._names:
            return self._table.take(array, axis=0)
        controls = np.zeros((*batch_shape, actions.CONTROL_COUNT), np.float32)
        controls[..., :3] = array
        return controls

    def _error(self, problem: str) -> UsageError:
        valid = ", ".join(f"{number} ({name})" for number, name in enumerate(self._names))
        valid = valid or "three numbers from -1 to 1: turn, strafe and forward"
        return UsageError(f"{problem}. Valid actions: {valid}.")
