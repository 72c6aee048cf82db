"""`mazelab record`."""

import argparse
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mazelab.cli.arguments import add_episode_flags, frame_size, start_env
from mazelab.cli.main import Runner
from mazelab.env.action_files import (
    ACTION_SET_HELP,
    EPISODE_KEYS,
    parse_action_set,
    read_demonstration,
)
from mazelab.support.checks import whole_number
from mazelab.task.load import load_task
from mazelab.video.recorder import Recorder


def record(parser: argparse.ArgumentParser) -> Runner:
    """Write a video of a shortest-path, random or recorded episode."""
    add_episode_flags(parser, height=360)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("maze.webm"), help=".mp4, .webm or .gif"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--policy", choices=("shortest-path", "random"), default="shortest-path")
    source.add_argument("--actions", type=Path, help="a file of action names or numbers to replay")
    parser.add_argument("--action-set", help=f"{ACTION_SET_HELP} (default: the task's own)")
    parser.add_argument("--steps", type=int, help="default: 300, or all of the recorded actions")
    panels = parser.add_mutually_exclusive_group()
    panels.add_argument("--no-map", action="store_true", help="show only the agent's view")
    panels.add_argument("--map-only", action="store_true", help="show only the map")
    return _run


def _run(args: argparse.Namespace) -> None:
    demonstration = read_demonstration(args.actions) if args.actions else None
    if demonstration:
        demonstration.check_task(load_task(args.task))
        for key in EPISODE_KEYS:
            if getattr(args, key) is None:
                setattr(args, key, demonstration.header.get(key))
    action_set = None if args.action_set is None else parse_action_set(str(args.action_set))
    env, info = start_env(args, action_set=action_set)
    env.action_space.seed(args.seed or 0)
    actions: Iterable[Any]
    if demonstration:
        actions = demonstration.action_numbers(env.action_names)
    else:
        choose = env.action_space.sample if args.policy == "random" else env.shortest_path_action
        actions = (choose() for _ in itertools.count())
    usual_steps = len(demonstration.words) if demonstration else 300
    limit = whole_number("--steps", usual_steps if args.steps is None else args.steps, 1)

    score, steps = 0.0, 0
    panels = {"show_map": not args.no_map, "show_view": not args.map_only}
    with Recorder(env, args.output, *frame_size(args), **panels) as video:
        video.add(info, "score 0")
        for action in itertools.islice(actions, limit):
            _, reward, terminated, truncated, info = env.step(action)
            score, steps = score + reward, steps + 1
            video.add(info, f"score {score:g}")
            if terminated or truncated:
                break
    print(f"Wrote {args.output}: {steps} steps, score {score:g}")
