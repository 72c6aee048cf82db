"""TorchRL needs no adapter."""

import gymnasium as gym
import numpy as np
import pytest

from helpers import make, make_vec, require

pytestmark = pytest.mark.slow  # Importing TorchRL takes many seconds.

SMALL = {"width": 16, "height": 12, "cache_dir": False, "max_episode_steps": 5}


@pytest.fixture(autouse=True)
def envs():
    require("torchrl")
    import torchrl.envs

    return torchrl.envs


def frames_of_a_single_env(seed, actions, restarts_itself):
    """What TorchRL should record before and after each action."""
    env = make("Sparse", **SMALL)
    env.reset(seed=seed)  # TorchRL resets once to seed, and again to begin.
    before, after = [env.reset()[0]], []
    for action in actions:
        frame, _, _, truncated, _ = env.step(action)
        after.append(frame)
        if truncated and restarts_itself:  # When all have ended, TorchRL resets them anyway.
            env.reset()
        before.append(env.reset()[0] if truncated else frame)
    return before[:-1], after


def check_rollout(rollout, seed, key, restarts_itself=False):
    before, after = frames_of_a_single_env(seed, rollout["action"].numpy(), restarts_itself)
    assert np.array_equal(rollout[key], before)
    assert np.array_equal(rollout["next", key], after)
    assert rollout["next", "truncated"].flatten().tolist() == [k % 5 == 4 for k in range(12)]


def test_gym_env(envs):
    env = envs.GymEnv("MazeLab-Sparse-v0", categorical_action_encoding=True, **SMALL)
    envs.check_env_specs(env)
    env.set_seed(3)
    check_rollout(env.rollout(12, break_when_any_done=False), 3, "pixels")


@pytest.mark.parametrize("mode", ["SameStep", "Disabled"])
def test_gym_wrapper_on_the_native_batch(envs, mode):
    with make_vec("Sparse", 3, autoreset_mode=mode, **SMALL) as batch:
        env = envs.GymWrapper(batch, categorical_action_encoding=True)
        envs.check_env_specs(env)
        env.set_seed(3)
        rollout = env.rollout(12, break_when_any_done=False)
        for k in range(3):
            check_rollout(rollout[k], 3 + k, "observation", mode == "SameStep")


COINS = {"objects": {"X": {"name": "coin", "reach": 9, "reward": 1, "count": 1}}}


@pytest.mark.parametrize("kind", ["sync", "vector_entry_point"])
def test_a_batch_in_which_things_are_touched(envs, kind):
    mode = {"autoreset_mode": "SameStep"}
    options = SMALL | ({"vector_kwargs": mode} if kind == "sync" else mode)
    tasks = COINS | {"level": {"map": ["P.."]}}
    batch = gym.make_vec("MazeLab-Custom-v0", 2, kind, task=tasks, **options)
    env = envs.GymWrapper(batch, categorical_action_encoding=True)
    rollout = env.rollout(12, break_when_any_done=False)
    assert (rollout["next", "reward"].sum(), rollout["next", "done"].sum()) == (6, 4)
