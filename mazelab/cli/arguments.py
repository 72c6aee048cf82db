"""Flags that several commands share, and the env that they describe."""

import argparse
from pathlib import Path
from typing import Any

from mazelab.catalog import CUSTOM
from mazelab.env.options import frame_side, read_options
from mazelab.env.single import MazeEnv
from mazelab.level.source import SPLITS
from mazelab.render.config import SKIES
from mazelab.render.looks.choice import LOOK_NAMES
from mazelab.task.definition import Task

TASK_HELP = "a task's id, name, scenario or DeepMind Lab level; a .toml task file; or a map's file"


def task_options(task: str) -> dict[str, Any]:
    """The env arguments for what a command line calls a task."""
    path = Path(task)
    if path.suffix.lower() == ".toml":
        return {"name": CUSTOM, "task": path}
    is_elsewhere = len(path.parts) > 1 and path.parts[0] != "contributed"  # DeepMind Lab's folder
    if path.suffix or is_elsewhere or path.is_file():
        return {"name": CUSTOM, "map": path}
    return {"name": task}


def named_task(task: str) -> Task:
    options = task_options(task)
    return read_options(options.pop("name"), options).tasks[0]


def add_episode_flags(parser: argparse.ArgumentParser, height: int) -> None:
    parser.add_argument("task", help=TASK_HELP)
    parser.add_argument("--seed", type=int, help="draws the level, goal and spawns (default: 0)")
    parser.add_argument("--level", type=int, help="play this level instead of the seed's")
    parser.add_argument("--split", choices=SPLITS)
    parser.add_argument("--look", default="default", help=f"{', '.join(LOOK_NAMES)} or a folder")
    parser.add_argument("--sky", choices=SKIES, default=SKIES[0])
    parser.add_argument("--noisy-tv", help="image, image_action, noise or noise_action")
    parser.add_argument("--width", type=int, help=f"default: the view's shape, at {height} high")
    parser.add_argument("--height", type=int, default=height)
    parser.set_defaults(usual_height=height)


def frame_size(args: argparse.Namespace) -> tuple[int, int]:
    width = args.width
    if width is None:
        width = round(args.usual_height * named_task(args.task).scene.aspect)
    return frame_side("width", width), frame_side("height", args.height)


def started_env(args: argparse.Namespace, **options: Any) -> tuple[MazeEnv, dict[str, Any]]:
    """The env that `add_episode_flags` describes, after its reset, and the first info."""
    options |= {key: getattr(args, key) for key in ("look", "sky", "noisy_tv")}
    options |= {"split": args.split or "train", "cache_dir": False}
    env = MazeEnv(**task_options(args.task), observations=("pose",), **options)
    return env, env.reset(seed=args.seed or 0, options={"level": args.level})[1]
