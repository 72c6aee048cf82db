"""Check that memory, descriptors and speed stay flat over a long run and many open/close cycles.

Shared machines drift in speed, so whatever is timed takes turns with what it is compared to.
"""

import argparse
import contextlib
import gc
import itertools
import logging
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import psutil

from mazelab.env.vector import MazeVectorEnv

BATCH = 256
POOL = 2000
STEPS_PER_STRETCH = 20
TOLERANCE = 0.05
_FOOTPRINT = "memory, MB", "descriptors"

Figures = dict[str, float]


def footprint() -> Figures:
    gc.collect()
    process = psutil.Process()
    return dict(zip(_FOOTPRINT, (process.memory_info().rss / 1e6, process.num_fds()), strict=True))


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def long_run(options: dict[str, Any], steps: int) -> tuple[Figures, Figures]:
    """The second tenth and the last. Speed is in percent of drawing a batch that never ages."""
    actions = itertools.cycle(np.random.default_rng(0).integers(9, size=(1009, BATCH)))
    envs, twin = (MazeVectorEnv("SparseDoors", BATCH, **options) for _ in range(2))

    def stretch() -> None:
        for _ in range(STEPS_PER_STRETCH):
            envs.step(next(actions))

    def control() -> None:
        twin.reset(options={"reset_mask": np.zeros(BATCH, bool)})

    def tenth() -> Figures:
        stretches = -(-steps // (10 * BATCH * STEPS_PER_STRETCH))
        pairs = [(timed(stretch), timed(control)) for _ in range(stretches)]
        speed = 100 * statistics.median(fixed / work for work, fixed in pairs)
        return footprint() | {"speed against the control": speed}

    with contextlib.closing(envs), contextlib.closing(twin):
        envs.reset(seed=0, options={"elapsed_steps": np.arange(BATCH) * 1800 // BATCH})
        twin.reset(seed=0)
        tenths = [tenth() for _ in range(10)]
    return tenths[1], tenths[-1]


def cycle_seconds(options: dict[str, Any], count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        envs = MazeVectorEnv("SparseDoors", 32, **options | {"num_levels": 8})
        with contextlib.closing(envs):
            envs.reset(seed=0)
            envs.step(np.zeros(envs.num_envs, int))
    return time.perf_counter() - started


def open_and_close(options: dict[str, Any], cycles: int) -> tuple[Figures, Figures]:
    """One process's last tenth takes turns, cycle by cycle, with another's second tenth."""
    tenth, spawn = max(cycles // 10, 1), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as young, ProcessPoolExecutor(1, spawn) as old:

        def run(process: ProcessPoolExecutor, count: int) -> float:
            return process.submit(cycle_seconds, options, count).result()

        run(young, tenth)
        run(old, 2 * tenth)
        early = old.submit(footprint).result()
        run(old, cycles - 3 * tenth)
        seconds = np.array([(run(young, 1), run(old, 1)) for _ in range(tenth)])
        late = old.submit(footprint).result()
    rate, ratio = 1 / np.median(seconds[:, 0]), np.median(seconds[:, 0] / seconds[:, 1])
    return early | {"cycles a second": rate}, late | {"cycles a second": rate * ratio}


def report(title: str, early: Figures, late: Figures, speed_tolerance: float) -> bool:
    """Print a row for each figure, and return whether all are flat."""
    changes = {name: late[name] / early[name] - 1 for name in early}
    for name, change in changes.items():
        row = f"| {title} | {name} | {early[name]:.1f} | {late[name]:.1f} | {change:+.1%} |"
        print(row, flush=True)
    return all(
        abs(change) <= (TOLERANCE if name in _FOOTPRINT else speed_tolerance)
        for name, change in changes.items()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renderers", nargs="+", choices=("cpu", "egl"), default=["cpu", "egl"])
    parser.add_argument("--steps", type=int, default=50_000_000, help="0 skips the long run")
    parser.add_argument("--cycles", type=int, default=500)
    parser.add_argument("--size", type=int, default=84, help="the frame's side")
    parser.add_argument("--speed-tolerance", type=float, default=TOLERANCE)
    args = parser.parse_args()
    logging.getLogger("mazelab").setLevel(logging.ERROR)
    print("| Run | Figure | Second tenth | Last tenth | Change |\n|---|---|---:|---:|---:|")
    is_flat = True
    with tempfile.TemporaryDirectory() as folder:
        shared = {"width": args.size, "height": args.size, "cache_dir": folder, "num_levels": POOL}
        # A cache that filled during the run would speed it up, and could hide a slow-down.
        filler = MazeVectorEnv("SparseDoors", POOL, **shared, observations=("pose",))
        with contextlib.closing(filler):
            filler.reset(options={"level": range(POOL)})
        for name in args.renderers:
            options = shared | {"renderer": name}
            runs = [(f"{args.steps:,} steps", long_run, args.steps)] if args.steps else []
            for title, run, count in (
                *runs,
                (f"{args.cycles} cycles", open_and_close, args.cycles),
            ):
                is_flat &= report(f"{name}, {title}", *run(options, count), args.speed_tolerance)
    return int(not is_flat)


if __name__ == "__main__":
    sys.exit(main())
