"""Where each update's time goes, and a warning when that changes for the worse."""

import collections
import gc
import logging
import statistics
import time
from collections.abc import Mapping
from typing import NamedTuple

log = logging.getLogger(__name__)

PHASES = ("simulation", "level_wait", "inference", "bonus", "learning", "evaluation", "bookkeeping")


class Clock:
    """`with clock("learning"): …` adds to a phase, and pauses any phase around it.

    Wall time is measured apart from the phases.
    """

    def __init__(self) -> None:
        self._seconds = dict.fromkeys((*PHASES, "gc"), 0.0)
        self._open: list[str] = []
        self._lap_started = self._gc_started = self._switched = time.perf_counter()
        gc.callbacks.append(self._on_gc)

    def __call__(self, phase: str) -> "_Phase":
        return _Phase(self, phase)

    def switch(self, phase: str | None) -> None:
        """Enter a phase, or leave the innermost."""
        now = time.perf_counter()
        if self._open:
            self._seconds[self._open[-1]] += now - self._switched
        self._switched = now
        if phase:
            self._open.append(phase)
        else:
            self._open.pop()

    def lap(self, level_wait: float) -> dict[str, float]:
        """The seconds since the last lap. `level_wait` of them are taken out of simulation."""
        now = time.perf_counter()
        seconds, self._seconds = self._seconds, dict.fromkeys(self._seconds, 0.0)
        seconds["level_wait"] = min(level_wait, seconds["simulation"])
        seconds["simulation"] -= seconds["level_wait"]
        seconds["wall"], self._lap_started = now - self._lap_started, now
        return seconds

    def close(self) -> None:
        gc.callbacks.remove(self._on_gc)

    def _on_gc(self, event: str, details: object) -> None:
        if event == "start":
            self._gc_started = time.perf_counter()
        else:
            self._seconds["gc"] += time.perf_counter() - self._gc_started


class _Phase(NamedTuple):
    clock: Clock
    name: str

    def __enter__(self) -> None:
        self.clock.switch(self.name)

    def __exit__(self, *failure: object) -> None:
        self.clock.switch(None)


class SlowdownWatch:
    """Compares the latest updates with early ones, by medians, so that a hiccup does not count."""

    def __init__(self, window: int = 50, tolerance: float = 1.5) -> None:
        self._recent: collections.deque[Mapping[str, float]] = collections.deque(maxlen=window)
        self._window, self._tolerance = window, tolerance
        self._usual: dict[str, float] = {}
        self._count = 0

    def add(self, seconds: Mapping[str, float]) -> None:
        self._recent.append(seconds)
        self._count += 1
        if self._count % self._window:
            return
        now = {phase: statistics.median(lap[phase] for lap in self._recent) for phase in PHASES}
        usual = self._usual = self._usual or now
        ratio = sum(now.values()) / sum(usual.values())
        if ratio > self._tolerance:
            phase = max(PHASES, key=lambda phase: now[phase] - usual[phase])
            log.warning(
                "Updates now take %.1f times as long. Most of that is %s, up from %.0f to %.0f ms.",
                *(ratio, phase, 1000 * usual[phase], 1000 * now[phase]),
            )
            self._usual = now
