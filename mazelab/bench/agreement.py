"""Compare a GPU's frames with the CPU's. As a script, it fails if an EGL device's differ."""

import contextlib
import sys
from typing import Any

import numpy as np

from mazelab.env.observations import new_frames
from mazelab.env.vector import MazeVectorEnv
from mazelab.render.egl.renderer import EglRenderer

_ENVS, _STEPS = 32, 60
_TOLERANCE = 2  # of 255
_MEAN, _OFF = "mean error, of 255", f"% off by over {_TOLERANCE}"
# Rounding moves a few pixels to the next texel. Software Mesa's mean error is under 0.1.
_LIMITS = {_MEAN: 1.0, _OFF: 3.0}


def compare(arguments: dict[str, Any], device: int, steps: int = _STEPS) -> dict[str, Any]:
    """The two renderers on the same random play, looking level and looking up and down."""
    on_the_cpu = arguments | {"num_envs": _ENVS, "renderer": "cpu", "device": None}
    return {
        name: _measure_errors(on_the_cpu | {"action_set": actions}, device, steps)
        for name, actions in (("level", "default"), ("pitched", "popart"))
    }


def check(device: int) -> str | None:
    """How a device's frames differ too much, if they do."""
    arguments = {"name": "SparseDoors", "cache_dir": False, "num_levels": 8}
    for kind, errors in compare(arguments, device, steps=10).items():
        if any(errors[name] > limit for name, limit in _LIMITS.items()):
            return f"its {kind} frames differ from the CPU's by {errors[_MEAN]:.1f} of 255"
    return None


def _measure_errors(arguments: dict[str, Any], device: int, steps: int) -> dict[str, float]:
    with contextlib.closing(MazeVectorEnv(**arguments)) as envs:
        envs.reset(seed=0), envs.action_space.seed(0)
        backend: Any = envs._backend
        (batch,), counts = backend.batches, np.zeros(256, np.int64)
        frames = new_frames(batch.spaces, _ENVS)
        with contextlib.closing(EglRenderer(batch.options.render_config, device)) as gpu:
            for _ in range(steps):
                expected = envs.step(envs.action_space.sample())[0]
                gpu.draw(batch.simulation, np.arange(_ENVS), frames)
                errors = np.abs(frames["rgb"].astype(np.int16) - expected)
                counts += np.bincount(errors.ravel(), minlength=256)
    shares = counts / counts.sum()
    return {
        _MEAN: float(shares @ np.arange(256)),
        _OFF: float(100 * shares[_TOLERANCE + 1 :].sum()),
    }


if __name__ == "__main__":
    sys.exit(check(int(sys.argv[1])))
