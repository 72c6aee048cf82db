"""The `sweep` command."""

import argparse
import signal
import sys
from pathlib import Path

from mazelab.support import physical_cores
from mazelab_agents.cli.flags import Runner, add_setting_flags, given_settings, positive
from mazelab_agents.errors import TRAINING_PACKAGES, require
from mazelab_agents.runs.grid import plan_sweep
from mazelab_agents.sweep import run_sweep


def sweep(parser: argparse.ArgumentParser) -> Runner:
    """Train methods × scenarios × settings × seeds, here or on a Ray cluster."""
    parser.usage = (
        "%(prog)s --workdir DIR --scenarios S … [--methods M …] [--seeds N] [--SETTING X Y …]"
    )
    parser.add_argument("--workdir", type=Path, required=True, help="with Ray, on a shared disk")
    parser.add_argument("--methods", nargs="+", help="default: the five of the curiosity paper")
    parser.add_argument("--scenarios", nargs="+", required=True, help="A+B is a mix")
    parser.add_argument(
        "--seeds", type=positive, default=1, help="run numbers 1 to this (default: 1)"
    )
    parser.add_argument(
        "--jobs", type=positive, default=physical_cores(), help="local runs at once"
    )
    parser.add_argument("--retries", type=int, default=3, help="for a run that dies (default: 3)")
    parser.add_argument("--ray-address", help="a running cluster's address, or auto")
    add_setting_flags(parser, for_sweep=True)

    def run(args: argparse.Namespace) -> int:
        require(*TRAINING_PACKAGES)
        workdir, settings = args.workdir.expanduser().absolute(), given_settings(args)
        runs = plan_sweep(workdir, args.methods, args.scenarios, args.seeds, settings)
        # Unwind on SIGTERM, so that the runs are stopped too.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        return int(not run_sweep(workdir, runs, args.jobs, max(args.retries, 0), args.ray_address))

    return run
