"""Find a command, parse its flags, and turn a user's mistake into a message and a status."""

import argparse
import contextlib
import difflib
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from importlib import metadata

import mazelab
from mazelab.errors import MazeLabError, UsageError
from mazelab.support.checks import one_of
from mazelab.support.processes import interrupts_deferred

Runner = Callable[[argparse.Namespace], int | None]

_WRONG_PATH = (
    FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError | PermissionError
)
_GROUP = "mazelab.commands"
_BUILT_IN = {
    "list": "mazelab.cli.tasks:list_tasks",
    "show": "mazelab.cli.tasks:show",
    "play": "mazelab.cli.play:play",
    "record": "mazelab.cli.record:record",
    "dataset": "mazelab.cli.dataset:dataset",
    "as-lab": "mazelab.cli.drop_ins:as_lab",
    "as-memory-maze": "mazelab.cli.drop_ins:as_memory_maze",
    "pregenerate": "mazelab.cli.pregenerate:pregenerate",
    "cache": "mazelab.cli.cache:cache",
    "doctor": "mazelab.cli.doctor:doctor",
    "bench": "mazelab.cli.bench:bench",
}


def main(argv: Sequence[str] | None = None, program: str | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    commands = {key: metadata.EntryPoint(key, value, _GROUP) for key, value in _BUILT_IN.items()}
    commands |= {entry.name: entry for entry in metadata.entry_points(group=_GROUP)}
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name may not fit the encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", handlers=[_CurrentStderr()])
    try:
        if name == "--version":
            print(mazelab.__version__)
        elif name in ("-h", "--help", "help"):
            print("usage: mazelab COMMAND [--help]\n")
            for key, entry in commands.items():
                print(f"  {key:14} {entry.load().__doc__.splitlines()[0]}")
        else:
            with interrupts_deferred():  # Libraries turn an interrupted import into other errors.
                command = _load_command(commands[one_of("command", name, commands)], arguments)
            parser = argparse.ArgumentParser(
                program or f"mazelab {name}", description=command.__doc__, allow_abbrev=False
            )
            run: Runner = command(parser)
            if add_flags := parser.get_default("add_flags"):  # flags that depend on the others
                add_flags(arguments)
            return run(_parsed(parser, arguments)) or 0
    except BrokenPipeError:  # As in `mazelab list | head -1`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MazeLabError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError | _WRONG_PATH) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def pregenerate_main() -> int:
    return main(["pregenerate", *sys.argv[1:]], program="pregenerate-levels")


def _load_command(entry: metadata.EntryPoint, arguments: Sequence[str]) -> Callable[..., Runner]:
    """`eval` scores the user's own policy without the agent's package, which scores its runs."""
    if entry.name == "eval":
        from mazelab.cli.evaluate import evaluate, names_policy

        if names_policy(arguments):
            return evaluate
    return entry.load()


def _parsed(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    """A flag may be spelled with hyphens or underscores."""
    if parser.get_default("passes_flags_on"):
        return parser.parse_args(arguments)
    known = [flag for flag in parser._option_string_actions if flag.startswith("--")]
    spellings = {flag.replace("_", "-"): flag for flag in known}
    respelled = []
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        if flag.startswith("--") and flag != "--":
            if flag.replace("_", "-") not in spellings:
                close = "".join(
                    f" Did you mean {f}?" for f in difflib.get_close_matches(flag, known, 1)
                )
                raise UsageError(f"Unknown flag {flag}.{close} Valid choices: {', '.join(known)}.")
            flag = spellings[flag.replace("_", "-")]
        respelled.append(flag + equals + value)
    return parser.parse_intermixed_args(respelled)


class _CurrentStderr(logging.Handler):
    """Looks stderr up for each record, because a live progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            print(self.format(record), file=sys.stderr)
