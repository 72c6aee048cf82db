"""What programs written for any Gymnasium env expect."""

import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from helpers import assert_same, carry_on, make, make_vec, play
from infos import played
from mazelab import MazeEnv, UsageError


class Counting(MazeEnv):
    def __init__(self):
        super().__init__("Sparse", cache_dir=False)
        self.counts = {"goals": 3}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_keeps_its_action_spaces_seed(clone):
    with make_vec() as envs:
        for env in (make(), envs):
            env.action_space.seed(1)
            assert_same(
                *([each.action_space.sample() for _ in range(20)] for each in (clone(env), env))
            )


def test_a_copy_keeps_a_subclasss_attributes():
    env = Counting()
    twin = copy.deepcopy(env)
    assert (type(twin), twin.counts) == (Counting, env.counts) and twin.counts is not env.counts


def length(env):
    """The steps in an episode, which must be what the env and its spec say."""
    env.reset(seed=0)
    idle = env.action_space.sample() * 0
    steps = next(n for n in range(1, 200) if np.any(env.step(idle)[3]))
    assert env.spec.max_episode_steps == env.unwrapped.max_episode_steps == steps
    return steps


@pytest.mark.parametrize(
    "maker",
    [
        gym.make,
        gym.make_vec,
        pytest.param(partial(gym.make_vec, num_workers=1), marks=pytest.mark.slow),
    ],
)
def test_the_length_asked_for_is_the_length_played(maker):
    short = {"task": {"rules": {"seconds": 1}}, "observations": "pose", "cache_dir": False}
    env = maker("MazeLab-Custom-v0", max_episode_steps=40, **short)
    assert length(env) == 40
    env.close()


@pytest.mark.parametrize("maker", [gym.make, gym.make_vec])
def test_an_env_made_from_a_spec_has_the_right_length_or_is_refused(maker):
    short = {"task": {"rules": {"seconds": 1}}, "observations": "pose", "cache_dir": False}
    own, asked = (maker("MazeLab-Custom-v0", max_episode_steps=n, **short).spec for n in (None, 7))
    assert [length(maker(spec)) for spec in (own, asked)] == [15, 7]
    assert length(maker(asked, max_episode_steps=30)) == 30
    assert length(maker(own, seconds=2, max_episode_steps=-1)) == 30
    for change in ({"seconds": 2}, {"action_repeat": 2}, {"task": "Sparse"}):
        with pytest.raises(UsageError, match=r"after 15 steps.*max_episode_steps=-1"):
            maker(own, **change)
    with pytest.raises(UsageError, match="longer than seconds=1, which is 15 steps"):
        maker("MazeLab-Sparse-v0", seconds=1, max_episode_steps=16)


def test_a_mix_made_from_its_spec_keeps_each_tasks_length():
    tasks = [{"rules": {"seconds": seconds}} for seconds in (0.2, 0.4)]
    envs = gym.make_vec(gym.make_vec("MazeLab-Custom-v0", 2, task=tasks, cache_dir=False).spec)
    assert np.argmax([result[3] for result in play(envs, 6)[1:]], axis=0).tolist() == [2, 5]


def test_the_spec_follows_a_longer_task():
    env = make("Custom", task={"rules": {"seconds": 1}})
    env.set_next(task={"rules": {"seconds": 2}})
    assert length(env) == 30


def test_the_spec_has_the_time_limit():
    env = gym.wrappers.TimeAwareObservation(make("Dense2"), flatten=False)
    assert env.observation_space["time"].high == 900
    assert_same(play(gym.make(make().spec), 3), play(make(), 3))


def test_render_without_a_mode_warns():
    with make_vec() as envs:
        for env in (make(), envs):
            env.reset()
            with pytest.warns(UserWarning, match="render_mode"):
                assert env.render() is None


@pytest.mark.parametrize("kind", [gym.make, gym.make_vec])
def test_a_mistyped_option_gives_one_error(kind, recwarn):
    with pytest.raises(UsageError, match="widht"):
        kind("MazeLab-Sparse-v0", widht=3)
    assert not recwarn


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_call_and_get_attr_answer_as_gymnasiums_own(workers):
    options = {"render_mode": "rgb_array", "frame_stack": 2}
    theirs = gym.vector.SyncVectorEnv([lambda: make(**options)] * 3)
    with make_vec(count=3, num_workers=workers, num_groups=2, **options) as ours:
        assert ours.autoreset_mode is gym.vector.AutoresetMode.NEXT_STEP
        play(ours, 3), play(theirs, 3)
        for name, *arguments in [
            ("layout",),
            ("render",),
            ("view", 9, 8),
            ("step", 6),
            ("shortest_path_action",),
            ("max_episode_steps",),
            ("render_mode",),
        ]:
            assert_same(ours.call(name, *arguments), theirs.call(name, *arguments))
        assert ours.get_attr("action_names") == theirs.get_attr("action_names")
        for envs in (ours, theirs):
            envs.call("set_next", task="Dense1", level=3)
            envs.call("reset")
        assert_same(*(played(carry_on(envs, 3)) for envs in (ours, theirs)))


def test_set_attr_keeps_the_users_values_and_refuses_the_envs_own():
    with make_vec(count=2) as envs:
        envs.set_attr("stage", [3, 4]), envs.set_attr("note", "ab")
        assert (envs.get_attr("stage"), copy.deepcopy(envs).get_attr("note")) == (
            (3, 4),
            ("ab",) * 2,
        )
        for name, values, message in (("max_episode_steps", 5, "fixed"), ("x", [1], "1 values")):
            with pytest.raises(UsageError, match=message):
                envs.set_attr(name, values)
        with pytest.raises(AttributeError, match="missing"):
            envs.get_attr("missing")


def test_calls_before_the_first_reset():
    with make_vec("SparseSmall", 2) as envs:
        envs.call_one(1, "set_next", task="Sparse")
        assert [info["task"] for _, info in envs.call("reset", seed=1)] == [0, 1]
        assert [envs.map_size(env) for env in range(2)] == [(11, 11), (17, 17)]
