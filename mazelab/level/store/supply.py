"""Have each env's next level ready before its episode ends."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from mazelab.level.layout import Level
from mazelab.level.plan import Plan
from mazelab.level.source import LevelSource
from mazelab.level.store.cache import LevelCache

_FETCH_BATCH = 64

Ticket = tuple[int, int]  # a task's number and a level's
_Found = dict[Ticket, tuple[Level, str]]  # each level, and "hits" or "misses"

# Told the number of a level as its compilation starts, and None as it ends.
Watcher = Callable[[int | None], None]


class LevelSupply:
    """Fetches expected levels from the cache in batches, and compiles a miss in line."""

    def __init__(self, cache_dir: Path | None) -> None:
        self.stats = {"hits": 0, "misses": 0, "wait_seconds": 0.0}
        self._cache = LevelCache(cache_dir) if cache_dir else None
        self._sources: dict[int, LevelSource] = {}
        self._next_of: dict[int, Ticket] = {}  # env: its next level
        self._expected: Counter[Ticket] = Counter()  # level: how many envs play it next
        self._unfetched: dict[Ticket, None] = {}  # an ordered set
        self._ready: _Found = {}

    def add_source(self, task: int, source: LevelSource) -> None:
        self._sources[task] = source

    def build(self, ticket: Ticket, instead: Plan | None = None) -> Level:
        """Compile a level now, without the cache."""
        return self._sources[ticket[0]].build(ticket[1], instead)

    def expect(self, envs: Iterable[int], tickets: Iterable[Ticket]) -> None:
        """Note which level each of these envs plays next, and drop what none will."""
        for env, ticket in zip(envs, tickets, strict=True):
            self._expected[ticket] += 1
            if ticket not in self._ready:
                self._unfetched[ticket] = None
            if (last := self._next_of.get(env)) is not None:
                self._expected[last] -= 1
                if not self._expected[last]:
                    del self._expected[last]
                    self._ready.pop(last, None)
                    self._unfetched.pop(last, None)
            self._next_of[env] = ticket

    def take(self, tickets: Sequence[Ticket]) -> list[Level]:
        started = time.perf_counter()
        found = self._obtain(tickets)
        for ticket in tickets:
            self.stats[found[ticket][1]] += 1
        self.stats["wait_seconds"] += time.perf_counter() - started
        return [found[ticket][0] for ticket in tickets]

    def reopen(self) -> None:
        """Leave any transaction that an interruption cut short. The cache opens on its next use."""
        if self._cache:
            self._cache.close()

    def close(self) -> None:
        self.reopen()

    def _obtain(self, tickets: Sequence[Ticket]) -> _Found:
        found = {ticket: self._ready[ticket] for ticket in tickets if ticket in self._ready}
        if missing := [ticket for ticket in dict.fromkeys(tickets) if ticket not in found]:
            ahead = self._pop_unfetched()
            found |= self._fetch(list(dict.fromkeys(missing + ahead)))
            if uncached := [ticket for ticket in missing if ticket not in found]:
                found |= self._compile(uncached)
            self._keep(found)
        return found

    def _pop_unfetched(self) -> list[Ticket]:
        tickets = [ticket for ticket, _ in zip(self._unfetched, range(_FETCH_BATCH), strict=False)]
        for ticket in tickets:
            del self._unfetched[ticket]
        return tickets

    def _keep(self, found: _Found) -> None:
        self._ready.update(item for item in found.items() if item[0] in self._expected)

    def _keys(self, tickets: list[Ticket]) -> dict[Ticket, str]:
        """Of those that can be cached."""
        sources = [self._sources[task] for task, _ in tickets]
        return {t: s.key(t[1]) for t, s in zip(tickets, sources, strict=True) if s.family}

    def _fetch(self, tickets: list[Ticket]) -> _Found:
        if not (self._cache and (keys := self._keys(tickets))):
            return {}
        pairs = zip(keys, self._cache.get(list(keys.values())), strict=True)
        return {ticket: (level, "hits") for ticket, level in pairs if level is not None}

    def _compile(self, tickets: list[Ticket]) -> _Found:
        levels = {ticket: self._build(ticket) for ticket in tickets}
        if self._cache and (keys := self._keys(tickets)):
            self._cache.put({key: levels[ticket] for ticket, key in keys.items()})
        return {ticket: (level, "misses") for ticket, level in levels.items()}

    def _build(self, ticket: Ticket) -> Level:
        return self.build(ticket)


class BackgroundSupply(LevelSupply):
    """Also compiles expected levels ahead, on a thread that runs while kernels do."""

    def __init__(self, cache_dir: Path | None, watcher: Watcher) -> None:
        super().__init__(cache_dir)
        self._watcher = watcher
        self._tables = threading.Condition()
        self._making = threading.Lock()  # Neither generators nor packs are thread-safe.
        self._turnstile = threading.Lock()  # Stops the thread from retaking that lock at once.
        self._is_closed = False
        self._thread = threading.Thread(target=self._work_ahead, name="levels", daemon=True)
        self._thread.start()

    def expect(self, envs: Iterable[int], tickets: Iterable[Ticket]) -> None:
        with self._tables:
            super().expect(envs, tickets)
            self._tables.notify()

    def close(self) -> None:
        with self._tables:
            self._is_closed = True
            self._tables.notify()
        self._thread.join(timeout=1)
        super().close()

    def _obtain(self, tickets: Sequence[Ticket]) -> _Found:
        if all(ticket in self._ready for ticket in tickets):
            return super()._obtain(tickets)
        with self._turn():
            return super()._obtain(tickets)

    def _pop_unfetched(self) -> list[Ticket]:
        return []  # What lies ahead is the thread's.

    def _build(self, ticket: Ticket) -> Level:
        self._watcher(ticket[1])
        level = super()._build(ticket)
        self._watcher(None)
        return level

    def _work_ahead(self) -> None:
        while True:
            with self._tables:
                self._tables.wait_for(lambda: self._unfetched or self._is_closed)
                tickets = super()._pop_unfetched()
            if self._is_closed:
                return
            self._prepare(self._fetch, tickets)
            for ticket in tickets:
                if ticket in self._expected and not self._is_closed:
                    self._prepare(self._compile, [ticket])

    def _prepare(self, make: Callable[[list[Ticket]], _Found], tickets: list[Ticket]) -> None:
        # A generator's error comes up again, and is reported, when its level is taken.
        with self._turn():
            with contextlib.suppress(Exception):
                found = make([ticket for ticket in tickets if ticket not in self._ready])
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
