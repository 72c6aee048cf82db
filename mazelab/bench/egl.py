"""What a GPU's owner wants to know: are its frames right, how fast, and where the time goes."""

import contextlib
from typing import Any

import numpy as np

from mazelab.bench.measure import vector_rate
from mazelab.env.vector import MazeVectorEnv

_COMPARED_ENVS, _COMPARED_STEPS = 32, 60
_TOLERANCE = 2  # of 255
_ON_THE_CPU: dict[str, Any] = {"renderer": "cpu", "device": None}
_FEW_LEVELS: dict[str, Any] = {"num_levels": 256}  # so that compiling them takes no time


def agreement(arguments: dict[str, Any]) -> dict[str, dict[str, float]]:
    """The two renderers on the same random play, looking level and looking up and down."""
    return {
        name: _compared(arguments | {"num_envs": _COMPARED_ENVS, "action_set": actions})
        for name, actions in (("level", "default"), ("pitched", "popart"))
    }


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


def _compared(arguments: dict[str, Any]) -> dict[str, float]:
    with (
        contextlib.closing(MazeVectorEnv(**arguments)) as gpu,
        contextlib.closing(MazeVectorEnv(**arguments | _ON_THE_CPU)) as cpu,
    ):
        gpu.reset(seed=0), cpu.reset(seed=0), cpu.action_space.seed(0)
        counts = np.zeros(256, np.int64)
        for _ in range(_COMPARED_STEPS):
            actions = cpu.action_space.sample()
            errors = np.abs(gpu.step(actions)[0].astype(np.int16) - cpu.step(actions)[0])
            counts += np.bincount(errors.ravel(), minlength=256)
    shares = counts / counts.sum()
    return {
        "mean error, of 255": float(shares @ np.arange(256)),
        f"% off by over {_TOLERANCE}": float(100 * shares[_TOLERANCE + 1 :].sum()),
    }
