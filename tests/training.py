"""Short training runs for the agent's tests."""

import re
import sys

from helpers import ROOT
from mazelab_agents.core import storage
from mazelab_agents.runs.plan import plan_run
from mazelab_agents.runs.records import read_columns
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
    "learners": 1,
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


def documented_bonus(folder):
    """Save the docs' example of a bonus, and return its `method`."""
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    (folder / "counts.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1])
    return f"{folder}/counts.py:FrameCounts"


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
