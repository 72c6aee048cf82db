"""What programs written for any Gymnasium env expect."""

import copy
import pickle
import warnings

import gymnasium as gym
import pytest

from helpers import assert_same, carry_on, make, make_vec, play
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


@pytest.mark.parametrize("maker", [make, make_vec])
def test_a_longer_max_episode_steps_is_not_ignored_in_silence(maker):
    with pytest.warns(UserWarning, match="still end after 900 steps. Pass seconds="):
        maker("Dense2", max_episode_steps=2000)
    with warnings.catch_warnings(action="error"):
        maker("Dense2", max_episode_steps=2000, seconds=200)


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


@pytest.mark.parametrize("workers", [0, 1])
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
        assert_same(carry_on(ours, 3), carry_on(theirs, 3))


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
