"""The frames that the R-network learns from, and how well it tells places apart."""

import math
from collections.abc import Mapping

import numpy as np

from mazelab_agents.experience import Rollout
from mazelab_agents.storage import Arrays

NEAR = 5  # frames up to this many steps apart are reachable from one another
FAR = 5 * NEAR  # and those more than this many apart are not
_ATTEMPTS = 20
_NEAR_CELLS, _FAR_CELLS = 0.8, 1.7
_SAME_WAY = math.radians(23)


class FrameHistory:
    """The latest `length` frames of each env, in a ring."""

    def __init__(self, length: int, envs: int, frame_shape: tuple[int, ...]) -> None:
        self._frames = np.zeros((length, envs, *frame_shape), np.uint8)
        self._episodes = np.zeros((length, envs), np.int64)  # each frame's episode's number
        self._added = 0

    def add(self, frames: np.ndarray, is_first: np.ndarray) -> None:
        """Append (T, N) frames."""
        length = len(self._frames)
        rows = np.arange(self._added, self._added + len(frames))[-length:] % length
        episodes = self._episodes[(self._added - 1) % length] + is_first.cumsum(axis=0)
        self._frames[rows], self._episodes[rows] = frames[-length:], episodes[-length:]
        self._added += len(frames)

    def triples(self, count: int, random: np.random.Generator) -> np.ndarray | None:
        """(count, 3) frames of one episode each: an anchor, a near one and a far one.

        None if no episode in the history is long enough.
        """
        length, envs = self._episodes.shape
        oldest, found = max(self._added - length, 0), np.empty((0, 4), np.int64)
        for _ in range(_ATTEMPTS if self._added > FAR else 0):
            tries = 4 * count
            env = random.integers(envs, size=(tries, 1))
            anchor, far = random.integers(oldest, self._added, (2, tries))
            near = anchor + random.integers(1, NEAR + 1, tries) * random.choice((-1, 1), tries)
            steps = np.stack([anchor, near, far], axis=1)
            episodes = self._episodes[steps % length, env]
            is_valid = (oldest <= near) & (near < self._added) & (np.abs(far - anchor) > FAR)
            is_valid &= (episodes == episodes[:, :1]).all(axis=1)
            found = np.concatenate([found, np.hstack([steps, env])[is_valid]])
            if len(found) >= count:
                break
        if not len(found):
            return None
        steps, env = np.split(np.resize(found, (count, 4)), [3], axis=1)
        return self._frames[steps % length, env]

    def state(self) -> Arrays:
        filled = self._frames[: self._added]
        return {"frames": filled, "episodes": self._episodes, "added": np.array(self._added)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._episodes, self._added = state["episodes"], int(state["added"])
        if len(state["frames"]) == len(self._frames):
            self._frames = state["frames"]  # A copy of the paper's history would not fit.
        else:
            self._frames[: self._added] = state["frames"]


def place_accuracy(logits: np.ndarray, rollout: Rollout) -> float:
    """The chance that a frame is judged closer to a near one than to a far one; 0.5 is guessing.

    All three are of one episode and face the same way, and the near one is from another visit.
    `logits` is (N, T, T), of each env's frames against one another. NaN if there are no such three.
    """
    shares, steps = [], np.arange(logits.shape[1])
    for env, judged in enumerate(logits):
        places, yaws = rollout.positions[1:, env], rollout.yaws[1:, env]
        episodes = rollout.ended[:, env].cumsum()
        distances = np.linalg.norm(places[:, None] - places, axis=2)
        is_alike = np.cos(yaws[:, None] - yaws) > math.cos(_SAME_WAY)
        is_alike &= (episodes[:, None] == episodes) & (np.abs(steps[:, None] - steps) > FAR)
        for row, distance, alike in zip(judged, distances, is_alike, strict=True):
            near, far = row[alike & (distance < _NEAR_CELLS)], row[alike & (distance > _FAR_CELLS)]
            if len(near) and len(far):
                shares.append(0.5 + 0.5 * np.sign(near[:, None] - far).mean())
    return float(np.mean(shares)) if shares else np.nan
