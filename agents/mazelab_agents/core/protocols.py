"""The seams between the agent's parts."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from mazelab_agents.storage import Arrays, Json, Metrics, Saved
from mazelab_agents.team import ALONE, Team

__all__ = ["ALONE", "Arrays", "Json", "Metrics", "Saved", "Team"]

Info = dict[str, Any]  # as the env gives it


class GroupedEnvs(Protocol):
    """A batch whose groups step on their own, and whose episodes restart in the step they end."""

    @property
    def groups(self) -> tuple[slice, ...]: ...

    def send(self, actions: np.ndarray, group: int) -> None: ...

    def recv(self, group: int) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]: ...


class Player(Protocol):
    """Chooses the actions of a batch. `envs` says which of its rows a call is about."""

    def act(self, frames: np.ndarray, envs: slice) -> np.ndarray: ...

    def observe(self, rewards: np.ndarray, ended: np.ndarray, envs: slice) -> None: ...


class Maps(Protocol):
    """An episodic map for each env of a batch."""

    def observe(
        self, actions: np.ndarray, rewards: np.ndarray, ended: np.ndarray, envs: slice
    ) -> None: ...

    def read(self, frames: np.ndarray, envs: slice) -> np.ndarray:
        """Take in the frames that followed, and return each map as its policy reads it."""

    def state(self) -> Arrays: ...

    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...


class Mapper(Protocol):
    """Makes the maps of a batch of `count` envs."""

    mirror_order: np.ndarray  # of a reading's numbers, when left and right are exchanged
    blank: tuple[str, ...]  # the parts of a map that read as zeros

    def __call__(self, count: int) -> Maps: ...


class Actor(Protocol):
    """A policy network with fixed weights."""

    action_count: int
    memory_units: int
    mapper: Mapper | None

    def __call__(self, frames: np.ndarray, contexts: np.ndarray) -> list[np.ndarray]:
        """Logits, values and new memories, for a frame and a context of each env."""
