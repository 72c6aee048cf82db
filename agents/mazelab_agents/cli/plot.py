"""The `plot` command."""

import argparse
from pathlib import Path

from mazelab import UsageError
from mazelab_agents.cli.flags import Runner
from mazelab_agents.errors import require

_LEAST_INCHES, _MOST_INCHES = 1, 50


def plot(parser: argparse.ArgumentParser) -> Runner:
    """Draw learning curves and the time breakdown, and print tables of results."""
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="folders of runs, or evaluations")
    add(
        "-o",
        "--output",
        type=Path,
        help="a folder (default: the first PATH's); or only the curves as .pdf, .svg or .png, "
        "or only the tables as .md, .tex or .csv",
    )
    add("--curve", choices=("train", "valid", "test"), default="train")
    add("--score", type=float, help="for steps-to-score (default: halfway to the best)")
    add("--split", choices=("test", "valid"), default="test", help="choose settings on valid")
    add("--references", action="store_true", help="add random and shortest-path scores")
    add("--label", nargs=2, action="append", metavar=("OLD", "NEW"), help="rename a method or task")
    add("--order", nargs="+", default=(), metavar="NAME", help="methods and tasks to show first")
    add("--size", nargs=2, type=float, metavar=("WIDTH", "HEIGHT"), help="of the curves, in inches")

    def run(args: argparse.Namespace) -> None:
        require("matplotlib", "scipy")
        from mazelab_agents.reports import report, tables

        if not all(_LEAST_INCHES <= side <= _MOST_INCHES for side in args.size or ()):
            raise UsageError(f"--size takes inches, from {_LEAST_INCHES} to {_MOST_INCHES}.")
        paths = [path.expanduser() for path in args.paths]
        results = report.read_report(paths, args.split, dict(args.label or ()), args.order)
        usual = paths[0] if paths[0].is_dir() else paths[0].parent
        files = report.choose_files((args.output or usual).expanduser())
        results.target = args.score
        if args.references:
            results.references = report.measure_references(results)
        files = report.write_report(results, files, args.curve, args.size)
        print(f"{tables.format_markdown(results)}\nWrote {', '.join(map(str, files))}")

    return run
