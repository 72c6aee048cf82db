"""`mazelab bench`."""

import argparse
import collections
import contextlib
import importlib.util
import json
import operator
import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mazelab.bench import agreement, egl, measure, vizdoom_peer
from mazelab.cli.arguments import TASK_HELP
from mazelab.cli.main import Runner
from mazelab.cli.tables import print_table
from mazelab.env import cache_warning
from mazelab.env.options import read_options
from mazelab.render.choice import NO_GPU_WARNING, RENDERERS, choose
from mazelab.support.checks import real_number, whole_number
from mazelab.support.files import atomic_write
from mazelab.support.processes import available_cores, processor_name

_CACHES = ("cold", "warm", "no cache")
_GPU_BATCH, _CPU_BATCH = 4096, 256
_GPU_SIZES, _SOFTWARE_SIZES = (64, 256, 1024, 4096, 16384), (16, 64, 256)
_STDOUT = Path("-")
_RATIOS = (
    ("threads", "one thread"),
    ("two workers", "one worker"),
    ("short episodes, warm", "no resets"),
    ("reset, warm", "reset, ViZDoom"),
)


def bench(parser: argparse.ArgumentParser) -> Runner:
    """Measure steps per second and reset times, with random actions."""
    parser.add_argument("task", nargs="?", default="SparseDoors", help=TASK_HELP)
    parser.add_argument("--renderer", choices=RENDERERS, default="auto")
    parser.add_argument("--device", type=int, help="a GPU's CUDA number")
    parser.add_argument(
        "--num-envs", type=int, help=f"default: {_CPU_BATCH}; {_GPU_BATCH} on a GPU"
    )
    parser.add_argument("--width", type=int, default=84)
    parser.add_argument("--height", type=int, default=84)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    parser.add_argument("--rounds", type=int, help="whose median is shown (default: 3; 1 with EGL)")
    parser.add_argument(
        "--json",
        type=Path,
        nargs="?",
        const=_STDOUT,
        help="write every figure to a file, or stdout",
    )
    return _run


def _run(args: argparse.Namespace) -> None:
    is_piped = args.json == _STDOUT
    with (
        contextlib.redirect_stdout(sys.stderr if is_piped else sys.stdout),
        warnings.catch_warnings(),
    ):
        text = json.dumps({"format": 1} | _measure(args), indent=1)
    if is_piped:
        print(text)
    elif args.json:
        with atomic_write(args.json) as draft:
            draft.write_text(text)


def _measure(args: argparse.Namespace) -> dict[str, Any]:
    seconds = real_number("--seconds", args.seconds, 0.001, 3600)
    env = {"name": args.task} | {
        key: getattr(args, key) for key in ("width", "height", "renderer", "device")
    }
    options = read_options(env["name"], {key: env[key] for key in env if key != "name"})
    choice = choose(
        options.renderer, options.device, _CPU_BATCH * args.width * args.height, available_cores()
    )
    warnings.filterwarnings("ignore", NO_GPU_WARNING)  # Each env would say it again.
    is_gpu = any(device.is_hardware for device in choice.devices)
    count = args.num_envs if args.num_envs is not None else _GPU_BATCH if is_gpu else _CPU_BATCH
    count = whole_number("--num-envs", count, 2)
    usual_rounds = 1 if choice.name == "egl" else 3
    rounds = whole_number("--rounds", usual_rounds if args.rounds is None else args.rounds, 1)
    env["renderer"] = choice.name
    drawn_by = choice.devices[0].renderer if choice.devices else processor_name()
    title = f"{args.task}, {count} envs, {args.width}×{args.height}, {choice.name} ({drawn_by})"
    print(f"{title}, {available_cores()} cores", flush=True)

    samples = collections.defaultdict(list)
    cache_warning.log.disabled = True  # Cold caches are the point here.
    try:
        for _ in range(rounds):
            for name, value in _round(env, count, seconds):
                samples[name].append(value)
    finally:
        cache_warning.log.disabled = False
    _report(samples)
    record: dict[str, Any] = {"setup": title, "samples": samples}
    if choice.name == "egl":
        sizes = [n for n in (_GPU_SIZES if is_gpu else _SOFTWARE_SIZES) if n <= 4 * count]
        sizes, device = sorted({count, *sizes}), choice.devices[0].index
        record["egl"] = _of_egl(env | {"num_envs": count}, device, sizes, seconds)
    return record


