"""Action sets, and the controls that each action sets."""

import numpy as np

# A row of controls. Turn and strafe are negative to the left, as in DeepMind Lab.
TURN, STRAFE, FORWARD, FIRE, SWITCH = range(5)
CONTROL_COUNT = 5

_MOVES = {
    "forward": (0, 0, 1, 0),
    "backward": (0, 0, -1, 0),
    "strafe_left": (0, -1, 0, 0),
    "strafe_right": (0, 1, 0, 0),
    "left": (-1, 0, 0, 0),
    "right": (1, 0, 0, 0),
    "left_forward": (-1, 0, 1, 0),
    "right_forward": (1, 0, 1, 0),
    "fire": (0, 0, 0, 1),
    "idle": (0, 0, 0, 0),
}
_ALL = tuple(_MOVES)
CONTINUOUS = "continuous"
ACTION_SETS: dict[str, tuple[str, ...]] = {
    "default": _ALL[:9],
    "nofire": _ALL[:8],
    "defaultwithidle": _ALL,
    "withidle": (*_ALL[:6], "idle"),
    "small": ("forward", "left", "right"),
    "smallwithback": ("forward", "backward", "left", "right"),
    CONTINUOUS: (),
}


def control_table(action_set: str) -> np.ndarray:
    """One row of controls per discrete action. The last action also switches the noisy TV."""
    names = ACTION_SETS[action_set]
    rows = [(*_MOVES[name], name == names[-1]) for name in names]
    return np.array(rows, np.float32).reshape(-1, CONTROL_COUNT)
