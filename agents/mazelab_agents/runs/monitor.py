"""What the leading learner makes of each update: the training score, the logs and the display."""

import collections
import csv
import datetime
import json
import logging
import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import psutil
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from mazelab.support import atomic_write, physical_cores
from mazelab_agents.config import Config
from mazelab_agents.parts import merge_named
from mazelab_agents.rollout import Episode
from mazelab_agents.runs.timing import SlowdownWatch
from mazelab_agents.storage import Json, Metrics, Saved

log = logging.getLogger(__name__)

_RECENT = 100  # episodes
_LINE_SECONDS = 20.0
_SETTLED_SECONDS, _LONG_SECONDS = 60, 600  # when to judge the time that is left, and what is long


class Table:
    """A CSV file that gains a column whenever a row brings a new one.

    It goes back to the checkpoint that the run resumes from: rows whose `key` is past `last` go.
    """

    def __init__(self, path: Path, key: str, last: float, preamble: str = "") -> None:
        self._path, self._columns = path, list[str]()
        self._preamble = preamble
        self._rewrite(key, _round(last))

    def add(self, row: Mapping[str, float]) -> None:
        if new := [name for name in row if name not in self._columns]:
            self.close()
            self._columns += new
            self._rewrite()
        self._writer.writerow({k: _round(v) if isinstance(v, float) else v for k, v in row.items()})
        self._file.flush()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _rewrite(self, key: str = "", last: float = math.inf) -> None:
        lines = self._path.read_text("utf-8").split("\n")[:-1] if self._path.exists() else []
        if self._preamble and lines:
            self._preamble = lines.pop(0) + "\n"
        reader = csv.DictReader(lines)
        self._columns = self._columns or list(reader.fieldnames or ())
        with (
            atomic_write(self._path) as draft,
            open(draft, "w", newline="", encoding="utf-8") as file,
        ):
            if self._columns:
                file.write(self._preamble)
                writer = csv.DictWriter(file, self._columns, lineterminator="\n")
                writer.writeheader()
                writer.writerows(row for row in reader if float(row.get(key, 0)) <= last)
        self._file = open(self._path, "a", newline="", encoding="utf-8")  # noqa: SIM115
        self._writer = csv.DictWriter(self._file, self._columns, lineterminator="\n")


