"""Training speed, as ratios within one run. Keep the machine otherwise idle."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mazelab_agents.runs.launch import Job, run_job
from mazelab_agents.runs.plan import Run, plan_run
from mazelab_agents.runs.records import read_columns
from mazelab_agents.runs.timing import PHASES
from mazelab_agents.team import Team

Progress = dict[str, list[float]]

_WARM_UPDATES = 5
_UPDATE_STEPS = 4096  # of one learner
_PROJECTED = (2, 4, 16, 48)
# The floats in each exchange of an update of `ppo_plus_eco`, and how many there are.
_EXCHANGES = {"policy": (68_122, 16), "R-network": (17_585, 6), "flags and moments": (32, 3)}


def train(python: str, steps: int, *flags: str) -> Progress:
    command = [python, "-m", "mazelab", "train", "--workdir=.", "--scenario=SparseDoors", *flags]
    with tempfile.TemporaryDirectory() as workdir:
        subprocess.run([*command, f"--num_timesteps={steps}"], cwd=workdir, check=True)
        return read_columns(next(Path(workdir).rglob("progress.csv")))


def speed(updates: int, rounds: int, release: str | None) -> None:
    """Short runs in turn. Each gives the mean of its updates, once everything is traced."""
    cases = {"release": (release, 0)} if release else {}
    cases |= {"1 learner": (sys.executable, 1), "2 learners": (sys.executable, 2)}
    laps: dict[str, list[dict[str, float]]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, (python, count) in cases.items():
            flags = ["--eval_episodes=1", "--final_episodes=1", *[f"--learners={count}"][:count]]
            progress = train(python, updates * _UPDATE_STEPS * max(count, 1), *flags)
            parts = {phase: progress[f"seconds_{phase}"] for phase in (*PHASES, "wall")}
            laps[name].append({k: float(np.mean(v[_WARM_UPDATES:])) for k, v in parts.items()})

    shown = "simulation", "inference", "bonus", "learning", "wall"
    print(f"\n| Run | Steps/s | Ratio to the row above | {' | '.join(shown)} (ms) |")
    print("|---" * (3 + len(shown)) + "|")
    above = np.full(rounds, np.nan)
    for name, (_, count) in cases.items():
        rates = np.array([_UPDATE_STEPS * max(count, 1) / lap["wall"] for lap in laps[name]])
        times = [f"{1000 * np.median([lap[k] for lap in laps[name]]):.0f}" for k in shown]
        ratios = " ".join(f"{ratio:.2f}" for ratio in rates / above if np.isfinite(ratio))
        print(f"| {name} | {np.median(rates):,.0f} | {ratios} | {' | '.join(times)} |")
        above = rates
    project(*(float(np.median([lap["wall"] for lap in laps[k]])) for k in list(cases)[-2:]))


def project(alone: float, paired: float) -> None:
    """From the seconds of an update with one learner and with two.

    An Allreduce takes log2(N) rounds, each at most as long as a pair's whole exchange. The rest
    of a pair's loss is waiting for the slower, and the slowest of N lags by √log2(N) times that.
    """
    exchange = exchange_seconds()
    waiting = max(paired - alone - exchange, 0)
    print(
        f"\nAn update: compute {1000 * alone:.0f} ms; a pair's exchanges {1000 * exchange:.1f} ms"
    )
    print(f"and waiting {1000 * waiting:.1f} ms.\n\n| Learners | Projected ratio | Steps/s |")
    print("|---|---|---|")
    for count in _PROJECTED:
        rounds = math.ceil(math.log2(count))
        seconds = alone + exchange * rounds + waiting * math.sqrt(rounds)
        print(
            f"| {count} | {count * alone / seconds:.1f} | {count * _UPDATE_STEPS / seconds:,.0f} |"
        )


def exchange_seconds() -> float:
    def work(run: Run, team: Team) -> None:
        arrays = [np.ones(size, np.float32) for size, n in _EXCHANGES.values() for _ in range(n)]
        seconds = []
        for _ in range(30):
            started = time.perf_counter()
            for array in arrays:
                team.mean(array)
            seconds.append(time.perf_counter() - started)
        np.save(Path(folder, f"{team.rank}.npy"), np.median(seconds))

    with tempfile.TemporaryDirectory() as folder:
        run = plan_run(Path(folder), {"learners": 2})
        run_job(Job(run.folder, lambda team: work(run, team), learners=2))
        return float(np.load(Path(folder, "0.npy")))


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
    parser.add_argument("--release", help="with --speed: the Python of an older installation")
    parser.add_argument("--updates", type=int, default=40, help="of each short run")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.speed:
        speed(args.updates, args.rounds, args.release)
        return 0
    return int(not pace(args.steps))


if __name__ == "__main__":
    sys.exit(main())
