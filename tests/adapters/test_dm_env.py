import contextlib
import unittest

import numpy as np
import pytest

from helpers import assert_same, make, require

require("dm_env", "tree")

from dm_env import StepType, test_utils  # noqa: E402

from mazelab.adapters.dm_env import MazeDmEnv  # noqa: E402

SMALL = {"width": 16, "height": 12, "cache_dir": False, "max_episode_steps": 12}
BOTH_ENDS = SMALL | {"task": {"rules": {"goal_ends_episode": True}}, "map": "****\n*PG*\n****\n"}


class TestConformance(test_utils.EnvironmentTestMixin, unittest.TestCase):
    def make_object_under_test(self):
        return MazeDmEnv("SparseDoors", seed=0, **SMALL)


class TestConformanceWithDictsAndContinuousActions(TestConformance):
    def make_object_under_test(self):
        seen = "rgb", "depth", "segmentation", "pose", "velocity"
        return MazeDmEnv("Dense1", observations=seen, action_set="continuous", **SMALL)


def test_a_time_limit_keeps_the_discount_and_a_goal_does_not():
    env, plain = MazeDmEnv("MazeLab-Custom-v0", seed=3, **BOTH_ENDS), make("Custom", **BOTH_ENDS)
    assert_same(env.reset().observation, plain.reset(seed=3)[0])
    discounts = set()
    for action in np.random.default_rng(0).integers(9, size=300):
        frame, reward, terminated, truncated, info = plain.step(action)
        kind = StepType.LAST if terminated or truncated else StepType.MID
        assert_same(step := env.step(action), (kind, reward, float(not terminated), frame))
        assert_same(env.info, info)
        if step.last():
            discounts.add(step.discount)
            assert_same(env.step(action), (StepType.FIRST, None, None, plain.reset()[0]))
    assert discounts == {0, 1}
    assert env.reset(level=5).first() and env.info["level"] == 5


@pytest.mark.parametrize("action_set", ["popart", "continuous"])
def test_a_batch_is_its_single_envs(action_set):
    options = BOTH_ENDS | {"action_set": action_set}
    singles = [MazeDmEnv("MazeLab-Custom-v0", seed=5 + k, **options) for k in range(3)]
    with contextlib.closing(MazeDmEnv("MazeLab-Custom-v0", 3, seed=5, **options)) as batch:
        batch.env.action_space.seed(0)
        specs = batch.reward_spec(), batch.discount_spec(), batch.observation_spec()
        for _ in range(100):
            actions = batch.env.action_space.sample().astype(batch.action_spec().dtype)
            steps = batch.step(batch.action_spec().validate(actions))
            for spec, value in zip(specs, steps[1:], strict=True):
                spec.validate(value)
            for k, single in enumerate(singles):
                step = single.step(actions[k])
                step = step._replace(reward=0, discount=1) if step.first() else step
                assert_same([field[k] for field in steps], step)
