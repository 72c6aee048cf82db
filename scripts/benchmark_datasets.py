"""Time making an episode against reading it from a compressed NPZ file, on one core."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mazelab.data import Episodes, wall_score
from mazelab.support.processes import processor_name

CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "Memory9x9": ("Memory9x9", {}),
    'Memory9x9, `look="default"`': ("Memory9x9", {"look": "default"}),
    "Memory15x15": ("Memory15x15", {}),
    "Teco": ("Teco", {}),
    "Memory9x9, with `depth` and `seen`": ("Memory9x9", {"observations": ("depth", "seen")}),
}


def cpu_ms(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    started = time.process_time()
    function(*arguments, **keywords)
    return 1000 * (time.process_time() - started)


def read(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as file:
        return dict(file)


def compare(episodes: Episodes, folder: Path) -> str:
    """Each episode is made from nothing, level included, and then read from the page cache."""
    paths = [folder / f"{index}.npz" for index in range(len(episodes))]
    writing = [cpu_ms(np.savez_compressed, path, **episodes[i]) for i, path in enumerate(paths)]
    pairs = [
        (cpu_ms(episodes.__getitem__, index), cpu_ms(read, path))
        for _ in range(3)
        for index, path in enumerate(paths)
    ]
    making, reading = map(statistics.mean, zip(*pairs, strict=True))
    size = statistics.mean(path.stat().st_size for path in paths) / 1e6
    return (
        f"{making:.1f} | {reading:.1f} | {reading / making:.1f}× | "
        f"{statistics.mean(writing):.0f} | {size:.1f}"
    )


def survey(count: int) -> None:
    """Watch memory over this many episodes, and score the walker and a constant predictor."""
    held_out = Episodes("Memory9x9", max(count // 10, 1), split="test", steps=1)
    tested = [episode["maze_layout"] for episode in held_out]
    plans, process = {layouts[0].tobytes() for layouts in tested}, psutil.Process()
    floor, rewards, shared = np.zeros((9, 9)), 0.0, 0
    for number, episode in enumerate(Episodes("Memory9x9", count), start=1):
        floor += episode["maze_layout"][0]
        rewards += episode["reward"].sum()
        shared += episode["maze_layout"][0].tobytes() in plans
        if number % len(held_out) == 0:
            print(f"{number:,} episodes: {process.memory_info().rss / 1e6:.1f} MB", flush=True)
    print(f"The walker earns {rewards / count:.2f} rewards an episode.")
    print(f"A constant predictor gets {wall_score(floor / count, tested):.1f}% of walls right.")
    print(f"{shared} episodes have the floor plan of one of {len(held_out):,} test episodes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=8, help="of each case")
    parser.add_argument("--survey", type=int, metavar="N", help="instead, survey N episodes")
    args = parser.parse_args()
    if args.survey:
        return survey(args.survey)
    print(f"{processor_name()}; milliseconds of CPU time for an episode\n")
    print("| Episodes | Make | Read | Making is faster by | Compress | File, MB |")
    print("|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for label, (task, options) in CASES.items():
            row = compare(Episodes(task, args.episodes, **options), Path(folder))
            print(f"| {label} | {row} |", flush=True)
    return None


if __name__ == "__main__":
    main()
