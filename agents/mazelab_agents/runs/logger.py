"""A log for other people's trainers, which `mazelab plot` draws beside MazeLab's own runs."""

import csv
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab.support import atomic_write, one_of

KIND, FORMAT = "mazelab log", 1
SPLITS = ("train", "valid", "test")

Curve = list[tuple[int, float]]  # steps and scores


class Logger:
    """Records one seed of a method in `folder`. A run that resumes may open its folder again.

    Runs count as seeds of one method if their `method`, `task` and `settings` agree. `privileged`
    names whatever the method takes from the simulator besides frames and rewards, such as "pose".
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        method: str,
        task: str | os.PathLike[str],
        seed: int,
        settings: Mapping[str, Any] | None = None,
        privileged: Sequence[str] = (),
    ) -> None:
        self._file = Path(folder).expanduser().absolute() / "log.json"
        record = {"kind": KIND, "format": FORMAT, "method": str(method), "task": os.fspath(task)}
        record |= {"seed": int(seed), "settings": dict(settings or {}), "evaluations": []}
        record["privileged"] = [privileged] if isinstance(privileged, str) else list(privileged)
        self._record = json.loads(json.dumps(record, default=str))
        if not self._file.exists() and not any(self._file.parent.glob("reward_*.csv")):
            self._save()
        elif not self._file.exists() or self._file.read_bytes() != self._encode():
            raise UsageError(f"{folder} holds a finished run or another one. Choose a new folder.")

    def add(self, step: int, score: float, split: str = "train") -> None:
        """Add a point to a curve. It replaces those at that step or later, as on resuming."""
        path = self._file.with_name(f"reward_{one_of('split', split, SPLITS)}.csv")
        with open(path, "a", encoding="utf-8") as file:
            file.write(
                f"step,reward_{split}\n" * (file.tell() == 0) + f"{int(step)},{float(score)}\n"
            )

    def finish(self, *evaluations: Mapping[str, Any]) -> None:
        """Record the final scores: what `mazelab.evaluate` returned, for each split."""
        if not evaluations or not all(isinstance(e, Mapping) and "tasks" in e for e in evaluations):
            raise UsageError("finish() takes what mazelab.evaluate returned.")
        self._record["evaluations"] += evaluations
        self._save()

    def _encode(self) -> bytes:
        return json.dumps(self._record, sort_keys=True).encode()

    def _save(self) -> None:
        with atomic_write(self._file) as draft:
            draft.write_bytes(self._encode())


def read_curve(folder: Path, split: str) -> Curve:
    """A run's scores so far. A last line that is still being written is left out."""
    path, points = folder / f"reward_{split}.csv", Curve()
    lines = path.read_text(encoding="utf-8").split("\n")[1:-1] if path.exists() else []
    for step, score, *_ in csv.reader(lines):
        while points and points[-1][0] >= int(step):
            points.pop()
        points.append((int(step), float(score or "nan")))
    return [point for point in points if math.isfinite(point[1])]
