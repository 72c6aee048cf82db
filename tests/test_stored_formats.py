"""A sample of each version of each format, written when that version was new. Never rewrite one."""

import json
import shutil

import numpy as np
import pytest

from helpers import DATA, make, make_vec
from mazelab.env.action_files import read_demonstration

V1, V2, V3 = DATA / "v1", DATA / "v2", DATA / "v3"
PLAYED_ON = json.loads((V1 / "snapshots/after_500_steps.json").read_text())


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
    for action in read_demonstration(V1 / "actions.txt").words:
        *_, expected = replayed.step(replayed.action_names.index(action[1]))
    _, info = restored.set_state((V1 / "dense1.snapshot").read_bytes())
    assert info["position"] == pytest.approx(expected["position"])
    assert restored.entities() == replayed.entities()
    assert restored.reset()[1]["level"] == replayed.reset()[1]["level"]


def check_playing_on(envs, state, actions, expected):
    envs.set_state(state)
    results = [envs.step(each) for each in actions]
    assert sum(result[1] for result in results) == pytest.approx(expected["scores"])
    assert results[-1][4]["level"].tolist() == expected["levels"]
    np.testing.assert_allclose(results[-1][4]["position"], expected["positions"], atol=1e-4)


@pytest.mark.parametrize("name", PLAYED_ON)
def test_version_1_snapshots_play_on_as_they_did(name):
    custom = {"task": {"task": V1 / "task.toml"}, "map": {}}
    options = custom.get(name, {}) | {"observations": ("pose",)}
    with make_vec("Custom" if name in custom else name, 2, **options) as envs:
        state = (V1 / f"snapshots/{name}.snapshot").read_bytes()
        check_playing_on(envs, state, np.load(V1 / "snapshots/actions.npz")[name], PLAYED_ON[name])


def test_a_version_2_snapshot():
    """Of a mix, with a pitched gaze, stacked frames, an added task, and a level and map to come."""
    tasks = [V2 / "task.toml", "Dense1"]
    with make_vec("Custom", 3, task=tasks, action_set="popart", observations=("pose",)) as envs:
        expected = json.loads((V2 / "after_200_steps.json").read_text())
        check_playing_on(
            envs, (V2 / "mix.snapshot").read_bytes(), np.load(V2 / "actions.npz")["mix"], expected
        )
        assert envs.tasks[2] == "added"


def test_a_version_3_snapshot_of_a_format_3_task_file():
    """One of its agents is being held, and a delayed trigger is waiting."""
    expected = json.loads((V3 / "after_120_steps.json").read_text())
    with make_vec("Custom", 2, task=V3 / "task.toml", observations=("pose",)) as envs:
        state = (V3 / "triggers.snapshot").read_bytes()
        check_playing_on(envs, state, expected["actions"], expected)


def test_the_stack_in_a_version_2_snapshot():
    options = {"width": 8, "height": 8, "frame_stack": 2, "grayscale": True, "action_set": "popart"}
    with make_vec("Custom", 3, task=[V2 / "task.toml", "Dense1"], **options) as envs:
        frames, info = envs.set_state((V2 / "mix.snapshot").read_bytes())
    expected = json.loads((V2 / "after_200_steps.json").read_text())
    assert frames[..., 0].sum(axis=(1, 2)).tolist() == expected["sums_of_older_frames"]
    assert np.degrees(info["pitch"]) == pytest.approx([4.224] * 3)


def test_a_format_2_task_file():
    env = make("Custom", task=V2 / "task.toml")
    env.reset(seed=0)
    names = ", ".join(sorted(each.name for each in env.entities()))
    assert names == "X, Y, blue door, goal, green door, green key, hat, lever"
    assert (env.action_names, env.step(1)[1]) == (("forward", "left45", "up"), -0.125)


def test_a_format_1_task_file():
    env = make("Custom", task=V1 / "task.toml")
    env.reset(seed=0)
    assert (env.max_episode_steps, env.layout().count("\n"), env.action_space.n) == (450, 9, 4)
