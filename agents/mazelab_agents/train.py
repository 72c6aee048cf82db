"""Start or resume one run: everything that can be refused is checked before anything is written."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mazelab import UsageError
from mazelab_agents.core import storage
from mazelab_agents.core.envs import discrete_actions, make_envs
from mazelab_agents.core.protocols import ALONE, Json, Team
from mazelab_agents.core.saved_files import checkpoints, find_agent
from mazelab_agents.errors import TRAINING_PACKAGES, require
from mazelab_agents.networks.runtime import start_tensorflow
from mazelab_agents.runs.inputs import describe_inputs, from_copies, keep_copies
from mazelab_agents.runs.plan import Run, plan_run
from mazelab_agents.runs.resources import runs_that_fit
from mazelab_agents.runs.signals import stop_requests

log = logging.getLogger(__name__)


def train(workdir: str | os.PathLike[str], **settings: Any) -> Json:
    """`mazelab train`, with its flags as keywords. Returns what `result.json` holds.

    `method` may be a `Bonus` class. Ctrl-C and SIGTERM take effect after a checkpoint.
    """
    require(*TRAINING_PACKAGES)
    return complete(plan_run(Path(workdir).expanduser(), settings))


def complete(run: Run) -> Json:
    if run.is_finished():
        log.info("This run has already finished.")
    else:
        launch(run)
    return storage.read_json(run.folder.result_file)


def launch(run: Run) -> None:
    runs_that_fit(run.config)
    _learn(run, ALONE)


def _learn(run: Run, team: Team) -> None:
    """All that one learner does."""
    folder, recorded = run.folder, run.folder.description() or {}
    # Pixels differ slightly between renderers, so a run keeps the one that it began with.
    config = dataclasses.replace(run.config, renderer=recorded.get("renderer", run.config.renderer))
    groups = 1 + config.overlap
    threads = max(config.threads, groups) if config.threads else None
    envs = make_envs(
        config,
        config.num_env,
        num_workers=config.num_workers,
        num_groups=groups,
        num_threads=threads,
    )
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(envs.close)
        table = discrete_actions(envs)
        start_tensorflow(config.threads)
        from mazelab_agents.learner import Learner
        from mazelab_agents.trainer import Trainer

        config = dataclasses.replace(config, renderer=envs.renderer)
        bonus_class = run.bonus_class()
        learner = Learner(config, envs, bonus_class, team)
        if config.init_from and not checkpoints(folder.path):
            learner.start_from(find_agent(config.init_from)[1])

        description = run.description(envs.renderer) | {"action_table": table.tolist()}
        cleanup.enter_context(folder.claimed())
        run.check()
        if describe_inputs(config, bonus_class) != run.inputs:
            raise UsageError("One of the run's files has changed since the command began.")
        cleanup.enter_context(_logging_to(folder.path / "log.txt"))
        folder.reopen()
        keep_copies(config, bonus_class, run.inputs, folder.path)
        folder.describe(description)
        log.info("Training in %s, drawing with %s.", folder.path, envs.renderer)

        # Envs made from now on read the copies, which no edit reaches.
        config = from_copies(config, run.inputs, folder.path)
        learner.bonus.config = from_copies(learner.config, run.inputs, folder.path)
        learner.bonus.prepare(folder.path)
        with stop_requests() as stop_signal:
            Trainer(config, folder, learner, description).run(lambda: bool(stop_signal()))
        if not folder.result_file.exists():
            log.info("Stopped at a checkpoint. The same command resumes from it.")
            raise SystemExit(128 + stop_signal())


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