def _of_egl(env: dict[str, Any], device: int, sizes: list[int], seconds: float) -> dict[str, Any]:
    errors = agreement.compare(env, device)
    rates = egl.rates(env, sizes, seconds)
    steps = max(round(rates[env["num_envs"]] * seconds / env["num_envs"]), 1)
    figures: dict[str, dict[Any, float]] = {
        "Steps per second, by batch size": rates,
        "Milliseconds of a step, by phase": egl.phases(env, steps),
        **{f"Against the CPU, {kind} frames": e for kind, e in errors.items()},
    }
    for title, rows in figures.items():
        columns = {name: [value] for name, value in rows.items()}
        _print_figures([title, ""], columns, decimals=0 if rows is rates else 3)
    return figures


def _round(env: dict[str, Any], count: int, seconds: float) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        single = env | {"cache_dir": folder}
        vector = single | {"num_envs": count, "num_threads": 1}
        yield "single env", measure.single_rate(single, seconds)
        yield "one thread", measure.vector_rate(vector, seconds)
        if env["renderer"] == "cpu":
            yield "threads", measure.vector_rate(vector | {"num_threads": None}, seconds)
        overlapped = {"num_threads": None, "num_groups": 2, "copy": False}
        yield "send/recv, no copy", measure.vector_rate(vector | overlapped, seconds)
        for name, workers in (("one worker", 1), ("two workers", 2)):
            yield name, measure.vector_rate(vector | {"num_workers": workers}, seconds)

        caches = dict(zip(_CACHES, (folder, folder, False), strict=True))
        steps = max(round(measure.vector_rate(vector, seconds / 4) * seconds / count), 1)
        for name, cache_dir in caches.items():  # The same episodes, so the first warms the second.
            yield (
                f"short episodes, {name}",
                measure.staggered_rate(vector | {"cache_dir": cache_dir}, steps),
            )
        yield "no resets", measure.staggered_rate(vector, steps, episode_steps=None)
        resets = max(round(500 * seconds), 1)
        for name, cache_dir in caches.items():
            yield f"reset, {name}", measure.reset_seconds(single | {"cache_dir": cache_dir}, resets)
    if importlib.util.find_spec("vizdoom"):
        yield "reset, ViZDoom", vizdoom_peer.reset_seconds(resets)


def _report(samples: dict[str, list[float]]) -> None:
    medians = {name: statistics.median(values) for name, values in samples.items()}
    paths = [name for name in medians if not name.startswith(("short", "reset"))]
    _print_figures(["Path", "Steps per second"], {name: [medians[name]] for name in paths})
    by_cache = {
        "steps/s, staggered 100-step episodes": [medians[f"short episodes, {c}"] for c in _CACHES],
        "one reset, µs": [1e6 * medians[f"reset, {cache}"] for cache in _CACHES],
    }
    _print_figures(["Cache", *_CACHES], by_cache)
    ratios = {
        f"{top} / {bottom}": [
            statistics.median(map(operator.truediv, samples[top], samples[bottom]))
        ]
        for top, bottom in _RATIOS
        if top in samples and bottom in samples
    }
    _print_figures(["Ratio", "Median of the rounds"], ratios, decimals=2)
    if "reset, ViZDoom" not in samples:
        print("Install vizdoom to compare resets with it.")


def _print_figures(heading: list[str], rows: dict[Any, list[float]], decimals: int = 0) -> None:
    print()
    cells = [[str(name), *(f"{n:,.{decimals}f}" for n in row)] for name, row in rows.items()]
    print_table(heading, cells, numeric=range(1, len(heading)))
