"""Start or resume one run: everything that can be refused is checked before anything is written."""

import contextlib
import dataclasses
import functools
import logging
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mazelab import UsageError
from mazelab_agents.config import Config
from mazelab_agents.core import storage
from mazelab_agents.core.envs import discrete_actions, make_envs
from mazelab_agents.core.inputs import describe_inputs, from_copies, keep_copies
from mazelab_agents.core.protocols import Json, Team
from mazelab_agents.core.saved_files import checkpoints, find_agent
from mazelab_agents.errors import TRAINING_PACKAGES, require
from mazelab_agents.networks.runtime import start_tensorflow
from mazelab_agents.runs.launch import Job, run_job, stop_requests
from mazelab_agents.runs.plan import Run, plan_run
from mazelab_agents.runs.resources import bytes_needed, runs_that_fit

if TYPE_CHECKING:
    from mazelab import MazeVectorEnv

log = logging.getLogger(__name__)


def train(
    workdir: str | os.PathLike[str], *, ray_address: str | None = None, **settings: Any
) -> Json:
    """`mazelab train`, with its flags as keywords. Returns what `result.json` holds.

    `method` may be a `Bonus` class. Ctrl-C and SIGTERM take effect after a checkpoint.
    """
    require(*TRAINING_PACKAGES)
    folder = Path(workdir).expanduser().absolute()
    return complete(plan_run(folder, settings, takes_free_cores=not ray_address), ray_address)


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
    return storage.read_json(run.folder.result_file)


def job_for(run: Run) -> Job:
    c = run.config
    wants_gpu = c.renderer == "egl" or c.network != "compact"
    cpus, work = c.threads and c.threads + c.num_workers, functools.partial(train_run, run)
    return Job(run.folder, work, c.learners, cpus, wants_gpu, bytes_needed(c.share()))


def train_run(run: Run, team: Team) -> int:
    """All that one learner does. Returns the signal that stopped it, or 0."""
    if team.rank:
        start_tensorflow(run.config.threads)
        team.wait_for_all()  # The leader describes the run first.
    folder, recorded = run.folder, run.folder.description() or {}
    if team.rank and not recorded:
        raise UsageError(f"Every node must see {folder.path}. Put --workdir on a shared disk.")
    # Pixels differ slightly between renderers, so a run keeps the one that it began with.
    config = dataclasses.replace(run.config, renderer=recorded.get("renderer", run.config.renderer))
    with contextlib.ExitStack() as cleanup:
        envs = cleanup.enter_context(contextlib.closing(_training_envs(config.share())))
        table = discrete_actions(envs).tolist()
        description = run.description(envs.renderer) | {"action_table": table}
        start_tensorflow(config.threads)
        from mazelab_agents.learner import Learner
        from mazelab_agents.trainer import Trainer

        config = dataclasses.replace(config, renderer=envs.renderer)
        learner = Learner(config.share(), envs, run.bonus_class(), team)
        if config.init_from and not checkpoints(folder.path):
            learner.start_from(find_agent(config.init_from)[1])
        if not describe_inputs(config).items() <= run.inputs.items():
            raise UsageError("One of the run's files has changed since the command began.")
        if team.rank == 0:
            cleanup.enter_context(_opened(run, description))
            team.wait_for_all()

        # Envs made from now on read the copies, which no edit reaches.
        config = from_copies(config, run.inputs, folder.path)
        learner.bonus.config = config.share()
        learner.bonus.prepare(folder.path)
        with stop_requests() as stop_signal:
            trainer = Trainer(config, folder, learner, description)
            trainer.run(lambda: bool(stop_signal()))
        return stop_signal()


def _training_envs(config: Config) -> "MazeVectorEnv":
    groups = 1 + config.overlap
    threads = max(config.threads, groups) if config.threads else None
    return make_envs(
        config,
        config.num_env,
        num_workers=config.num_workers,
        num_groups=groups,
        num_threads=threads,
    )


@contextlib.contextmanager
def _opened(run: Run, description: Json) -> Iterator[None]:
    """Hold the run's folder, and make it ready for training."""
    folder, count = run.folder, run.config.learners
    with folder.claimed():
        run.check()
        with _logging_to(folder.path / "log.txt"):
            folder.reopen()
            keep_copies(run.config, run.source, run.inputs, folder.path)
            folder.describe(description)
            shared = f" on {count} learners" * (count > 1)
            log.info(
                "Training in %s%s, drawing with %s.", folder.path, shared, description["renderer"]
            )
            yield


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
