"""Check that memory, descriptors and speed stay flat over a long run and many open/close cycles.

Shared machines drift in speed, so each stretch of work alternates with a fixed control task,
and speed is judged relative to that.
"""

import argparse
import contextlib
import gc
import itertools
import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil

from mazelab.env.vector import MazeVectorEnv

BATCH = 256
POOL = 2000
STEPS_PER_STRETCH = 20
TOLERANCE = 0.05


def soak(
    title: str, work: Callable[[], object], control: Callable[[], object], repeats: int
) -> bool:
    """Do `work` this many times, and compare the last tenth with the second."""
    process, tenths = psutil.Process(), []
    for _ in range(10):
        seconds = np.array([(timed(work), timed(control)) for _ in range(max(repeats // 10, 1))])
        gc.collect()
        tenths.append(
            {
                "memory, MB": process.memory_info().rss / 1e6,
                "descriptors": process.num_fds(),
                "speed against the control": 100 * statistics.median(seconds[:, 1] / seconds[:, 0]),
            }
        )
    is_flat = True
    for name, early in tenths[1].items():
        change = tenths[-1][name] / early - 1
        is_flat &= abs(change) <= TOLERANCE
        print(
            f"| {title} | {name} | {early:.1f} | {tenths[-1][name]:.1f} | {change:+.1%} |",
            flush=True,
        )
    return is_flat


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def soak_renderer(options: dict[str, Any], steps: int, cycles: int) -> bool:
    actions = itertools.cycle(np.random.default_rng(0).integers(9, size=(1009, BATCH)))
    envs, twin = (MazeVectorEnv("SparseDoors", BATCH, **options) for _ in range(2))
    envs.reset(seed=0, options={"elapsed_steps": np.arange(BATCH) * 1800 // BATCH})
    twin.reset(seed=0)

    def stretch() -> None:
        for _ in range(STEPS_PER_STRETCH):
            envs.step(next(actions))

    def control() -> None:
        """Draw a batch that never ages: the same work on the same hardware."""
        twin.reset(options={"reset_mask": np.zeros(BATCH, bool)})

    def cycle() -> None:
        with contextlib.closing(
            MazeVectorEnv("SparseDoors", 32, **options | {"num_levels": 8})
        ) as brief:
            brief.reset(seed=0)
            brief.step(next(actions)[:32])

    name, repeats = options["renderer"], -(-steps // (BATCH * STEPS_PER_STRETCH * 10)) * 10
    with contextlib.closing(envs), contextlib.closing(twin):
        long_run = soak(f"{name}, {steps:,} steps", stretch, control, repeats)
        return soak(f"{name}, {cycles} cycles", cycle, control, cycles) and long_run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renderers", nargs="+", choices=("cpu", "egl"), default=["cpu", "egl"])
    parser.add_argument("--steps", type=int, default=50_000_000)
    parser.add_argument("--cycles", type=int, default=500)
    parser.add_argument("--size", type=int, default=84, help="the frame's side")
    args = parser.parse_args()
    logging.getLogger("mazelab").setLevel(logging.ERROR)
    print("| Run | Figure | Second tenth | Last tenth | Change |\n|---|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        options = {"width": args.size, "height": args.size, "cache_dir": folder, "num_levels": POOL}
        # A cache that filled during the run would speed it up, and could hide a slow-down.
        MazeVectorEnv("SparseDoors", POOL, **options | {"observations": ("pose",)}).reset(
            options={"level": range(POOL)}
        )
        results = [
            soak_renderer(options | {"renderer": r}, args.steps, args.cycles)
            for r in args.renderers
        ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
