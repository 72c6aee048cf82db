"""Against measurements of memory-maze 1.0.3, in cells and agent steps."""

import itertools
import math

import numpy as np
import pytest

from helpers import distances, make, make_vec
from mazelab import UsageError
from mazelab.env.observations import OBSERVATIONS

PROBES = [name for name in OBSERVATIONS if name.startswith(("agent", "target", "maze"))]
IDLE, FORWARD, LEFT, RIGHT, LEFT_FORWARD, RIGHT_FORWARD = range(6)
FIELD = ["P" + "." * 14] + ["." * 15] * 14
BORDERS = {"red": (137, 30, 24), "green": (80, 137, 71), "blue": (31, 113, 176)}


def placed(x, y, yaw, rows=FIELD, observations=("pose",)):
    env = make("Memory9x9", observations=observations)
    env.reset(seed=0, options={"map": rows})
    return env, env.set_pose(x, y, yaw)[1]


def moves(actions, x=8.5, y=8.5, yaw=0.0):
    """Each step's distance and turn in degrees, and the last position."""
    env, info = placed(x, y, yaw)
    infos = [info, *(env.step(action)[4] for action in actions)]
    positions, yaws = (np.array([each[key] for each in infos]) for key in ("position", "yaw"))
    return np.hypot(*np.diff(positions, axis=0).T), np.degrees(np.diff(np.unwrap(yaws))), positions


def near(expected):
    return pytest.approx(expected, rel=0.03)


def test_rolling_and_coasting():
    steps = moves([FORWARD] * 10 + [IDLE] * 10)[0]
    assert steps[[0, 1, 2, 3, 4, 9]] == near([0.111, 0.219, 0.243, 0.248, 0.249, 0.2498])
    assert steps[10:].sum() == near(0.178)
    assert moves([FORWARD] + [IDLE] * 10)[0].sum() == near(0.235)


def test_turning():
    steps, turns, _ = moves([LEFT] * 6 + [IDLE] * 3)
    assert [*turns[[0, 1, 5]], turns[6:].sum()] == near([14.11, 18.32, 18.39, 2.89])
    assert not steps.any()


def test_turning_while_rolling():
    steps, turns, _ = moves([RIGHT_FORWARD] * 12)
    assert [*steps[[0, 1, 2, 11]], turns[11]] == near([0.093, 0.192, 0.229, 0.2481, -18.23])


def test_a_wall_grips_the_ball_and_turns_it_inwards():
    steps, turns, positions = moves([FORWARD] * 12, x=15.5, yaw=math.radians(45))
    assert positions[-1, 0] == pytest.approx(15.9)
    assert steps[-6:].max() < 0.02 and (turns[-6:] < 0).all()


def test_the_random_policy_gets_as_far():
    with make_vec("Memory9x9", 150, observations=("pose",)) as envs:
        first = envs.reset(seed=0)[1]["position"]
        steps = [envs.step(row) for row in np.random.default_rng(0).integers(6, size=(1000, 150))]
    positions = np.array([first, *(step[4]["position"] for step in steps)])
    cells = [len(set(each)) for each in (positions.astype(int) @ (1, 11)).T]
    assert np.linalg.norm(np.diff(positions, axis=0), axis=2).sum(0).mean() == pytest.approx(
        19.8, rel=0.1
    )
    assert np.mean(cells) == pytest.approx(11.0, rel=0.12)
    assert sum(step[1] for step in steps).mean() == pytest.approx(0.145, abs=0.09)
    assert [step[3].any() for step in steps].index(True) == 999


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (9, (59.26, 3.69, 3.50, 8.07)),
        (11, (86.35, 5.19, 5.90, 9.72)),
        (13, (110.70, 5.97, 7.23, 11.38)),
        (15, (145.33, 9, 11.63, 12.67)),
    ],
)
def test_floor_rooms_loops_and_paths_between_targets(size, expected):
    env, found = make(f"Memory{size}x{size}", observations=("pose",)), []
    for seed in range(100):
        env.reset(seed=seed)
        rows = env.layout().splitlines()
        floor = np.array([[mark != "*" for mark in row] for row in rows], int)
        sides = floor[2:, 1:-1] + floor[:-2, 1:-1] + floor[1:-1, 2:] + floor[1:-1, :-2]
        sides = sides[floor[1:-1, 1:-1] > 0]
        squares = floor[1:, 1:] * floor[:-1, 1:] * floor[1:, :-1] * floor[:-1, :-1]
        loops = sides.sum() // 2 - floor.sum() + 1 - squares.sum()
        targets = [(int(each.x), int(each.y)) for each in env.entities()]
        paths = [distances(rows, targets[0])[other] for other in targets[1:]]
        found.append([floor.sum(), "".join(rows).count("P"), loops, np.mean(paths)])
        assert sides.min() >= 2 and len(set(targets)) == (size - 3) // 2
        assert all(rows[-1 - y][x] == "A" for x, y in targets)
    assert np.mean(found, axis=0) == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize(("size", "oracle"), [(9, 34.8), (11, 58), (13, 74.5), (15, 87.7)])
