"""Several tasks in a batch, `levels`, `seconds` and `set_next`."""

import copy
import cProfile
import pstats

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from helpers import assert_same, carry_on, make, make_vec, play
from infos import played
from mazelab import SEGMENTATION_CLASSES, UsageError, load_task

SMALL = {"width": 32, "height": 24, "max_episode_steps": 4}
COINS = {
    "description": "coins",
    "level": {"width": 7, "height": 7},
    "objects": {"X": {"name": "coin", "reach": 9, "reward": 1, "colour": "gold", "count": 3}},
}
TASKS = ["SparseDoors", COINS, "Dense1"]


def test_each_env_of_a_mix_plays_as_its_task_does_alone(renderer):
    options = SMALL | {"renderer": renderer}
    singles = [lambda n=n: make("Custom", task=TASKS[n % 3], **options) for n in range(5)]
    with make_vec("Custom", 5, task=TASKS, num_groups=2, **options) as envs:
        assert envs.tasks == ("MazeLab-SparseDoors-v0", "coins", "MazeLab-Dense1-v0")
        ours, theirs = (played(play(e, 12)) for e in (envs, gym.vector.SyncVectorEnv(singles)))
    for result, expected in zip(ours, theirs, strict=True):
        assert result[-1].pop("task").tolist() == [0, 1, 2, 0, 1]
        del expected[-1]["task"]
        assert_same(result, expected)
    assert ours[1][4]["touched_bits"].any(axis=1).tolist() == [0, 1, 0, 0, 1]


def test_each_task_keeps_its_own_time_limit():
    tasks = [{"rules": {"seconds": seconds}} for seconds in (0.2, 0.4)]
    with make_vec("Custom", 2, task=tasks, observations="pose") as envs:
        ends = np.array([result[3] for result in play(envs, 6)[1:]])
        assert (ends.argmax(axis=0).tolist(), envs.max_episode_steps) == ([2, 5], 6)


def test_seconds_lengthens_and_shortens():
    for seconds, steps in ((0.4, 6), (200, 3000)):
        env = make("Sparse", seconds=seconds)
        env.reset(options={"elapsed_steps": steps - 2})
        assert [env.step(0)[3] for _ in range(2)] == [False, True]
        assert env.max_episode_steps == env.spec.max_episode_steps == steps


def test_levels_lists_all_that_is_drawn():
    with make_vec(count=20, levels=np.array([7, 900_000, 3]), **SMALL) as envs:
        assert {n for result in play(envs, 5) for n in result[-1]["level"]} == {3, 7, 900_000}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_level_or_map_lasts_an_episode_and_a_task_stays(mode):
    with make_vec("Sparse", 4, autoreset_mode=mode, levels=[1], num_groups=2, **SMALL) as envs:

        def next_episode():
            for _ in range(4):
                *_, ended, info = envs.step([0] * 4)
            assert ended.all()
            if mode != "SameStep":
                info = envs.reset()[1] if mode == "Disabled" else envs.step([0] * 4)[4]
            return info["level"].tolist(), info["task"].tolist(), envs.layout(3).count("\n")

        envs.reset(seed=0)
        envs.set_next(0, level=50)
        envs.set_next(np.array([False, True, True, False]), task=COINS, level=60)
        envs.set_next(env=3, map="PG\n")
        assert next_episode() == ([50, 60, 60, 1], [0, 1, 1, 0], 3)
        envs.set_next([2], task=0)
        assert next_episode() == ([1, 1, 1, 1], [0, 1, 0, 0], 17)


def test_a_resets_own_level_overrides_what_was_set():
    env = make()
    env.set_next(level=3, map="PG\n")
    assert (env.reset(options={"level": 4})[1]["level"], env.layout().count("\n")) == (4, 17)
    assert env.reset(seed=0)[1]["level"] == make().reset(seed=0)[1]["level"]
    assert env.layout().count("\n") == 17


