"""The training loop: update, evaluate, log, checkpoint. Every learner of a run goes through it."""

import contextlib
import logging
import time
from collections.abc import Callable, Generator

import numpy as np
import psutil
import tensorflow as tf

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.bonuses.checked import checked_metrics
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.evaluation import evaluate, held_out_rollout, sampling, summary
from mazelab_agents.core.protocols import Json, Metrics, Saved
from mazelab_agents.core.scores import Episode
from mazelab_agents.errors import DivergedError
from mazelab_agents.learner import Learner
from mazelab_agents.networks import runtime
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.monitor import Monitor
from mazelab_agents.runs.records import summarise
from mazelab_agents.runs.timing import Clock
from mazelab_agents.scenarios import short_name

log = logging.getLogger(__name__)

_SPLITS = ("valid", "test")
_PROFILED_UPDATES = slice(2, 5)  # of this process, once everything is traced


class Trainer:
    """`config` is the whole run's. `description` goes into each file that holds its networks."""

    def __init__(self, config: Config, folder: RunFolder, learner: Learner, description: Json):
        self._config, self._folder, self._description = config, folder, description
        self._learner, self._team = learner, learner.team
        self._monitor: Monitor | None = None  # the leader's
        self._process = psutil.Process()
        self._update, self._waited = 0, 0.0

    @property
    def _step(self) -> int:
        return self._update * self._config.batch_size

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Train to the end and write the result, or stop early at a checkpoint."""
        config, saved = self._config, self._folder.newest_checkpoint()
        if saved:
            self._restore(saved)
        else:
            self._learner.begin()
        with contextlib.ExitStack() as cleanup:
            self._clock = cleanup.enter_context(contextlib.closing(Clock()))
            if self._team.rank == 0:
                time_limit = self._learner.envs.max_episode_steps
                self._monitor = Monitor(config, self._folder.path, time_limit, saved)
                cleanup.callback(self._monitor.close)
            if not saved:
                self._evaluate(config.eval_episodes)
                self._checkpoint()
            try:
                self._train(should_stop)
            except DivergedError as error:
                raise DivergedError(
                    f"Training diverged after step {self._step:,}. {error} The last sound "
                    "checkpoint is kept. Start anew with a lower learning rate or reward scale."
                ) from None
            if self._update == config.updates:
                self._finish()

    def _train(self, should_stop: Callable[[], bool]) -> None:
        config = self._config
        due = time.monotonic() + config.checkpoint_seconds
        with contextlib.closing(self._updates()) as updates:
            for update in updates:
                metrics, episodes = self._learner.update(update / config.updates, self._clock)
                self._update = update + 1
                is_last = self._update == config.updates
                if self._step % config.eval_interval < config.batch_size and not is_last:
                    self._evaluate(config.eval_episodes)
                self._report(metrics, episodes)
                with self._clock("bookkeeping"):
                    wishes = np.array([should_stop(), time.monotonic() >= due], np.float32)
                    is_stopping, is_due = self._team.mean(wishes) > 0
                if is_last or is_stopping or is_due:
                    self._checkpoint()
                    due = time.monotonic() + config.checkpoint_seconds
                if is_stopping:
                    return

    def _updates(self) -> Generator[int, None, None]:
        """The updates that are left, a few of them under the profiler if it was asked for."""
        left = range(self._update, self._config.updates)
        if not (left and self._config.profile and self._monitor):
            yield from left
            return
        profiled = left[_PROFILED_UPDATES] or left[-1:]
        yield from range(left.start, profiled.start)
        with tf.profiler.experimental.Profile(str(self._folder.path / "tensorboard")):
            yield from profiled
        yield from range(profiled.stop, left.stop)

    def _evaluate(self, episodes: int) -> dict[str, np.ndarray]:
        """Learners take a split each. The leader gets (tasks, episodes) scores for both."""
        config, team, bonus = self._config, self._team, self._learner.bonus
        with self._clock("evaluation"):
            actor = self._learner.policy.actor()
            own = {
                split: evaluate(config, sampling(config, actor, split), split, episodes)
                for split in _SPLITS[team.rank :: team.size]
            }
            scores = {k: v for part in team.gather({}, own) for k, v in part.arrays.items()}
            if self._monitor:
                metrics = {}
                if type(bonus).assess is not Bonus.assess:
                    metrics = checked_metrics(bonus.assess, held_out_rollout(config, actor))
                self._monitor.evaluated(self._step, scores, metrics)
        return scores

    def _report(self, metrics: Metrics, episodes: list[Episode]) -> None:
        levels = self._learner.envs.level_stats()
        waited = levels["wait_seconds"] / max(self._config.num_workers, 1)
        seconds, self._waited = self._clock.lap(level_wait=waited - self._waited), waited
        with self._clock("bookkeeping"):
            totals = {
                "memory_mb": self._process.memory_info().rss / 1e6,
                "traces": runtime.traces,
                "level_hits": int(levels["hits"]),
                "level_misses": int(levels["misses"]),
            }
            report = {"metrics": metrics, "totals": totals, "episodes": episodes}
            reports = [part.metadata for part in self._team.gather(report, {})]
            if self._monitor:
                self._monitor.updated(self._update, reports, seconds)

    def _checkpoint(self) -> None:
        """One file for all learners. The leader's state is laid out as a lone learner's is."""
        with self._clock("bookkeeping"):
            states = self._team.gather(*self._learner.state())
            if self._monitor:
                (metadata, arrays), *others = states
                shared = self._monitor.state()
                metadata |= self._description | shared.metadata | {"update": self._update}
                for rank, other in enumerate(others, start=1):
                    metadata[f"learner_{rank}"] = other.metadata
                    arrays |= storage.nested(**{f"learner_{rank}": other.arrays})
                self._folder.save_checkpoint(self._update, metadata, arrays | shared.arrays)

    def _restore(self, saved: Saved) -> None:
        self._update = saved.metadata["update"]
        if self._team.rank:
            own = f"learner_{self._team.rank}"
            saved = Saved(saved.metadata[own], storage.within(own, saved.arrays))
        self._learner.restore(saved)
        log.info("Resuming from step %s.", f"{self._step:,}")

    def _finish(self) -> None:
        scores = self._evaluate(self._config.final_episodes)
        if not self._monitor:
            return
        storage.save_arrays(self._folder.agent_file, self._description, self._learner.final_state())
        record, tasks = summarise(self._folder), list(map(short_name, self._config.scenarios))
        for split, by_task in scores.items():
            record[split] = _with_levels(by_task.mean(axis=0))
            if len(tasks) > 1:
                record[split]["tasks"] = dict(zip(tasks, map(_with_levels, by_task), strict=True))
        storage.write_json(self._folder.result_file, record)


def _with_levels(scores: np.ndarray) -> Json:
    return summary(scores) | {"scores": scores.round(3).tolist()}
