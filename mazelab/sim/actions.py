"""Action sets: tables of DeepMind Lab's action vectors, and the controls that they set."""

import numbers
from dataclasses import dataclass

import numpy as np

from mazelab.errors import UsageError
from mazelab.support.checks import one_of

# A row of controls. As in DeepMind Lab, turn and strafe are negative to the left.
TURN, STRAFE, FORWARD, FIRE, SWITCH, LOOK_DOWN, JUMP, CROUCH = range(8)
CONTROL_COUNT = 8
MAX_REPEAT = 1000

_PIXELS_PER_CONTROL = 20  # the look of the nine default actions
_MAX_LOOK = 3000  # less than a full turn in a tick
_COLUMNS = (
    ("look right", -_MAX_LOOK, _MAX_LOOK),
    ("look down", -_MAX_LOOK, _MAX_LOOK),
    ("strafe right", -1, 1),
    ("forward", -1, 1),
    ("fire", 0, 1),
    ("jump", 0, 1),
    ("crouch", 0, 1),
)
_WORDS = (
    ("left", "right"),
    ("up", "down"),
    ("strafe_left", "strafe_right"),
    ("backward", "forward"),
    ("", "fire"),
    ("", "jump"),
    ("", "crouch"),
)
_MAX_ACTIONS = 4096

Row = tuple[float, ...]


def _row(right: int = 0, down: int = 0, strafe: int = 0, forward: int = 0, fire: int = 0) -> Row:
    return right, down, strafe, forward, fire, 0, 0


_FORWARD, _BACKWARD, _FIRE, _IDLE = _row(forward=1), _row(forward=-1), _row(fire=1), _row()
_MOVES = _FORWARD, _BACKWARD, _row(strafe=-1), _row(strafe=1)
_TURNS = _row(-20), _row(20)
_BENDS = _row(-20, forward=1), _row(20, forward=1)
ACTION_SETS: dict[str, tuple[Row, ...]] = {
    "default": (*_MOVES, *_TURNS, *_BENDS, _FIRE),
    "nofire": (*_MOVES, *_TURNS, *_BENDS),
    "defaultwithidle": (*_MOVES, *_TURNS, *_BENDS, _FIRE, _IDLE),
    "withidle": (*_MOVES, *_TURNS, _IDLE),
    "small": (_FORWARD, *_TURNS),
    "smallwithback": (_FORWARD, _BACKWARD, *_TURNS),
    "continuous": (),
    "popart": (
        *_MOVES,
        *(_row(right) for right in (-10, 10, -60, 60)),
        *(_row(down=down) for down in (10, -10)),
        *(_row(right, forward=1) for right in (-10, 10, -60, 60)),
        _FIRE,
    ),
    "memory": (_IDLE, _FORWARD, *_TURNS, *_BENDS),
}


@dataclass(frozen=True)
class ActionSet:
    rows: tuple[Row, ...]  # none for continuous actions

    @property
    def names(self) -> tuple[str, ...]:
        names = [_name(row) for row in self.rows]
        return tuple(f"{n}_{k}" if names.index(n) < k else n for k, n in enumerate(names))

    @property
    def can_fire(self) -> bool:
        return any(row[4] for row in self.rows)

    @property
    def can_bend(self) -> bool:
        return not self.rows or any(row[0] and row[3] > 0 for row in self.rows)

    @property
    def can_pitch(self) -> bool:
        return any(row[1] for row in self.rows)

    @property
    def can_jump_or_crouch(self) -> bool:
        return any(row[5] or row[6] for row in self.rows)

    @property
    def controls(self) -> np.ndarray:
        """The noisy TV is switched by a named set's last action, or by firing in any other."""
        table = as_controls(np.reshape(self.rows, (-1, 7)))
        if self.rows in ACTION_SETS.values():
            table[-1:, SWITCH] = 1
        else:
            table[:, SWITCH] = table[:, FIRE]
        return table


def read_action_set(value: object) -> ActionSet:
    """The set with this name, or the user's own table."""
    rows = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(rows, list | tuple):
        return ActionSet(ACTION_SETS[one_of("action_set", value, ACTION_SETS)])
    if not 1 <= len(rows) <= _MAX_ACTIONS:
        raise UsageError(f"action_set must have 1 to {_MAX_ACTIONS:,} rows, not {len(rows):,}.")
    return ActionSet(tuple(checked_row(row, f"Action {k}") for k, row in enumerate(rows)))


def checked_row(given: object, what: str) -> Row:
    """One of DeepMind Lab's action vectors, if MazeLab can play it."""
    row = given.tolist() if isinstance(given, np.ndarray) else given
    is_list = isinstance(row, list | tuple) and all(isinstance(n, numbers.Real) for n in row)
    if not (isinstance(row, list | tuple) and is_list and len(row) == 7):
        names = ", ".join(name for name, *_ in _COLUMNS)
        raise UsageError(f"{what} must be 7 numbers ({names}), not {given!r:.80}.")
    for (name, low, high), value in zip(_COLUMNS, row, strict=True):
        if not low <= value <= high:
            raise UsageError(f"{what} has {value} for {name}, which goes from {low} to {high}.")
    return tuple(int(value) if value == int(value) else float(value) for value in row)


def as_controls(rows: np.ndarray) -> np.ndarray:
    """Controls for checked action vectors."""
    controls = np.zeros((len(rows), CONTROL_COUNT), np.float32)
    controls[:, [TURN, LOOK_DOWN]] = rows[:, :2] / _PIXELS_PER_CONTROL
    controls[:, [STRAFE, FORWARD, FIRE, JUMP, CROUCH]] = rows[:, 2:]
    return controls


def _name(row: Row) -> str:
    """Such as "left_forward" or "right60": an amount is named unless it is the usual one."""
    usual = _PIXELS_PER_CONTROL, _PIXELS_PER_CONTROL, 1, 1, 1, 1, 1
    parts = [
        pair[value > 0] + ("" if abs(value) == unit else f"{abs(value):g}")
        for value, pair, unit in zip(row, _WORDS, usual, strict=True)
        if value
    ]
    return "_".join(parts) or "idle"
