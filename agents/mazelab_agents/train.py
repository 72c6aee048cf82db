"""One run: start or resume it, then update, evaluate, log and checkpoint until it ends.

Whatever can be refused is refused before anything is written. Every learner goes through this file.
"""

import contextlib
import functools
import logging
import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mazelab import UsageError
from mazelab_agents import storage
from mazelab_agents.agent import evaluate
from mazelab_agents.config import Config
from mazelab_agents.envs import find_spaces, load_tasks, make_envs
from mazelab_agents.errors import TRAINING_PACKAGES, DivergedError, require
from mazelab_agents.experience import INFO_LABELS
from mazelab_agents.inputs import describe_input, find_copy, is_same, keep_copy
from mazelab_agents.learner import Learner
from mazelab_agents.networks import runtime
from mazelab_agents.parts import call_for_metrics, has_hook, merge_named
from mazelab_agents.rollout import Collector, Episode
from mazelab_agents.runs.folder import RunFolder, read_record_file
from mazelab_agents.runs.launch import Job, run_job, stop_requests
from mazelab_agents.runs.plan import Run, bytes_needed, plan_run, runs_that_fit
from mazelab_agents.runs.records import summarise
from mazelab_agents.runs.timing import Clock
from mazelab_agents.saved import find_agent
from mazelab_agents.storage import Json, Metrics, Saved
from mazelab_agents.team import Team

log = logging.getLogger(__name__)

_SPLITS = ("valid", "test")
_PROFILED_UPDATES = slice(2, 5)  # of this process, once everything is traced
_ASSESSED_ENVS, _ASSESSED_STEPS = 16, 512
_SAVING_SHARE = 0.1  # of a run's time, at most


def train(
    workdir: str | os.PathLike[str], *, ray_address: str | None = None, **settings: Any
) -> Json:
    """`mazelab train`, with its flags as keywords. Returns what `result.json` holds.

    A class may stand for FILE.py:Class. Ctrl-C and SIGTERM take effect after a checkpoint.
    """
    require(*TRAINING_PACKAGES)
    return complete(plan_run(Path(workdir).expanduser().absolute(), settings), ray_address)


def complete(run: Run, ray_address: str | None = None) -> Json:
    if run.is_finished():
        log.info("This run has already finished.")
    else:
        if not ray_address:
            runs_that_fit(run.config)
        stop_signal = run_job(job_for(run), ray_address)
        if not run.is_finished():
            log.info("Stopped. The same command resumes from the last checkpoint.")
            raise SystemExit(128 + (stop_signal or signal.SIGTERM))
    return read_record_file(run.folder.result_file)


def job_for(run: Run) -> Job:
    c = run.config
    wants_gpu = c.renderer == "egl" or c.network != "compact"
    cpus, work = c.threads and c.threads + c.num_workers, functools.partial(train_run, run)
    return Job(run.folder, work, c.learners, cpus, wants_gpu, bytes_needed(c.share()))


