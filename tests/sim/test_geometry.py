"""Thin and free-standing walls, and jumping and crouching. DeepMind Lab's units: 100 to a cell."""

import math

import numpy as np
import pytest

from helpers import FORWARD, make, make_vec, on_map
from mazelab import UsageError

THIN = ["+-+-+-+", "|P|  G|", "+ +-+ +", "|     |", "+-+-+-+"]
RUN, JUMP, CROUCH, BOTH, REST, CREEP, LEAP = range(7)
TABLE = np.zeros((7, 7), int)
TABLE[[RUN, CREEP, LEAP], 3] = TABLE[[JUMP, BOTH, LEAP], 5] = TABLE[[CROUCH, BOTH, CREEP], 6] = 1
# Measured in DeepMind Lab, a frame at a time.
EYE_IN_A_JUMP = [
    *(54.6, 58.8, 62.1, 66.0, 69.5, 72.9, 75.4, 78.3, 81.0, 83.0, 85.3, 87.3, 88.8, 90.4),
    *(91.7, 92.6, 93.6, 94.2, 94.6, 94.9, 94.9, 94.7, 94.3, 93.7, 93.0, 91.9, 90.6, 89.4),
    *(87.6, 85.7, 83.9, 81.9, 79.3, 76.5, 74.0, 70.8, 67.3, 64.2, 60.3, 56.2, 52.6, 50.1),
]


def stop_after_walking(env, x, y, degrees):
    env.set_pose(x, y, math.radians(degrees))
    return [env.step(FORWARD)[4]["position"] for _ in range(12)][-1].tolist()


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ((1.5, 2.5, 0), (1.839, 2.5)),
        ((2.5, 2.5, 180), (2.161, 2.5)),
        ((2.5, 2.5, -90), (2.5, 2.161)),
        ((2.5, 1.5, 90), (2.5, 1.839)),
        ((1.5, 2.5, -90), (1.5, 1.161)),
        ((1.3, 2, 0), (1.839, 2)),  # into a wall's end
    ],
)
def test_a_thin_wall_stops_the_agent_from_either_side(start, end):
    env = on_map(*THIN, observations=("pose",))
    assert stop_after_walking(env, *start) == pytest.approx(end, abs=0.002)


@pytest.mark.parametrize("movement", ["walk", "roll"])
def test_nothing_escapes_a_round_wall_or_a_sharp_corner(movement):
    objects = {
        "rim": {"at": [4.5, 4.5], "round_wall": 2, "sides": 32},
        "wedge": {"wall": [[2, 5.2], [6.4, 4.9], [2, 4.8]]},
    }
    task = {"level": {"kind": "open", "width": 9, "height": 9}, "objects": objects}
    task |= {"rules": {"movement": movement}, "spawn": {"at": [[4.5, 4], [3, 5.5]]}}
    with make_vec("Custom", 32, task=task, observations=("pose",), action_repeat=12) as envs:
        envs.reset(seed=0), envs.action_space.seed(0)
        places = np.array(
            [envs.step(envs.action_space.sample())[4]["position"] for _ in range(300)]
        )
    x, y = (places - 4.5).T
    along = (x + 2.5) / 4.4
    assert 1.8 < np.hypot(x, y).max() < 1.92
    assert not ((y > 0.3 + 0.1 * along) & (y < 0.7 - 0.3 * along)).any()


def test_a_hidden_wall_lets_the_agent_through():
    objects = {"gate": {"wall": [[3, 1], [3, 2]]}, "X": {"triggers": [{"hide": "gate"}]}}
    env = on_map("XP...", task={"objects": objects}, observations=("pose",))
    assert stop_after_walking(env, 2.5, 1.5, 0)[0] == pytest.approx(2.849, abs=0.002)
    with pytest.raises(UsageError, match="no room"):
        env.set_pose(3, 1.5, 0)
    assert stop_after_walking(env, 1.5, 1.5, 0)[0] > 3.5


def runway(row="P" + "." * 20):
    env = on_map(row, action_set=TABLE, action_repeat=1, observations=("pose", "velocity"))
    env.set_pose(1.5, 1.5, 0)
    return env


def eye_heights(env, actions):
    agents = env._batch.simulation.world.agents
    return [(env.step(action), 50.1 + agents["eye_lift"][0])[1] for action in actions]


def speed(env, actions):
    return 100 * [env.step(action) for action in actions][-1][0]["velocity"][0]


def test_holding_jump_gives_one_jump():
    env = runway()
    assert eye_heights(env, [JUMP] * 60) == pytest.approx(EYE_IN_A_JUMP + [50.1] * 18, abs=1.3)
    assert eye_heights(env, [REST, JUMP])[1] > 54


def test_crouching_lowers_the_eye_and_the_top_speed():
    env = runway()
    assert eye_heights(env, [CROUCH] * 6 + [REST] * 6)[5::6] == pytest.approx([36.1, 50.1])
    assert eye_heights(env, [BOTH] * 5) == [50.1] * 5
    assert speed(env, [RUN] * 30) == 320
    assert speed(env, [CREEP] * 12) > 80 and speed(env, [CREEP] * 3) == 80


def test_the_air_has_no_friction_and_little_grip():
    assert speed(runway(), [RUN] * 30 + [JUMP] * 30) == 320
    assert speed(runway(), [LEAP] * 10) == pytest.approx(54, abs=5)


@pytest.mark.parametrize(("action", "reward"), [(RUN, 1), (LEAP, 0)])
def test_the_top_of_a_jump_passes_over_an_apple(action, reward):
    env = runway("P....A.....A")
    while env.step(RUN)[4]["position"][0] < 5.38:
        pass
    assert sum(env.step(action)[1] for _ in range(42)) == reward


def test_a_map_with_thin_walls_is_given_back_as_it_was():
    env = make("Custom", map=THIN, observations=("pose",))
    env.reset(seed=0)
    assert env.layout().splitlines() == THIN


@pytest.mark.parametrize("movement", ["walk", "roll"])
def test_the_reference_agent_goes_round_thin_walls(movement):
    task = {"rules": {"movement": movement, "goal_ends_episode": True}, "action_set": "memory"}
    env = make("Custom", map=THIN, task=task, observations=("pose",))
    for seed in range(3):
        env.reset(seed=seed)
        assert any(env.step(env.shortest_path_action())[2] for _ in range(200))
