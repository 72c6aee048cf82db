"""Redraw the pictures of docs/tasks.md and docs/looks.md, and print the reference scores."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from mazelab import MazeEnv, evaluate, task_id
from mazelab.catalog import PREFIX, task_files
from mazelab.render.looks.choice import LOOK_NAMES, MEMORY_MAZE
from mazelab.task.load import built_in

# DMLab-30's random and human scores, as Sample Factory lists them.
PUBLISHED = {
    "Sparse": (3.14, 194.5),
    "SparseSmall": (7.66, 267.5),
    "SparseDoors": (2.61, 119.5),
    "SparseDoorsSmall": (6.76, 206),
    "ObjectLocationsLarge": (4.673, 65.65),
    "ObjectLocationsSmall": (3.575, 74.45),
    "ObjectRewardsFew": (2.073, 77.7),
    "ObjectRewardsMany": (2.438, 106.7),
    "Dense1": (4.135, 53.8),
    "Dense2": (0.073, 10),
    "Dense2Test": (0.073, 10),
}
_FIRST_OBJECT_CLASS = 7


def at_first_object(name: str) -> Any:
    """An env at the first moment that an object is in plain sight."""
    env: Any = gym.make(PREFIX + name, observations=("segmentation",), cache_dir=False)
    seen, _ = env.reset(seed=sum(name.encode()))
    while not 0.012 < (seen["segmentation"] >= _FIRST_OBJECT_CLASS).mean() < 0.05:
        seen, _, terminated, truncated, _ = env.step(env.shortest_path_action())
        if terminated or truncated:
            env.reset()
    return env


def task_picture(name: str) -> np.ndarray:
    with contextlib.closing(at_first_object(name)) as env:
        width = round(360 * built_in(name).scene.aspect)
        image = np.hstack([env.view(width, 360), env.top_down(360, 360)])
    return cv2.resize(image, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)


def looks_picture() -> np.ndarray:
    """A row for each look, of the same places."""
    rows: dict[str, list[np.ndarray]] = {look: [] for look in LOOK_NAMES if look != MEMORY_MAZE}
    for name in ("SparseDoors-v0", "ObjectLocationsLarge-v0", "Dense1-v0", "Memory9x9-v0"):
        with contextlib.closing(at_first_object(name)) as env:
            state, width = env.get_state(), round(300 * built_in(name).scene.aspect)
        for look, views in rows.items():
            with contextlib.closing(MazeEnv(name, look=look, cache_dir=False)) as env:
                env.set_state(state)
                views.append(env.view(width, 300))
    image = np.vstack([np.hstack(views) for views in rows.values()])
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def measure(name: str, policy: str, episodes: int) -> dict[str, Any]:
    return evaluate(policy, name, episodes, width=8, height=8, cache_dir=False)["tasks"][
        PREFIX + name
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help="default: all")
    parser.add_argument("--images", type=Path, default=Path("docs/images"))
    parser.add_argument("--random-levels", type=int, default=2000)
    parser.add_argument("--path-levels", type=int, default=50)
    args = parser.parse_args()
    args.images.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(args.images / "looks.jpg"), looks_picture()[..., ::-1])
    print("| Task | Steps | Random | DMLab-30 random | Shortest path | DMLab-30 human |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in [task_id(each).removeprefix(PREFIX) for each in args.tasks] or task_files():
        short = name.removesuffix("-v0")
        cv2.imwrite(str(args.images / f"{short}.jpg"), task_picture(name)[..., ::-1])
        random = "{mean:.2f} ± {error:.2f}".format(**measure(name, "random", args.random_levels))
        path = "{mean:.1f} ± {error:.1f}".format(**measure(name, "shortest-path", args.path_levels))
        their_random, human = PUBLISHED.get(short, ("", ""))
        steps = built_in(name).steps
        print(
            f"| `{short}` | {steps:,} | {random} | {their_random} | {path} | {human} |", flush=True
        )


if __name__ == "__main__":
    main()
