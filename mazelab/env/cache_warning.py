"""Tell the user, once, when waiting for levels takes a real share of the time."""

import logging
import shlex
import time
from collections.abc import Mapping
from pathlib import Path

from mazelab.env.options import Options
from mazelab.level.source import DEFAULT_POOL, MAX_LEVELS, UserGenerator, family_of
from mazelab.level.store.database import default_cache_dir
from mazelab.task.definition import UNNAMED

log = logging.getLogger(__name__)

_SHARE = 0.05
_MIN_SECONDS = 1.0  # of waiting


class CacheMissWarning:
    def __init__(self, options: Options) -> None:
        self._options, self._processes = options, max(options.workers, 1)
        self._start: tuple[float, float] | None = None  # the time, and the wait until then
        self._is_given = False

    def check(self, stats: Mapping[str, float]) -> None:
        """The first reset is nearly all waiting, whatever follows, so counting starts after it."""
        self._start = self._start or (time.monotonic(), stats["wait_seconds"])
        waited = (stats["wait_seconds"] - self._start[1]) / self._processes
        if self._is_given or waited < _MIN_SECONDS or not stats["misses"]:
            return
        if (share := waited / (time.monotonic() - self._start[0])) > _SHARE:
            self._is_given = True
            log.warning(
                "%.0f%% of the time went on waiting for levels. %s", 100 * share, self._hint()
            )

    def _hint(self) -> str:
        options, generator = self._options, self._options.tasks[0].generator
        if any(task.name == UNNAMED for task in options.tasks):
            return (
                "Workers (num_workers=) compile levels ahead, and a smaller num_levels needs fewer."
            )
        if family_of(generator) is None:
            return "Pass generator_name and generator_version, so that they can be cached."
        words = ["pregenerate-levels", *(task.name for task in options.tasks)]
        if isinstance(generator, UserGenerator):
            words = [words[0], "--generator", generator.address]
            words += ["--generator-name", str(generator.name)]
            words += ["--generator-version", str(generator.version)]
        is_endless = options.pool == MAX_LEVELS
        words += ["--split", options.split]
        words += ["--count", str(DEFAULT_POOL if is_endless else options.pool)]
        changes, folder = [f"num_levels={DEFAULT_POOL}"] * is_endless, options.cache_dir
        if folder is None or folder.is_file():
            # The default is itself a pack where MAZELAB_CACHE_DIR names one.
            folder = Path("level_cache") if default_cache_dir().is_file() else None
            changes.append(f"cache_dir={folder and str(folder)!r}")
        if folder and folder != default_cache_dir().absolute():
            words += ["--cache-dir", str(folder)]
        first = f"Pass {' and '.join(changes)}, and compile" if changes else "Compile"
        return f"{first} them ahead with: {shlex.join(words)}"
