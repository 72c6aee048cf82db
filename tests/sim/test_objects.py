"""A task's own objects, cues and step reward, and the marks of keys, locks and fences."""

import numpy as np
import pytest
from PIL import Image

from helpers import FORWARD, IDLE, cells_of, make, make_vec
from mazelab import SEGMENTATION_CLASSES, UsageError


def started(rows, objects=None, observations=("pose",), seed=0, **rules):
    task = {"level": {"map": rows}, "objects": objects or {}, "rules": rules}
    env = make("Custom", task=task, action_set="defaultwithidle", observations=observations)
    env.reset(seed=seed)
    return env


def visit(env, x, y=1.5):
    """The reward for a step at (x, y), and what was touched."""
    env.set_pose(x, y, 0)
    _, reward, _, _, info = env.step(IDLE)
    return reward, info["touched"]


def walk(env, steps, x=1.5):
    """East along the bottom row. Returns the score and where it ends."""
    env.set_pose(x, 1.5, 0)
    results = [env.step(FORWARD) for _ in range(steps)]
    return sum(result[1] for result in results), results[-1][4]["position"][0]


def test_an_object_vanishes_until_the_next_respawn():
    env = started("P.X.G\n", {"X": {"name": "coin", "reward": 2.5}})
    assert env.entities() == [("goal", 5.5, 1.5, 10), ("coin", 3.5, 1.5, 2.5)]
    assert [visit(env, x) for x in (3.5, 2.5, 3.5, 5.5, 3.5)] == [
        (2.5, "coin"),
        (0, ""),
        (0, ""),
        (10, "goal"),
        (2.5, "coin"),
    ]


def test_one_that_stays_pays_at_each_arrival_and_is_touched_all_the_while():
    env = started("P.X\n", {"X": {"touch": "stay", "reward": -1}})
    assert [visit(env, x) for x in (3.5, 3.5, 1.5, 3.5)] == [
        (-1, "X"),
        (0, "X"),
        (0, ""),
        (-1, "X"),
    ]


def test_one_respawns_the_agent_and_another_ends_the_episode():
    env = started("P.X.Y\n", {"X": {"touch": "respawn", "reward": -2}, "Y": {"touch": "end"}})
    env.set_pose(3.5, 1.5, 0)
    _, reward, ended, _, info = env.step(IDLE)
    assert (reward, ended, info["position"][0]) == (-2, False, 1.5)
    visit(env, 5.5)
    assert [env.step(IDLE)[2:4] for _ in range(3)] == [(False, False)] * 2 + [(True, False)]


def test_reach_is_a_circle():
    env = started(
        ["P....", ".....", "..X..", ".....", "....."], {"X": {"reach": 1, "touch": "stay"}}
    )
    places = (4.49, 3.5), (4.51, 3.5), (2.8, 2.8), (2.78, 2.78)
    assert [visit(env, *place)[1] for place in places] == ["X", "", "X", ""]


def test_all_that_a_step_touches_is_named():
    env = started("PAXY.A\n", {mark: {"reach": 2.5, "reward": 2} for mark in "XY"})
    assert visit(env, 2.5) == (5, "apple,X,Y")


def test_vanishing_objects_count_towards_the_end():
    env = started("P.X.X.Y\n", {"X": {}, "Y": {"touch": "stay"}}, pickups_to_end=2)
    visit(env, 3.5), visit(env, 7.5)
    assert not any(env.step(IDLE)[2] for _ in range(5))
    visit(env, 5.5)
    assert [env.step(IDLE)[2] for _ in range(3)][-1]


def test_an_object_unlocks_every_door_of_its_colour_until_the_respawn():
    objects = {"X": {"unlocks": "blue"}, "Y": {"unlocks": "red"}}
    env = started("Y*********\nX.PI.I.I.G\n[colours]\n..........\n...b.b.r\n", objects)
    assert walk(env, 20, 3.5)[1] < 4.5
    visit(env, 1.5)
    assert 8 < walk(env, 50, 3.5)[1] < 8.5
    visit(env, 10.5)
    assert cells_of(env, "blue door") == [(4, 1), (6, 1)]


def test_a_maps_key_opens_one_door_of_its_colour():
    env = started("PBK.I.I.G\n[colours]\n..g.g.g\n", key_reward=2, door_reward=4)
    score, x = walk(env, 60)
    assert (score, int(x)) == (-1 + 2 + 4, 7)


def test_a_fence_keeps_out_the_agent_its_spawns_and_placed_objects():
    for seed in range(12):
        env = started("G.P.|..P\n", {"X": {"count": 3, "touch": "stay"}}, seed=seed)
        assert env.step(IDLE)[4]["position"][0] == 3.5
        assert sorted(cells_of(env, "X")) == [(2, 1), (3, 1), (4, 1)]
    assert 5 < walk(env, 30, 3.5)[1] < 5.5


def test_objects_without_a_mark_take_candidates_then_floor_and_are_drawn_each_episode():
    env, seen = started("PA....A\n", {"X": {"count": 2}, "Y": {"count": 1}}, object_share=0), set()
    for _ in range(30):
        env.reset()
        assert sorted(cells_of(env, "X")) == [(2, 1), (7, 1)]
        seen |= {*cells_of(env, "Y")}
    assert seen == {(x, 1) for x in range(3, 7)}