@pytest.mark.slow
def test_workers_snapshots_and_copies_keep_added_tasks_and_what_comes_next():
    options = SMALL | {"count": 4, "task": TASKS[::2], "autoreset_mode": "SameStep"}
    with (
        make_vec("Custom", **options) as envs,
        make_vec("Custom", num_workers=2, num_groups=2, **options) as workers,
        make_vec("Custom", **options) as fresh,
    ):
        for each in (envs, workers):
            task = copy.deepcopy(COINS)
            each.set_next(3, task=task)
            task["objects"]["X"]["reward"] = 5  # The env has its own copy.
            play(each, 2)
            each.set_next(0, task="Dense2", level=8)
            each.set_next(3, map="P.X\n")
        assert envs.get_state() == workers.get_state()
        fresh.set_next(task={"rules": {"seconds": 9}})  # It numbers its tasks otherwise.
        fresh.set_state(workers.get_state())
        others, expected = [workers, copy.deepcopy(envs), fresh], carry_on(envs, 9)
        assert (expected[1][4]["level"][0], expected[2][1][3]) == (8, 1)
        for other in others:
            results = carry_on(other, 9)
            assert_same([r[:4] for r in results], [r[:4] for r in expected])
            names = [other.tasks[n] for n in results[-1][4]["task"]]
            assert names == [envs.tasks[n] for n in (3, 1, 0, 2)]


def test_a_task_is_added_once_however_it_is_given():
    with make_vec() as envs:
        for task in (COINS, copy.deepcopy(COINS), "sparseplusdoors", 1):
            envs.set_next(task=task)
        assert len(envs.tasks) == 2


def test_an_idle_group_takes_orders_while_another_steps():
    with make_vec(num_groups=2) as envs:
        envs.reset()
        envs.send([0, 0], 1)
        envs.set_next(1, level=5)
        with pytest.raises(UsageError, match=r"recv\(1\)"):
            envs.set_next(2, level=5)
        with pytest.raises(UsageError, match="level"):
            envs.reset(options={"level": -1})
        envs.recv(1)
        assert envs.reset()[1]["level"][1] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": ["Sparse", "NoRewardNoFire"]}, "share their action_set.*pass action_set="),
        ({"task": ["Sparse", {"width": 64, "rules": {}}]}, "share their width"),
        ({"task": ["Sparse", {"scene": {"tilt": 3}}]}, r"same \[scene\]"),
        ({"task": ["Sparse"] * 5}, "at least as many envs"),
        ({"task": []}, "empty"),
        ({"task": "Sprase"}, "Did you mean 'Sparse'"),
        ({"levels": []}, "levels must list"),
        ({"levels": [1.5]}, "whole number"),
        ({"levels": [1], "num_levels": 3}, "not both"),
        ({"seconds": 0}, "seconds"),
    ],
    ids=str,
)
def test_a_bad_mix_is_refused_with_its_cause(options, message):
    with pytest.raises(UsageError, match=message):
        make_vec("Custom", **options)


def test_a_bad_order_is_refused_and_changes_nothing():
    with make_vec() as envs:
        envs.reset(seed=0)
        before = envs.get_state()
        for order, message in [
            ({"env": 4, "level": 1}, "env must be"),
            ({"env": [0, 1.5], "level": 1}, "env must be"),
            ({"task": "Memory9x9"}, "share their action_set"),
            ({"task": 1}, "task must be"),
            ({"task": COINS, "map": "PZ\n"}, "'Z'"),
        ]:
            with pytest.raises(UsageError, match=message):
                envs.set_next(**order)
        assert envs.get_state() == before


def test_adding_a_task_runs_no_more_code_for_the_tasks_before_it():
    with make_vec("Custom", 1, map="P.G\n", observations="pose") as envs:

        def count_calls(reward):
            task = load_task({"level": {"map": ["P.G"]}, "rules": {"goal_reward": reward}})
            with cProfile.Profile() as profile:
                envs.set_next(task=task)
                envs.reset(options={"elapsed_steps": 1})
            return pstats.Stats(profile).total_calls

        counts = [count_calls(20 + n) for n in range(60)]
    assert min(counts[-5:]) <= min(counts[:5])


def test_a_task_with_a_picture_joins_under_segmentation(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "x.png")
    task = {"level": {"map": ["PX"]}, "objects": {"X": {"picture": str(tmp_path / "x.png")}}}
    with make_vec("Sparse", 1, observations="segmentation") as envs:
        envs.set_next(task=task)
        envs.reset(seed=0)
        seen = envs.set_pose(1.3, 1.5, 0)[0]
        assert seen in envs.observation_space
        assert SEGMENTATION_CLASSES.index("sprite") in seen["segmentation"]
