"""Time pairs of cases in short turns on the same cores, so that drift cancels. Linux only."""

import argparse
import contextlib
import importlib.util
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmark_plan import COMPARISONS, WAYS, Case
from mazelab.support.processes import processor_name

_PACKAGES = "mazelab", "numba", "numpy", "gymnasium"
_PEERS = "vizdoom", "envpool", "jaxenstein", "memory_maze"
_WAYS, _BASELINE = "Ways to step", "Beside another version"
_VARIABLES = {
    "avx2": {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2"},
    "memory_maze": {"MUJOCO_GL": "egl"},
    "jaxenstein": {"JAX_PLATFORMS": "cpu"},
}


class Result(NamedTuple):
    section: str
    case: str
    against: str
    rates: list[list[float]]  # of each, in each round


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
        order = case.function, case.options, self._cores[: case.cores], seconds
        counts_cpu = self._counts_cpu and not case.rounds and case.host not in _PEERS
        print(json.dumps([*order, counts_cpu]), file=host.stdin, flush=True)
        return float(host.stdout.readline() or sys.exit(f"{case.name} failed."))


def tables(results: list[Result]) -> str:
    """Markdown. The ways to step have a table of their own, which needs no other version."""
    ways = [result for result in results if result.section == _WAYS]
    lines = [f"## {_WAYS}", "", "| Case | A second | Each |", "|---|---:|---:|"] if ways else []
    for result in ways:
        rate = np.median(result.rates, axis=0)[0]
        each = f"{_rounded(1e6 / rate)} µs" if rate > 100 else f"{_rounded(1 / rate)} s"
        lines.append(f"| {result.case} | {_rounded(rate) if rate > 100 else ''} | {each} |")

    pairs = [result for result in results if result.against]
    for section, rows in itertools.groupby(pairs, lambda result: result.section):
        lines += ["", f"## {_BASELINE if section == _WAYS else section}", ""]
        lines += ["| Case | A second | Against | A second | Ratio | Quartiles |"]
        lines += ["|---|---:|---|---:|---:|---:|"]
        for result in rows:
            rates = np.array(result.rates)
            ours, theirs = map(_rounded, np.median(rates, axis=0))
            ratios = np.percentile(rates[:, 0] / rates[:, 1], (25, 50, 75))
            low, ratio, high = map(_rounded, ratios)
            cells = result.case, ours, result.against, theirs, f"**{ratio}**", f"{low}–{high}"
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines).lstrip()


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("benchmark"), help="for peers.json")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.1, help="of each turn")
    parser.add_argument("--only", nargs="+", default=[""], help="rows that hold one of these words")
    parser.add_argument("--baseline", metavar="PYTHON", help="one with another version of MazeLab")
    for peer in _PEERS:
        flag = f"--{peer.replace('_', '-')}"
        parser.add_argument(flag, metavar="PYTHON", help="one with that peer, if this one lacks it")
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="for a busy machine; it adds up threads, and leaves out a case's other processes",
    )
    parser.add_argument("--workdir", type=Path, help="keeps levels and recorded actions for reuse")
    return parser.parse_args()


def _list_rows(has_baseline: bool) -> Iterator[tuple[str, tuple[Case, ...]]]:
    for case in WAYS:
        theirs = case._replace(name="The baseline", host="baseline")
        yield _WAYS, (case, theirs) if has_baseline else (case,)
    for section, pairs in COMPARISONS.items():
        for pair in pairs:
            yield section, pair


def main() -> None:
    args = _arguments()
    pythons = {name: getattr(args, name) for name in ("baseline", *_PEERS)}
    pythons |= {p: sys.executable for p in _PEERS if not pythons[p] and importlib.util.find_spec(p)}
    if platform.machine() != "x86_64":
        pythons["avx2"] = None
    for folder in filter(None, (args.output, args.workdir)):
        folder.mkdir(parents=True, exist_ok=True)

    with (
        tempfile.TemporaryDirectory() as spare,
        Hosts(pythons, args.workdir or spare, args.cpu_time) as hosts,
    ):
        plan = []
        for section, cases in _list_rows(bool(args.baseline)):
            result = Result(section, cases[0].name, "".join(each.name for each in cases[1:]), [])
            if not any(word.lower() in " ".join(result[:3]).lower() for word in args.only):
                continue
            if all(map(hosts.can_run, cases)):
                plan.append((cases, result))
            else:
                print(f"Cannot run here: {result.case} / {result.against}", file=sys.stderr)
        if not plan:
            sys.exit("There is nothing to compare.")
        for number in range(args.rounds):
            order = -1 if number % 2 else 1
            for cases, result in plan:
                if number < (cases[0].rounds or args.rounds):
                    rates = [round(hosts.rate(case, args.seconds), 4) for case in cases[::order]]
                    result.rates.append(rates[::order])
            print(f"Round {number + 1} of {args.rounds}", file=sys.stderr)

    results = [result for _, result in plan]
    record = {
        "format": 3,
        "processor": processor_name(),
        "python": platform.python_version(),
        "versions": {p: metadata.version(p) for p in _PACKAGES if importlib.util.find_spec(p)},
        "results": [result._asdict() for result in results],
    }
    (args.output / "peers.json").write_text(json.dumps(record) + "\n")
    print(tables(results))


if __name__ == "__main__":
    main()
