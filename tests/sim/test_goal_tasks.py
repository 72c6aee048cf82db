"""Expected means and standard errors were measured on 200 of DeepMind Lab's episodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import FORWARD, IDLE, assert_near, cells_of, make, make_vec, on_map, path_length

BLIND = {"observations": ("pose",)}


def take(env, thing):
    env.set_pose(thing.x, thing.y, 0)
    return env.step(env.action_names.index("left"))


def goal_of(env):
    return next(thing for thing in env.entities() if thing.name == "goal")


@pytest.mark.parametrize(
    ("name", "returns", "bins", "cells"),
    [
        ("Sparse", (3.0, 0.4), (222, 5), (38.2, 1.0)),
        ("SparseDoors", (2.6, 0.4), (169, 4), (27.2, 0.8)),
    ],
)
def test_the_random_policy_does_as_in_deepmind_lab(name, returns, bins, cells):
    count, random = 500, np.random.default_rng(0)
    total, seen = np.zeros(count), np.zeros((count, 17, 17), bool)
    with make_vec(name, count, **BLIND) as envs:
        envs.reset(seed=0)
        for step in range(1, 1801):
            _, rewards, terminated, truncated, info = envs.step(random.integers(9, size=count))
            total += rewards
            seen[np.arange(count), *info["position"].astype(int).T] = True
            assert not terminated.any() and (truncated == (step == 1800)).all()
    assert_near(total, *returns)
    assert_near(info["bins_visited"], *bins)
    assert_near(seen.sum(axis=(1, 2)), *cells)


@pytest.mark.parametrize(
    ("name", "shut", "path"),
    [("Sparse", (0, 0), (11.2, 0.4)), ("SparseDoors", (8.5, 0.2), (15.1, 0.6))],
)
def test_the_first_spawn_is_as_in_deepmind_lab(name, shut, path):
    env, doors, lengths = make(name, **BLIND), [], []
    for seed in range(500):
        lengths.append(path_length(env, env.reset(seed=seed)[1]["position"]))
        doors.append(len(cells_of(env, "door")))
    assert_near(doors, *shut)
    assert_near(lengths, *path)


@given(st.sampled_from(["SparseDoors", "SparseDoorsSmall", "VerySparse"]), st.integers(0, 2**32))
def test_every_respawn_leaves_a_way_to_the_same_goal(name, seed):
    env = make(name, **BLIND)
    info, goal = env.reset(seed=seed)[1], goal_of(env)
    for _ in range(8):
        assert path_length(env, info["position"]) >= (10 if name == "VerySparse" else 1)
        _, reward, terminated, _, info = take(env, goal)
        assert (reward, terminated, goal_of(env)) == (10, False, goal)


def test_doors_are_redrawn_at_a_respawn_and_never_move_otherwise():
    env = make(**BLIND)
    env.reset(seed=1)
    (x, y), *_ = shut = cells_of(env, "door")
    is_crossed_along_x = env.layout().splitlines()[-1 - y][x] == "I"
    env.set_pose(*((x + 0.1, y + 0.5, 0) if is_crossed_along_x else (x + 0.5, y + 0.1, np.pi / 2)))
    for _ in range(100):
        position = env.step(FORWARD)[4]["position"]
    assert sorted(position - (x, y)) == pytest.approx([0.49 - 0.16125, 0.5])
    assert cells_of(env, "door") == shut
    take(env, goal_of(env))
    assert cells_of(env, "door") != shut


@pytest.mark.parametrize(
    ("dx", "dy", "reward"),
    [
        (-49.9, 0, 10),
        (-51, 0, 0),
        (43.9, 35.9, 10),
        (45, 0, 0),
        (0, -35.9, 10),
        (0, 37, 0),
        (0, -37, 0),
    ],
)
def test_the_pickup_box(dx, dy, reward):
    env = on_map("P..", ".G.", "...", **BLIND)
    env.set_pose(2.5 + dx / 100, 2.5 + dy / 100, 0)
    assert env.step(IDLE)[1] == reward


def test_the_respawn_comes_two_frames_after_the_goal():
    env = on_map("P.G", action_repeat=1, **BLIND)
    env.set_pose(3.5, 1.5, 0)
    steps = [env.step(IDLE) for _ in range(3)]
    assert [(step[1], step[4]["position"][0]) for step in steps] == [(10, 3.5), (0, 3.5), (0, 1.5)]


@pytest.mark.parametrize(("name", "actions"), [("NoReward", 9), ("NoRewardNoFire", 8)])
def test_without_reward_the_goal_still_teleports(name, actions):
    env = make(name, **BLIND)
    env.reset(seed=0)
    _, reward, _, _, info = take(env, goal := goal_of(env))
    assert reward == 0 and env.action_space.n == actions
    assert tuple(info["position"]) != (goal.x, goal.y)


def test_one_of_several_goals_is_drawn_per_episode():
    env, drawn = on_map("G.P.G", **BLIND), set()
    for seed in range(20):
        env.reset(seed=seed)
        (goal,) = cells_of(env, "goal")
        drawn.add(goal)
    assert drawn == {(1, 1), (5, 1)}


def test_a_spawn_is_drawn_among_those_that_reach_the_goal():
    env = on_map("P.G*P", **BLIND)
    assert {env.reset(seed=seed)[1]["position"][0] for seed in range(20)} == {1.5}
