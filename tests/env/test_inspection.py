"""What the envs tell about their episodes, and the reference agent's destinations."""

import copy
import math

import numpy as np
import pytest

from helpers import assert_same, make, make_vec, on_map
from mazelab import UsageError

FORKS = ["*******", "*P....*", "*.***.*", "*.*.*.*", "*******"]
THINGS = {
    "level": {"map": ["PXY"]},
    "objects": {"X": {"name": "coin", "reach": 9}, "Y": {"name": "lava", "reach": 9}},
}


def test_what_was_touched_is_text_alone_and_bits_in_a_batch():
    env = make("Custom", task=THINGS)
    info = env.reset(seed=0)[1]
    assert info["touched"] == info.get("touched") == copy.deepcopy(info)["touched"] == ""
    info = env.step(4)[4]
    assert info["touched"] == copy.deepcopy(info)["touched"] == "coin,lava"
    assert env.touched_names(dict(info)) == "coin,lava"
    assert all(np.asarray(value).dtype.kind in "biuf" for value in info.values())
    with pytest.raises(KeyError):
        info["missing"]

    options = {"autoreset_mode": "SameStep", "max_episode_steps": 1}
    with make_vec("Custom", 3, task=[THINGS, "Sparse"], **options) as envs:
        envs.reset(seed=0)
        info = envs.step([4] * 3)[4]
        assert all(column.dtype.kind in "biuf" for column in info["final_info"].values())
        assert envs.touched_names(info["final_info"]).tolist() == ["coin,lava", "", "coin,lava"]
        assert envs.touched_names(info).tolist() == [""] * 3


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_each_env_of_a_batch_answers_as_a_single_one(workers):
    tasks = ["Dense1", "SparseDoors", THINGS]
    with make_vec("Custom", 4, task=tasks, num_workers=workers, num_groups=2) as envs:
        envs.reset(seed=0)
        for number in range(4):
            env = make("Custom", task=tasks[number % 3])
            x, y = env.reset(seed=number)[1]["position"]
            with pytest.raises(UsageError, match="no room"):
                envs.set_pose(0.5, 0.5, 0, number)
            assert_same(envs.set_pose(x, y, 1, number)[0][number], env.set_pose(x, y, 1)[0])
            for name in ("layout", "entities", "map_size", "map_offset"):
                assert getattr(envs, name)(number) == getattr(env, name)()
            for name in ("view", "top_down"):
                assert_same(getattr(envs, name)(20, 16, number), getattr(env, name)(20, 16))


def test_thin_walls_and_free_standing_objects():
    env = make("NavStatic1")
    info = env.reset(seed=0)[1]
    rows, (x, y) = env.layout().splitlines(), info["position"]
    assert env.map_size() == (12, 7) and rows[-2 * int(y)][2 * int(x) - 1] in "PA"
    marks = {rows[-2 * int(each.y)][2 * int(each.x) - 1] for each in env.entities()[:1]}
    assert marks <= set("PAG") and sorted(each.reward for each in env.entities()) == [1] * 5 + [10]
    with pytest.raises(UsageError, match=r"'maze_layout'.*whole cells"):
        make("NavStatic1", observations="maze_layout")
    env = make("Watermaze")
    x, y = env.reset(seed=0)[1]["position"]
    assert env.layout().count("P") == 8 and env.layout().splitlines()[-1 - int(y)][int(x)] == "P"
    (platform,) = (each for each in env.entities() if each.name == "platform")
    assert math.dist(platform[1:3], (9.5, 9.5)) <= 5.8 and platform.reward == 5


@pytest.mark.parametrize("actions", ["default", "popart", "continuous"])
def test_the_reference_agent_goes_where_it_is_sent(actions):
    env = on_map(*FORKS, action_set=actions, observations="pose")
    for place in ((5.5, 1.5), (1.5, 1.5)):
        poses = [env.step(env.shortest_path_action(to=place))[0]["pose"] for _ in range(90)]
        assert min(math.dist(pose[:2], place) for pose in poses) < 0.25


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_each_env_has_its_own_destination(workers):
    rows = "\n".join(FORKS).replace("P..", "P.G") + "\n"
    with make_vec("Custom", 3, map=rows, observations="pose", num_workers=workers) as envs:
        envs.reset(seed=0)
        to = [(1.5, 1.5), (2.5, 3.5), (np.nan, np.nan)]
        steps = [envs.step(envs.shortest_path_action(to=to)) for _ in range(60)]
        misses = np.hypot(*(np.array([step[4]["position"] for step in steps]) - to).T)
        assert misses[:2].min(axis=1).max() < 0.25 and sum(step[1] for step in steps)[2] >= 10
        with pytest.raises(UsageError, match=r"no way to \(3.5, 1.5\) in env 1"):
            envs.shortest_path_action(to=[(1.5, 1.5), (3.5, 1.5), (1.5, 1.5)])
        assert envs.shortest_path_action(to=(1.5, 1.5)).shape == (3,)


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ((3.5, 1.5), "no way"),
        ((0.5, 0.5), "no way"),
        ((40, 2), "no way"),
        ((-1, 2), "a place in the level"),
        ((np.nan, 2), "a place in the level"),
        ((1, 2, 3), r"\(x, y\) in cells"),
        ("goal", r"\(x, y\) in cells"),
    ],
)
def test_a_destination_out_of_reach_is_refused(to, message):
    with pytest.raises(UsageError, match=message):
        on_map(*FORKS).shortest_path_action(to=to)


def test_the_reference_agent_neither_jumps_nor_crouches():
    moves = [(turn, 0, 0, 1 - abs(turn) // 20, 0) for turn in (0, -20, 20)]
    table = [(*move, *buttons) for buttons in ((1, 0), (0, 1), (0, 0)) for move in moves]
    env = on_map(*FORKS, action_set=table)
    for _ in range(20):
        action = env.shortest_path_action(to=(5.5, 1.5))
        assert action >= 6
        env.step(action)


def test_the_target_colour_is_that_of_the_cue_when_colours_are_shuffled():
    target = {"target": True, "colour": ["red", "lime", "blue"]}
    task = {"level": {"map": ["X.P.Y"]}, "objects": {"X": target, "Y": target}}
    with make_vec("Custom", 16, task=task, observations=("rgb", "target_color")) as envs:
        seen = envs.reset(seed=0)[0]
    assert_same(seen["target_color"], seen["rgb"][:, 0, 0] > 0)
    assert seen["target_color"].any(axis=0).all()
