"""What programs may rely on. These lists only ever grow."""

import argparse
import dataclasses
import inspect
import json
from importlib import metadata

import gymnasium as gym

import mazelab
import mazelab_agents
from helpers import DATA, IDS, ROOT, imports_of, python
from mazelab.cli.main import _BUILT_IN
from mazelab.data import Episodes
from mazelab.env.observations import OBSERVATIONS
from mazelab.env.options import CUSTOM_OPTIONS, EnvOptions, VectorOptions
from mazelab.lab import Lab
from mazelab.sim.actions import ACTION_SETS
from mazelab.task.schema import TaskFile
from mazelab_agents import Agent, Bonus

LAYERS = [
    "errors",
    "catalog",
    "support",
    "jit",
    "bound",
    "scene",
    "level",
    "sim",
    "task",
    "render",
    "env",
    "evaluation",
    "data",
    "video",
    "lab",
    "memory_maze",
    "adapters",
    "bench",
    "cli",
    "__main__",
]


def parameters_of(name, function):
    parameters = inspect.signature(function).parameters.values()
    return [f"{name} {i} {p.replace(annotation=p.empty)}" for i, p in enumerate(parameters)]


def public_interface():
    found = [f"id {name}" for name in IDS]
    usual = {name: getattr(TaskFile(), name) for name in ("width", "height", "action_repeat")}
    fields = EnvOptions.model_fields | VectorOptions.model_fields
    defaults = {field.alias or name: field.default for name, field in fields.items()} | usual
    found += [f"option {name}={value!r}" for name, value in defaults.items()]
    found += [f"observation {name}" for name in OBSERVATIONS]
    found += [f"action_set {name}" for name in ACTION_SETS]
    found += [f"option {name}" for name in CUSTOM_OPTIONS]
    found += [f"class {n} {name}" for n, name in enumerate(mazelab.SEGMENTATION_CLASSES)]
    found += [f"Rollout.{field.name}" for field in dataclasses.fields(mazelab_agents.Rollout)]
    found += [
        f"{p.__name__}.{name}"
        for p in (mazelab, mazelab.data, mazelab_agents)
        for name in p.__all__
    ]
    for kind in (mazelab.MazeEnv, mazelab.MazeVectorEnv, mazelab.Recorder, Lab, Bonus, Episodes):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            is_ours = method.__module__.startswith("mazelab")
            if is_ours and (name == "__init__" or not name.startswith("_")):
                found += parameters_of(f"{kind.__name__}.{name}", method)
    for function in (mazelab_agents.train, mazelab_agents.load, Agent.act):
        found += parameters_of(function.__qualname__, function)
    found += [f"Agent.{name}" for name in vars(Agent) if not name.startswith("_")]
    commands = [metadata.EntryPoint(name, value, "") for name, value in _BUILT_IN.items()]
    for entry in (*commands, *metadata.entry_points(group="mazelab.commands")):
        entry.load()(parser := argparse.ArgumentParser())
        flags = [flag for flag in parser._option_string_actions if flag.startswith("--")]
        found += [f"mazelab {entry.name} {flag}" for flag in flags if flag != "--help"]
    return found


def test_nothing_public_has_gone_and_nothing_is_public_by_accident():
    assert sorted(public_interface()) == sorted(json.loads((DATA / "public.json").read_text()))
    assert all(getattr(mazelab, name) for name in mazelab.__all__)
    assert all(gym.spec(name).vector_entry_point for name in IDS)


def test_importing_loads_nothing_heavy():
    script = "import sys, mazelab, mazelab_agents; print(*sys.modules)"
    assert not {"tensorflow", "moderngl", "numba", "pygame"} & set(
        python("-c", script).stdout.split()
    )


def test_imports_go_one_way():
    for path in (ROOT / "mazelab").rglob("*.py"):
        layer = path.relative_to(ROOT / "mazelab").parts[0].removesuffix(".py")
        for package, *rest in (name.split(".") for name in imports_of(path)):
            assert package not in ("mazelab_agents", "tensorflow"), path
            if package == "mazelab" and rest and layer != "__init__":
                assert LAYERS.index(rest[0]) <= LAYERS.index(layer), (path, rest)
