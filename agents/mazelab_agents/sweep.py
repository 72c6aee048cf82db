"""Many runs, as local processes or as Ray tasks. A run that dies resumes from its checkpoint."""

import contextlib
import logging
import os
import time
from collections.abc import Generator
from pathlib import Path

from mazelab import UsageError
from mazelab_agents.runs import cluster
from mazelab_agents.runs.child import USAGE_STATUS, Child
from mazelab_agents.runs.plan import Run
from mazelab_agents.runs.resources import runs_that_fit
from mazelab_agents.train import complete

log = logging.getLogger(__name__)

Ending = tuple[Run, str | None]  # a run, and why it failed if it did


def run_sweep(
    workdir: Path, runs: list[Run], jobs: int, retries: int, ray_address: str | None
) -> bool:
    """Returns whether every run has finished."""
    todo = [run for run in runs if not run.is_finished()]
    log.info("%d runs, of which %d have already finished.", len(runs), len(runs) - len(todo))
    if not todo:
        return True
    if ray_address:
        endings = _on_ray(todo, retries, ray_address)
    else:
        if (fitting := min(runs_that_fit(run.config) for run in todo)) < min(jobs, len(todo)):
            log.warning("Running %d at a time, since the memory holds no more.", fitting)
        endings = _locally(todo, retries, min(jobs, fitting))

    failures = 0
    with contextlib.closing(endings):
        for number, (run, failure) in enumerate(endings, start=1):
            failures += failure is not None
            outcome = f"failed: {failure}" if failure else "finished"
            name = run.folder.path.relative_to(workdir)
            log.info("[%d/%d] %s %s", number, len(todo), name, outcome)
    return not failures


def _locally(runs: list[Run], retries: int, jobs: int) -> Generator[Ending, None, None]:
    waiting = [(run, retries) for run in runs]
    running: dict[Child, tuple[Run, int]] = {}
    try:
        while waiting or running:
            if waiting and len(running) < jobs:
                run, left = waiting.pop(0)
                running[Child(complete, run, is_quiet=True)] = run, left
                continue
            time.sleep(0.1)
            for child in [each for each in running if each.process.poll() is not None]:
                run, left = running.pop(child)
                last_words, status = child.close(), child.process.returncode
                if status == 0:
                    yield run, None
                elif left and status != USAGE_STATUS:
                    log.warning("A run died with status %d; resuming it.", status)
                    waiting.insert(0, (run, left - 1))
                else:
                    yield run, f"status {status}: {last_words}"
    finally:
        for child in running:
            child.process.terminate()
        for child in running:
            child.close()


def _on_ray(runs: list[Run], retries: int, address: str) -> Generator[Ending, None, None]:
    with cluster.connected(address) as ray:
        # A fresh process for each run, because TensorFlow's thread counts are fixed once set.
        task = ray.remote(max_calls=1, max_retries=retries, retry_exceptions=True)(_train)
        nodes = cluster.living_nodes(ray)
        needs = [cluster.task_options(cluster.reservation(run.config, nodes)) for run in runs]
        pending = {
            task.options(**needed).remote(run, Path.cwd()): run
            for run, needed in zip(runs, needs, strict=True)
        }
        while pending:
            (done,), _ = ray.wait(list(pending))
            try:
                failure = ray.get(done)
            except ray.exceptions.RayError as error:
                failure = str(error).strip().rpartition("\n")[2]
            yield pending.pop(done), failure


def _train(run: Run, current_folder: Path) -> str | None:
    """Returns a refusal instead of raising it, so that Ray does not retry."""
    with contextlib.suppress(OSError):  # Only relative paths in the settings need it.
        os.chdir(current_folder)
    run.folder.await_release()
    try:
        complete(run)
    except UsageError as error:
        return str(error)
    return None
