"""How speed and memory change with batch size, frame size, maze size and the cache's size."""

import argparse
import contextlib
import logging
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mazelab.bench.measure import reset_seconds, staggered_rate, vector_rate
from mazelab.env.options import read_options
from mazelab.env.vector import MazeVectorEnv
from mazelab.level.store.database import Database
from mazelab.level.store.pregenerate import fill
from mazelab.support.processes import available_cores

BASE = {
    "name": "SparseDoors",
    "num_envs": 256,
    "num_threads": 1,
    "renderer": "cpu",
    "num_levels": 1000,
}


def batch_costs(arguments: dict[str, Any]) -> tuple[float, float]:
    """Milliseconds to make, reset and step a batch, and the megabytes that it then holds."""
    vector_rate(arguments | {"num_envs": 1}, 0.01)
    before, started = psutil.Process().memory_info().rss, time.perf_counter()
    with contextlib.closing(MazeVectorEnv(**arguments)) as envs:
        held = envs.reset(seed=0), envs.step(envs.action_space.sample())
        costs = (
            1000 * (time.perf_counter() - started),
            (psutil.Process().memory_info().rss - before) / 1e6,
        )
        del held
    return costs


def reset_costs(folder: Path, count: int) -> tuple[float, float]:
    seconds = reset_seconds({"name": "SparseDoors", "cache_dir": folder, "num_levels": count}, 5000)
    return 1e6 * seconds, psutil.Process().memory_info().rss / 1e6


def alone(function: Callable[..., tuple[float, float]], *arguments: Any) -> tuple[float, float]:
    """In a new process, so that memory freed by earlier rows does not hide this one's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def across(title: str, columns: dict[str, dict[str, Any]], steps: int, rounds: int) -> None:
    """Columns take turns, and take as many steps each: a view's cost changes along an episode."""
    samples = [
        [staggered_rate(arguments, steps, episode_steps=None) for arguments in columns.values()]
        for _ in range(rounds)
    ]
    rates = [f"{rate:,.0f}" for rate in np.median(samples, axis=0)]
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    print(f"| Steps/s | {' | '.join(rates)} |", flush=True)


def maze_of_side(side: int, folder: Path) -> dict[str, Any]:
    task = folder / f"{side}.toml"
    level = f"width = {side}\nheight = {side}\nmax_rooms = {side * side // 32}\ndoors = true"
    task.write_text(f"[level]\n{level}\n[rules]\nredraw_doors = true\n")
    return {"name": "Custom", "task": task, "num_levels": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40, help="per env, in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--levels", type=int, default=100_000, help="in the larger cache")
    args = parser.parse_args()
    logging.getLogger("mazelab").setLevel(logging.ERROR)
    source = read_options("SparseDoors", {}).level_source()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(
            "| Cached levels | To compile | On disk | A reset | Process memory |\n|" + "---:|" * 5
        )
        spent = 0.0
        for count in (args.levels // 10, args.levels):
            with contextlib.closing(Database(folder)) as database:
                started = time.perf_counter()
                fill(database, source, count, available_cores())
                spent, size = spent + time.perf_counter() - started, database.size()
            reset, memory = alone(reset_costs, folder, count)
            print(
                f"| {count:,} | {spent:.1f} s | {size / 1e6:.0f} MB",
                f"| {reset:.0f} µs | {memory:.0f} MB |",
            )

        base = BASE | {"cache_dir": folder}
        print("\n| Envs | Make, reset and step | Memory |\n|---:|---:|---:|")
        for count in (400, 4000):
            milliseconds, memory = alone(batch_costs, base | {"num_envs": count})
            print(f"| {count:,} | {milliseconds:.0f} ms | {memory:.0f} MB |")

        sizes = (32, 24), (64, 64), (84, 84), (160, 120), (320, 240), (640, 480)
        tables = {
            "Envs": {f"{n:,}": base | {"num_envs": n} for n in (1, 16, 64, 400, 4000)},
            "Frame": {
                f"{w}×{h}": base | {"num_envs": 64, "width": w, "height": h} for w, h in sizes
            },
            "Maze": {f"{n}×{n}": base | maze_of_side(n, folder) for n in (11, 17, 65, 255)},
        }
        for title, columns in tables.items():
            across(title, columns, args.steps, args.rounds)


if __name__ == "__main__":
    main()
