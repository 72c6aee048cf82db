import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from helpers import assert_same, carry_on, make, make_vec, play
from infos import comparable, played
from mazelab import UsageError

SHORT = {"max_episode_steps": 7, "width": 32, "height": 24}


def reference(mode):
    return gym.vector.SyncVectorEnv([lambda: make(**SHORT)] * 4, autoreset_mode=mode)


@pytest.mark.parametrize(
    ("mode", "workers"),
    [
        *((mode, 0) for mode in AutoresetMode),
        pytest.param(AutoresetMode.DISABLED, 2, marks=pytest.mark.slow),
    ],
)
def test_autoreset_and_partial_resets_match_gymnasiums_own(mode, workers):
    random, ends = np.random.default_rng(0), 0
    with make_vec(autoreset_mode=mode, num_workers=workers, **SHORT) as ours:
        both = ours, reference(mode)
        assert ours.metadata["autoreset_mode"] is mode
        assert_same(*(comparable(envs.reset(seed=3)) for envs in both))
        for step in range(40):
            actions = random.integers(9, size=4)
            a, b = (comparable(envs.step(actions)) for envs in both)
            assert_same(a, b)
            ends += a[3].sum()
            mask = a[3] & (mode is AutoresetMode.DISABLED) | (np.arange(4) == step)
            if mask.any():
                assert_same(*(comparable(e.reset(options={"reset_mask": mask})) for e in both))
    assert ends >= 16


def test_stepping_an_ended_episode_is_an_error():
    with make_vec(autoreset_mode="disabled", **SHORT) as envs, pytest.raises(gym.error.ResetNeeded):
        play(envs, 8)
    env = make()
    env.reset(options={"elapsed_steps": 1799})
    assert env.step(0)[2:4] == (False, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"num_threads": 2},
        {"num_threads": 7},
        {"num_workers": 2, "num_threads": 4, "num_groups": 3},
        {"num_groups": 3},
    ],
    ids=str,
)
def test_threads_workers_and_groups_change_nothing(options):
    shared = {"count": 50, "max_episode_steps": 7, "autoreset_mode": "SameStep"}
    with make_vec(num_threads=1, **shared) as plain, make_vec(**shared, **options) as spread:
        assert_same(play(plain, 20), play(spread, 20))
        assert_same(plain.shortest_path_action(), spread.shortest_path_action())
        assert (plain.layout(49), plain.entities(49)) == (spread.layout(49), spread.entities(49))
        assert plain.level_stats()["misses"] == spread.level_stats()["misses"] == 150


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_asynchronous_stepping_equals_synchronous(workers, renderer):
    actions = np.random.default_rng(0).integers(9, size=(20, 70))
    options = {"count": 70, "renderer": renderer, "max_episode_steps": 7}
    with (
        make_vec(**options) as plain,
        make_vec(num_groups=2, num_workers=workers, **options) as envs,
    ):
        plain.reset(seed=0), envs.reset(seed=0)
        expected = [plain.step(row) for row in actions]
        for group, members in enumerate(envs.groups):
            envs.send(actions[0, members], group)
        for step, whole in enumerate(expected):
            for group in (1, 0) if step % 2 else (0, 1):
                members = envs.groups[group]
                *arrays, info = envs.recv(group)
                assert_same(arrays, [array[members] for array in whole[:4]])
                assert_same(info, {key: value[members] for key, value in whole[4].items()})
                envs.send(actions[(step + 1) % 20, members], group)


def test_send_and_recv_must_alternate():
    with make_vec(num_groups=2) as envs:
        envs.reset()
        with pytest.raises(UsageError, match="not stepping"):
            envs.recv(1)
        envs.send([0, 0], 1)
        for call in (
            lambda: envs.send([0, 0], 1),
            lambda: envs.reset(options={"reset_mask": np.arange(4) < 1}),
            envs.get_state,
            lambda: envs.step([0] * 4),
        ):
            with pytest.raises(UsageError, match=r"recv\(1\)"):
                call()


@pytest.mark.parametrize(
    ("copies", "workers"), [(True, 0), (False, 0), pytest.param(False, 1, marks=pytest.mark.slow)]
)
def test_copy_decides_whether_the_buffer_is_reused(copies, workers):
    with make_vec(copy=copies, num_workers=workers) as envs:
        first, second = (result[0] for result in play(envs, 1))
        assert np.shares_memory(first, second) != copies
    assert second.any()  # It outlives the env.


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_frames_last_as_long_as_any_view_of_them(workers):
    with make_vec(num_workers=workers, observations=("rgb", "pose")) as envs:
        envs.reset(seed=0)
        kept = []
        for step in range(12):
            row = envs.step([4] * 4)[0]["pose" if step % 2 else "rgb"][3]
            if step % 3 == 0:
                kept.append((row, row.copy()))
    assert_same(*zip(*kept, strict=True))


def test_reset_takes_a_value_for_each_env():
    with make_vec() as envs:
        info = envs.reset(seed=[7, 7, 8, None], options={"level": [None, None, 5, 6]})[1]
        assert info["level"].tolist() == [make().reset(seed=7)[1]["level"]] * 2 + [5, 6]
        assert envs.reset(options={"level": 3})[1]["level"].tolist() == [3] * 4


def test_num_levels_bounds_the_pool():
    for pool, check in (
        (3, lambda levels: set(levels) == {0, 1, 2}),
        (0, lambda levels: min(levels) > 10**5),
    ):
        with make_vec(count=40, num_levels=pool) as envs:
            assert check(envs.reset(seed=0)[1]["level"].tolist())


def test_unseeded_envs_differ():
    with make_vec(num_levels=0) as a, make_vec(num_levels=0) as b:
        assert len({*a.reset()[1]["level"], *b.reset()[1]["level"]}) == 8


def test_4096_envs_run():
    with make_vec(count=4096, num_levels=50) as envs:
        frames = play(envs, 2)[-1][0]
        assert frames in envs.observation_space
        env = make(num_levels=50)
        env.reset(seed=4095)
        assert envs.layout(4095) == env.layout()


def test_the_batched_space_acts_like_gymnasiums():
    with make_vec() as envs:
        expected = gym.vector.utils.batch_space(envs.single_observation_space, 4)
        assert envs.observation_space == expected == copy.deepcopy(envs.observation_space)
        assert envs.observation_space.sample() in expected


def test_render_returns_the_frames():
    env = make(render_mode="rgb_array", observations=("pose",))
    env.reset(seed=2)
    with make_vec(render_mode="rgb_array") as envs:
        assert_same(envs.reset(seed=0)[0], envs.render())
        assert_same(envs.render()[2], env.render())


@pytest.mark.parametrize("context", [pytest.param("spawn", marks=pytest.mark.slow), "fork"])
def test_envs_work_inside_async_vector_env(context):
    options = SHORT | {"cache_dir": None}
    theirs = gym.vector.AsyncVectorEnv([lambda: make(**options)] * 2, context=context)
    with make_vec(count=2, **options) as ours:
        assert_same(*(played(play(envs, 10) + carry_on(envs, 5)) for envs in (ours, theirs)))
    theirs.close()
