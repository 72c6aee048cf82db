"""A run's CSV files and TensorBoard events. On resuming, both go back to the checkpoint."""

import csv
import json
import math
import os
import statistics
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from mazelab_agents.core.scores import Episode


class _Table:
    """A CSV file whose columns are set by its first row."""

    def __init__(self, path: Path, size: int, preamble: str = "") -> None:
        self._file = open(path, "a+", newline="", encoding="utf-8")  # noqa: SIM115
        self._file.truncate(min(size, path.stat().st_size))
        self._file.seek(0)
        lines = (line for line in self._file if not line.startswith("#"))
        self._columns: Sequence[str] = next(csv.reader(lines), [])
        self._file.seek(0, os.SEEK_END)
        self._preamble = preamble
        self._writer = csv.writer(self._file, lineterminator="\n")

    def add(self, row: Mapping[str, float]) -> None:
        if not self._columns:
            self._columns = list(row)
            self._file.write(self._preamble)
            self._writer.writerow(self._columns)
        values = (row.get(column, "") for column in self._columns)
        self._writer.writerow(float(f"{v:.7g}") if isinstance(v, float) else v for v in values)
        self._file.flush()

    def synced_size(self) -> int:
        os.fsync(self._file.fileno())
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._file.close()


class Logs:
    """`sizes` are those of the checkpoint that the run goes on from; later rows are dropped."""

    def __init__(self, folder: Path, sizes: Mapping[str, int], step: int, task: str) -> None:
        names = ("reward_train", "reward_valid", "reward_test", "progress", "bonus_valid")
        self._tables = {name: _Table(folder / f"{name}.csv", sizes.get(name, 0)) for name in names}
        preamble = f"#{json.dumps({'t_start': time.time(), 'env_id': task})}\n"
        self._tables["monitor"] = _Table(
            folder / "0.monitor.csv", sizes.get("monitor", 0), preamble
        )
        self._events = EventFileWriter(str(folder / "tensorboard"))
        if step:  # TensorBoard discards the events from this step on.
            self._events.add_event(
                Event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
            )

    def reward(self, split: str, step: int, by_task: Mapping[str, float]) -> None:
        """The mean over tasks, followed for a mix by each one's score."""
        name = f"reward_{split}"
        mean = {name: statistics.fmean(by_task.values())}
        each = {f"{name}/{task}": score for task, score in by_task.items() if len(by_task) > 1}
        self._tables[name].add({"step": step, **mean, "timestamp_s": int(time.time()), **each})
        self._scalars(step, mean | each)

    def progress(self, step: int, metrics: Mapping[str, float]) -> None:
        self._tables["progress"].add(metrics)
        self._scalars(step, metrics)

    def held_out(self, step: int, metrics: Mapping[str, float]) -> None:
        if metrics:
            self._tables["bonus_valid"].add({"step": step, **metrics})
            self._scalars(step, {f"{name}_valid": value for name, value in metrics.items()})

    def episodes(self, episodes: Iterable[Episode], elapsed: float) -> None:
        for score, length, _ in episodes:
            self._tables["monitor"].add({"r": score, "l": length, "t": elapsed})

    def sizes(self) -> dict[str, int]:
        self._events.flush()
        return {name: table.synced_size() for name, table in self._tables.items()}

    def close(self) -> None:
        self._events.close()
        for table in self._tables.values():
            table.close()

    def _scalars(self, step: int, metrics: Mapping[str, float]) -> None:
        event = Event(wall_time=time.time(), step=step)
        for name, value in metrics.items():
            if math.isfinite(value):
                event.summary.value.add(
                    tag=name.replace("seconds_", "seconds/"), simple_value=value
                )
        self._events.add_event(event)
