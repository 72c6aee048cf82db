"""Show a run's progress: a bar on a terminal, and a line now and then elsewhere."""

import datetime
import logging
import math
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger(__name__)

_LINE_SECONDS = 20.0


class Display:
    def __init__(self, total: int, step: int) -> None:
        self._total = total
        self._first = time.monotonic(), step
        self._last_line = -math.inf
        console = Console(stderr=True)
        columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns, console=console, refresh_per_second=2, disable=not console.is_terminal
        )
        self._task = self._bar.add_task("starting", total=total, completed=step)
        self._bar.start()

    def show(self, step: int, score: float) -> None:
        now = time.monotonic()
        speed = (step - self._first[1]) / (now - self._first[0])
        left = datetime.timedelta(seconds=round((self._total - step) / speed))
        shown = "–" if math.isnan(score) else f"{score:.1f}"
        text = f"step {step:,}/{self._total:,}  {speed:,.0f} steps/s  return {shown}  {left} left"
        self._bar.update(self._task, completed=step, description=text)
        if self._bar.disable and now - self._last_line >= _LINE_SECONDS:
            self._last_line = now
            log.info("%s", text)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