class Monitor:
    """`saved` is the checkpoint that the run goes on from. `time_limit` is an episode's steps."""

    def __init__(self, config: Config, folder: Path, time_limit: int, saved: Saved | None) -> None:
        self._config, self._time_limit, self._watch = config, time_limit, SlowdownWatch()
        self._recent = [collections.deque[Episode](maxlen=_RECENT) for _ in config.scenarios]
        recent = saved.arrays["recent"] if saved else ()
        self._remember(Episode(score, int(length), int(env)) for score, length, env in recent)
        self._elapsed, update = (saved.metadata[k] if saved else 0 for k in ("elapsed", "update"))
        step = update * config.batch_size

        # The final evaluation follows the last checkpoint, so it is made again.
        evaluated = step - (update == config.updates) if saved else -1
        cuts = {"progress": ("total_timesteps", step), "reward_train": ("step", step)}
        cuts |= dict.fromkeys(("reward_valid", "reward_test", "bonus_valid"), ("step", evaluated))
        self._tables = {name: Table(folder / f"{name}.csv", *cut) for name, cut in cuts.items()}
        preamble = f"#{json.dumps({'t_start': time.time(), 'env_id': config.scenario_name})}\n"
        self._tables["episodes"] = Table(folder / "0.monitor.csv", "t", self._elapsed, preamble)
        self._events = EventFileWriter(str(folder / "tensorboard"))
        if step:  # TensorBoard discards the events from this step on.
            restart = SessionLog(status=SessionLog.START)
            self._events.add_event(Event(step=step + 1, session_log=restart))

        self._total, self._first = config.updates * config.batch_size, (time.monotonic(), step)
        self._last_line, self._may_advise = -math.inf, config.learners == config.threads == 1
        psutil.cpu_percent()  # The next call gives the load since this one.
        console = Console(stderr=True)
        columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns, console=console, refresh_per_second=2, disable=not console.is_terminal
        )
        self._task = self._bar.add_task("starting", total=self._total, completed=step)
        self._bar.start()

    def note_update(self, update: int, reports: Sequence[Json], seconds: Metrics) -> None:
        """Each learner reports its "episodes", "metrics" to average and "totals" to add up."""
        config, step = self._config, update * self._config.batch_size
        self._elapsed += seconds["wall"]
        self._watch.add(seconds)
        episodes = [Episode(*episode) for report in reports for episode in report["episodes"]]
        by_task = self._score(episodes, update * config.rollout_steps)
        score, length = by_task.mean(axis=0).tolist()
        counts = {"nupdates": update, "serial_timesteps": update * config.rollout_steps}
        counts |= {"total_timesteps": step, "fps": round(config.batch_size / seconds["wall"])}
        row = merge_named(
            counts,
            {"time_elapsed": self._elapsed, "eprewmean": score, "eplenmean": length},
            {name: sum(each) / len(each) for name, each in _collate(reports, "metrics").items()},
            {f"seconds_{phase}": value for phase, value in seconds.items()},
            {name: sum(each) for name, each in _collate(reports, "totals").items()},
        )
        self._tables["progress"].add(row)
        self._add_scalars(step, row)
        self.note_scores("train", step, by_task[:, 0].tolist())
        for each in episodes:
            self._tables["episodes"].add({"r": each.score, "l": each.length, "t": self._elapsed})
        self._show(step, score)

    def note_scores(self, split: str, step: int, by_task: list[float]) -> None:
        """The mean over tasks, followed for a mix by each one's score."""
        name, tasks = f"reward_{split}", self._config.task_names
        mean = {name: sum(by_task) / len(by_task)}
        each = {f"{name}/{task}": by_task[n] for n, task in enumerate(tasks) if len(tasks) > 1}
        self._tables[name].add({"step": step, **mean, "timestamp_s": int(time.time()), **each})
        self._add_scalars(step, mean | each)

    def note_assessment(self, step: int, metrics: Metrics) -> None:
        if metrics:
            self._tables["bonus_valid"].add(merge_named({"step": step}, metrics))
            self._add_scalars(step, {f"{name}_valid": value for name, value in metrics.items()})

    def state(self) -> Saved:
        """Also puts the logs on the disk, so that no checkpoint is ahead of them."""
        self._events.flush()
        for table in self._tables.values():
            table.sync()
        recent = np.array([episode for each in self._recent for episode in each]).reshape(-1, 3)
        return Saved({"elapsed": self._elapsed}, {"recent": recent})

    def close(self) -> None:
        for each in (self._events, *self._tables.values()):
            each.close()
        if not self._bar.disable:
            self._bar.stop()

    def _score(self, episodes: list[Episode], steps_per_env: int) -> np.ndarray:
        """(tasks, 2): the mean score and length of each task's latest episodes, or NaN.

        Where success ends an episode, the first to end are the lucky ones. So there is no mean
        until an episode could have timed out. With staggered starts, the earlier ones are left out.
        """
        is_early = steps_per_env < self._time_limit
        self._remember(() if is_early and self._config.stagger else episodes)
        means = [np.mean(r, axis=0)[:2] if r else (math.nan,) * 2 for r in self._recent]
        return np.where(is_early, math.nan, means)

    def _remember(self, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            self._recent[episode.env % len(self._recent)].append(episode)

    def _add_scalars(self, step: int, metrics: Mapping[str, float]) -> None:
        event = Event(wall_time=time.time(), step=step)
        for name, value in metrics.items():
            if math.isfinite(value):
                tag = name.replace("seconds_", "seconds/")
                event.summary.value.add(tag=tag, simple_value=value)
        self._events.add_event(event)

    def _show(self, step: int, score: float) -> None:
        """A bar on a terminal, and a line now and then elsewhere."""
        now, (began, first_step) = time.monotonic(), self._first
        speed = (step - first_step) / (now - began)
        left = datetime.timedelta(seconds=round((self._total - step) / speed))
        shown = "–" if math.isnan(score) else f"{score:.1f}"
        text = f"step {step:,}/{self._total:,}  {speed:,.0f} steps/s  return {shown}  {left} left"
        self._bar.update(self._task, completed=step, description=text)
        if self._bar.disable and now - self._last_line >= _LINE_SECONDS:
            self._last_line = now
            log.info("%s", text)
        if self._may_advise and now - began > _SETTLED_SECONDS:
            self._may_advise = False
            idle = round((1 - psutil.cpu_percent() / 100) * (os.cpu_count() or 1))
            learners = min(idle + 1, physical_cores(), 4)
            if learners > 1 and left.total_seconds() > _LONG_SECONDS:
                log.info("Cores are idle. A new run with --learners %d would use them.", learners)


def _collate(reports: Sequence[Json], part: str) -> dict[str, list[float]]:
    names = dict.fromkeys(name for report in reports for name in report[part])
    return {name: [r[part][name] for r in reports if name in r[part]] for name in names}


def _round(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.7g}")
