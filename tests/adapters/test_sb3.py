"""`MazeVecEnv` against Stable-Baselines3's own `DummyVecEnv` of single envs."""

import contextlib

import numpy as np
import pytest

from helpers import assert_same, make, require
from mazelab import UsageError

require("stable_baselines3")

from stable_baselines3.common.vec_env import DummyVecEnv  # noqa: E402

from mazelab.adapters.sb3 import MazeVecEnv  # noqa: E402

SMALL = {"width": 16, "height": 12, "cache_dir": False}
# Some episodes end at the goal, and others at the time limit.
BOTH_ENDS = {
    "task": {"rules": {"goal_ends_episode": True}},
    "map": "****\n*PG*\n****\n",
    "max_episode_steps": 12,
}


def adapted(name="Sparse", **options):
    return contextlib.closing(MazeVecEnv(f"MazeLab-{name}-v0", 3, **SMALL | options))


@pytest.mark.parametrize(
    ("options", "batch_options"),
    [
        ({"frame_stack": 2, "channels_first": True}, {}),
        ({"observations": ("rgb", "pose"), "action_set": "continuous"}, {"num_groups": 2}),
    ],
)
def test_it_plays_as_single_envs_do(options, batch_options):
    options = SMALL | BOTH_ENDS | options | {"render_mode": "rgb_array"}
    singles = DummyVecEnv([lambda: make("Custom", **options)] * 3)
    ends = set()
    with adapted("Custom", **options, **batch_options) as envs:
        assert envs.observation_space == singles.observation_space
        for each in (envs, singles):
            each.seed(4)
        assert_same(envs.reset(), singles.reset())
        envs.action_space.seed(0)
        for _ in range(100):
            actions = np.array([envs.action_space.sample() for _ in range(3)])
            assert_same(stepped := envs.step(actions), singles.step(actions))
            assert_same(envs.reset_infos, singles.reset_infos)
            ends |= {stepped[3][env]["TimeLimit.truncated"] for env in np.flatnonzero(stepped[2])}
        assert ends == {True, False} and stepped[1].dtype == np.float32
        assert envs.render().shape == (24, 32, 3)
        assert_same(envs.render(), singles.render())


def test_options_last_for_one_reset():
    with adapted() as envs:
        envs.seed(0)
        envs.set_options({"level": 12})
        envs.reset()
        assert len({envs.envs.unwrapped.layout(env) for env in range(3)}) == 1
        envs.set_options([{"level": 3}, {}, {"map": "***\n*P*\n***\n"}])
        envs.reset()
        assert envs.reset_infos[0]["level"] == 3 and envs.reset_infos[1]["level"] not in (3, 12)
        assert envs.env_method("layout", indices=2) == ["***\n*P*\n***\n"]
        envs.reset()
        assert envs.reset_infos[0]["level"] != 3
        for options, message in (({"levle": 1}, "'levle'"), ([{}], "1 options for 3")):
            envs.set_options(options)
            with pytest.raises(UsageError, match=message):
                envs.reset()


def test_methods_and_attributes_are_each_envs_own():
    with adapted(max_episode_steps=2) as envs:
        assert envs.has_attr("reset") and not envs.has_attr("action_masks")
        envs.reset()
        envs.env_method("set_next", level=9, indices=[-1])
        for _ in range(2):
            envs.step(np.zeros(3, int))
        assert [info["level"] == 9 for info in envs.reset_infos] == [False, False, True]
        assert len(set(envs.env_method("layout"))) == 3
        assert envs.get_attr("max_episode_steps", np.int64(1)) == [2]

        envs.set_attr("stage", [1, 2, 3])
        envs.set_attr("stage", 4, indices=1)
        assert envs.get_attr("stage") == [[1, 2, 3], 4, [1, 2, 3]]
        with pytest.raises(UsageError, match="max_episode_steps is fixed"):
            envs.set_attr("max_episode_steps", 5)
        with pytest.raises(UsageError, match="index"):
            envs.env_method("layout", indices=3)


def test_a_first_stage_can_be_chosen_before_the_first_reset():
    with contextlib.closing(MazeVecEnv("SparseSmall", 2, **SMALL)) as envs:
        envs.env_method("set_next", task="Sparse", indices=1)
        envs.reset()
        assert envs.env_method("map_size") == [(11, 11), (17, 17)]


@pytest.mark.parametrize("option", [{"copy": False}, {"autoreset_mode": "NextStep"}])
def test_options_that_would_corrupt_rollouts_are_refused(option):
    with pytest.raises(UsageError, match=f"needs {next(iter(option))}="):
        adapted(**option)


@pytest.mark.parametrize("name", ["mazelab:MazeLab-Sparse-v0", "explore_goal_locations_large"])
def test_a_task_by_any_name(name):
    with contextlib.closing(MazeVecEnv(name, 1, **SMALL)) as envs:
        assert envs.get_attr("spec")[0].id == "MazeLab-Sparse-v0"
