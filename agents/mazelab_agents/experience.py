"""The experience of one update, as encoders, memories and bonuses are shown it."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from mazelab import UsageError

# The labels that come from the env's `info`, with their shapes. The others are its observations.
INFO_LABELS: dict[str, Any] = {
    "position": (np.float32, 2),
    "yaw": np.float32,
    "pitch": np.float32,
    "bins_visited": np.int32,
    "respawned": bool,
}


class Declared(dict[str, Any]):
    """Arrays by name, without the privileged ones that their reader has not declared."""

    def __missing__(self, name: str) -> Any:
        raise UsageError(
            f"There is no {name!r} here, only: {', '.join(self) or 'nothing'}. A class that learns "
            f'from the simulator\'s state must say so, with: privileged = ("{name}",)'
        )


@dataclasses.dataclass
class Rollout:
    """T steps of N envs. Action t was taken on seeing frame t, and led to frame t + 1.

    Where `ended[t]` is true, frame t + 1 is the first of the next episode instead.
    The arrays are reused by the next rollout: copy whatever you keep.
    """

    frames: np.ndarray  # (T + 1, N, height, width, 3) uint8
    actions: np.ndarray  # (T, N)
    rewards: np.ndarray  # (T, N): the task's own
    ended: np.ndarray  # (T, N)
    inputs: dict[str, np.ndarray]  # (T + 1, N, …): all that the policy read
    labels: Declared  # (T + 1, N, …): what the reader has declared as `privileged`

    @classmethod
    def empty(cls, steps: int, envs: int, frame_shape: tuple[int, ...]) -> "Rollout":
        """Zeros, with every label of the env's `info`."""
        frames = np.zeros((steps + 1, envs, *frame_shape), np.uint8)
        taken = [np.zeros((steps, envs), dtype) for dtype in (np.int32, np.float32, bool)]
        labels = {name: np.zeros((steps + 1, envs), kind) for name, kind in INFO_LABELS.items()}
        return cls(frames, taken[0], taken[1], taken[2], {"rgb": frames}, Declared(labels))

    def with_labels(self, names: Collection[str]) -> "Rollout":
        return dataclasses.replace(self, labels=Declared({n: self.labels[n] for n in names}))

    @property
    def positions(self) -> np.ndarray:
        return self.labels["position"]

    @property
    def yaws(self) -> np.ndarray:
        return self.labels["yaw"]

    @property
    def bins_visited(self) -> np.ndarray:
        return self.labels["bins_visited"]

    @property
    def readings(self) -> np.ndarray:
        """(T + 1, N, size): the episodic map as the policy read it, if it reads one."""
        return self.inputs.get("map", np.zeros((*self.frames.shape[:2], 0), np.float32))
