import ast
import contextlib
import functools
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import mazelab
from mazelab.render.egl.devices import egl_devices

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
IDS = [name for name in gym.registry if name.startswith("MazeLab-")]
EVERYTHING = ("rgb", "depth", "segmentation", "top_down", "pose", "velocity")
FORWARD, BACKWARD, STRAFE_LEFT, STRAFE_RIGHT, LEFT, RIGHT, LEFT_FORWARD, _, FIRE, IDLE = range(10)


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require(*packages):
    for package in packages:
        if importlib.util.find_spec(package) is None:
            unavailable(f"{package} is not installed")


@functools.cache
def egl_problem():
    try:
        egl_devices()
    except mazelab.RendererError as error:
        return str(error)
    return None


def make(name="SparseDoors", **options):
    return gym.make(f"MazeLab-{name}-v0", **{"cache_dir": False, "renderer": "cpu"} | options)


def make_vec(name="SparseDoors", count=4, **options):
    options = {"cache_dir": False, "renderer": "cpu"} | options
    return contextlib.closing(gym.make_vec(f"MazeLab-{name}-v0", count, **options))


def on_map(*rows, **options):
    """A started env on a text map, with the idle action."""
    env = make("Custom", map="\n".join(rows) + "\n", **{"action_set": "defaultwithidle"} | options)
    env.reset(seed=0)
    return env


def play(env, steps, seed=0):
    """Everything that an env returns for a seeded reset and seeded random actions."""
    return [env.reset(seed=seed), *carry_on(env, steps, seed)]


def carry_on(env, steps, seed=0):
    env.action_space.seed(seed)
    results = []
    for _ in range(steps):
        results.append(env.step(env.action_space.sample()))
        if isinstance(env, gym.Env) and any(results[-1][2:4]):
            results.append(env.reset())
    return results


def assert_same(a, b):
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        a, b = list(a.values()), [b[key] for key in a]
    if isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        for x, y in zip(a, b, strict=True):
            assert_same(x, y)
    else:
        assert np.array_equal(a, b), (a, b)


def assert_near(samples, mean, error):
    """Within 10%, or within three standard errors of the difference."""
    samples = np.asarray(samples, float)
    spread = np.hypot(error, samples.std(ddof=1) / np.sqrt(len(samples)))
    assert abs(samples.mean() - mean) <= max(0.1 * mean, 3 * spread), samples.mean()


def distances(rows, start, blocked=()):
    """Moves from `start` (x, y) to each reachable cell of a text map."""
    found, frontier = {start: 0}, [start]
    for x, y in frontier:
        for cell in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            if cell not in found and cell not in blocked and rows[-1 - cell[1]][cell[0]] != "*":
                found[cell] = found[x, y] + 1
                frontier.append(cell)
    return found


def cells_of(env, name):
    return [(int(entity.x), int(entity.y)) for entity in env.entities() if entity.name == name]


def path_length(env, position, through_doors=False):
    shut = () if through_doors else cells_of(env, "door")
    start = int(position[0]), int(position[1])
    return distances(env.layout().splitlines(), start, shut).get(cells_of(env, "goal")[0])


def python(*arguments, check=True, timeout=300, **more):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **more)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
