"""Check that a long run keeps its pace."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from mazelab_agents.runs.plan import plan_run
from mazelab_agents.runs.records import read_columns
from mazelab_agents.runs.timing import PHASES
from mazelab_agents.train import complete


def long_run(steps: int) -> dict[str, tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as workdir:
        complete(
            run := plan_run(Path(workdir), {"scenario": "SparseDoors", "num_timesteps": steps})
        )
        progress = read_columns(run.folder.path / "progress.csv")

    def last_over_third(column: str) -> float:
        tenths = np.array_split(progress[column], 10)
        return float(np.median(tenths[-1]) / np.median(tenths[2]))

    wall = sum(progress["seconds_wall"])
    print(f"{steps / wall:,.0f} steps/s, at most {max(progress['memory_mb']):,.0f} MB")
    shares = {phase: sum(progress[f"seconds_{phase}"]) / wall for phase in PHASES}
    print(", ".join(f"{phase} {share:.1%}" for phase, share in shares.items()))
    return {
        "Speed, last tenth / third tenth": (last_over_third("fps"), 0.95, 1.05),
        "Memory, last tenth / third tenth": (last_over_third("memory_mb"), 0.95, 1.05),
        "Sum of phases / wall time": (sum(shares.values()), 0.97, 1.03),
        "Evaluation / wall time": (shares["evaluation"], 0, 0.1),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    args = parser.parse_args()
    checks = long_run(args.steps)
    print("\n| Ratio | Measured | Allowed |\n|---|---:|---:|")
    for name, (value, low, high) in checks.items():
        print(f"| {name} | {value:.3f} | {low}–{high} |")
    return int(not all(low <= value <= high for value, low, high in checks.values()))


if __name__ == "__main__":
    sys.exit(main())
