"""The one loop that plays a policy: for training, evaluation, reference scores and videos."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mazelab_agents.core.protocols import GroupedEnvs, Info, Player

Timer = contextlib.AbstractContextManager[None]
UNTIMED: Timer = contextlib.nullcontext()


class Step(NamedTuple):
    """Step t of one group of envs. Its frames last only until the next is asked for."""

    t: int
    envs: slice
    actions: np.ndarray
    frames: np.ndarray
    rewards: np.ndarray
    ended: np.ndarray
    truncated: np.ndarray
    info: Info


def play(
    envs: GroupedEnvs, player: Player, frames: np.ndarray, steps: int, simulating: Timer = UNTIMED
) -> Iterator[Step]:
    """Play on from `frames`. With several groups, one simulates while the player acts for another.

    A step is yielded before the player observes it, so the player is still as it was when it acted.
    """
    actions: dict[int, np.ndarray] = {}
    for t in range(steps + 1):
        for group, rows in enumerate(envs.groups):
            seen = frames[rows]
            if t:
                with simulating:
                    seen, rewards, terminated, truncated, info = envs.recv(group)
                ended = terminated | truncated
                yield Step(t - 1, rows, actions[group], seen, rewards, ended, truncated, info)
                player.observe(rewards, ended, rows)
            if t < steps:
                actions[group] = player.act(seen, rows)
                with simulating:
                    envs.send(actions[group], group)


class Scripted:
    """A player that needs no frames, for a batch of one group."""

    def __init__(self, choose: Callable[[], np.ndarray]) -> None:
        self._choose = choose

    def act(self, frames: np.ndarray, envs: slice) -> np.ndarray:
        return self._choose()

    def observe(self, rewards: np.ndarray, ended: np.ndarray, envs: slice) -> None:
        pass
