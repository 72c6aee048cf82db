"""The level cache as an env sees it: every fault is one warning, and then a miss."""

import contextlib
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mazelab.level.layout import Level, is_sound
from mazelab.level.store.database import FAULTS, Database, network_problem
from mazelab.level.store.entry import seal, unseal
from mazelab.level.store.pack import Pack

log = logging.getLogger(__name__)

_LOCK_PATIENCE = 1.0
_RETRY_SECONDS = 60.0


class LevelCache:
    """A cache folder, or a level pack if `location` is a file. Opened on first use."""

    def __init__(self, location: Path) -> None:
        self._location = location
        self._store: Database | Pack | None = None
        self._retry_at = 0.0
        self._has_warned = False
        is_sound(np.zeros(0, np.int32))  # Compiled now, or it would count as waiting for levels.

    def get(self, keys: Sequence[str]) -> list[Level | None]:
        with self._surviving_faults():
            if store := self._opened():
                return [self._level(key, store.get(key)) for key in keys]
        return [None] * len(keys)

    def put(self, levels: Mapping[str, Level]) -> None:
        with self._surviving_faults():
            if isinstance(store := self._opened(), Database):
                store.put({key: seal(key, level) for key, level in levels.items()})

    def close(self) -> None:
        store, self._store = self._store, None
        if store:
            with contextlib.suppress(*FAULTS):
                store.close()

    def _opened(self) -> Database | Pack | None:
        if isinstance(self._store, Database):
            self._store.check_in_place()
        elif self._store is None and time.monotonic() >= self._retry_at:
            if self._location.is_file():
                self._store = Pack(self._location)
            elif problem := network_problem(self._location):
                raise OSError(problem)
            else:
                self._store = Database(self._location, _LOCK_PATIENCE)
        return self._store

    def _level(self, key: str, entry: object) -> Level | None:
        if entry is None:
            return None
        level = unseal(key, entry)
        if level is None:
            self._warn(f"the entry {key} is damaged")
        return level

    @contextlib.contextmanager
    def _surviving_faults(self) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            self._warn(str(error).rstrip(".") or "it is locked by another process")
            self.close()
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "The level cache at %s has a problem (%s). Levels are compiled instead, and "
                "episodes stay the same. `mazelab cache verify` checks it.",
                self._location,
                reason,
                extra={"once": "cache"},
            )
