"""`mazelab eval` for a policy of the user's own. The agent's package scores its runs itself."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mazelab import evaluation
from mazelab.errors import UsageError
from mazelab.level.source import SPLITS
from mazelab.support import load_object

_ENV_OPTIONS = (
    *("width", "height", "frame_stack", "grayscale", "channels_first", "action_set"),
    *("action_repeat", "seconds", "num_levels", "look", "sky", "noisy_tv", "renderer"),
    *("cache_dir", "num_threads"),
)


def names_policy(arguments: Sequence[str]) -> bool:
    """Whether a command line of `eval` names a policy, and not a run of the agent's."""
    first = arguments[0] if arguments else ""
    is_named = first in evaluation.BUILT_IN_POLICIES or re.fullmatch(r"[\w.]+:\w+", first)
    is_in_file = any(re.search(r"\.py(:[^/\\]*)?$", word) for word in arguments)
    return is_in_file or bool(is_named and not os.path.exists(first))


def evaluate(parser: argparse.ArgumentParser) -> Callable[[argparse.Namespace], None]:
    """Score a policy of your own on held-out levels."""
    parser.add_argument("policy", help="FILE.py:function, module:function, random or shortest-path")
    parser.add_argument(
        "--tasks",
        "--task",
        "--scenario",
        nargs="+",
        required=True,
        help=f"tasks' names or files, or a suite: {', '.join(evaluation.SUITES)}",
    )
    parser.add_argument("--episodes", type=int, default=200, help="of each task (default: 200)")
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("-o", "--output", type=Path, help="a .json file for `mazelab plot`")
    parser.add_argument("--name", help="the method's name in tables; one name for all its seeds")
    parser.add_argument("--num-envs", type=int, default=256, help="the most episodes at once")
    options = parser.add_argument_group("env options")
    options.add_argument("--observations", nargs="+", metavar="NAME")
    for option in _ENV_OPTIONS:
        switch: Any = (
            {"nargs": "?", "const": True} if option in ("grayscale", "channels_first") else {}
        )
        options.add_argument(
            f"--{option.replace('_', '-')}", type=_read_value, metavar="X", **switch
        )

    def run(args: argparse.Namespace) -> None:
        if args.output:
            if args.output.suffix.lower() != ".json" or args.output.is_dir():
                raise UsageError(f"The output {args.output} must be a .json file.")
            args.output.expanduser().parent.mkdir(parents=True, exist_ok=True)
        names = "name", "num_envs", "observations", *_ENV_OPTIONS
        given = {name: value for name in names if (value := getattr(args, name)) is not None}
        policy = _load_policy(args.policy)
        record = evaluation.evaluate(policy, args.tasks, args.episodes, args.split, **given)
        if args.output:  # The file comes first, since printing to a closed pipe ends the command.
            evaluation.write_evaluation(record, args.output)
        print(evaluation.format_evaluation(record))
        if args.output:
            print(f"Wrote {args.output}")

    return run


def _read_value(text: str) -> Any:
    """A number, true, false or a list as in JSON, and otherwise the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _load_policy(address: str) -> evaluation.Policy | str:
    if address in evaluation.BUILT_IN_POLICIES:
        return address
    file = address.rpartition(":")[0]
    if file.endswith(".py"):  # As when Python runs it, the file can import its neighbours.
        sys.path.insert(0, str(Path(file).expanduser().absolute().parent))
    try:
        policy = load_object(address, "policy")
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Loading the policy {address!r} raised {error!r}.") from error
    if not callable(policy):
        raise UsageError(f"{address} is a {type(policy).__name__}, and a policy is a function.")
    return policy
