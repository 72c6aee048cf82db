"""Compare MazeLab with episodes of the original Memory Maze that record_memory_maze.py saved.

It rebuilds each maze, draws it from each recorded pose, and replays the recorded actions.
"""

import argparse
import json
import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from mazelab.level import layout
from mazelab.level.plan import CELL
from mazelab.memory_maze.environment import MemoryMazeEnv

Episode = Mapping[str, np.ndarray]
_COLOURS = np.eye(3)  # The targets are red, green and blue.
_LARGE_ERROR = 32  # out of 255


def rebuild(env: Any, episode: Episode) -> None:
    """Give an env the episode's walls, floors and targets."""
    env.reset(seed=0)
    simulation, walls = env._batch.simulation, episode["walls"]
    layout.sections(simulation.level(0))[0][:] = np.where(
        walls > 0,
        layout.WALL | layout.OWN_THEME | walls << layout.WALL_SHIFT,
        episode["rooms"] << layout.FLOOR_SHIFT,
    )
    targets = simulation.world.entities[0, : len(episode["targets_pos"])]
    targets["x"], targets["y"] = (episode["targets_pos"][targets["kind"]].T + 1) * CELL


def place(env: Any, episode: Episode, step: int) -> np.ndarray:
    """Put the agent at a recorded pose, and return its frame."""
    x, y = episode["agent_pos"][step] + 1
    env.set_pose(x // 1 + 0.5, y // 1 + 0.5, math.atan2(*episode["agent_dir"][step, ::-1]))
    # `set_pose` would refuse where the original's ball has sunk a little way into a wall.
    agent = env._batch.simulation.world.agents[0]
    agent["x"], agent["y"] = x * CELL, y * CELL
    agent["target"] = np.linalg.norm(_COLOURS - episode["target_color"][step], axis=1).argmin()
    return env.render()


def draw(env: Any, episode: Episode) -> np.ndarray:
    rebuild(env, episode)
    return np.array([place(env, episode, step) for step in range(len(episode["agent_pos"]))])


def describe_frames(ours: np.ndarray, theirs: np.ndarray) -> str:
    """The border is left out, since it names a target that MazeLab drew at random."""
    side = math.isqrt(4 * (ours.shape[1] // 64))
    ours, theirs = (each[:, side:-side, side:-side].astype(np.float32) for each in (ours, theirs))
    error = np.abs(ours - theirs)
    contrast = [np.abs(np.diff(each, axis=2)).mean() for each in (ours, theirs)]
    return (
        f"mean error {error.mean():.2f} of 255, bias {(ours - theirs).mean():+.2f}, "
        f"PSNR {10 * np.log10(255**2 / (error**2).mean()):.1f} dB, "
        f"{(error.max(axis=3) > _LARGE_ERROR).mean():.1%} of pixels off by over {_LARGE_ERROR}, "
        f"contrast between neighbours {contrast[0] / contrast[1]:.2f} of the original's"
    )


def describe_motion(env: Any, episodes: list[Episode], steps: int) -> str:
    misses = []
    for episode in episodes:
        rebuild(env, episode)
        place(env, episode, 0)
        info = [env.step(action)[4] for action in episode["action"][:steps]][-1]
        turn = complex(*episode["agent_dir"][steps]) / np.exp(1j * info["yaw"])
        distance = math.dist(info["position"], episode["agent_pos"][steps] + 1)
        misses.append((distance, abs(np.angle(turn, deg=True))))
    distance, angle = np.median(misses, axis=0)
    return f"After {steps} actions, the median miss is {distance:.3f} cells and {angle:.1f}°."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    parser.add_argument("--picture", help="save some frames here, the original's in the top row")
    args = parser.parse_args()
    arrays = dict(np.load(args.recording))
    keywords = json.loads(str(arrays.pop("keywords")))
    episodes: list[Episode] = [
        {key: array[k] for key, array in arrays.items()} for k in range(len(arrays["image"]))
    ]
    drop_in = MemoryMazeEnv("9x9", image_only_obs=True, render_mode="rgb_array", **keywords)
    envs = {"memory-maze": drop_in.maze}
    if not keywords:
        envs["default"] = gym.make("MazeLab-Memory9x9-v0", render_mode="rgb_array")  # type: ignore

    rows = [np.concatenate(arrays["image"])]
    print(f"{len(rows[0]):,} frames of {len(episodes)} mazes")
    for look, env in envs.items():
        rows.append(np.concatenate([draw(env, episode) for episode in episodes]))
        print(f"{look}: {describe_frames(rows[-1], rows[0])}")
    for seconds in (2, 5):
        print(describe_motion(drop_in.maze, episodes, seconds * keywords.get("control_freq", 4)))
    if args.picture:
        shown = np.linspace(0, len(rows[0]) - 1, 10).astype(int)
        Image.fromarray(np.vstack([np.hstack(row[shown]) for row in rows])).save(args.picture)


if __name__ == "__main__":
    main()
