"""What `reset` is asked to do, checked and spelled out env by env."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mazelab.env.mix import Mix
from mazelab.env.options import Options, level_number
from mazelab.errors import UsageError
from mazelab.level.plan import Plan
from mazelab.level.textmap import is_one_map
from mazelab.support.checks import one_of, whole_number

RESET_OPTIONS = ("level", "map", "elapsed_steps")


class Start(NamedTuple):
    """How one env's next episode departs from what its seed alone would give."""

    env: int
    seed: int | None = None
    level: int | None = None
    plan: Plan | None = None
    elapsed_ticks: int = 0
    task: int | None = None


def checked_seed(seed: object) -> int | None:
    return None if seed is None else whole_number("seed", seed, 0)


def read_starts(
    options: Options, mix: Mix, seeds: Sequence[int | None], given: object, is_vector: bool
) -> list[Start]:
    """One `Start` for each env that is to be reset. A vector env's options may be lists."""
    count = len(seeds)
    if not isinstance(given, Mapping | None):
        raise UsageError(f"Reset options must be a dict, not {given!r}.")
    if not given:
        return [Start(env, seed) for env, seed in enumerate(seeds)]
    for key in given:
        one_of("reset option", key, RESET_OPTIONS + ("reset_mask",) * is_vector)

    def each(key: str) -> Any:
        value: Any = given.get(key)
        is_list = isinstance(value, list | tuple | range) or np.ndim(value) > 0
        if not (is_vector and is_list) or (key == "map" and is_one_map(value)):
            return [value] * count
        if len(value) != count:
            raise UsageError(f"The reset option {key!r} has {len(value)} values for {count} envs.")
        return list(value)

    levels, maps, elapsed = map(each, RESET_OPTIONS)
    mask = np.asarray(given["reset_mask"]) if "reset_mask" in given else np.ones(count, bool)
    if mask.shape != (count,) or mask.dtype != bool:
        raise UsageError(f"reset_mask must be {count} booleans, not {mask.dtype} {mask.shape}.")

    last_step, starts = options.longest_episode(mix.tasks) - 1, []
    plans: dict[tuple[int, int], Plan] = {}  # A map that all envs share is read once.
    for env in np.flatnonzero(mask).tolist():
        key = id(maps[env]), mix.next_tasks[env]
        if maps[env] is not None and key not in plans:
            plans[key] = mix.read_map(maps[env], mix.tasks[key[1]])
        level = None if levels[env] is None else level_number(levels[env])
        steps = (
            0 if elapsed[env] is None else whole_number("elapsed_steps", elapsed[env], 0, last_step)
        )
        starts.append(Start(env, seeds[env], level, plans.get(key), steps * options.action_repeat))
    return starts
