"""An env's action space, and the check that keeps a bad action from the kernels."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from mazelab.errors import UsageError
from mazelab.sim.actions import CONTROL_COUNT, FORWARD, LOOK_DOWN, STRAFE, TURN, ActionSet


class Actions:
    def __init__(self, action_set: ActionSet) -> None:
        self._names, self._table = action_set.names, action_set.controls
        self.space: spaces.Space[Any] = (
            spaces.Discrete(len(self._names))
            if self._names
            else spaces.Box(-1, 1, (3,), np.float32)
        )
        turns, looks = _sizes(self._table[:, TURN]), _sizes(self._table[:, LOOK_DOWN])
        self.finest_turn, self._widest_turn = float(turns.min()), turns.max()
        self._finest_look = looks.min()

    def control(self, action: Any) -> np.ndarray:
        """One env's action, as a batch of one row of controls."""
        if type(action) in (int, np.int64) and 0 <= action < len(self._names):
            return self._table[operator.index(action), None]
        return self._checked(action, ())[None]

    def controls(self, batch: object, count: int) -> np.ndarray:
        return self._checked(batch, (count,))

    def closest_to(self, wishes: np.ndarray) -> np.ndarray:
        """The actions that come nearest to each row's turn, look down and advance."""
        turn, look, advance = wishes.T[..., None]
        turn, table = turn.clip(-self._widest_turn, self._widest_turn), self._table
        if not self._names:
            return np.hstack([turn, np.zeros_like(turn), advance])
        # In proportion to its own size, so that a wide turn is not passed over for standing still.
        miss = 2 * np.abs(table[:, TURN] - turn) / np.maximum(np.abs(turn), self.finest_turn)
        miss = miss + np.abs(table[:, STRAFE]) + np.abs(table[:, FORWARD] - advance) / 2
        level = np.abs(table[:, LOOK_DOWN] - look) - np.abs(look)
        return (miss + level / self._finest_look).argmin(axis=1)

    def _checked(self, given: object, batch_shape: tuple[int, ...]) -> np.ndarray:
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
        controls = np.zeros((*batch_shape, CONTROL_COUNT), np.float32)
        controls[..., :3] = array
        return controls

    def _error(self, problem: str) -> UsageError:
        valid = ", ".join(f"{number} ({name})" for number, name in enumerate(self._names))
        valid = valid or "three numbers from -1 to 1: turn, strafe and forward"
        return UsageError(f"{problem}. Valid actions: {valid}.")


def _sizes(controls: np.ndarray) -> np.ndarray:
    """Of those that are not zero; 1 if all are."""
    return np.abs(controls[controls != 0]) if controls.any() else np.ones(1, np.float32)
