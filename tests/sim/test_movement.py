"""Expected figures were measured in DeepMind Lab, in its units: 100 to a cell."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import (
    BACKWARD,
    FIRE,
    FORWARD,
    IDLE,
    LEFT,
    LEFT_FORWARD,
    RIGHT,
    STRAFE_LEFT,
    STRAFE_RIGHT,
    make,
    on_map,
)

FROM_REST = [6.74, 16.13, 20.73, 20.80, 19.84, 20.80, 20.80, 19.84, 20.80, 20.80]
COASTING = [16.18, 10.71, 6.83, 4.55, 2.06, 0.19, 0, 0]


def hall(x=11.0, y=11.0, yaw=0.0, **options):
    env = on_map(*["P" * 20] * 20, observations=("pose", "velocity"), **options)
    env.set_pose(x, y, yaw)
    return env


def walk(env, actions):
    return 100 * np.array([env.step(action)[4]["position"] for action in actions])


@pytest.mark.parametrize("yaw", [0, math.pi / 2, 0.7])
@pytest.mark.parametrize(
    ("action", "turn"), [(FORWARD, 0), (BACKWARD, 2), (STRAFE_LEFT, 1), (STRAFE_RIGHT, -1)]
)
def test_distances_from_rest_and_when_coasting(action, turn, yaw):
    heading = yaw + turn * math.pi / 2
    path = (walk(hall(yaw=yaw), [action] * 10 + [IDLE] * 8) - 1100) @ [
        math.cos(heading),
        math.sin(heading),
    ]
    assert path[:10] == pytest.approx(np.cumsum(FROM_REST), rel=0.03)
    assert path[10:] - path[9] == pytest.approx(np.cumsum(COASTING), rel=0.03)


def test_one_step_forward_carries_on():
    assert walk(hall(), [FORWARD] + [IDLE] * 9)[-1, 0] - 1100 == pytest.approx(24.6, rel=0.03)


@pytest.mark.parametrize(("action", "sign"), [(LEFT, 1), (RIGHT, -1), (LEFT_FORWARD, 1)])
def test_the_turn_rate_is_exact(action, sign):
    env = hall()
    yaws = [math.degrees(env.step(a)[4]["yaw"]) for a in (action, action, IDLE)]
    assert yaws == pytest.approx([sign * 8.448, sign * 16.896, sign * 16.896], abs=1e-9)


def test_turning_while_advancing_is_a_little_faster():
    path = walk(hall(), [LEFT_FORWARD] * 30)
    assert math.dist(path[-1], path[-2]) == pytest.approx(21.6, rel=0.03)


@pytest.mark.parametrize("quarter", range(4))
def test_walls_stop_the_agent_short(quarter):
    end = walk(hall(yaw=quarter * math.pi / 2), [FORWARD] * 70)[-1]
    assert 1000 - np.abs(end - 1100).max() == pytest.approx(16.13, abs=0.01)


def test_sliding_along_a_wall_is_faster_than_running():
    path = walk(hall(2, 1.2, -math.pi / 4), [FORWARD] * 20)
    # The acceleration that fits the distances from rest leaves this 3.5% short.
    assert path[-1] - path[-2] == pytest.approx([23.7, 0], rel=0.04)


def test_firing_neither_moves_nor_turns():
    assert hall().step(FIRE)[0]["pose"].tolist() == [11, 11, 0]


def test_velocity_is_forward_left_and_turn_per_second():
    env = hall(yaw=1.0)
    walk(env, [STRAFE_LEFT] * 5)
    assert env.step(STRAFE_LEFT)[0]["velocity"] == pytest.approx([0, 3.2, 0], abs=0.05)
    assert env.step(LEFT)[0]["velocity"][2] == pytest.approx(math.radians(8.448) / 0.064)


def test_continuous_actions_include_the_discrete_ones_and_slower_ones():
    expected = walk(hall(), [LEFT_FORWARD] * 5 + [STRAFE_RIGHT] * 5)
    assert (
        walk(hall(action_set="continuous"), [[-1, 0, 1]] * 5 + [[0, 1, 0]] * 5) == expected
    ).all()
    path = walk(hall(action_set="continuous"), [[0, 0, 0.5]] * 10)
    assert path[-1, 0] - path[-2, 0] == pytest.approx(20.48 / 2)


def test_action_repeat_only_groups_frames():
    assert (
        walk(hall(action_repeat=1), [LEFT_FORWARD] * 8)[-1] == walk(hall(), [LEFT_FORWARD] * 2)[-1]
    ).all()


@given(
    st.sampled_from(["SparseDoors", "Dense1", "Custom"]),
    st.integers(0, 2**64),
    st.lists(st.tuples(st.integers(0, 8), st.integers(1, 30)), min_size=5, max_size=20),
)
def test_the_agent_never_leaves_the_floor(name, seed, holds):
    env = make(name, observations=("pose",))
    env.reset(seed=seed)
    rows = env.layout().splitlines()
    for action in [action for action, steps in holds for _ in range(steps)]:
        _, _, terminated, _, info = env.step(action)
        for corner in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            x, y = (info["position"] + 0.161 * np.array(corner)).astype(int)
            assert rows[-1 - y][x] != "*"
        if terminated:
            break
