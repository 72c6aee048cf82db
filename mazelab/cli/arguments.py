"""Flags that several commands share, and the env that they describe."""

import argparse
from typing import Any

from mazelab.env.options import frame_side
from mazelab.env.single import MazeEnv
from mazelab.level.source import SPLITS
from mazelab.render.config import SKIES
from mazelab.render.looks.choice import LOOK_NAMES
from mazelab.task.load import load_task

TASK_HELP = "a task's id, name, scenario or DeepMind Lab level; a .toml task file; or a map's file"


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
        width = round(args.usual_height * load_task(args.task).scene.aspect)
    return frame_side("width", width), frame_side("height", args.height)


def start_env(args: argparse.Namespace, **options: Any) -> tuple[MazeEnv, dict[str, Any]]:
    """The env that `add_episode_flags` describes, after its reset, and the first info."""
    options |= {key: getattr(args, key) for key in ("look", "sky", "noisy_tv")}
    options |= {"split": args.split or "train", "cache_dir": False}
    env = MazeEnv(args.task, observations=("pose",), **options)
    return env, env.reset(seed=args.seed or 0, options={"level": args.level})[1]
