"""What a GPU's owner wants to know: how fast it draws, and where the time goes."""

import contextlib
from typing import Any

from mazelab.bench.measure import vector_rate
from mazelab.env.vector import MazeVectorEnv

_FEW_LEVELS: dict[str, Any] = {"num_levels": 256}  # so that compiling them takes no time


def rates(arguments: dict[str, Any], sizes: list[int], seconds: float) -> dict[int, float]:
    return {n: vector_rate(arguments | _FEW_LEVELS | {"num_envs": n}, seconds) for n in sizes}


def phases(arguments: dict[str, Any], steps: int) -> dict[str, float]:
    """Milliseconds of a step. Each phase waits for the one before, which a usual step does not."""
    with contextlib.closing(MazeVectorEnv(**arguments | _FEW_LEVELS)) as envs:
        envs.reset(seed=0)
        envs.action_space.seed(0)
        envs.step(envs.action_space.sample())
        backend: Any = envs._backend
        seconds = backend.batches[0].stepper.renderer.seconds = {}
        for _ in range(steps):
            envs.step(envs.action_space.sample())
    return {name: 1000 * total / steps for name, total in seconds.items()}
