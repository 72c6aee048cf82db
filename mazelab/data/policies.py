"""What chooses a dataset's actions, for the policies that are not explorers."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mazelab.data.demonstrations import read_demonstrations
from mazelab.data.explorers import EXPLORERS
from mazelab.data.player import Player, Script
from mazelab.env.action_files import Demonstration
from mazelab.env.actions import Actions
from mazelab.errors import UsageError
from mazelab.level.rng import StableRandom
from mazelab.support import one_of

POLICIES = (*EXPLORERS, "shortest-path", "random")

Function = Callable[[Any, np.ndarray, np.ndarray], Any]  # as `mazelab.evaluate` takes
PolicyLike = str | Function | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read_policy(given: object) -> str | Function | list[Demonstration]:
    """A policy's name, a function, or the demonstrations in some action files or folders."""
    if callable(given) or (isinstance(given, str) and given in POLICIES):
        return given
    if isinstance(given, str) and Path(given).stem == given and not os.path.exists(given):
        one_of("policy", given, POLICIES)
    names: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise UsageError(
            f"policy must be one of {', '.join(POLICIES)}; a function; or action files; "
            f"not {given!r:.80}."
        )
    return read_demonstrations(names)


def write_actions(script: Script, first: int, given: Any, actions: Actions) -> None:
    """Check some actions, and put them in the script from this step on."""
    steps = slice(first, first + len(given))
    script.controls[steps] = actions.controls(given, len(given))
    script.numbers[steps] = given if np.ndim(given) == 1 else 0


def random_actions(choices: int, steps: int, seed: int) -> np.ndarray:
    """Without any choices, the actions are continuous."""
    rng = StableRandom(seed)
    if choices:
        return np.array([rng.below(choices) for _ in range(steps)])
    return np.reshape([2 * rng.uniform() - 1 for _ in range(3 * steps)], (steps, 3))


def follow_reference(player: Player, steps: int) -> None:
    """Play this many steps with the reference agent."""
    for step in range(steps):
        player.skip_to(step + 1)
        write_actions(player.script, step, player.reference_action(), player.actions)


def follow_function(player: Player, steps: int, policy: Function, names: Sequence[str]) -> None:
    """Play this many steps with the user's policy, which is shown a batch of one env."""
    for step in range(steps):
        frames = player.draw_to(step + 1, names)
        shown = {name: frames[name] for name in names} if len(names) > 1 else frames["rgb"]
        action = policy(shown, frames["reward"], frames["reset"])
        if np.shape(action)[:1] != (1,):
            raise UsageError(f"The policy must return a batch of one action, not {action!r:.80}.")
        write_actions(player.script, step, np.asarray(action), player.actions)
