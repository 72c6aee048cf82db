"""The `plot` command."""

import argparse
from pathlib import Path

from mazelab_agents.cli.flags import Runner
from mazelab_agents.errors import require


def plot(parser: argparse.ArgumentParser) -> Runner:
    """Draw learning curves and the time breakdown, and print a table of results."""
    parser.add_argument(
        "workdirs", nargs="+", type=Path, metavar="WORKDIR", help="folders that hold runs"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a folder (default: the first WORKDIR), or a .pdf, .svg or .png for the curves alone",
    )
    parser.add_argument("--curve", choices=("train", "valid", "test"), default="train")
    parser.add_argument(
        "--score", type=float, help="for steps-to-score (default: halfway to the best)"
    )
    parser.add_argument(
        "--split", choices=("test", "valid"), default="test", help="choose settings on valid"
    )
    parser.add_argument(
        "--references", action="store_true", help="add random and shortest-path test scores"
    )

    def run(args: argparse.Namespace) -> None:
        require("matplotlib", "scipy")
        from mazelab_agents.reports.report import write_report

        choices = args.curve, args.split, args.score, args.references
        text, files = write_report(args.workdirs, args.output or args.workdirs[0], *choices)
        print(f"{text}\nWrote {', '.join(map(str, files))}")

    return run
