"""Time MazeLab's envs. Each function takes the env's constructor arguments."""

import contextlib
import itertools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mazelab.env.single import MazeEnv
from mazelab.env.vector import MazeVectorEnv

_DISTINCT_ACTIONS = 251  # Drawn ahead, so that drawing them is not timed.


def calls_per_second(call: Callable[[], object], seconds: float) -> float:
    for _ in range(3):
        call()
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds or not calls:
        call()
        calls += 1
    return calls / elapsed


def _random_actions(env: MazeEnv | MazeVectorEnv) -> "itertools.cycle[Any]":
    env.action_space.seed(0)
    return itertools.cycle([env.action_space.sample() for _ in range(_DISTINCT_ACTIONS)])


def single_rate(arguments: dict[str, Any], seconds: float) -> float:
    with contextlib.closing(MazeEnv(**arguments)) as env:
        env.reset(seed=0)
        actions = _random_actions(env)

        def step() -> None:
            _, _, terminated, truncated, _ = env.step(next(actions))
            if terminated or truncated:
                env.reset()

        return calls_per_second(step, seconds)


def vector_rate(arguments: dict[str, Any], seconds: float) -> float:
    """With several groups, one is always stepping while another is being received."""
    with contextlib.closing(MazeVectorEnv(**arguments)) as envs:
        envs.reset(seed=0)
        actions = _random_actions(envs)
        if len(envs.groups) == 1:
            return envs.num_envs * calls_per_second(lambda: envs.step(next(actions)), seconds)

        def step(is_first: bool = False) -> None:
            batch = next(actions)
            for group, members in enumerate(envs.groups):
                if not is_first:
                    envs.recv(group)
                envs.send(batch[members], group)

        step(is_first=True)
        return envs.num_envs * calls_per_second(step, seconds)


def staggered_rate(arguments: dict[str, Any], steps: int, episode_steps: int | None = 100) -> float:
    """Steps per second when episodes are this short and end evenly over time."""
    with contextlib.closing(MazeVectorEnv(**arguments, max_episode_steps=episode_steps)) as envs:
        elapsed = np.arange(envs.num_envs) % min(episode_steps or 1, envs.max_episode_steps)
        envs.reset(seed=1 << 20, options={"elapsed_steps": elapsed})
        actions = _random_actions(envs)
        envs.step(next(actions))
        started = time.perf_counter()
        for _ in range(steps):
            envs.step(next(actions))
        return steps * envs.num_envs / (time.perf_counter() - started)


def reset_seconds(arguments: dict[str, Any], count: int) -> float:
    """The mean time of a single env's reset to a new level, first frame included."""
    with contextlib.closing(MazeEnv(**arguments)) as env:
        env.reset(seed=1 << 30)
        started = time.perf_counter()
        for _ in range(count):
            env.reset()
        return (time.perf_counter() - started) / count
