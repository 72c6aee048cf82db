"""The `sweep` command."""

import argparse
import logging
from pathlib import Path

from mazelab.support import physical_cores
from mazelab_agents.cli.flags import Runner, add_setting_flags, given_settings, positive
from mazelab_agents.errors import TRAINING_PACKAGES, require
from mazelab_agents.runs.child import describe_error
from mazelab_agents.runs.launch import RETRIES, launch, stop_requests
from mazelab_agents.runs.plan import runs_that_fit
from mazelab_agents.runs.sweep import plan_sweep
from mazelab_agents.train import job_for

log = logging.getLogger(__name__)


def sweep(parser: argparse.ArgumentParser) -> Runner:
    """Train methods × scenarios × settings × seeds, here or on a Ray cluster."""
    parser.usage = (
        "%(prog)s --workdir DIR --scenarios S … [--methods M …] [--seeds N] [--SETTING X Y …]"
    )
    add = parser.add_argument
    add("--workdir", type=Path, required=True, help="with Ray, on a shared disk")
    add("--methods", nargs="+", help="default: the five of the curiosity paper")
    add("--scenarios", nargs="+", required=True, help="A+B is a mix")
    add("--seeds", type=positive, default=1, help="run numbers 1 to this (default: 1)")
    add("--jobs", type=positive, help="local runs at once (default: a learner for each core)")
    add("--retries", type=int, default=RETRIES, help=f"from one checkpoint (default: {RETRIES})")
    add("--ray-address", help="a running cluster's address, or auto")
    add_setting_flags(parser, for_sweep=True)
    return _run_sweep


def _run_sweep(args: argparse.Namespace) -> int:
    require(*TRAINING_PACKAGES)
    workdir = args.workdir.expanduser().absolute()
    runs = plan_sweep(workdir, args.methods, args.scenarios, args.seeds, given_settings(args))
    todo = {run.folder.path: run for run in runs if not run.is_finished()}
    log.info("%d runs, of which %d have already finished.", len(runs), len(runs) - len(todo))
    if not todo:
        return 0
    jobs = list(map(job_for, todo.values()))
    at_once = args.jobs or max(physical_cores() // max(job.learners for job in jobs), 1)
    if not args.ray_address:
        fitting = min(runs_that_fit(run.config) for run in todo.values())
        if fitting < min(at_once, len(jobs)):
            log.warning("Running %d at a time, since the memory holds no more.", at_once := fitting)

    with stop_requests() as stop_signal:
        endings = launch(jobs, stop_signal, args.ray_address, at_once, args.retries)
        for number, (job, error) in enumerate(endings, start=1):
            outcome = f"failed: {describe_error(error)}" if error else "stopped"
            if not error and todo[job.folder.path].is_finished():
                outcome = "finished"
                del todo[job.folder.path]
            if outcome != "stopped" or not stop_signal():
                name = job.folder.path.relative_to(workdir)
                log.info("[%d/%d] %s %s", number, len(jobs), name, outcome)
    if todo and stop_signal():
        log.info("Stopped. The same command resumes each run from its last checkpoint.")
        return 128 + stop_signal()
    return int(bool(todo))
