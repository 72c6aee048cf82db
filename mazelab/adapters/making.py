"""Make the env that an adapter stands in front of."""

from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from mazelab.catalog import CUSTOM, PREFIX
from mazelab.env.single import MazeEnv
from mazelab.env.vector import MazeVectorEnv
from mazelab.errors import UsageError
from mazelab.task.load import TaskLike, load_task


def make_single(id: TaskLike, options: Mapping[str, Any]) -> MazeEnv:
    spec, named = _find_spec(id)
    env = MazeEnv(**spec.kwargs | named | dict(options))  # gym.make could add a wrapper.
    env.spec = spec
    return env


def make_batch(
    id: TaskLike, num_envs: int, options: Mapping[str, Any], **needed: Any
) -> MazeVectorEnv:
    """`needed` are the options that the adapter's library relies on."""
    needed["copy"] = True  # They all keep frames while the next are drawn.
    for key in needed.keys() & options.keys():
        if options[key] != needed[key]:
            raise UsageError(f"This adapter needs {key}={needed[key]!r}: leave that option out.")
    spec, named = _find_spec(id)
    return cast(MazeVectorEnv, gym.make_vec(spec, num_envs, **{**named, **options, **needed}))


def _find_spec(id: TaskLike) -> tuple[EnvSpec, dict[str, Any]]:
    """The spec for an id or for any other task, and the options that name the task."""
    name = id.removeprefix("mazelab:") if isinstance(id, str) else id
    if isinstance(name, str) and name in gym.registry:
        return gym.spec(name), {}
    task = load_task(name)
    return (gym.spec(task.id), {}) if task.id else (gym.spec(PREFIX + CUSTOM), {"task": task})
