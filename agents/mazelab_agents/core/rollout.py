"""The experience of one update."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Rollout:
    """T steps of N envs. Action t was taken on seeing frame t, and led to frame t + 1.

    Where `ended[t]` is true, frame t + 1 is the first of the next episode instead.
    The arrays are reused by the next rollout: copy whatever you keep.
    """

    frames: np.ndarray  # (T + 1, N, height, width, 3) uint8
    actions: np.ndarray  # (T, N)
    rewards: np.ndarray  # (T, N): the task's own
    ended: np.ndarray  # (T, N)
    positions: np.ndarray  # (T + 1, N, 2) in cells; privileged, as the policy sees only pixels
    bins_visited: np.ndarray  # (T + 1, N): so far in the episode; privileged too
    yaws: np.ndarray = field(default_factory=lambda: np.zeros(0))  # (T + 1, N); privileged too
    # (T + 1, N, size): the episodic map as the policy read it, if it reads one
    readings: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def empty(cls, steps: int, envs: int, frame_shape: tuple[int, ...]) -> "Rollout":
        return cls(
            np.zeros((steps + 1, envs, *frame_shape), np.uint8),
            np.zeros((steps, envs), np.int32),
            np.zeros((steps, envs), np.float32),
            np.zeros((steps, envs), bool),
            np.zeros((steps + 1, envs, 2), np.float32),
            np.zeros((steps + 1, envs), np.int32),
            np.zeros((steps + 1, envs), np.float32),
        )

    def see(self, t: int, envs: slice, frames: np.ndarray, info: dict[str, np.ndarray]) -> None:
        self.frames[t, envs] = frames
        self.positions[t, envs], self.yaws[t, envs] = info["position"], info["yaw"]
        self.bins_visited[t, envs] = info["bins_visited"]

    def roll_over(self) -> None:
        """Make the last frame the first."""
        for array in (self.frames, self.positions, self.bins_visited, self.yaws):
            array[0] = array[-1]
