import gymnasium as gym
import numpy as np
import pytest

import mazelab
from helpers import make, make_vec
from mazelab import UsageError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widht": 64}, "'widht'. Did you mean 'width'.*height"),
        ({"width": 7}, "width .* from 8 to 2,048, not 7"),
        ({"height": 2049}, "height .* 2,048"),
        ({"width": 84.0}, "whole number"),
        ({"renderer": "gpu"}, "'gpu'.*auto, cpu, egl"),
        ({"split": "val"}, "'val'.*train, valid, test"),
        ({"num_levels": -1}, "num_levels"),
        ({"action_set": "tiny"}, "'tiny'.*nofire"),
        ({"action_repeat": 0}, "action_repeat"),
        ({"observations": ("rgb", "sound")}, "'sound'.*depth"),
        ({"observations": ()}, "observation"),
        ({"noisy_tv": True}, "image_action"),
        ({"noisy_tv": "noise_action", "action_set": "small"}, "default, defaultwithidle"),
        ({"device": 0}, "cannot go with"),
        ({"cache_dir": 3}, "cache_dir"),
        ({"map": "PG\n"}, "MazeLab-Custom-v0"),
        ({"num_envs": 0}, "num_envs"),
        ({"num_threads": 0}, "num_threads"),
        ({"num_workers": -1}, "num_workers"),
        ({"num_groups": 5}, "num_groups .* from 1 to 4"),
        ({"autoreset_mode": "later"}, "'later'.*NextStep, SameStep, Disabled"),
        ({"copy": "no"}, "copy"),
        ({"num_envs": 10**6, "width": 2048, "height": 2048}, "memory limit"),
    ],
    ids=str,
)
def test_a_wrong_option_is_named(options, message):
    options = dict(options)
    with pytest.raises(UsageError, match=message):
        make_vec(count=options.pop("num_envs", 4), **options)


@pytest.mark.parametrize(
    "action", [9, -1, 2**70, 1.0, "forward", None, [1], True, np.uint8(200)], ids=repr
)
def test_a_wrong_action_is_named_and_changes_nothing(action):
    env = make()
    env.reset(seed=0)
    before = env.get_state()
    with pytest.raises(UsageError, match=r"0 \(forward\).* 8 \(fire\)"):
        env.step(action)
    assert env.get_state() == before


@pytest.mark.parametrize(
    ("action_set", "actions", "message"),
    [
        ("default", [0, 1, 9, 0], "9 for env 2"),
        ("small", [0, 3, 0, 0], "3 for env 1"),
        ("default", [0, 1], r"shape \(4,\)"),
        ("default", [0, [1, 2], 0, 0], "Invalid action"),
        ("continuous", [[0, 0, np.nan]] * 4, "nan for env 0"),
        ("continuous", [[0, 1.5, 0]] * 4, "1.5 for env 0.*from -1 to 1"),
    ],
)
def test_wrong_batched_actions_are_named(action_set, actions, message):
    with make_vec(action_set=action_set) as envs, pytest.raises(UsageError, match=message):
        envs.reset()
        envs.step(actions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": [1, 2]}, "2 seeds for 4 envs"),
        ({"options": {"levels": 1}}, "'levels'.*level, map"),
        ({"options": {"level": -1}}, "level"),
        ({"options": {"level": [1]}}, "1 values for 4 envs"),
        ({"options": {"elapsed_steps": 1800}}, "1,799"),
        ({"options": {"reset_mask": [1, 0, 0, 0]}}, "4 booleans"),
    ],
    ids=str,
)
def test_a_wrong_reset_is_named(arguments, message):
    with make_vec() as envs, pytest.raises(UsageError, match=message):
        envs.reset(**arguments)


def test_an_env_must_be_started_and_open():
    env = make()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.close()
    with pytest.raises(UsageError, match="closed"):
        env.reset()


@pytest.mark.parametrize(
    ("action_set", "names"),
    [
        ("default", "F B SL SR L R LF RF X"),
        ("nofire", "F B SL SR L R LF RF"),
        ("defaultwithidle", "F B SL SR L R LF RF X N"),
        ("withidle", "F B SL SR L R N"),
        ("small", "F L R"),
        ("smallwithback", "F B L R"),
    ],
)
def test_action_sets_have_the_original_order(action_set, names):
    order = ["F", "B", "SL", "SR", "L", "R", "LF", "RF", "X", "N"]
    env, full = make(action_set=action_set), make(action_set="defaultwithidle")
    env.reset(seed=0), full.reset(seed=0)
    assert env.action_space.n == len(names.split())
    for action, name in enumerate(names.split()):
        assert (env.step(action)[0] == full.step(order.index(name))[0]).all()


def test_tasks_go_by_several_names():
    for name in ("sparseplusdoors", "SPARSEDOORS", "mazelab-sparsedoors", "MazeLab-SparseDoors-v0"):
        assert mazelab.task_id(name) == "MazeLab-SparseDoors-v0"
    with pytest.raises(UsageError, match=r"'Sparce'. Did you mean 'Sparse'.*Dense1"):
        mazelab.task_id("Sparce")
    with pytest.warns(UserWarning, match="latest versioned"):
        assert gym.make("MazeLab-SparseDoors").spec.id == "MazeLab-SparseDoors-v0"
