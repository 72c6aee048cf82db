"""An env's action space, and the check that keeps a bad action from the kernels."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mazelab.errors import UsageError
from mazelab.level.plan import MAX_SIDE
from mazelab.sim.actions import (
    CONTROL_COUNT,
    CROUCH,
    FORWARD,
    JUMP,
    LOOK_DOWN,
    STRAFE,
    TURN,
    ActionSet,
)

_PLAIN_INTEGERS = frozenset([int, np.int64, np.int32])


class Actions:
    def __init__(self, action_set: ActionSet) -> None:
        self._names, self._table = action_set.names, action_set.controls
        self._rows = [row.tobytes() for row in self._table]
        self.space: spaces.Space[Any] = (
            spaces.Discrete(len(self._names))
            if self._names
            else spaces.Box(-1, 1, (3,), np.float32)
        )
        turns, looks = _sizes(self._table[:, TURN]), _sizes(self._table[:, LOOK_DOWN])
        self.finest_turn, self._widest_turn = float(turns.min()), turns.max()
        self._finest_look = looks.min()

    def control(self, action: Any) -> bytes:
        """One env's action, as the bytes of its row of controls."""
        if type(action) in _PLAIN_INTEGERS and 0 <= action < len(self._names):
            return self._rows[action]
        return self._read(action, ()).tobytes()

    def controls(self, batch: object, count: int) -> np.ndarray:
        return self._read(batch, (count,))

    def closest_to(self, wanted: np.ndarray) -> np.ndarray:
        """The actions that come nearest to each row's turn, look down and advance."""
        turn, look, advance = wanted.T[..., None]
        turn, table = turn.clip(-self._widest_turn, self._widest_turn), self._table
        if not self._names:
            return np.hstack([turn, np.zeros_like(turn), advance])
        # In proportion to its own size, so that a wide turn is not passed over for standing still.
        miss = 2 * np.abs(table[:, TURN] - turn) / np.maximum(np.abs(turn), self.finest_turn)
        miss = miss + np.abs(table[:, STRAFE]) + np.abs(table[:, FORWARD] - advance) / 2
        miss = miss + table[:, JUMP] + table[:, CROUCH]
        level = np.abs(table[:, LOOK_DOWN] - look) - np.abs(look)
        return (miss + level / self._finest_look).argmin(axis=1)

    def _read(self, given: object, batch_shape: tuple[int, ...]) -> np.ndarray:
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
        is_valid = (array >= low) & (array <= high)
        if np.count_nonzero(is_valid) < is_valid.size:  # This is quicker than `all`.
            place = tuple(np.argwhere(~is_valid)[0])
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


def read_destinations(to: object, count: int) -> np.ndarray:
    """The reference agent's (x, y) for each env, from one for all or a row for each."""
    try:
        places = np.array(to, np.float64)
    except (TypeError, ValueError):
        places = np.empty(0)
    if places.shape not in ((2,), (count, 2)):
        for_each = f", or {count} rows of them" * (count > 1)
        raise UsageError(f"to must be (x, y) in cells{for_each}, not {to!r:.80}.")
    places = np.broadcast_to(places, (count, 2))
    is_valid = ((places >= 0) & (places < MAX_SIDE)).all(axis=1) | np.isnan(places).all(axis=1)
    if not is_valid.all():
        x, y = places[is_valid.argmin()]
        raise UsageError(f"to must be a place in the level, not ({x:g}, {y:g}).")
    return places


def _sizes(controls: np.ndarray) -> np.ndarray:
    """The sizes of the controls that are not zero, or 1 if all are."""
    return np.abs(controls[controls != 0]) if controls.any() else np.ones(1, np.float32)
