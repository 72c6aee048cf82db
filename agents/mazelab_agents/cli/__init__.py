"""The agent's commands, which `mazelab` finds through entry points."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import mazelab_agents
from mazelab.support.processes import physical_cores
from mazelab_agents.agent import Trained
from mazelab_agents.bonuses.memory.maps import PARTS
from mazelab_agents.cli.flags import add_setting_flags, given_settings, whole_number
from mazelab_agents.core.evaluation import summary
from mazelab_agents.core.protocols import Json
from mazelab_agents.errors import TRAINING_PACKAGES, require
from mazelab_agents.reports.video import film
from mazelab_agents.runs.grid import plan_sweep
from mazelab_agents.sweep import run_sweep

Runner = Callable[[argparse.Namespace], int | None]

_CHANGED_IN_EVAL = ("scenario", "look", "sky", "noisy_tv")


def _positive(text: str) -> int:
    if (number := whole_number(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return number


def _score(scores: Json) -> str:
    return f"{scores['mean']:.1f} ± {scores['error']:.1f}"


def train(parser: argparse.ArgumentParser) -> Runner:
    """Train an agent, or resume its run."""
    parser.usage = "%(prog)s --workdir DIR [--method M] [--scenario S] [--SETTING X …]"
    parser.add_argument("--workdir", type=Path, required=True, help="runs go in folders below it")
    parser.add_argument("--ray-address", help="place the learners on this cluster, or auto")
    add_setting_flags(parser)

    def run(args: argparse.Namespace) -> None:
        settings = given_settings(args) | {"ray_address": args.ray_address}
        test = mazelab_agents.train(args.workdir, **settings)["test"]
        print(f"Test score: {_score(test)} over {test['levels']} levels")
        for task, scores in test.get("tasks", {}).items():
            print(f"  {task}: {_score(scores)}")

    return run


def evaluate(parser: argparse.ArgumentParser) -> Runner:
    """Score a trained agent on held-out levels, and film it."""
    parser.add_argument(
        "run", nargs="?", help="a run's folder or .npz, map or map-lab (default: the ECO agent)"
    )
    parser.add_argument(
        "--episodes", type=_positive, default=200, help="one per level (default: 200)"
    )
    parser.add_argument("--split", choices=("test", "valid", "train"), default="test")
    parser.add_argument("--scenario", nargs="+", help="play these tasks instead of its own")
    parser.add_argument("--look", help="default, lab, random or a folder (default: the run's)")
    parser.add_argument("--sky", help="fixed, turned or plain (default: the run's)")
    parser.add_argument("--noisy_tv", help="as in training, or none (default: the run's)")
    parser.add_argument(
        "--video", type=Path, help="also write a .webm or .gif, with its bonus or map drawn live"
    )
    parser.add_argument(
        "--blank", nargs="+", default=(), choices=PARTS, help="hide parts of its map"
    )
    parser.add_argument("--level", type=int, default=0, help="the video's level")
    parser.add_argument("--steps", type=_positive, help="the video's length (default: an episode)")

    def run(args: argparse.Namespace) -> None:
        trained = Trained(args.run)
        if args.blank:
            trained.blank(args.blank)
        changes = {name: getattr(args, name) for name in _CHANGED_IN_EVAL if getattr(args, name)}
        config, choices = trained.playing(**changes)
        if args.video:
            film(trained, config, choices, args.video, args.split, args.level, args.steps)
            print(f"Wrote {args.video}")
        by_task = trained.evaluate(config, choices, args.split, args.episodes)
        for task, scores in zip(config.each_task(), by_task, strict=True):
            print(
                f"{config.method_name} on {task.scenario_name}: {_score(summary(scores))} "
                f"(standard error) over {args.episodes} {args.split} levels"
            )

    return run


def plot(parser: argparse.ArgumentParser) -> Runner:
    """Draw learning curves and the time breakdown, and print a table of results."""
    parser.add_argument(
        "workdirs", nargs="+", type=Path, metavar="WORKDIR", help="folders that hold runs"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a folder (default: the first WORKDIR), or a .pdf, .svg or .png for the curves alone",
    )
    parser.add_argument("--curve", choices=("train", "valid", "test"), default="train")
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
        require("matplotlib", "scipy")
        from mazelab_agents.reports.report import write_report

        choices = args.curve, args.split, args.score, args.references
        text, files = write_report(args.workdirs, args.output or args.workdirs[0], *choices)
        print(f"{text}\nWrote {', '.join(map(str, files))}")

    return run


def sweep(parser: argparse.ArgumentParser) -> Runner:
    """Train methods × scenarios × settings × seeds, here or on a Ray cluster."""
    parser.usage = (
        "%(prog)s --workdir DIR --scenarios S … [--methods M …] [--seeds N] [--SETTING X Y …]"
    )
    parser.add_argument("--workdir", type=Path, required=True, help="with Ray, on a shared disk")
    parser.add_argument("--methods", nargs="+", help="default: the five of the curiosity paper")
    parser.add_argument("--scenarios", nargs="+", required=True, help="A+B is a mix")
    parser.add_argument(
        "--seeds", type=_positive, default=1, help="run numbers 1 to this (default: 1)"
    )
    parser.add_argument(
        "--jobs", type=_positive, default=physical_cores(), help="local runs at once"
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


def demo(parser: argparse.ArgumentParser) -> Runner:
    """Train PPO with curiosity on SparseDoors for a few minutes; leave a curve and a video."""
    parser.add_argument("--workdir", type=Path, default=Path("demo"))
    parser.add_argument("--steps", type=_positive, default=6_000_000)

    def run(args: argparse.Namespace) -> None:
        from mazelab_agents.cli.demonstration import run_demo

        run_demo(args.workdir.expanduser(), args.steps)

    return run
