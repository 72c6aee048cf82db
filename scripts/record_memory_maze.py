"""Record episodes of the original Memory Maze, for compare_memory_maze.py.

Run it with a Python that has `memory-maze` installed. It does not use MazeLab.
"""

import argparse
import json
from typing import Any

import numpy as np

# In the order of MazeLab's wall themes, from 1.
WALLS = ("blue", "cerise", "green", "green_bright", "purple", "red", "red_bright", "yellow")
KEYS = ("image", "agent_pos", "agent_dir", "target_color")


def choose_action(observation: Any, rng: np.random.Generator) -> int:
    """Follow the shortest path to the cued target, but act at random a fifth of the time."""
    from memory_maze.oracle import breadth_first_search

    if rng.random() < 0.2:
        return int(rng.integers(6))
    here, target = (tuple(observation[key].astype(int)) for key in ("agent_pos", "target_pos"))
    path = breadth_first_search(observation["maze_layout"], here, target)
    way = np.add(path[min(1, len(path) - 1)], 0.5) - observation["agent_pos"]
    angle = np.angle(complex(*way) / complex(*observation["agent_dir"]), deg=True)
    return 1 if abs(angle) < 15 else (4 if abs(angle) < 45 else 2) + int(angle < 0)


def record_episode(env: Any, steps: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    observations, actions, rewards = [env.reset().observation], [], []
    for _ in range(steps):
        actions.append(choose_action(observations[-1], rng))
        step = env.step(actions[-1])
        observations.append(step.observation)
        rewards.append(step.reward)
    arena = env.task._maze_arena
    themes = {mark: 1 + WALLS.index(t.name) for mark, t in arena._current_wall_texture.items()}
    walls = [[themes.get(mark, 0) for mark in row] for row in arena.maze.entity_layer]
    return {key: np.array([each[key] for each in observations]) for key in KEYS} | {
        "action": np.array(actions),
        "reward": np.array(rewards),
        "targets_pos": observations[0]["targets_pos"],
        "walls": np.array(walls)[::-1],
        "rooms": np.array(arena.maze.variations_layer != ".")[::-1],
    }


def main() -> None:
    from memory_maze import tasks

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="an .npz file")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keywords", default="{}", help='such as {"good_visibility": true}')
    args = parser.parse_args()
    keywords = json.loads(args.keywords)
    env = tasks.memory_maze_9x9(global_observables=True, seed=args.seed, **keywords)
    rng = np.random.default_rng(args.seed)
    episodes = [record_episode(env, args.steps, rng) for _ in range(args.episodes)]
    arrays: Any = {key: np.array([each[key] for each in episodes]) for key in episodes[0]}
    np.savez_compressed(args.out, keywords=args.keywords, **arrays)


if __name__ == "__main__":
    main()
