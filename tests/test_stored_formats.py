"""A sample of each version of each format, written when that version was new. Never rewrite one."""

import shutil

import pytest

from helpers import DATA, make
from mazelab.cli.action_log import read_log

V1 = DATA / "v1"


@pytest.mark.parametrize("name", ["cache", "levels.pack"])
def test_cached_levels(name, tmp_path):
    shutil.copytree(V1, tmp_path / "v1")
    cached, fresh = make(cache_dir=tmp_path / "v1" / name, num_levels=3), make(num_levels=3)
    for level in range(3):
        assert (
            cached.reset(seed=0, options={"level": level})[0]
            == fresh.reset(seed=0, options={"level": level})[0]
        ).all()
    assert cached.level_stats()["hits"] == 3


def test_a_snapshot():
    """It was taken after the recorded actions, from seed 1."""
    replayed, restored = make("Dense1"), make("Dense1")
    replayed.reset(seed=1)
    for action in read_log(V1 / "actions.txt")[1]:
        *_, expected = replayed.step(replayed.action_names.index(action[1]))
    _, info = restored.set_state((V1 / "dense1.snapshot").read_bytes())
    assert info["position"] == pytest.approx(expected["position"])
    assert restored.entities() == replayed.entities()
    assert restored.reset()[1]["level"] == replayed.reset()[1]["level"]


def test_a_task_file():
    env = make("Custom", task=V1 / "task.toml")
    env.reset(seed=0)
    assert (env.max_episode_steps, env.layout().count("\n"), env.action_space.n) == (450, 9, 4)
