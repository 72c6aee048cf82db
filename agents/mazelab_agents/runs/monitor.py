"""What the leading learner makes of each update: the training score, logs and the display."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.protocols import Json, Metrics, Saved
from mazelab_agents.core.scores import Episode, TrainingScore
from mazelab_agents.runs.display import Display
from mazelab_agents.runs.logs import Logs
from mazelab_agents.runs.timing import SlowdownWatch
from mazelab_agents.scenarios import short_name

_AT_THE_START: Json = {"update": 0, "elapsed": 0.0, "log_sizes": {}}


class Monitor:
    """`saved` is the checkpoint that the run goes on from."""

    def __init__(self, config: Config, folder: Path, time_limit: int, saved: Saved | None) -> None:
        self._config, self._watch = config, SlowdownWatch()
        self._tasks = [short_name(name) for name in config.scenarios]
        self._score = TrainingScore(len(self._tasks), time_limit, config.stagger)
        metadata = saved.metadata if saved else _AT_THE_START
        if saved:
            self._score.restore(storage.within("collector", saved.arrays))
        self._elapsed, step = metadata["elapsed"], metadata["update"] * config.batch_size
        with contextlib.ExitStack() as opened:
            self._logs = Logs(folder, metadata["log_sizes"], step, config.scenario_name)
            opened.callback(self._logs.close)
            self._display = Display(config.updates * config.batch_size, step)
            opened.callback(self._display.close)
            self.close = opened.pop_all().close

    def updated(self, update: int, reports: Sequence[Json], seconds: Metrics) -> None:
        """Each learner reports its "episodes", "metrics" to average and "totals" to add up."""
        config, step = self._config, update * self._config.batch_size
        self._elapsed += seconds["wall"]
        self._watch.add(seconds)
        episodes = [Episode(*episode) for report in reports for episode in report["episodes"]]
        by_task = self._score.add(episodes, update * config.rollout_steps)
        score, length = by_task.mean(axis=0).tolist()
        row = {
            "nupdates": update,
            "serial_timesteps": update * config.rollout_steps,
            "total_timesteps": step,
            "time_elapsed": self._elapsed,
            "fps": round(config.batch_size / seconds["wall"]),
            "eprewmean": score,
            "eplenmean": length,
            **{name: total / len(reports) for name, total in _summed(reports, "metrics").items()},
            **{f"seconds_{phase}": value for phase, value in seconds.items()},
            **_summed(reports, "totals"),
        }
        self._logs.progress(step, row)
        self._logs.reward(
            "train", step, dict(zip(self._tasks, by_task[:, 0].tolist(), strict=True))
        )
        self._logs.episodes(episodes, self._elapsed)
        self._display.show(step, score)

    def evaluated(self, step: int, scores: dict[str, np.ndarray], bonus_metrics: Metrics) -> None:
        for split, by_task in scores.items():
            means = by_task.mean(axis=1).tolist()
            self._logs.reward(split, step, dict(zip(self._tasks, means, strict=True)))
        self._logs.held_out(step, bonus_metrics)

    def state(self) -> Saved:
        metadata = {"elapsed": self._elapsed, "log_sizes": self._logs.sizes()}
        return Saved(metadata, storage.nested(collector=self._score.state()))


def _summed(reports: Sequence[Json], part: str) -> Metrics:
    return {name: sum(r[part].get(name, np.nan) for r in reports) for name in reports[0][part]}
