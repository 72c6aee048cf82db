"""Labels that a rollout gives itself, from the agent's own odometry and rewards."""

import numpy as np

from mazelab_agents.experience import Rollout

TOUCH = 0.25  # cells from the agent to what has just paid
_STEPS = 40  # over which odometry is trusted
_DIRECT = 0.85  # the least distance for each cell of the path


def find_rewards(rollout: Rollout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames that a reward soon followed, where it came as seen from each of them, and
    whether the agent went there directly.
    """
    here, facing = _odometry(rollout)
    strides, places = abs(np.diff(here, axis=0)), np.zeros_like(here)
    paths, waits = np.zeros(here.shape), np.full(here.shape, np.inf)
    for t in reversed(range(len(strides))):
        is_paid = rollout.rewards[t] > 0
        places[t] = np.where(is_paid, here[t + 1] + TOUCH * facing[t + 1], places[t + 1])
        paths[t] = strides[t] + np.where(is_paid, TOUCH, paths[t + 1])
        waits[t] = np.where(rollout.ended[t], np.inf, np.where(is_paid, 1, waits[t + 1] + 1))
    found = np.nonzero(waits <= _STEPS)
    offsets = (places[found] - here[found]) / facing[found]
    return rollout.frames[found], offsets, abs(offsets) > _DIRECT * paths[found]


def draw_pairs(
    rollout: Rollout, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of frames with no sign of a teleport between them, and the second one's position and
    facing as seen from the first. Those that end at a reward are preferred, and then those that
    face apart: a network that gives every frame one facing is nearly right about the rest.
    """
    here, facing = _odometry(rollout)
    is_break = ~rollout.inputs["is_settled"][..., 0] | (rollout.inputs["is_first"][..., 0] > 0)
    stretches = np.where(is_break, np.nan, is_break.cumsum(axis=0))
    first, envs = random.integers(here.shape, size=(8 * count, 2)).T
    second = np.clip(first + random.integers(-_STEPS, _STEPS + 1, len(first)), 0, len(here) - 1)
    is_whole = stretches[first, envs] == stretches[second, envs]
    is_paid = rollout.inputs["last_reward"][second, envs, 0] > 0
    merits = is_whole * (2 + 2 * is_paid - (facing[second, envs] / facing[first, envs]).real)
    chosen = random.permutation(np.argsort(-merits, kind="stable")[:count])
    a, b = ((steps[chosen], envs[chosen]) for steps in (first, np.where(is_whole, second, first)))
    pairs = np.stack([rollout.frames[a], rollout.frames[b]], axis=1)
    return pairs, (here[b] - here[a]) / facing[a], facing[b] / facing[a]


def _odometry(rollout: Rollout) -> np.ndarray:
    """Positions and facings, each (T + 1, N) complex numbers."""
    return np.moveaxis(rollout.inputs["odometry"].view(np.complex64), 2, 0)