def test_a_generated_maze_gets_one_of_each_and_a_generator_places_its_own():
    task = {"objects": {"X": {}, "Y": {"count": 3}}}
    for levels, names in (({}, "XYYYgoal"), ({"generator": lambda seed: "PY..\n"}, "Y")):
        env = make("Custom", task=task, **levels)
        env.reset(seed=0)
        assert "".join(sorted(each.name for each in env.entities())) == names


def test_the_step_reward_is_paid_once_a_step_and_not_for_an_autoreset():
    task = {"level": {"map": "P\n"}, "rules": {"step_reward": -0.25, "seconds": 0.2}}
    with make_vec("Custom", 1, task=task) as envs:
        envs.reset()
        assert [envs.step([0])[1][0] for _ in range(5)] == [-0.25] * 3 + [0, -0.25]


TARGET = {"target": True, "reward": 1, "wrong_reward": -3, "touch": "end"}
TWO_TARGETS = {"R": TARGET | {"colour": "red"}, "B": TARGET | {"color": "#00f"}}


def test_a_cue_shows_for_a_time_and_the_wrong_target_costs():
    env, cues = started("R.P.B\n", TWO_TARGETS, ("rgb",), cue_seconds=0.2), []
    for _ in range(12):
        cues.append(tuple(env.reset()[0][0, 0]))
        assert [tuple(env.step(IDLE)[0][0, 0]) == cues[-1] for _ in range(4)] == [1, 1, 0, 0]
        assert visit(env, 1.5) == ({(178, 0, 0): 1, (0, 0, 178): -3}[cues[-1]], "R")
    assert len(set(cues)) == 2


def test_targets_that_vanish_are_cued_until_none_is_left():
    env = started("R.P.B\n", {k: v | {"touch": "vanish"} for k, v in TWO_TARGETS.items()})
    for _ in range(2):
        (target,) = (each for each in env.entities() if each.reward == 1)
        assert visit(env, target.x)[0] == 1
    assert not env.entities() and not env.step(IDLE)[2]


@pytest.mark.parametrize(
    ("rows", "objects", "rules", "score"),
    [
        ("R.P.B\n", TWO_TARGETS, {}, 1),
        ("X.PI.G\n[colours]\n...b\n", {"X": {"unlocks": "blue"}}, {"goal_ends_episode": True}, 10),
        (["P.X.Y", "....."], {"X": {"touch": "end"}, "Y": {"touch": "end", "reward": 3}}, {}, 3),
    ],
)
def test_the_reference_agent_follows_the_rules(rows, objects, rules, score):
    for seed in range(4):
        env, results = started(rows, objects, seed=seed, seconds=10, **rules), []
        while not (results and any(results[-1][2:4])):
            results.append(env.step(env.shortest_path_action()))
        assert (sum(result[1] for result in results), results[-1][2]) == (score, True)


def test_shape_colour_size_lift_picture_and_visibility(renderer, tmp_path):
    Image.new("RGB", (9, 9), "lime").save(tmp_path / "a.png")

    def drawn(**settings):
        task = {"level": {"map": "P.X\n"}, "objects": {"X": settings}}
        options = {"observations": ("rgb", "segmentation"), "width": 160, "height": 120}
        env = make("Custom", task=task, renderer=renderer, **options)
        env.reset(seed=0)
        seen, _ = env.set_pose(1.5, 1.5, 0)
        is_object = seen["segmentation"] > SEGMENTATION_CLASSES.index("fence")
        classes = {SEGMENTATION_CLASSES[n] for n in seen["segmentation"][is_object]}
        return classes, is_object.any(axis=1).nonzero()[0], seen["rgb"][is_object]

    classes, rows, pixels = drawn(picture=tmp_path / "a.png", size=0.5, lift=0.25)
    assert classes == {"sprite"} and np.median(pixels, axis=0) == pytest.approx([0, 255, 0], abs=4)
    # At 2 cells, a cell is 40 pixels. The eye is 0.511 high, on row 60.
    assert [rows[0], rows[-1] + 1] == pytest.approx([50.4, 70.4], abs=1.5)
    classes, _, pixels = drawn(shape="star", colour=[0, 0, 255])
    assert classes == {"star"} and pixels[:, 2].mean() > 2 * pixels[:, :2].mean()
    assert not drawn(visible=False)[0]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"P": {}}, "'P' cannot be an object's mark"),
        ({"X": 3}, r"write \[objects.X\]"),
        ({"X": {"rewrd": 1}}, "Did you mean 'reward'"),
        ({"X": {"shape": "pear"}}, "objects.X.shape: Unknown shape"),
        ({"X": {"colour": "redd"}}, "CSS name"),
        ({"X": {"colour": [0.5, 0, 0]}}, "whole number from 0 to 255"),
        ({"X": {"size": 60}}, "size must be a number from 0.05 to 50"),
        ({"X": {"lift": -1}}, "lift must be a number from 0 to 50"),
        ({"X": {"touch": "unlock"}}, "goes with unlocks"),
        ({"X": {"unlocks": "pink"}}, "door colour"),
        ({"X": {"target": True}}, "needs a colour"),
        ({"X": {"wrong_reward": -1}}, "needs target"),
        ({"X": {"picture": "missing.png"}}, "missing.png"),
        ({"X": {"name": "a,b"}}, "comma"),
    ],
    ids=str,
)
def test_a_bad_object_is_refused_with_its_cause(objects, message):
    with pytest.raises(UsageError, match=message):
        started("P\n", objects)
