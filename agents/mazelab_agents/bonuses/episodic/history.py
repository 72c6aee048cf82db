"""A bounded history of frames, and the training examples that are drawn from it."""

import math

import numpy as np

NEAR = 5  # frames up to this many steps apart are reachable from one another
FAR = 5 * NEAR  # and those more than this many apart are not
_ATTEMPTS = 20
_CANDIDATES = 24  # for each frame that is drawn again
_SAME_WAY, _NEAR_TURN = math.radians(20), math.radians(43)  # the latter is five usual turns
_FAR_STRIDES = 12


class History:
    """The latest `length` frames of each env, in a ring, and where its actions have led.

    Steps alone make poor labels. A policy that dawdles calls one room's views far apart, and the
    R-network then learns to pay it for staying there. With `reckons`, the actions have a say.
    """

    def __init__(
        self,
        length: int,
        envs: int,
        frame_shape: tuple[int, ...],
        reckons: bool = False,
        facing_share: float = 0,
    ) -> None:
        self.frames = np.zeros((length, envs, *frame_shape), np.uint8)
        # Running totals. Headings and places ignore walls, and hold only within one life.
        self._episodes, self._lives, self._headings = np.zeros((3, length, envs))
        self._places = np.zeros((length, envs), complex)  # in strides
        self._reckons, self._facing_share, self._added = reckons, facing_share, 0

    def add(
        self, frames: np.ndarray, is_first: np.ndarray, moves: np.ndarray, rewards: np.ndarray
    ) -> None:
        """Append (T, N) frames, with the (T, N, 3) moves and the rewards that led to them."""
        length = len(self.frames)
        rows = np.arange(self._added, self._added + len(frames))[-length:] % length

        def extend(totals: np.ndarray, changes: np.ndarray) -> np.ndarray:
            new = totals[(self._added - 1) % length] + changes.cumsum(axis=0)
            totals[rows] = new[-length:]
            return new

        turn, rightward, forward = np.moveaxis(moves, 2, 0)
        extend(self._episodes, is_first)
        extend(self._lives, is_first | (rewards > 0))  # Any reward may bring a respawn.
        headings = extend(self._headings, turn)
        extend(self._places, (forward + 1j * rightward) * np.exp(1j * headings))
        self.frames[rows] = frames[-length:]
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
        if self._reckons:
            steps, env = self._reckoned(steps, env, oldest, random)
        return self.frames[steps % length, env]

    def _reckoned(
        self, steps: np.ndarray, env: np.ndarray, oldest: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the near and far frames again, and drop the anchors that have no far one."""
        length, anchor, shape = len(self.frames), steps[:, :1], (len(steps), _CANDIDATES)

        def seen_from_anchor(others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Distances, which are NaN in another life, and turns."""
            there, here = (others % length, env), (anchor % length, env)
            distances = np.abs(self._places[there] - self._places[here])
            distances[self._lives[there] != self._lives[here]] = np.nan
            return distances, self._headings[there] - self._headings[here]

        def take_first(column: int, others: np.ndarray, fits: np.ndarray) -> np.ndarray:
            has_one = np.asarray(fits.any(axis=1))
            steps[has_one, column] = others[has_one, fits[has_one].argmax(axis=1)]
            return has_one

        others = (anchor + random.integers(-FAR, FAR + 1, shape)).clip(oldest, self._added - 1)
        distances, turns = seen_from_anchor(others)
        take_first(1, others, (distances <= NEAR) & (abs(turns) <= _NEAR_TURN) & (others != anchor))

        others = random.integers(oldest, self._added, shape)
        distances, turns = seen_from_anchor(others)
        is_far = (distances > _FAR_STRIDES) & (np.abs(others - anchor) > FAR)
        has_far = take_first(2, others, is_far)
        faces_alike = np.cos(turns - seen_from_anchor(steps[:, 1:2])[1]) > math.cos(_SAME_WAY)
        must_face = random.random((len(steps), 1)) < self._facing_share
        take_first(2, others, is_far & faces_alike & must_face)
        kept = np.resize(np.flatnonzero(has_far), len(steps)) if has_far.any() else slice(None)
        return steps[kept], env[kept]
