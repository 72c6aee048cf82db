"""Flags that several commands share, and the env that they describe."""

import argparse
from pathlib import Path
from typing import Any

from mazelab.catalog import CUSTOM
from mazelab.env.single import MazeEnv
from mazelab.level.source import SPLITS

TASK_HELP = "a task's id, short name or scenario name; a .toml task file; or a text map's file"


def task_options(task: str) -> dict[str, Any]:
    """The env arguments for what a command line calls a task."""
    path = Path(task)
    if path.suffix.lower() == ".toml":
        return {"name": CUSTOM, "task": path}
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return {"name": CUSTOM, "map": path}
    return {"name": task}


def add_episode_flags(parser: argparse.ArgumentParser, width: int, height: int) -> None:
    parser.add_argument("task", help=TASK_HELP)
    parser.add_argument("--seed", type=int, help="draws the level, goal and spawns (default: 0)")
    parser.add_argument("--level", type=int, help="play this level instead of the seed's")
    parser.add_argument("--split", choices=SPLITS)
    parser.add_argument("--noisy-tv", help="image, image_action, noise or noise_action")
    parser.add_argument("--width", type=int, default=width)
    parser.add_argument("--height", type=int, default=height)


def started_env(args: argparse.Namespace, **options: Any) -> tuple[MazeEnv, dict[str, Any]]:
    """The env that `add_episode_flags` describes, after its reset, and the first info."""
    options |= {"split": args.split or "train", "noisy_tv": args.noisy_tv, "cache_dir": False}
    env = MazeEnv(**task_options(args.task), observations=("pose",), **options)
    return env, env.reset(seed=args.seed or 0, options={"level": args.level})[1]