def train_run(run: Run, team: Team) -> int:
    """All that one learner does. Returns the signal that stopped it, or 0."""
    runtime.start_tensorflow(run.config.threads)
    if team.rank:
        team.wait_for_all()  # The leader describes the run first.
    folder, recorded = run.folder, run.folder.description() or {}
    if team.rank and not recorded:
        raise UsageError(f"Every node must see {folder.path}. Put --workdir on a shared disk.")
    # Pixels differ slightly between renderers, so a run keeps the one that it began with.
    renderer, sources = recorded.get("renderer", run.config.renderer), dict(run.config.sources)
    config, groups = run.config.replace(renderer=renderer, sources=sources), 1 + run.config.overlap
    threads = max(config.threads, groups) if config.threads else None
    layout: Json = {"num_workers": config.num_workers, "num_groups": groups, "num_threads": threads}
    with contextlib.ExitStack() as cleanup:
        envs = make_envs(config, config.share().num_env, **layout)
        cleanup.callback(envs.close)
        config = config.replace(renderer=envs.unwrapped.renderer, spaces=find_spaces(config, envs))
        learner = Learner(config.share(), envs, team)
        if config.init_from and not folder.checkpoints():
            learner.start_from(find_agent(sources["init_from"])[1])
        files = {key: source for key, source in sources.items() if isinstance(source, str)}
        if not all(is_same(run.inputs[key], describe_input(key, files[key])) for key in files):
            raise UsageError("One of the run's files has changed since the command began.")
        if team.rank == 0:
            cleanup.enter_context(folder.claimed())
            run.check()
        saved = folder.newest_checkpoint()
        description = run.describe() | {
            "renderer": config.renderer,
            "device": runtime.find_device(),
            "action_table": envs.unwrapped.action_table.tolist(),
            "action_repeat": config.action_repeat or load_tasks(config)[0].action_repeat,
            "spaces": config.spaces,
        }
        if team.rank == 0:
            cleanup.enter_context(_logging_to(folder.path / "log.txt"))
            for key, source in sources.items():
                keep_copy(key, source, run.inputs[key], folder.path)
            folder.describe(description)
            where = f"the {description['device']}" + f" with {team.size} learners" * (team.size > 1)
            log.info("Training in %s on %s, drawing with %s.", folder.path, where, config.renderer)
            team.wait_for_all()

        # Every part shares `sources`. Envs made from now on read the copies, which no edit reaches.
        sources |= {k: find_copy(k, files[k], run.inputs[k], folder.path) for k in files}
        for part in learner.parts.values():
            part.prepare(folder.path)
        with stop_requests() as stop_signal:
            Trainer(config, folder, learner, description).run(saved, stop_signal)
        return stop_signal()


