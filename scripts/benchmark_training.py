"""Training speed, and whether a long run keeps it. Keep the machine otherwise idle."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from mazelab_agents.runs.records import read_columns
from mazelab_agents.runs.timing import PHASES

Progress = dict[str, list[float]]

_WARM_UPDATES = 5
_SHOWN_PHASES = "simulation", "inference", "bonus", "learning"
# The steps and the flags of each short run.
_CASES: dict[str, tuple[int, *tuple[str, ...]]] = {
    "`ppo_plus_eco`": (120_000, "--learners=1"),
    "`ppo_plus_eco`, two learners": (240_000, "--learners=2"),
    "`ppo_plus_map`": (160_000, "--learners=1", "--method=ppo_plus_map"),
    "`ppo`, `standard` preset": (33_000, "--learners=1", "--method=ppo", "--preset=standard"),
}


def train(python: str, steps: int, *flags: str) -> Progress:
    command = [python, "-m", "mazelab", "train", "--workdir=.", "--scenario=SparseDoors", *flags]
    with tempfile.TemporaryDirectory() as workdir:
        subprocess.run([*command, f"--num_timesteps={steps}"], cwd=workdir, check=True)
        return read_columns(next(Path(workdir).rglob("progress.csv")))


def speed(rounds: int) -> None:
    """Short runs in turn. Each gives the mean of its updates, once everything is traced."""
    laps: dict[str, list[list[float]]] = {name: [] for name in _CASES}
    for _ in range(rounds):
        for name, (steps, *flags) in _CASES.items():
            progress = train(
                sys.executable, steps, "--eval_episodes=1", "--final_episodes=1", *flags
            )
            wall, *phases = (
                np.mean(progress[f"seconds_{phase}"][_WARM_UPDATES:])
                for phase in ("wall", *_SHOWN_PHASES)
            )
            laps[name].append([progress["total_timesteps"][0] / wall, *np.divide(phases, wall)])
    print(f"| Run | Steps/s | {' | '.join(map(str.capitalize, _SHOWN_PHASES))} |")
    print("|---" + "|---:" * (1 + len(_SHOWN_PHASES)) + "|")
    for name, own in laps.items():
        rate, *shares = np.median(own, axis=0)
        print(f"| {name} | {round(rate, -2):,.0f} | {' | '.join(f'{s:.0%}' for s in shares)} |")


def pace(steps: int) -> bool:
    """Whether a long run keeps its speed and memory, and accounts for its time."""
    progress = train(sys.executable, steps, "--learners=1")

    def last_over_third(column: str) -> float:
        tenths = np.array_split(progress[column], 10)
        return float(np.median(tenths[-1]) / np.median(tenths[2]))

    wall = sum(progress["seconds_wall"])
    print(f"{steps / wall:,.0f} steps/s, at most {max(progress['memory_mb']):,.0f} MB")
    shares = {phase: sum(progress[f"seconds_{phase}"]) / wall for phase in PHASES}
    checks = {
        "Speed, last tenth / third tenth": (last_over_third("fps"), 0.95, 1.05),
        "Memory, last tenth / third tenth": (last_over_third("memory_mb"), 0.95, 1.05),
        "Sum of phases / wall time": (sum(shares.values()), 0.97, 1.03),
        "Evaluation / wall time": (shares["evaluation"], 0, 0.1),
    }
    print("\n| Ratio | Measured | Allowed |\n|---|---:|---:|")
    for name, (value, low, high) in checks.items():
        print(f"| {name} | {value:.3f} | {low}–{high} |")
    return all(low <= value <= high for value, low, high in checks.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000, help="of the long run")
    parser.add_argument("--speed", action="store_true", help="compare short runs instead")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.speed:
        speed(args.rounds)
        return 0
    return int(not pace(args.steps))


if __name__ == "__main__":
    sys.exit(main())
