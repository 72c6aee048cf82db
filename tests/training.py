"""Short training runs for the agent's tests."""

import contextlib
import re
import sys

import pytest

from helpers import ROOT
from mazelab_agents import storage
from mazelab_agents.envs import find_spaces, make_envs
from mazelab_agents.learner import Learner
from mazelab_agents.presets import configure
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.runs.records import read_columns
from mazelab_agents.team import ALONE
from mazelab_agents.train import complete

TASK = """
[level]
width = 7
height = 7
max_rooms = 2
[rules]
seconds = 4
"""
TINY = {
    "num_env": 4,
    "rollout_steps": 32,
    "minibatches": 2,
    "num_timesteps": 4 * 32 * 4,
    "eval_episodes": 2,
    "final_episodes": 3,
    "r_history": 64,
    "r_interval": 32,
    "r_warmup": 32,
    "r_batches": 2,
    "r_batch_size": 8,
    "r_offline_steps": 512,
    "r_offline_batches": 4,
    "icm_batches": 2,
    "icm_batch_size": 8,
    "map_batch_size": 8,
}


def tiny(folder, **settings):
    """Settings for a few updates on a small task with episodes of 60 steps."""
    (folder / "short.toml").write_text(TASK)
    return TINY | {"scenario": str(folder / "short.toml")} | settings


LIBRARY = (ROOT / "docs/library.md").read_text(encoding="utf-8")


def documented(folder, address):
    """Save the manual's example that defines FILE.py:name, and return its full address."""
    file, _, name = address.partition(":")
    blocks = re.findall(r"```python\n(.*?)```", LIBRARY, re.DOTALL)
    (folder / file).write_text(next(b for b in blocks if re.search(rf"(def|class) {name}\(", b)))
    return f"{folder}/{address}"


def make_learner(settings, team=ALONE):
    """One that has begun, with no run around it."""
    config = configure(settings)
    envs = make_envs(config, config.num_env, num_groups=1 + config.overlap)
    learner = Learner(config.replace(spaces=find_spaces(config, envs)), envs, team)
    learner.begin()
    return learner


def update(learner, count=1):
    """Returns the last update's metrics."""
    return [learner.update(0, lambda _: contextlib.nullcontext())[0] for _ in range(count)][-1]


@contextlib.contextmanager
def failing_at(number):
    usual = Learner.update

    def update_or_fail(learner, progress, clock):
        if round(progress * learner.config.updates) == number:
            raise InterruptedError
        return usual(learner, progress, clock)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Learner, "update", update_or_fail)
        yield


def contents(folder):
    files = (path for path in folder.path.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.name != "failure.txt"}


def train(workdir, settings):
    complete(run := plan_run(workdir, settings))
    return run.folder


def flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def command(workdir, settings):
    return [sys.executable, "-m", "mazelab", "train", f"--workdir={workdir}", *flags(settings)]


def weights(folder):
    return storage.load_arrays(folder.agent_file).arrays


def logged(folder, name, column):
    return read_columns(folder.path / f"{name}.csv").get(column, [])
