import math

import numpy as np
import pytest

from helpers import assert_same, carry_on, make, make_vec, play
from mazelab import UsageError

POSE = {"observations": ("pose",)}
UP, DOWN = 9, 8
WIDE = [[0, 0, 0, 1, 0, 0, 0], [-100, 0, 0, 0, 0, 0, 0], [100, 0, 0, 0, 0, 0, 0]]


def test_poparts_fifteen_actions():
    moves = [(0, 0, 0, 1), (0, 0, 0, -1), (0, 0, -1, 0), (0, 0, 1, 0)]
    moves += [(-10, 0, 0, 0), (10, 0, 0, 0), (-60, 0, 0, 0), (60, 0, 0, 0)]
    moves += [(0, 10, 0, 0), (0, -10, 0, 0)]
    moves += [(-10, 0, 0, 1), (10, 0, 0, 1), (-60, 0, 0, 1), (60, 0, 0, 1)]
    env = make(action_set="popart")
    assert env.action_table.tolist() == [[*m, 0, 0, 0] for m in moves] + [[0, 0, 0, 0, 1, 0, 0]]
    assert env.action_names[6:11] == ("left60", "right60", "down10", "up10", "left10_forward")


@pytest.mark.parametrize("pixels", [-512, -60, 0.5, 10, 3000])
def test_a_pixel_turns_by_the_measured_angle(pixels):
    env = make(action_set=np.array([[pixels, 0, 0, 0, 0, 0, 0]]), observations=("velocity",))
    before, (seen, *_, info) = env.reset(seed=0)[1]["yaw"], env.step(0)
    turn = math.radians(-4 * 0.1056 * pixels)
    assert math.remainder(info["yaw"] - before - turn, math.tau) == pytest.approx(0, abs=1e-6)
    assert seen in env.observation_space


def test_pitch_rises_to_its_limit_and_comes_back_to_exactly_level():
    env = make(action_set="popart", **POSE)
    env.reset(seed=0)
    pitches = [math.degrees(env.step(UP)[4]["pitch"]) for _ in range(22)]
    assert pitches == pytest.approx([*(4.224 * np.arange(1, 21)), 87.89, 87.89])
    assert math.degrees([env.step(DOWN) for _ in range(45)][-1][4]["pitch"]) == pytest.approx(
        -87.89
    )
    assert env.reset()[1]["pitch"] == 0
    assert [env.step(action) for action in [UP] * 7 + [DOWN] * 7][-1][4]["pitch"] == 0


def test_pitch_does_not_slow_the_agent_and_a_respawn_levels_it():
    level, pitched = (make("Custom", map="P....G\n", action_set="popart", **POSE) for _ in range(2))
    for env, pitch in ((level, 0), (pitched, -1.5)):
        env.reset(seed=0)
        env.set_pose(1.5, 1.5, 0, pitch=pitch)
    steps = [(level.step(0), pitched.step(0)) for _ in range(30)]
    assert_same(*([step[0] for step in each] for each in zip(*steps, strict=True)))
    assert (steps[5][1][4]["pitch"], steps[-1][1][4]["pitch"]) == (-1.5, 0)


def test_a_table_of_the_default_rows_is_the_default():
    assert_same(play(make(action_set=make().action_table[::-1][::-1]), 30), play(make(), 30))


def test_a_snapshot_holds_the_pitch(renderer):
    env, other = (make(action_set="popart", renderer=renderer) for _ in range(2))
    env.reset(seed=0)
    frame, *_, info = [env.step(action) for action in (UP, UP, 12, UP)][-1]
    assert_same(other.set_state(env.get_state()), (frame, info))
    assert_same(carry_on(other, 20), carry_on(env, 20))


@pytest.mark.parametrize(("table", "share"), [("popart", 0.9), (WIDE, 0.5)], ids=["popart", "wide"])
def test_the_reference_agent_plays_with_other_tables(table, share):
    def score(action_set):
        with make_vec("SparseDoorsSmall", 12, action_set=action_set, **POSE) as envs:
            envs.reset(seed=0)
            return sum(envs.step(envs.shortest_path_action())[1].sum() for _ in range(300))

    assert score(table) > share * score("default")


def test_the_reference_agent_levels_its_gaze():
    env = make("Custom", map="P" + "." * 40 + "G\n", action_set="popart", **POSE)
    env.reset(seed=0)
    env.set_pose(1.5, 1.5, 0, pitch=0.8)
    assert abs([env.step(env.shortest_path_action()) for _ in range(30)][-1][4]["pitch"]) < 0.04


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0, 0, 0, 2, 0, 0, 0]], "2 for forward"),
        ([[math.nan, 0, 0, 0, 0, 0, 0]], "nan for look right"),
        ([[0, 0, 1]], "7 numbers"),
        ([0] * 7, "7 numbers"),
        ([], "1 to 4,096 rows"),
    ],
    ids=str,
)
def test_a_bad_table_is_refused_with_its_cause(table, message):
    with pytest.raises(UsageError, match=message):
        make(action_set=table)


def test_a_table_can_jump_and_crouch_unless_the_agent_is_a_ball():
    table = [[0] * 7, [0, 0, 0, 0, 0, 1, 0], [0, 0, 0, 1, 0, 0, 1]]
    env = make(action_set=table, observations="velocity")
    assert env.action_names == ("idle", "jump", "forward_crouch")
    env.reset(seed=0)
    assert max(np.hypot(*env.step(2)[0]["velocity"][:2]) for _ in range(9)) == pytest.approx(
        0.8, 0.03
    )
    with pytest.raises(UsageError, match="neither jump nor crouch"):
        make("Memory9x9", action_set=table)
    with pytest.raises(UsageError, match="neither jump nor crouch"):
        env.set_next(task={"rules": {"movement": "roll"}})
