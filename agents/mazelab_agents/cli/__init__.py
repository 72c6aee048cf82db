"""The agent's commands, which `mazelab` finds through entry points."""

import argparse
import subprocess
import sys
from pathlib import Path

import mazelab_agents
from mazelab import UsageError
from mazelab.evaluation import SUITES, format_evaluation, write_evaluation
from mazelab_agents import agent
from mazelab_agents.cli.flags import Runner, add_setting_flags, given_settings, positive
from mazelab_agents.cli.plot import plot
from mazelab_agents.cli.sweep import sweep
from mazelab_agents.config import Config, check_values
from mazelab_agents.errors import TRAINING_PACKAGES, require
from mazelab_agents.inputs import identify
from mazelab_agents.memory.map.memory import PARTS
from mazelab_agents.reports.video import record_video
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.storage import Json
from mazelab_agents.train import complete

__all__ = ["demo", "evaluate", "plot", "sweep", "train"]

_DEMO_LEVELS, _DEMO_VIDEO_STEPS = 10_000, 900


def train(parser: argparse.ArgumentParser) -> Runner:
    """Train an agent, or resume its run."""
    parser.usage = "%(prog)s --workdir DIR [--method M] [--scenario S] [--SETTING X …]"
    parser.add_argument("--workdir", type=Path, required=True, help="runs go in folders below it")
    parser.add_argument("--ray-address", help="place the learners on this cluster, or auto")
    add_setting_flags(parser)

    def run(args: argparse.Namespace) -> None:
        settings = given_settings(args) | {"ray_address": args.ray_address}
        test = mazelab_agents.train(args.workdir, **settings)["test"]
        print(f"Test score: {_format(test)} over {test['levels']} levels")
        for task, scores in test.get("tasks", {}).items():
            print(f"  {task}: {_format(scores)}")

    return run


def evaluate(parser: argparse.ArgumentParser) -> Runner:
    """Score a trained agent, or a policy of your own, on held-out levels."""
    parser.epilog = "For a policy of your own, see: mazelab eval FILE.py:function --help"
    add = parser.add_argument
    add(
        "run",
        nargs="?",
        help="a run's folder or .npz, memory-maze, map or map-lab (default: the ECO agent)",
    )
    add("--episodes", type=positive, default=200, help="of each task (default: 200)")
    add("--split", choices=("test", "valid", "train"), default="test")
    add("--scenario", "--tasks", nargs="+", help="play these tasks, or a suite, instead of its own")
    add("--look", help="default, lab, memory-maze, random or a folder (default: the run's)")
    add("--sky", help="fixed, turned or plain (default: the run's)")
    add("--noisy_tv", help="as in training, or none (default: the run's)")
    add("--blank", nargs="+", default=(), choices=PARTS, help="hide parts of its map")
    add("-o", "--output", type=Path, help="also write the scores to a .json file, for `plot`")
    add(
        "--video",
        type=Path,
        help="also write a .webm, .mp4 or .gif, with its bonus or map drawn live",
    )
    add("--level", type=int, default=0, help="the video's level")
    add("--steps", type=positive, help="the video's length (default: an episode)")
    return _run_evaluation


def _run_evaluation(args: argparse.Namespace) -> None:
    if args.output and args.output.suffix.lower() != ".json":
        raise UsageError(f"The output {args.output} must be a .json file.")
    run = agent.LoadedRun(args.run)
    changes = check_values(
        Config, {k: v for k in ("look", "sky", "noisy_tv") if (v := vars(args)[k])}
    )
    if args.scenario:
        changes["scenario"] = [task for name in args.scenario for task in SUITES.get(name, [name])]
    config, allowed = run.playing(**changes)
    if args.blank:
        if not config.map:
            raise UsageError(f"An agent of {config.method_name} has no map to blank.")
        vars(run.policy.memories["map"])["blank"] = tuple(args.blank)
    if args.video:
        record_video(run, config, allowed, args.video, args.split, args.level, args.steps)
        print(f"Wrote {args.video}")
    record = agent.evaluate(config, run.policy, args.split, args.episodes, allowed, progress=True)
    record["privileged"] = run.saved.metadata["privileged"]
    # `plot` tells methods apart by their settings.
    trained = identify(run.config, run.saved.metadata["inputs"])
    record["settings"] = {k: v for k, v in trained.items() if k not in ("seed", "run_number")}
    record["name"] += "".join(f" without {part}" for part in args.blank)
    if args.output:  # The file comes first, since printing to a closed pipe ends the command.
        write_evaluation(record, args.output)
    for name, task in zip(config.task_names, record["tasks"].values(), strict=True):
        levels = f"{task['levels']} {args.split} levels"
        print(f"{record['name']} on {name}: {_format(task)} (standard error) over {levels}")
        if (trips := task["memory"]) and not record["human_normalised"]:
            first, later = (f"{trips[trip]['mean']:.0f}" for trip in ("first", "later"))
            counted = f"In the {trips['episodes']} episodes with two goals or more"
            print(f"{counted}, the first took {first} steps, and each later one {later}.")
    if record["human_normalised"]:
        print(f"\n{format_evaluation(record)}")
    if args.output:
        print(f"Wrote {args.output}")


def demo(parser: argparse.ArgumentParser) -> Runner:
    """Train PPO with curiosity on SparseDoors for a few minutes; leave a curve and a video."""
    parser.add_argument("--workdir", type=Path, default=Path("demo"))
    parser.add_argument("--steps", type=positive, default=4_000_000)
    return _run_demo


def _run_demo(args: argparse.Namespace) -> None:
    require(*TRAINING_PACKAGES, "matplotlib", "scipy")
    from mazelab_agents.reports.report import read_report, write_report

    workdir = args.workdir.expanduser()
    curve, video = workdir / "curve.png", workdir / "agent.webm"
    settings = {"scenario": "SparseDoors", "num_timesteps": args.steps, "num_levels": _DEMO_LEVELS}
    run = plan_run(workdir, settings)
    print("1/3 Compiling levels", flush=True)
    pregenerate = ["mazelab", "pregenerate", "SparseDoors", f"--count={_DEMO_LEVELS}"]
    # If this fails, training compiles its own levels.
    subprocess.run([sys.executable, "-m", *pregenerate], stdout=subprocess.DEVNULL, check=False)
    print("2/3 Training PPO with episodic curiosity", flush=True)
    test = complete(run)["test"]
    print("3/3 Plotting and filming", flush=True)
    write_report(read_report([run.folder.path]), [curve])
    trained = agent.LoadedRun(run.folder.path)
    record_video(trained, *trained.playing(), video, "test", level=0, steps=_DEMO_VIDEO_STEPS)
    print(f"Score on {test['levels']} unseen levels: {_format(test)}\nOpen {curve} and {video}")


def _format(scores: Json) -> str:
    return f"{scores['mean']:.1f} ± {scores['error'] or 0:.1f}"
