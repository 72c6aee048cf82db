"""`mazelab dataset`."""

import argparse
import math
import os
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mazelab.cli.arguments import TASK_HELP
from mazelab.cli.main import Runner
from mazelab.data.demonstrations import read_demonstrations, split_of
from mazelab.data.episodes import EXTRAS, MAX_EPISODES, Episodes
from mazelab.data.formats import FORMATS
from mazelab.data.levels import stable_hash
from mazelab.data.policies import POLICIES, read_policy
from mazelab.data.writer import write_dataset
from mazelab.env.action_files import ACTION_SET_HELP, format_action_set, parse_action_set
from mazelab.errors import UsageError
from mazelab.render.config import NOISY_TVS, SKIES
from mazelab.render.looks.choice import LOOK_NAMES
from mazelab.support import available_cores, load_object
from mazelab.support.checks import whole_number

_TRAINING_PER_EVAL = 29  # as in Memory Maze's data
_ENV_FLAGS = ("width", "height", "look", "sky", "noisy_tv", "action_repeat", "num_levels")


def dataset(parser: argparse.ArgumentParser) -> Runner:
    """Write episodes in Memory Maze's format or TECO's. Run it again to resume."""
    parser.add_argument("folder", type=Path, metavar="OUT")
    parser.add_argument("--task", help=f"{TASK_HELP} (default: Memory9x9, or Teco for its format)")
    parser.add_argument("--format", choices=FORMATS, help="default: memory-maze, or teco for Teco")
    parser.add_argument("--episodes", type=int, help="for training")
    parser.add_argument(
        "--eval-episodes", type=int, help=f"default: one for every {_TRAINING_PER_EVAL} of those"
    )
    parser.add_argument(
        "--policy",
        nargs="+",
        help=f"{', '.join(POLICIES)}; FILE.py:function; or action files, or a folder of them "
        "(default: walker, or traverser for teco)",
    )
    parser.add_argument("--steps", type=int, help="default: 1,000, or 300 for teco")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--observations",
        nargs="+",
        default=[],
        metavar="NAME",
        help=f"more arrays: depth, segmentation, {', '.join(EXTRAS)}, or any of the env's",
    )
    parser.add_argument("--width", type=int, help="default: 64, unless the task file sets it")
    parser.add_argument("--height", type=int, help="default: 64, unless the task file sets it")
    parser.add_argument("--look", help=f"{', '.join(LOOK_NAMES)} or a folder")
    parser.add_argument("--sky", choices=SKIES)
    parser.add_argument("--noisy-tv", choices=NOISY_TVS)
    parser.add_argument("--action-set", help=ACTION_SET_HELP)
    parser.add_argument("--action-repeat", type=int)
    parser.add_argument("--num-levels", type=int, help="how many levels each split draws from")
    parser.add_argument(
        "--workers", type=int, default=available_cores(), help="default: every core"
    )
    return _run


def _run(args: argparse.Namespace) -> None:
    workers, folder = whole_number("--workers", args.workers, 1, 1024), args.folder.expanduser()
    train, held_out = _make_episodes(args)
    total = len(train) + len(held_out or ())
    console, columns = Console(stderr=True), Progress.get_default_columns()[1:]
    # A thread that refreshed the bar could be holding a lock when the workers fork.
    with Progress(
        *columns,
        MofNCompleteColumn(),
        console=console,
        transient=console.is_terminal,
        auto_refresh=False,
    ) as bar:
        row = bar.add_task("", total=total)

        def advance(episodes: int) -> None:
            bar.update(row, advance=episodes, refresh=True)

        made = write_dataset(folder, train, held_out, _list_settings(args, train), workers, advance)
    print(
        f"{folder}: {len(train):,} training and {total - len(train):,} evaluation episodes, "
        f"{made:,} of them new"
    )
    if train.format == "teco" and "dmlab" not in str(folder.absolute()):
        print('TECO\'s own loader reads these files only if their path has "dmlab" in it.')


def _make_episodes(args: argparse.Namespace) -> tuple[Episodes, Episodes | None]:
    flags = (*_ENV_FLAGS, "format", "steps", "seed")
    options = {key: value for key in flags if (value := getattr(args, key)) is not None}
    options["observations"] = [name for each in args.observations for name in each.split(",")]
    if args.action_set is not None:
        options["action_set"] = parse_action_set(args.action_set)
    task = args.task or ("Teco" if args.format == "teco" else "Memory9x9")
    policy = _read_policy_flag(args.policy)

    def make(count: int | None, split: str) -> Episodes:
        return Episodes(task, count, policy=policy, split=split, **options)

    count, eval_count = args.episodes, args.eval_episodes
    for flag, value, least in (("--episodes", count, 1), ("--eval-episodes", eval_count, 0)):
        if value is not None:
            whole_number(flag, value, least, MAX_EPISODES)

    if policy is not None and isinstance(recorded := read_policy(policy), list):
        splits = set(map(split_of, recorded)) - {"train"}
        if len(splits) > 1:
            raise UsageError("Give demonstrations of the valid split or the test split, not both.")
        has_eval = eval_count != 0 and (splits or eval_count)
        split = min(splits, default="test")
        return make(count, "train"), make(eval_count, split) if has_eval else None
    if count is None:
        raise UsageError("Say how many training episodes to write, with --episodes.")
    eval_count = math.ceil(count / _TRAINING_PER_EVAL) if eval_count is None else eval_count
    return make(count, "train"), make(eval_count, "test") if eval_count else None


def _read_policy_flag(words: list[str] | None) -> Any:
    if words is None or len(words) > 1:
        return words
    is_function = words[0].rpartition(":")[2].isidentifier() and ":" in words[0]
    if is_function and not os.path.exists(words[0]):
        return _NamedPolicy(words[0])
    return words[0]


class _NamedPolicy:
    """The user's function, which each process loads for itself."""

    def __init__(self, address: str) -> None:
        self._address, self._function = address, load_object(address, "policy")
        if not callable(self._function):
            raise UsageError(f"{address} must be a function, not {self._function!r:.60}.")

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _NamedPolicy, (self._address,)


def _list_settings(args: argparse.Namespace, episodes: Episodes) -> dict[str, Any]:
    """All that decides the episodes, with the defaults filled in."""
    policy, options = episodes.policy, episodes.options
    if callable(policy):
        policy = args.policy[0]
    elif episodes.demonstrations:  # One more file could change every episode's number.
        contents = [
            (sorted(each.header.items()), [word for _, word in each.words])
            for each in read_demonstrations(args.policy)
        ]
        policy = f"demonstrations {stable_hash(contents):x}"
    return {
        "task": episodes.task.id or f"fingerprint {episodes.task.fingerprint.hex()}",
        "format": episodes.format,
        "policy": policy,
        "steps": episodes.steps,
        "seed": episodes.seed,
        "keys": sorted(episodes.array_names),
        "action_set": format_action_set(options.action_set),
    } | {key: getattr(options, key) for key in _ENV_FLAGS}
