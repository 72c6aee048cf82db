"""Score an agent, unchanged, in the engine that its task comes from.

    python scripts/transfer.py memory-maze memory-maze -o out.json   # needs `memory_maze`
    python scripts/transfer.py dmlab map-lab -o out.json             # needs `deepmind_lab`

The engine's frames are shrunk to the agent's size, and nothing else is done to them. Episode i has
seed i. The output is written after every episode, and a second call goes on from it.
"""

import argparse
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

import mazelab_agents
from mazelab.support import atomic_write

LEVEL = "contributed/dmlab30/explore_obstructed_goals_large"

Act = Callable[[np.ndarray, float], int]  # from a frame and the reward that came with it


def play_memory_maze(act: Act, table: np.ndarray, seed: int, cache: Path) -> Iterator[float]:
    """An episode's rewards in the 9×9 maze."""
    from memory_maze import tasks

    env = tasks.memory_maze_9x9(seed=seed)
    step = env.reset()
    while not step.last():
        step = env.step(act(step.observation["image"], step.reward or 0.0))
        yield step.reward
    env.close()


def play_dmlab(act: Act, table: np.ndarray, seed: int, cache: Path) -> Iterator[float]:
    """An episode's rewards in SparseDoors' original, with DMLab-30's frames, which show the HUD."""
    import deepmind_lab

    settings = {"width": "96", "height": "72"}
    lab = deepmind_lab.Lab(LEVEL, ["RGB_INTERLEAVED"], settings, level_cache=LevelCache(cache))
    lab.reset(seed=seed)
    reward = 0.0
    while lab.is_running():
        action = act(lab.observations()["RGB_INTERLEAVED"], reward)
        yield (reward := lab.step(table[action].astype(np.intc), num_steps=4))
    lab.close()


class LevelCache:
    """DeepMind Lab takes half a minute to compile and light a maze."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def fetch(self, key: str, path: str) -> bool:
        cached = self._folder / f"{key}.pk3"
        return cached.exists() and bool(shutil.copyfile(cached, path))

    def write(self, key: str, path: str) -> None:
        with atomic_write(self._folder / f"{key}.pk3") as draft:
            shutil.copyfile(path, draft)


ENGINES = {"memory-maze": play_memory_maze, "dmlab": play_dmlab}


def score_episode(engine: str, run: str, seed: int, cache: Path) -> float:
    agent = mazelab_agents.load(run, seed=seed)
    size = agent.env_options["width"], agent.env_options["height"]

    def act(frame: np.ndarray, reward: float) -> int:
        small = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        return int(agent.act(small[None], [reward], [False])[0])  # A new agent starts afresh.

    return float(sum(ENGINES[engine](act, agent.action_table, seed, cache)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("agent", help="a bundled agent's name, or a run's folder")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--level-cache", type=Path, default=Path("dmlab-levels"))
    args = parser.parse_args()

    record = {"engine": args.engine, "agent": args.agent, "first_seed": args.first_seed}
    saved = json.loads(args.output.read_bytes()) if args.output.exists() else record
    if not record.items() <= saved.items():
        parser.error(f"{args.output} holds another agent's or engine's scores.")
    scores = saved.get("scores", [])
    for seed in range(args.first_seed + len(scores), args.first_seed + args.episodes):
        scores.append(score_episode(args.engine, args.agent, seed, args.level_cache))
        print(f"Seed {seed}: {scores[-1]:g}", flush=True)
        with atomic_write(args.output) as draft:
            draft.write_text(json.dumps(record | {"scores": scores}) + "\n", encoding="utf-8")
    error = np.std(scores, ddof=1) / np.sqrt(len(scores))
    print(f"{np.mean(scores):.1f} ± {error:.1f} over {len(scores)} episodes")


if __name__ == "__main__":
    main()
