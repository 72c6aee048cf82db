"""The two published formats: their keys, how actions line up with frames, and their files."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FRAME_SIDE = 64


class Format(NamedTuple):
    frames_key: str
    actions_key: str
    steps: int  # by default
    policy: str  # by default
    has_last_frame: bool  # the one that the last action leads to
    keys: tuple[str, ...]  # besides frames and actions. A task that lacks one goes without it.
    eval_folder: str
    file_name: Callable[[int, int], str]  # from an episode's index and its steps
    # From all the actions, the size of their set, a clip's first frame and its frames' "reset".
    align_actions: Callable[[np.ndarray, int, int, np.ndarray], np.ndarray]


def _previous_actions(actions: np.ndarray, count: int, first: int, reset: np.ndarray) -> np.ndarray:
    """Each frame has the action that led to it, one-hot; an episode's first frame has zeros."""
    taken = actions[np.arange(first, first + len(reset)) - 1]
    previous = (taken[:, None] == np.arange(count) if count else taken).astype(np.float32)
    previous[reset] = 0
    return previous


def _next_actions(actions: np.ndarray, count: int, first: int, reset: np.ndarray) -> np.ndarray:
    """Each frame has the number of the action that is taken after it."""
    return actions[first : first + len(reset)].copy()


FORMATS = {
    "memory-maze": Format(
        frames_key="image",
        actions_key="action",
        steps=1000,
        policy="walker",
        has_last_frame=True,
        keys=(
            *("reward", "maze_layout", "agent_pos", "agent_dir"),
            *("targets_pos", "targets_vec", "target_pos", "target_vec", "target_color"),
        ),
        eval_folder="eval",
        # Memory Maze's own loader, in PyDreamer, reads the steps from the end of the name.
        file_name=lambda index, steps: f"{index:06}-{steps}.npz",
        align_actions=_previous_actions,
    ),
    "teco": Format(
        frames_key="video",
        actions_key="actions",
        steps=300,
        policy="traverser",
        has_last_frame=False,
        keys=(),
        eval_folder="test",
        file_name=lambda index, steps: f"{index // 1000:03}/{index:06}.npz",
        align_actions=_next_actions,
    ),
}
