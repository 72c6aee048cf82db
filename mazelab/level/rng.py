"""Random choices that are the same on every machine and library version."""

import random
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import repeat, starmap
from typing import TypeVar

T = TypeVar("T")


class StableRandom:
    """Built on `random.Random.random` alone, the one method whose sequence Python guarantees."""

    def __init__(self, seed: int) -> None:
        self.uniform = random.Random(seed).random

    def below(self, count: int) -> int:
        return int(self.uniform() * count)

    def between(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return low + self.below(high - low + 1)

    def skip(self, count: int) -> None:
        deque(starmap(self.uniform, repeat((), count)), maxlen=0)  # The loop runs in C.

    def choice(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def sample(self, items: Iterable[T], count: int | None = None) -> list[T]:
        """Up to `count` distinct items in random order; all of them by default."""
        pool = list(items)
        count = len(pool) if count is None else min(count, len(pool))
        for i in range(count):
            j = i + self.below(len(pool) - i)
            pool[i], pool[j] = pool[j], pool[i]
        return pool[:count]
