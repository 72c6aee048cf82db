"""The ways in which benchmark.py plays MazeLab. Files go in the current folder."""

import contextlib
import hashlib
import importlib.util
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium as gym
import numpy as np

_CACHE = "levels"
_LEAD_IN = 200  # steps, by which agents have left their spawns and pitch has spread
_PLAYED = 400


def _started(name: str, count: int, **options: Any) -> Any:
    """A batch whose episodes end evenly over time."""
    envs: Any = gym.make_vec(f"mazelab:MazeLab-{name}-v0", count, cache_dir=_CACHE, **options)
    envs.reset(
        seed=0, options={"elapsed_steps": np.arange(count) * envs.max_episode_steps // count}
    )
    return envs


def _recorded(policy: str, name: str, count: int, steps: int, **rules: Any) -> tuple[bytes, Any]:
    """A start and a policy's actions from there, so that choosing them is not timed."""
    key = hashlib.blake2b(repr((policy, name, count, steps, rules)).encode()).hexdigest()[:16]
    with contextlib.closing(_started(name, count, observations=("pose",), **rules)) as envs:
        file = Path(f"{key}.npy")
        actions = list(np.load(file)) if file.exists() else []
        envs.action_space.seed(0)
        choose = envs.action_space.sample if policy == "random" else envs.shortest_path_action
        for step in range(_LEAD_IN if actions else _LEAD_IN + steps):
            if step == len(actions):
                actions.append(choose())
            envs.step(actions[step])
            if step == _LEAD_IN - 1:
                state = envs.get_state()
    np.save(file, actions)
    return state, actions[_LEAD_IN:]


def batch(
    policy: str = "moving", name: str = "SparseDoors", count: int = 256, **options: Any
) -> Iterator[int]:
    rules = {key: options[key] for key in ("action_set", "task") if key in options}
    state, actions = _recorded(policy, name, count, _PLAYED, **rules)
    with contextlib.closing(_started(name, count, **{"renderer": "cpu"} | options)) as envs:
        while True:
            envs.set_state(state)
            yield 0
            for action in actions:
                envs.step(action)
                yield count


def egl_host(name: str = "SparseDoors", count: int = 4096) -> Iterator[int]:
    """All that EGL leaves to the host, uploads included: nothing is drawn or read back.

    No other case in its process can draw with EGL.
    """
    from mazelab.render.egl.pipeline import Pipeline

    options = {"renderer": "egl", "width": 64, "height": 64, "num_levels": 256, "copy": False}
    with contextlib.closing(_started(name, count, **options)) as envs:
        envs.action_space.seed(0)
        with mock.patch.multiple(Pipeline, draw=_skip, read=_skip):
            for action in itertools.cycle([envs.action_space.sample() for _ in range(101)]):
                envs.step(action)
                yield count


def _skip(*_: object) -> None:
    pass


def memory_maze() -> Iterator[int]:
    """The drop-in as Dreamer calls it. A version that has none plays Memory9x9 in its place."""
    actions = itertools.cycle(np.random.default_rng(0).integers(6, size=1009).tolist())
    if importlib.util.find_spec("mazelab.memory_maze"):
        from mazelab.memory_maze.tasks import memory_maze_9x9

        drop_in = memory_maze_9x9(seed=0)
        drop_in.reset()
        for action in actions:
            drop_in.step(action)  # It resets by itself.
            yield 1
    env: Any = gym.make("mazelab:MazeLab-Memory9x9-v0", cache_dir=_CACHE)
    env.reset(seed=0)
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
        yield 1


def single(policy: str, name: str = "SparseDoors") -> Iterator[int]:
    state, actions = _recorded(policy, name, 1, 25 * _PLAYED)
    env: Any = gym.make(f"mazelab:MazeLab-{name}-v0", cache_dir=_CACHE)
    while True:
        env.set_state(state)
        has_ended, numbers = False, np.ravel(actions).tolist()
        yield 0
        for action in numbers:  # The recording has a vector env's reset steps.
            has_ended = env.reset() is None if has_ended else any(env.step(action)[2:4])
            yield 1


def lab() -> Iterator[int]:
    """As Sample Factory and IMPALA call it."""
    from mazelab.lab import Lab

    nine: Any = gym.make("mazelab:MazeLab-SparseDoors-v0", cache_dir=False)
    rows = np.random.default_rng(0).choice(nine.action_table.astype(np.intc), 1009)
    config = {"width": "96", "height": "72"}
    env = Lab("explore_obstructed_goals_large", ["RGB_INTERLEAVED"], config)
    for episode in itertools.count():
        env.reset(seed=episode)
        for action in itertools.cycle(rows):
            env.step(action, num_steps=4)
            if not env.is_running():
                break
            env.observations()
            yield 1
