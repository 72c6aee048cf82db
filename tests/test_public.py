"""What programs may rely on: the names that the manual shows, and no others."""

import argparse
import inspect
import json
import re
from importlib import metadata

import pytest

import mazelab
import mazelab_agents
from helpers import DATA, IDS, ROOT, imports_of, python
from mazelab.cli.main import _BUILT_IN
from mazelab.data import Episodes
from mazelab.env.observations import OBSERVATIONS
from mazelab.env.options import CUSTOM_OPTIONS, EnvOptions, VectorOptions
from mazelab.lab import Lab
from mazelab.sim.actions import ACTION_SETS
from mazelab_agents import Agent, Bonus, Encoder, Logger, Memory, Rollout

PINNED = json.loads((DATA / "public.json").read_text())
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
    "video",
    "data",
    "lab",
    "memory_maze",
    "adapters",
    "bench",
    "cli",
    "__main__",
]


def describe(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def find_names():
    """Every name that could be public, by its kind or its owner."""
    fields = EnvOptions.model_fields | VectorOptions.model_fields
    names = {
        "ids": IDS,
        "options": [*(field.alias or name for name, field in fields.items()), *CUSTOM_OPTIONS],
        "observations": list(OBSERVATIONS),
        "action sets": list(ACTION_SETS),
        "Rollout": [*Rollout.__dataclass_fields__, *vars(Rollout)],
    }
    commands = [metadata.EntryPoint(name, value, "") for name, value in _BUILT_IN.items()]
    for entry in (*commands, *metadata.entry_points(group="mazelab.commands")):
        entry.load()(parser := argparse.ArgumentParser())
        names[f"mazelab {entry.name}"] = list(parser._option_string_actions)
    envs = mazelab.MazeEnv, mazelab.MazeVectorEnv, mazelab.Recorder, Lab, Episodes
    for owner in (
        mazelab,
        mazelab.data,
        mazelab_agents,
        *envs,
        Agent,
        Bonus,
        Encoder,
        Memory,
        Logger,
    ):
        members = {name: getattr(owner, name) for name in getattr(owner, "__all__", dir(owner))}
        names[owner.__name__] = [
            name + describe(member) if inspect.isfunction(member) else name
            for name, member in members.items()
        ]
    return names


def test_nothing_that_the_manual_showed_has_gone():
    found = find_names()
    assert {
        kind: [n for n in names if n in found[kind]] for kind, names in PINNED["names"].items()
    } == PINNED["names"]


def test_classes_keep_their_numbers():
    assert list(mazelab.SEGMENTATION_CLASSES[: len(PINNED["classes"])]) == PINNED["classes"]


@pytest.mark.parametrize("package", [mazelab, mazelab.data, mazelab_agents])
def test_a_package_exports_only_what_the_reference_lists(package):
    listed = re.findall(r"`(\w+)", (ROOT / "docs/reference.md").read_text(encoding="utf-8"))
    assert set(package.__all__) <= set(listed)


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