class Trainer:
    """`config` is the whole run's. `description` goes into each file that holds its networks."""

    def __init__(self, config: Config, folder: RunFolder, learner: Learner, description: Json):
        self._config, self._folder, self._description = config, folder, description
        self._learner, self._team = learner, learner.team
        self._monitor: Any = None  # the leader's
        self._process, self._update, self._waited = psutil.Process(), 0, 0.0

    @property
    def _step(self) -> int:
        return self._update * self._config.batch_size

    def run(self, saved: Saved | None, should_stop: Callable[[], object]) -> None:
        """Train to the end and write the result, or stop early at a checkpoint."""
        from mazelab_agents.runs.monitor import Monitor  # It loads TensorBoard.

        config, rank = self._config, self._team.rank
        if saved:
            self._update, own = saved.metadata["update"], saved.metadata["learners"][rank]
            self._learner.restore(Saved(own, storage.within(f"learner_{rank}", saved.arrays)))
            log.info("Resuming from step %s.", f"{self._step:,}")
        else:
            self._learner.begin()
        with contextlib.ExitStack() as cleanup:
            self._clock = cleanup.enter_context(contextlib.closing(Clock()))
            if rank == 0:
                time_limit = self._learner.envs.unwrapped.max_episode_steps
                self._monitor = Monitor(config, self._folder.path, time_limit, saved)
                cleanup.callback(self._monitor.close)
            if not saved:
                self._evaluate(config.eval_episodes)
                self._checkpoint()
            try:
                self._train(should_stop, cleanup)
            except DivergedError as error:
                raise DivergedError(
                    f"Training diverged after step {self._step:,}. {error} The last sound "
                    "checkpoint is kept. Start anew with a lower learning rate or reward scale."
                ) from None
            if self._update == config.updates:
                self._finish()

    def _train(self, should_stop: Callable[[], object], cleanup: contextlib.ExitStack) -> None:
        config, left = self._config, range(self._update, self._config.updates)
        is_profiled = config.profile and self._monitor
        profiled = (left[_PROFILED_UPDATES] or left[-1:]) if is_profiled else ()
        profiler = cleanup.enter_context(contextlib.ExitStack())
        due = time.monotonic() + config.checkpoint_seconds
        for update in left:
            if update in profiled[:1]:
                trace = str(self._folder.path / "tensorboard")
                profiler.enter_context(runtime.tf.profiler.experimental.Profile(trace))
            metrics, episodes = self._learner.update(update / config.updates, self._clock)
            if update in profiled[-1:]:
                profiler.close()
            self._update = update + 1
            is_last = self._update == config.updates
            if self._step % config.eval_interval < config.batch_size and not is_last:
                self._evaluate(config.eval_episodes)
            self._report(metrics, episodes)
            with self._clock("bookkeeping"):
                wishes = np.array([bool(should_stop()), time.monotonic() >= due], np.float32)
                is_stopping, is_due = self._team.mean(wishes) > 0
            if is_last or is_stopping or is_due:
                began = time.monotonic()
                self._checkpoint()
                pause = (time.monotonic() - began) / _SAVING_SHARE * bool(config.checkpoint_seconds)
                due = time.monotonic() + max(config.checkpoint_seconds, pause)
            if is_stopping:
                return

    def _evaluate(self, episodes: int) -> dict[str, np.ndarray]:
        """Learners take a split each. The leader gets (tasks, episodes) scores for both."""
        team, own = self._team, {}
        with self._clock("evaluation"):
            for split in _SPLITS[team.rank :: team.size]:
                tasks = evaluate(self._config, self._learner.policy, split, episodes)["tasks"]
                own[split] = np.array([task["scores"] for task in tasks.values()])
            scores = {k: v for part in team.gather({}, own) for k, v in part.arrays.items()}
            metrics = self._assess()
            if self._monitor:
                for split, by_task in scores.items():
                    self._monitor.note_scores(split, self._step, by_task.mean(axis=1).tolist())
                self._monitor.note_assessment(self._step, metrics)
        return scores

    def _assess(self) -> Metrics:
        """Show the parts the start of a few episodes on validation levels, with the true pose."""
        config, policy = self._config, self._learner.policy
        if not (parts := [p for p in self._learner.parts.values() if has_hook(p, "assess")]):
            return {}
        count = max(min(config.eval_episodes, _ASSESSED_ENVS), len(config.scenarios))
        with contextlib.closing(make_envs(config, count, "valid")) as envs:
            steps = min(_ASSESSED_STEPS, envs.unwrapped.max_episode_steps)
            random = np.random.default_rng(config.seed_for("held out"))
            collector = Collector(envs, policy, steps, {*config.labels, *INFO_LABELS}, random)
            collector.begin(seed=0, level=range(count))
            collector.collect()
        return merge_named(*(call_for_metrics(part.assess, collector.rollout) for part in parts))

    def _report(self, metrics: Metrics, episodes: list[Episode]) -> None:
        levels = self._learner.envs.unwrapped.level_stats()
        waited = levels["wait_seconds"] / max(self._config.num_workers, 1)
        seconds, self._waited = self._clock.lap(level_wait=waited - self._waited), waited
        with self._clock("bookkeeping"):
            totals = {"memory_mb": self._process.memory_info().rss / 1e6, "traces": runtime.traces}
            totals |= {f"level_{name}": int(levels[name]) for name in ("hits", "misses")}
            report = {"metrics": metrics, "totals": totals, "episodes": episodes}
            reports = [part.metadata for part in self._team.gather(report, {})]
            if self._monitor:
                self._monitor.note_update(self._update, reports, seconds)

    def _checkpoint(self) -> None:
        with self._clock("bookkeeping"):
            states = self._team.gather(*self._learner.state())
            if self._monitor:
                metadata, arrays = self._monitor.state()
                metadata |= {"update": self._update, "learners": [each.metadata for each in states]}
                arrays |= storage.nested(**{f"learner_{n}": s.arrays for n, s in enumerate(states)})
                self._folder.save_checkpoint(self._update, self._description | metadata, arrays)

    def _finish(self) -> None:
        """Only now are the agent and the result of any shorter run replaced."""
        scores, names = self._evaluate(self._config.final_episodes), self._config.task_names
        if self._monitor:
            record = summarise(self._folder)
            for split, by_task in scores.items():
                record[split] = _summarise_scores(by_task.mean(axis=0))
                if len(names) > 1:
                    each = map(_summarise_scores, by_task)
                    record[split]["tasks"] = dict(zip(names, each, strict=True))
            storage.save_arrays(self._folder.agent_file, self._description, self._learner.export())
            storage.write_json(self._folder.result_file, record)


def _summarise_scores(scores: np.ndarray) -> Json:
    """The mean and its standard error over levels."""
    error = scores.std(ddof=1) / np.sqrt(len(scores)) if len(scores) > 1 else 0.0
    summary = {"mean": float(scores.mean()), "error": float(error), "levels": len(scores)}
    return summary | {"scores": scores.round(3).tolist()}


@contextlib.contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        handler.close()
