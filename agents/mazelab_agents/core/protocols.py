"""The seams between the agent's parts."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

Arrays = dict[str, np.ndarray]
Info = dict[str, Any]  # as the env gives it
Json = dict[str, Any]
Metrics = dict[str, float]


class Saved(NamedTuple):
    """What a checkpoint, a final agent or a learner's report holds."""

    metadata: Json
    arrays: Arrays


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


class Team(Protocol):
    """The learners of one run. All must make the same calls in the same order."""

    rank: int  # Learner 0 leads: it writes the run's folder.
    size: int

    def mean(self, array: np.ndarray) -> np.ndarray:
        """The mean of the learners' arrays, the same to the last bit for all."""

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        """The leader gets what each learner gave, by rank. The others get nothing."""

    def wait_for_all(self) -> None: ...


class Alone:
    """The team of a run with one learner."""

    rank, size = 0, 1

    def mean(self, array: np.ndarray) -> np.ndarray:
        return array

    def gather(self, metadata: Json, arrays: Mapping[str, np.ndarray]) -> list[Saved]:
        return [Saved(metadata, dict(arrays))]

    def wait_for_all(self) -> None:
        pass


ALONE: Team = Alone()
