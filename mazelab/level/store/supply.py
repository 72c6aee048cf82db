"""Have each env's next level ready before its episode ends."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from mazelab.level.layout import Level
from mazelab.level.source import LevelSource
from mazelab.level.store.cache import LevelCache

_FETCH_BATCH = 64

# Told the number of a level as its compilation starts, and None as it ends.
Watcher = Callable[[int | None], None]


class LevelSupply:
    """Fetches expected levels from the cache in batches, and compiles a miss in line."""

    def __init__(self, source: LevelSource, cache_dir: Path | None) -> None:
        self.source = source
        self.stats = {"hits": 0, "misses": 0, "wait_seconds": 0.0}
        self._cache = LevelCache(cache_dir) if cache_dir and source.family else None
        self._next_of: dict[int, int] = {}  # env: its next level
        self._expected: Counter[int] = Counter()  # level: how many envs play it next
        self._unfetched: dict[int, None] = {}  # an ordered set
        self._ready: dict[int, tuple[Level, str]] = {}  # level: array, "hits" or "misses"

    def expect(self, envs: Iterable[int], numbers: Iterable[int]) -> None:
        """Note which level each of these envs plays next, and drop what none will."""
        for env, number in zip(envs, numbers, strict=True):
            self._expected[number] += 1
            if number not in self._ready:
                self._unfetched[number] = None
            if (last := self._next_of.get(env)) is not None:
                self._expected[last] -= 1
                if not self._expected[last]:
                    del self._expected[last]
                    self._ready.pop(last, None)
                    self._unfetched.pop(last, None)
            self._next_of[env] = number

    def take(self, numbers: Sequence[int]) -> list[Level]:
        started = time.perf_counter()
        found = self._obtain(numbers)
        for number in numbers:
            self.stats[found[number][1]] += 1
        self.stats["wait_seconds"] += time.perf_counter() - started
        return [found[number][0] for number in numbers]

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    def _obtain(self, numbers: Sequence[int]) -> dict[int, tuple[Level, str]]:
        found = {number: self._ready[number] for number in numbers if number in self._ready}
        if missing := [number for number in dict.fromkeys(numbers) if number not in found]:
            ahead = self._pop_unfetched()
            found |= self._fetch(list(dict.fromkeys(missing + ahead)))
            if uncached := [number for number in missing if number not in found]:
                found |= self._compile(uncached)
            self._keep(found)
        return found

    def _pop_unfetched(self) -> list[int]:
        numbers = [number for number, _ in zip(self._unfetched, range(_FETCH_BATCH), strict=False)]
        for number in numbers:
            del self._unfetched[number]
        return numbers

    def _keep(self, found: dict[int, tuple[Level, str]]) -> None:
        self._ready.update(item for item in found.items() if item[0] in self._expected)

    def _fetch(self, numbers: list[int]) -> dict[int, tuple[Level, str]]:
        if not self._cache:
            return {}
        levels = self._cache.get([self.source.key(number) for number in numbers])
        pairs = zip(numbers, levels, strict=True)
        return {number: (level, "hits") for number, level in pairs if level is not None}

    def _compile(self, numbers: list[int]) -> dict[int, tuple[Level, str]]:
        levels = {number: self._build(number) for number in numbers}
        if self._cache and levels:
            self._cache.put({self.source.key(number): level for number, level in levels.items()})
        return {number: (level, "misses") for number, level in levels.items()}

    def _build(self, number: int) -> Level:
        return self.source.build(number)


class BackgroundSupply(LevelSupply):
    """Also compiles expected levels ahead, on a thread that runs while kernels do."""

    def __init__(self, source: LevelSource, cache_dir: Path | None, watcher: Watcher) -> None:
        super().__init__(source, cache_dir)
        self._watcher = watcher
        self._tables = threading.Condition()
        self._making = threading.Lock()  # Neither generators nor packs are thread-safe.
        self._turnstile = threading.Lock()  # Stops the thread from retaking that lock at once.
        self._is_closed = False
        self._thread = threading.Thread(target=self._work_ahead, name="levels", daemon=True)
        self._thread.start()

    def expect(self, envs: Iterable[int], numbers: Iterable[int]) -> None:
        with self._tables:
            super().expect(envs, numbers)
            self._tables.notify()

    def close(self) -> None:
        with self._tables:
            self._is_closed = True
            self._tables.notify()
        self._thread.join(timeout=1)
        super().close()

    def _obtain(self, numbers: Sequence[int]) -> dict[int, tuple[Level, str]]:
        if all(number in self._ready for number in numbers):
            return super()._obtain(numbers)
        with self._turn():
            return super()._obtain(numbers)

    def _pop_unfetched(self) -> list[int]:
        return []  # What lies ahead is the thread's.

    def _build(self, number: int) -> Level:
        self._watcher(number)
        level = super()._build(number)
        self._watcher(None)
        return level

    def _work_ahead(self) -> None:
        while True:
            with self._tables:
                self._tables.wait_for(lambda: self._unfetched or self._is_closed)
                numbers = super()._pop_unfetched()
            if self._is_closed:
                return
            self._prepare(self._fetch, numbers)
            for number in numbers:
                if number in self._expected and not self._is_closed:
                    self._prepare(self._compile, [number])

    def _prepare(
        self, make: Callable[[list[int]], dict[int, tuple[Level, str]]], numbers: list[int]
    ) -> None:
        # A generator's error comes up again, and is reported, when its level is taken.
        with self._turn():
            with contextlib.suppress(Exception):
                found = make([number for number in numbers if number not in self._ready])
                with self._tables:
                    self._keep(found)
            self._watcher(None)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._turnstile:
            self._making.acquire()
        try:
            yield
        finally:
            self._making.release()
