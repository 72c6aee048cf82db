"""Redraw the pictures of docs/tasks.md and docs/looks.md, and print the reference scores."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from mazelab import SEGMENTATION_CLASSES, MazeEnv, evaluate, task_id
from mazelab.catalog import PREFIX, task_files
from mazelab.evaluation import HUMANS
from mazelab.render.looks.choice import LOOK_NAMES, MEMORY_MAZE
from mazelab.task.load import built_in

_OBJECT_CLASSES = range(SEGMENTATION_CLASSES.index("goal"), SEGMENTATION_CLASSES.index("ceiling"))


def at_first_object(name: str) -> Any:
    """An env at the first moment that an object is in plain sight."""
    env: Any = gym.make(PREFIX + name, observations=("segmentation",), cache_dir=False)
    seen, _ = env.reset(seed=sum(name.encode()))
    while not 0.012 < np.isin(seen["segmentation"], _OBJECT_CLASSES).mean() < 0.05:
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
    parser.add_argument("--random-levels", type=int, default=1000)
    parser.add_argument("--path-levels", type=int, default=50)
    args = parser.parse_args()
    args.images.mkdir(parents=True, exist_ok=True)
    page = (Path(__file__).parents[1] / "docs/tasks.md").read_text(encoding="utf-8")
    cv2.imwrite(str(args.images / "looks.jpg"), looks_picture()[..., ::-1])
    print("| Task | Steps | Random | Published random | Shortest path | Published human |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in [task_id(each).removeprefix(PREFIX) for each in args.tasks] or task_files():
        short = name.removesuffix("-v0")
        if f"images/{short}.jpg" in page:
            cv2.imwrite(str(args.images / f"{short}.jpg"), task_picture(name)[..., ::-1])
        random = "{mean:.2f} ± {error:.2f}".format(**measure(name, "random", args.random_levels))
        path = "{mean:.1f} ± {error:.1f}".format(**measure(name, "shortest-path", args.path_levels))
        theirs = HUMANS.get(PREFIX + name, {})
        their_random, human = theirs.get("zero") or "", theirs.get("score", "")
        steps = built_in(name).steps
        print(
            f"| `{short}` | {steps:,} | {random} | {their_random} | {path} | {human} |", flush=True
        )


if __name__ == "__main__":
    main()
