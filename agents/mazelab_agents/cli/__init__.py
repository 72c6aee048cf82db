"""The agent's commands, which `mazelab` finds through entry points."""

import argparse
from pathlib import Path

import mazelab_agents
from mazelab_agents.agent import Trained
from mazelab_agents.bonuses.memory.maps import PARTS
from mazelab_agents.cli.flags import Runner, add_setting_flags, given_settings, positive
from mazelab_agents.cli.plot import plot
from mazelab_agents.cli.sweep import sweep
from mazelab_agents.core.evaluation import summary
from mazelab_agents.core.protocols import Json
from mazelab_agents.reports.video import film

__all__ = [
    "demo",
    "evaluate",
    "plot",
    "sweep",
    "train",
]

_CHANGED_IN_EVAL = ("scenario", "look", "sky", "noisy_tv")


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
        "--episodes", type=positive, default=200, help="one per level (default: 200)"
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
    parser.add_argument("--steps", type=positive, help="the video's length (default: an episode)")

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


def demo(parser: argparse.ArgumentParser) -> Runner:
    """Train PPO with curiosity on SparseDoors for a few minutes; leave a curve and a video."""
    parser.add_argument("--workdir", type=Path, default=Path("demo"))
    parser.add_argument("--steps", type=positive, default=6_000_000)

    def run(args: argparse.Namespace) -> None:
        from mazelab_agents.cli.demonstration import run_demo

        run_demo(args.workdir.expanduser(), args.steps)

    return run
