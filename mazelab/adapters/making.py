"""Make the env that an adapter stands in front of."""

from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym

from mazelab.env.single import MazeEnv
from mazelab.env.vector import MazeVectorEnv
from mazelab.errors import UsageError
from mazelab.task.load import task_id


def make_single(id: str, options: Mapping[str, Any]) -> MazeEnv:
    # As an option of the env itself, max_episode_steps needs no wrapper.
    spec = gym.spec(_registered(id))
    env = MazeEnv(**spec.kwargs | dict(options))
    env.spec = spec
    return env


def make_batch(id: str, num_envs: int, options: Mapping[str, Any], **needed: Any) -> MazeVectorEnv:
    """`needed` are the options that the adapter's library relies on."""
    needed["copy"] = True  # They all keep frames while the next are drawn.
    for key in needed.keys() & options.keys():
        if options[key] != needed[key]:
            raise UsageError(f"This adapter needs {key}={needed[key]!r}: leave that option out.")
    return cast(MazeVectorEnv, gym.make_vec(_registered(id), num_envs, **{**options, **needed}))


def _registered(id: str) -> str:
    name = id.removeprefix("mazelab:")
    return name if name in gym.registry else task_id(name)
