"""`mazelab list` and `mazelab show`."""

import argparse
import math
from pathlib import Path

import cv2
import numpy as np

from mazelab.catalog import CUSTOM, PREFIX, task_files
from mazelab.cli.arguments import add_episode_flags, frame_size, start_env
from mazelab.cli.main import Runner
from mazelab.cli.tables import print_table
from mazelab.support.checks import one_of
from mazelab.support.files import atomic_write
from mazelab.task.load import built_in


def list_tasks(parser: argparse.ArgumentParser) -> Runner:
    """List the tasks."""

    def run(args: argparse.Namespace) -> None:
        rows = []
        for task in map(built_in, task_files()):
            others = ", ".join(filter(None, (task.scenario, task.original)))
            rows.append((task.name, others, str(task.steps), task.description))
        rows.append((PREFIX + CUSTOM, "", "", "Your own map, task file or generator"))
        print_table(("Id", "Scenario or DeepMind Lab level", "Steps", ""), rows, numeric=[2])

    return run


def show(parser: argparse.ArgumentParser) -> Runner:
    """Print a level as text, or draw its map and four views from the spawn."""
    add_episode_flags(parser, height=240)
    parser.add_argument("-o", "--output", type=Path, help="a .png to write")

    def run(args: argparse.Namespace) -> None:
        env, info = start_env(args)
        if not args.output:
            print(env.layout(), end="")
            return
        suffix = one_of("picture type", args.output.suffix.lower(), (".png", ".jpg"))
        (x, y), size, views = info["position"], frame_size(args), []
        for quarter in range(4):
            env.set_pose(x, y, info["yaw"] - quarter * math.pi / 2)
            views.append(env.view(*size))
        env.set_pose(x, y, info["yaw"])
        side = 2 * args.height
        plan = cv2.resize(env.top_down(min(side, 2048), min(side, 2048)), (side, side))
        image = np.hstack([plan, np.vstack([np.hstack(views[:2]), np.hstack(views[2:])])])
        with atomic_write(args.output) as draft:
            draft.write_bytes(cv2.imencode(suffix, image[..., ::-1])[1].tobytes())
        print(f"Wrote {args.output}")

    return run
