"""A bounded history of frames, and the training examples that are drawn from it."""

import numpy as np

NEAR = 5  # frames up to this many steps apart are reachable from one another
FAR = 5 * NEAR  # and those more than this many apart are not
_ATTEMPTS = 20


class History:
    """The latest `length` frames of each env, in a ring."""

    def __init__(self, length: int, envs: int, frame_shape: tuple[int, ...]) -> None:
        self.frames = np.zeros((length, envs, *frame_shape), np.uint8)
        self._episodes = np.zeros((length, envs), np.int64)
        self._added = 0

    def add(self, frames: np.ndarray, is_first: np.ndarray) -> None:
        """Append (T, N) frames; `is_first` marks those that begin an episode."""
        length = len(self.frames)
        episodes = self._episodes[(self._added - 1) % length] + is_first.cumsum(axis=0)
        rows = np.arange(self._added, self._added + len(frames))[-length:] % length
        self.frames[rows], self._episodes[rows] = frames[-length:], episodes[-length:]
        self._added += len(frames)

    def triples(self, count: int, random: np.random.Generator) -> np.ndarray | None:
        """(count, 3) frames of one episode each: an anchor, a near one and a far one.

        None if no episode in the history is long enough.
        """
        length, envs = self._episodes.shape
        oldest, found = max(self._added - length, 0), np.empty((0, 2, 3), np.int64)
        for _ in range(_ATTEMPTS if self._added > FAR else 0):
            tries = 4 * count
            env = random.integers(envs, size=(tries, 1))
            anchor, far = random.integers(oldest, self._added, (2, tries))
            near = anchor + random.integers(1, NEAR + 1, tries) * random.choice((-1, 1), tries)
            rows = np.stack([anchor, near, far], axis=1) % length
            episodes = self._episodes[rows, env]
            is_valid = (oldest <= near) & (near < self._added) & (np.abs(far - anchor) > FAR)
            is_valid &= (episodes == episodes[:, :1]).all(axis=1)
            places = np.stack(np.broadcast_arrays(rows, env), axis=1)
            found = np.concatenate([found, places[is_valid]])
            if len(found) >= count:
                break
        if not len(found):
            return None
        found = np.resize(found, (count, 2, 3))
        return self.frames[found[:, 0], found[:, 1]]
