"""MazeLab beside its peers: in turn, in one run, pinned to the same cores. Linux only."""

import argparse
import importlib.util
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from matplotlib.figure import Figure

import benchmark_cases
from benchmark_cases import CASES
from mazelab._common.processes import processor_name
from mazelab.render.egl.devices import egl_devices

Samples = dict[str, list[float]]

PACKAGES = (
    "mazelab",
    "numba",
    "numpy",
    "gymnasium",
    "vizdoom",
    "envpool",
    "miniworld",
    "tensorflow",
    "stable_baselines3",
)
TARGETS = (
    ("MazeLab vector, random", "ViZDoom", 25),
    ("MazeLab vector, moving", "ViZDoom", 25),
    ("MazeLab vector 160×120, random", "ViZDoom", 10),
    ("MazeLab vector 160×120, moving", "ViZDoom", 10),
    ("MazeLab single, random", "ViZDoom", 5),
    ("MazeLab single, moving", "ViZDoom", 5),
    ("MazeLab vector, moving, 2 threads", "MazeLab vector, moving", 1.8),
    ("MazeLab EGL, random, 2 cores", "Miniworld, 2 cores", 10),
    ("MazeLab EGL, moving, 2 cores", "Miniworld, 2 cores", 10),
    ("Start: MazeLab", "Start: Miniworld", 1),
    ("Training: ppo_plus_eco", "Training: Stable-Baselines3 PPO", 80),
)


def measure(name: str, folder: str, seconds: float) -> float:
    cores = sorted(os.sched_getaffinity(0))[: CASES[name].cores]
    command = [sys.executable, benchmark_cases.__file__, name, folder, str(seconds)]
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        cwd=folder,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    if result.returncode:
        sys.exit(f"{name} failed:\n{result.stderr}")
    return float(result.stdout.split()[-1])


def table(samples: Samples) -> str:
    lines = ["| Case | Cores | Median | Range |", "|---|---:|---:|---:|"]
    for name, rates in samples.items():
        is_start = name.startswith("Start")
        values = [1 / rate for rate in rates] if is_start else rates
        form, unit = ("{:.2f}", "s") if is_start else ("{:,.0f}", "steps/s")
        median, low, high = map(form.format, (statistics.median(values), min(values), max(values)))
        lines.append(f"| {name} | {CASES[name].cores} | {median} {unit} | {low}–{high} |")
    lines += ["", "| Speed of | Against | Ratio of medians | Target |", "|---|---|---:|---:|"]
    for ours, theirs, target in TARGETS:
        if ours in samples and theirs in samples:
            ratio = statistics.median(samples[ours]) / statistics.median(samples[theirs])
            lines.append(f"| {ours} | {theirs} | {ratio:.2f} | {target} |")
    return "\n".join(lines) + "\n"


def chart(samples: Samples, path: Path) -> None:
    names = sorted(
        (n for n in samples if ":" not in n), key=lambda n: statistics.median(samples[n])
    )
    medians = [statistics.median(samples[name]) for name in names]
    figure = Figure((8, 1 + 0.3 * len(names)), layout="constrained")
    axes = figure.add_subplot()
    axes.barh(
        names, medians, color=["C0" if "MazeLab" in name else "0.65" for name in names], log=True
    )
    for row, (name, median) in enumerate(zip(names, medians, strict=True)):
        axes.plot([min(samples[name]), max(samples[name])], [row, row], color="black")
        axes.text(1.1 * max(samples[name]), row, f"{median:,.0f}", va="center")
    axes.set(
        xlabel="steps per second (one core unless marked)",
        xlim=(100, 5 * max(medians, default=100)),
    )
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("benchmark"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--training-rounds", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="cases whose names hold one of these"
    )
    args = parser.parse_args()
    chosen = [name for name in CASES if any(word.lower() in name.lower() for word in args.only)]
    samples: Samples = {name: [] for name in chosen if importlib.util.find_spec(CASES[name].needs)}
    if missing := {CASES[name].needs for name in chosen if name not in samples}:
        print(f"Not installed, so left out: {', '.join(sorted(missing))}")

    with tempfile.TemporaryDirectory() as folder:
        measure("MazeLab single, random", folder, 0.01)  # Compiles the kernels.
        for number in range(args.rounds):
            for name, rates in samples.items():
                if number < args.training_rounds or not name.startswith("Training"):
                    rates.append(measure(name, folder, args.seconds))
                    print(f"{number + 1}/{args.rounds} {name}: {rates[-1]:,.1f}", file=sys.stderr)

    samples = {name: [round(rate, 3) for rate in rates] for name, rates in samples.items() if rates}
    facts = {
        "format": 1,
        "processor": processor_name(),
        "gl_renderer": egl_devices()[0].renderer
        if any("EGL" in name for name in samples)
        else None,
        "python": platform.python_version(),
        "versions": {p: metadata.version(p) for p in PACKAGES if importlib.util.find_spec(p)},
        "per_second": samples,
    }
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "peers.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n")
    (args.output / "peers.md").write_text(table(samples))
    chart(samples, args.output / "peers.png")
    print(table(samples))


if __name__ == "__main__":
    main()