def test_the_reference_agent_comes_near_the_oracle(size, oracle):
    with make_vec(f"Memory{size}x{size}", 120 // (size - 4) // 2, observations=("pose",)) as envs:
        envs.reset(seed=30)
        scores = sum(envs.step(envs.shortest_path_action())[1] for _ in range(1000))
        assert scores.mean() * envs.max_episode_steps / 1000 == pytest.approx(oracle, rel=0.12)


def test_the_touch_distance():
    for distance, reward in ((0.386, 1), (0.389, 0)):
        env, _ = placed(8.5, 8.5, 0)
        (target,) = (each for each in env.entities() if each.reward)
        env.set_pose(target.x - 0.6 * distance, target.y + 0.8 * distance, 0)
        assert env.step(IDLE)[1] == reward


def test_the_border_names_the_one_target_that_pays_and_never_the_same_twice():
    env, cued = make("Memory9x9"), []
    frame, _ = env.reset(seed=0)
    for _ in range(30):
        (target,) = (each for each in env.entities() if each.reward)
        is_border = (frame == BORDERS[target.name]).all(axis=2)
        assert is_border.sum() - is_border[2:-2, 2:-2].sum() == 64**2 - 60**2
        assert not is_border[2].all()
        other = next(each for each in env.entities() if not each.reward)
        for visited, reward in ((other, 0), (target, 1)):
            env.set_pose(visited.x, visited.y, 0)
            frame, paid, *_, info = env.step(IDLE)
            assert (paid, info["touched"]) == (reward, visited.name)
        cued.append(target.name)
    assert set(itertools.pairwise(cued)) == set(itertools.permutations(BORDERS, 2))


def test_the_probes_by_hand():
    rows = ["*" * 11, "*R.......G*", *["*.........*"] * 7, "*P*......B*", "*" * 11]
    env = make("Memory9x9", observations=PROBES)
    env.reset(seed=0, options={"map": rows})
    seen, _ = env.set_pose(2.5, 3.5, math.pi / 2)
    cued = [each.reward for each in env.entities()].index(1)
    expected = {
        "agent_pos": [1.5, 2.5],
        "agent_dir": [0, 1],
        "targets_pos": (places := [[0.5, 8.5], [8.5, 8.5], [8.5, 0.5]]),
        "targets_vec": (vectors := [[-1, 6], [7, 6], [7, -2]]),
        "target_pos": places[cued],
        "target_vec": vectors[cued],
        "target_color": np.divide([(170, 38, 30), (99, 170, 88), (39, 140, 217)][cued], 220),
        "maze_layout": np.arange(81).reshape(9, 9) != 1,
    }
    assert seen in env.observation_space
    for name in PROBES:
        np.testing.assert_allclose(seen[name], expected[name], atol=0.002, err_msg=name)
    np.testing.assert_allclose(env.set_pose(2.5, 3.5, 0)[0]["targets_vec"][2], [2, 7])


def test_probes_refuse_what_does_not_fit_them():
    other = make("Memory9x9")
    other.reset(options={"map": "P..\n"})
    env = make("Memory9x9", observations=PROBES)
    for wrong, message in [
        (lambda: make("Sparse", observations="target_pos"), "needs targets"),
        (lambda: make("NavStatic1", observations="maze_layout"), "whole cells"),
        (lambda: env.reset(options={"map": "P..\n"}), r"is \(9, 9\)"),
        (lambda: env.set_state(other.get_state()), r"is \(9, 9\)"),
        (lambda: env.set_next(task="Memory11x11"), "targets_pos"),
    ]:
        with pytest.raises(UsageError, match=message):
            wrong()
