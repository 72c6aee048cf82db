"""Time pairs of cases in short turns on the same cores, so that drift cancels. Linux only."""

import argparse
import contextlib
import importlib.util
import json
import os
import platform
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmark_plan import COMPARISONS, Case
from mazelab.support.processes import processor_name

_PACKAGES = "mazelab", "numba", "numpy", "gymnasium", "vizdoom", "miniworld"
_VARIABLES = {
    "avx2": {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2"},
    "memory_maze": {"MUJOCO_GL": "osmesa"},
}


class Result(NamedTuple):
    section: str
    case: str
    against: str
    rates: list[tuple[float, float]]  # of each, in each round


class Hosts(contextlib.ExitStack):
    """Processes that keep their cases between turns."""

    def __init__(self, pythons: dict[str, str | None], folder: str, counts_cpu: bool) -> None:
        super().__init__()
        self._pythons, self._folder, self._counts_cpu = pythons, folder, counts_cpu
        self._running: dict[str, subprocess.Popen[str]] = {}
        self._cores = sorted(os.sched_getaffinity(0))

    def can_run(self, case: Case) -> bool:
        return bool(self._pythons.get(case.host, sys.executable)) and case.cores <= len(self._cores)

    def rate(self, case: Case, seconds: float) -> float:
        if case.host not in self._running:
            python = self._pythons.get(case.host) or sys.executable
            process = subprocess.Popen(
                [os.path.abspath(python), Path(__file__).resolve().with_name("benchmark_host.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=self._folder,
                env=os.environ | _VARIABLES.get(case.host, {}),
            )
            self._running[case.host] = self.enter_context(process)
        host = self._running[case.host]
        assert host.stdin and host.stdout
        order = case.name, case.function, case.options, self._cores[: case.cores], seconds
        print(
            json.dumps([*order, self._counts_cpu and not case.rounds]), file=host.stdin, flush=True
        )
        return float(host.stdout.readline() or sys.exit(f"{case.name} failed."))


def tables(results: list[Result]) -> str:
    lines, section = [], None
    for result in results:
        if result.section != section:
            section = result.section
            lines += ["", f"## {section}", ""]
            lines += ["| Case | A second | Against | A second | Ratio | Quartiles |"]
            lines += ["|---|---:|---|---:|---:|---:|"]
        rates = np.array(result.rates)
        ours, theirs = map(_rounded, np.median(rates, axis=0))
        low, ratio, high = map(_rounded, np.percentile(rates[:, 0] / rates[:, 1], (25, 50, 75)))
        cells = result.case, ours, result.against, theirs, f"**{ratio}**", f"{low}–{high}"
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines[1:])


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("benchmark"), help="for peers.json")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.1, help="of each turn")
    parser.add_argument("--only", nargs="+", default=[""], help="rows that hold one of these words")
    parser.add_argument("--baseline", metavar="PYTHON", help="one with another version of MazeLab")
    parser.add_argument("--memory-maze", metavar="PYTHON", help="one with memory-maze")
    parser.add_argument("--envpool", metavar="PYTHON", help="one with envpool")
    parser.add_argument("--jaxenstein", metavar="PYTHON", help="one with JAXenstein")
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="for a busy machine; it adds up threads, and leaves out a case's other processes",
    )
    parser.add_argument("--workdir", type=Path, help="keeps levels and recorded actions for reuse")
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    pythons = {n: getattr(args, n) for n in ("baseline", "memory_maze", "envpool", "jaxenstein")}
    pythons |= {
        name: None for name in ("vizdoom", "miniworld") if not importlib.util.find_spec(name)
    }
    if platform.machine() != "x86_64":
        pythons["avx2"] = None
    for folder in filter(None, (args.output, args.workdir)):
        folder.mkdir(parents=True, exist_ok=True)

    with (
        tempfile.TemporaryDirectory() as spare,
        Hosts(pythons, args.workdir or spare, args.cpu_time) as hosts,
    ):
        plan = []
        for section, pairs in COMPARISONS.items():
            for pair in pairs:
                result = Result(section, pair[0].name, pair[1].name, [])
                if not any(word.lower() in " ".join(result[:3]).lower() for word in args.only):
                    continue
                if all(map(hosts.can_run, pair)):
                    plan.append((pair, result))
                else:
                    print(f"Cannot run here: {result.case} / {result.against}", file=sys.stderr)
        if not plan:
            sys.exit("There is nothing to compare.")
        for number in range(args.rounds):
            order = -1 if number % 2 else 1
            for pair, result in plan:
                if number < (pair[0].rounds or args.rounds):
                    rates = [round(hosts.rate(case, args.seconds), 3) for case in pair[::order]]
                    result.rates.append((rates[::order][0], rates[::order][1]))
            print(f"Round {number + 1} of {args.rounds}", file=sys.stderr)

    results = [result for _, result in plan]
    record = {
        "format": 2,
        "processor": processor_name(),
        "python": platform.python_version(),
        "versions": {p: metadata.version(p) for p in _PACKAGES if importlib.util.find_spec(p)},
        "results": [result._asdict() for result in results],
    }
    (args.output / "peers.json").write_text(json.dumps(record) + "\n")
    print(tables(results))


if __name__ == "__main__":
    main()
