"""The training loop: collect, add the bonus, learn, log, evaluate, checkpoint."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
import tensorflow as tf

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.collector import Collector
from mazelab_agents.core.evaluation import Evaluation, evaluate
from mazelab_agents.core.timing import Clock, SlowdownWatch
from mazelab_agents.networks import runtime
from mazelab_agents.networks.policy import Policy
from mazelab_agents.networks.ppo import Learner
from mazelab_agents.reports.records import Record, summarise
from mazelab_agents.runs.display import Display
from mazelab_agents.runs.folder import RunFolder
from mazelab_agents.runs.logs import Logs

log = logging.getLogger(__name__)

_PROFILED_UPDATES = slice(2, 5)  # of this process, once everything is traced


class Trainer:
    def __init__(self, config: Config, folder: RunFolder, envs: Any, bonus: Bonus) -> None:
        self._config, self._folder, self._envs, self._bonus = config, folder, envs, bonus
        self._policy = Policy(config, envs.action_names)
        self._learner = Learner(config, self._policy)
        self._random = np.random.default_rng(config.seed_for("actions"))
        self._watch = SlowdownWatch()
        self._process = psutil.Process()
        self._update, self._elapsed, self._waited = 0, 0.0, 0.0

    @property
    def _step(self) -> int:
        return self._update * self._config.batch_size

    def run(self, should_stop: Callable[[], bool]) -> Record | None:
        """Train to the end and return the run's record, or stop early at a checkpoint."""
        config, saved = self._config, self._folder.newest_checkpoint()
        with contextlib.ExitStack() as cleanup:
            self._clock = cleanup.enter_context(contextlib.closing(Clock()))
            self._collector = Collector(config, self._envs, self._policy, self._clock)
            if saved:
                self._restore(saved)
            else:
                self._collector.begin()
            sizes = saved.facts["log_sizes"] if saved else {}
            self._logs = Logs(self._folder.path, sizes, self._step, config.scenario_name)
            cleanup.callback(self._logs.close)
            self._clock.lap(0)
            if not saved:
                self._evaluate(config.eval_episodes)
                self._checkpoint()
            display = Display(config.updates * config.batch_size, self._step)
            with contextlib.closing(display):
                self._train(display, should_stop)
            return self._finish() if self._update == config.updates else None

    def _train(self, display: Display, should_stop: Callable[[], bool]) -> None:
        config = self._config
        due = time.monotonic() + config.checkpoint_seconds
        left = range(self._update, config.updates if config.profile else 0)
        profiled = left[_PROFILED_UPDATES] or left[-1:]
        while self._update < config.updates:
            if profiled and self._update == profiled[0]:
                tf.profiler.experimental.start(str(self._folder.path / "tensorboard"))
            figures = self._learn()
            if profiled and self._update == profiled[-1]:
                tf.profiler.experimental.stop()
            self._update += 1
            is_last = self._update == config.updates
            if self._step % config.eval_interval < config.batch_size and not is_last:
                self._evaluate(config.eval_episodes)
            score = self._log(figures)
            with self._clock("bookkeeping"):
                display.show(self._step, score)
            is_stopping = should_stop()
            if is_last or is_stopping or time.monotonic() >= due:
                self._checkpoint()
                due = time.monotonic() + config.checkpoint_seconds
            if is_stopping:
                return

    def _learn(self) -> dict[str, float]:
        config, rollout = self._config, self._collector.rollout
        self._collector.collect(self._random)
        with self._clock("bonus"):
            bonuses = self._bonus.checked_rewards(rollout)
            figures = self._bonus.learn(rollout) | {"bonus_mean": float(bonuses.mean())}
        with self._clock("learning"):
            rewards = config.task_scale * rollout.rewards + config.bonus_scale * bonuses
            progress = self._update / config.updates
            opinions = self._collector.opinions
            return self._learner.learn(rollout, opinions, rewards, progress, self._random) | figures

    def _evaluate(self, episodes: int) -> dict[str, Evaluation]:
        with self._clock("evaluation"):
            results = {
                split: evaluate(self._config, self._policy, split, episodes)
                for split in ("valid", "test")
            }
            for split, result in results.items():
                self._logs.reward(split, self._step, result.mean)
            self._logs.held_out(self._step, self._bonus.assess(results["valid"].sample))
        return results

    def _log(self, figures: dict[str, float]) -> float:
        levels = self._envs.level_stats()
        waited = levels["wait_seconds"] / max(self._config.num_workers, 1)
        seconds = self._clock.lap(level_wait=waited - self._waited)
        with self._clock("bookkeeping"):
            self._waited, self._elapsed = waited, self._elapsed + seconds["wall"]
            self._watch.add(seconds)
            recent = self._collector.recent
            score, length = np.mean(recent, axis=0).tolist() if recent else (math.nan, math.nan)
            row = {
                "nupdates": self._update,
                "serial_timesteps": self._update * self._config.rollout_steps,
                "total_timesteps": self._step,
                "time_elapsed": self._elapsed,
                "fps": round(self._config.batch_size / seconds["wall"]),
                "eprewmean": score,
                "eplenmean": length,
                **figures,
                **{f"seconds_{phase}": value for phase, value in seconds.items()},
                "memory_mb": self._process.memory_info().rss / 1e6,
                "traces": runtime.traces,
                "level_hits": levels["hits"],
                "level_misses": levels["misses"],
            }
            self._logs.progress(self._step, row)
            self._logs.reward("train", self._step, score)
            self._logs.episodes(self._collector.finished, self._elapsed)
        return score

    def _checkpoint(self) -> None:
        with self._clock("bookkeeping"):
            facts = {
                "config": dataclasses.asdict(self._config),
                "update": self._update,
                "elapsed": self._elapsed,
                "random": self._random.bit_generator.state,
                "bonus_random": self._bonus.random.bit_generator.state,
                "log_sizes": self._logs.sizes(),
            }
            parts = {
                "policy": self._policy.model,
                "bonus": self._bonus,
                "collector": self._collector,
            }
            arrays = storage.nested(**{name: part.state() for name, part in parts.items()})  # type: ignore[attr-defined]
            self._folder.save_checkpoint(self._update, facts, arrays)

    def _restore(self, saved: storage.Saved) -> None:
        self._update, self._elapsed = saved.facts["update"], saved.facts["elapsed"]
        self._random.bit_generator.state = saved.facts["random"]
        self._bonus.random.bit_generator.state = saved.facts["bonus_random"]
        self._policy.model.restore(storage.within("policy", saved.arrays))
        self._bonus.restore(storage.within("bonus", saved.arrays))
        self._collector.restore(storage.within("collector", saved.arrays))
        log.info("Resuming from step %s.", f"{self._step:,}")

    def _finish(self) -> Record:
        results = self._evaluate(self._config.final_episodes)
        arrays = storage.nested(policy=self._policy.model.state(), bonus=self._bonus.state())
        weights = {name: array for name, array in arrays.items() if "/weight_" in name}
        storage.save_arrays(
            self._folder.agent_file, {"config": dataclasses.asdict(self._config)}, weights
        )
        record = summarise(self._folder) | {
            split: {
                "mean": result.mean,
                "error": result.standard_error,
                "levels": len(result.scores),
            }
            for split, result in results.items()
        }
        storage.write_json(self._folder.result_file, record)
        return record
