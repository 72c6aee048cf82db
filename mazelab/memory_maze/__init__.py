"""Memory Maze's Python package, played by MazeLab. docs/memory-maze.md says what differs.

Importing it registers the original's ids with Gymnasium, and with the old `gym` if that is there.
"""

import importlib
import importlib.util
import inspect
from typing import Any

import gymnasium

from mazelab.task.memory_maze import IDS


def __getattr__(name: str) -> Any:
    """`tasks` needs dm-env, so it is imported only when it is used."""
    if name != "tasks":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.tasks")


def _register() -> None:
    for id, (size, keywords) in IDS.items():
        gymnasium.register(
            id,
            entry_point=f"{__name__}.environment:MemoryMazeEnv",
            vector_entry_point=f"{__name__}.environment:make_batch",
            kwargs={"size": size, **keywords},
            order_enforce=False,  # The env makes both checks itself.
            disable_env_checker=True,
        )
    if not importlib.util.find_spec("gym"):
        return
    from gym.envs import registration

    # The checker of gym 0.24 and later expects Gymnasium's results, and fails on NumPy 2.
    known = inspect.signature(registration.EnvSpec).parameters
    unchecked = {"disable_env_checker": True} if "disable_env_checker" in known else {}
    for id, (size, keywords) in IDS.items():
        entry_point = f"{__name__}.gym_wrappers:make_env"
        registration.register(
            id, entry_point=entry_point, kwargs={"size": size, **keywords}, **unchecked
        )


_register()
