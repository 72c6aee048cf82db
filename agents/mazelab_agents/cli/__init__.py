"""The agent's commands, which `mazelab` finds through entry points."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import psutil

from mazelab import UsageError
from mazelab_agents.cli.flags import add_setting_flags, given_settings, whole_number
from mazelab_agents.config import METHODS
from mazelab_agents.networks import runtime
from mazelab_agents.presets import configure

Runner = Callable[[argparse.Namespace], int | None]


def _physical_cores() -> int:
    """Those that this process may use, where a scheduler has lent it a few."""
    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if sys.platform == "linux" else cores


def _positive(text: str) -> int:
    if (number := whole_number(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return number


def _names(groups: list[str]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group.split(",") if name))


def train(parser: argparse.ArgumentParser) -> Runner:
    """Train an agent, or resume its run."""
    parser.usage = "%(prog)s --workdir DIR [--method M] [--scenario S] [--SETTING X …]"
    parser.add_argument("--workdir", type=Path, required=True, help="runs go in folders below it")
    add_setting_flags(parser)

    def run(args: argparse.Namespace) -> None:
        from mazelab_agents.train import launch

        test = launch(args.workdir.expanduser(), configure(given_settings(args)))["test"]
        print(f"Test score: {test['mean']:.1f} ± {test['error']:.1f} over {test['levels']} levels")

    return run


def evaluate(parser: argparse.ArgumentParser) -> Runner:
    """Score a trained agent on held-out levels, and film it."""
    parser.add_argument(
        "run", nargs="?", type=Path, help="a run's folder or .npz (default: the bundled agent)"
    )
    parser.add_argument(
        "--episodes", type=_positive, default=200, help="one per level (default: 200)"
    )
    parser.add_argument("--split", choices=("test", "valid"), default="test")
    parser.add_argument("--scenario", help="play this task instead of the one it trained on")
    parser.add_argument(
        "--video", type=Path, help="also write a .webm or .gif, with the bonus drawn live"
    )
    parser.add_argument("--level", type=int, default=0, help="the video's level")
    parser.add_argument("--steps", type=_positive, help="the video's length (default: an episode)")

    def run(args: argparse.Namespace) -> None:
        runtime.start_tensorflow(threads=1)
        from mazelab_agents.agent import TrainedAgent

        agent = TrainedAgent(args.run, args.scenario)
        if args.video:
            agent.film(args.video, args.split, args.level, args.steps)
            print(f"Wrote {args.video}")
        result = agent.evaluate(args.split, args.episodes)
        print(
            f"{agent.config.method_name} on {agent.config.scenario_name}: {result.mean:.1f} ± "
            f"{result.standard_error:.1f} (standard error) over {args.episodes} {args.split} levels"
        )

    return run


def plot(parser: argparse.ArgumentParser) -> Runner:
    """Draw learning curves and the time breakdown, and print a table of results."""
    parser.add_argument(
        "workdirs", nargs="+", type=Path, metavar="WORKDIR", help="folders that hold runs"
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="where to write (default: the first WORKDIR)"
    )
    parser.add_argument(
        "--score", type=float, help="for steps-to-score (default: halfway to the best)"
    )
    parser.add_argument(
        "--split", choices=("test", "valid"), default="test", help="choose settings on valid"
    )
    parser.add_argument(
        "--references", action="store_true", help="add random and shortest-path test scores"
    )

    def run(args: argparse.Namespace) -> None:
        runtime.require("matplotlib")
        from mazelab_agents.reports.tables import write_report

        output = args.output or args.workdirs[0]
        print(write_report(args.workdirs, output, args.split, args.score, args.references))
        print(f"Wrote curves.png, time.png and results.md in {output}")

    return run


def sweep(parser: argparse.ArgumentParser) -> Runner:
    """Train methods × scenarios × seeds, here or on a Ray cluster. Run it again to go on."""
    parser.usage = (
        "%(prog)s --workdir DIR --scenarios S … [--methods M …] [--seeds N] [--SETTING X …]"
    )
    parser.add_argument("--workdir", type=Path, required=True, help="with Ray, on a shared disk")
    parser.add_argument("--methods", nargs="+", default=METHODS, help="default: all five")
    parser.add_argument("--scenarios", nargs="+", required=True)
    parser.add_argument(
        "--seeds", type=_positive, default=1, help="run numbers 1 to this (default: 1)"
    )
    parser.add_argument(
        "--jobs",
        type=_positive,
        default=_physical_cores(),
        help="local runs at once",
    )
    parser.add_argument("--retries", type=int, default=3, help="for a run that dies (default: 3)")
    parser.add_argument("--ray-address", help="a running cluster's address, or auto")
    add_setting_flags(parser, without=("method", "scenario", "run_number", "seed"))

    def run(args: argparse.Namespace) -> int:
        from mazelab_agents.runs.sweep import run_sweep

        if "seed" in (settings := given_settings(args)):
            raise UsageError("A sweep seeds each run with its number: remove the seed setting.")
        configs = [
            configure(settings | {"method": method, "scenario": scenario, "run_number": number})
            for number in range(1, args.seeds + 1)
            for scenario in _names(args.scenarios)
            for method in _names(args.methods)
        ]
        workdir = args.workdir.expanduser().absolute()
        # Unwind on SIGTERM, so that the runs are stopped too.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        is_whole = run_sweep(workdir, configs, args.jobs, max(args.retries, 0), args.ray_address)
        return int(not is_whole)

    return run


def demo(parser: argparse.ArgumentParser) -> Runner:
    """Train PPO with curiosity on SparseDoors for a few minutes; leave a curve and a video."""
    parser.add_argument("--workdir", type=Path, default=Path("demo"))
    parser.add_argument("--steps", type=_positive, default=6_000_000)

    def run(args: argparse.Namespace) -> None:
        from mazelab_agents.cli.demo import run_demo

        run_demo(args.workdir.expanduser(), args.steps)

    return run
