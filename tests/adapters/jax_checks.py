"""`MazeJaxEnv` against the native batch. test_jax.py runs these."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import make_vec
from mazelab import UsageError
from mazelab.adapters.jax import MazeJaxEnv

SMALL = {"width": 16, "height": 12, "cache_dir": False, "max_episode_steps": 12}
BOTH_ENDS = SMALL | {"task": {"rules": {"goal_ends_episode": True}}, "map": "****\n*PG*\n****\n"}


def adapted(name="Sparse", **options):
    return contextlib.closing(MazeJaxEnv(f"MazeLab-{name}-v0", 3, **SMALL | options))


def assert_close(ours, native):
    """Ours may lack keys."""
    if isinstance(ours, dict):
        for key, value in ours.items():
            assert_close(value, native[key])
    else:
        np.testing.assert_allclose(ours, native, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"autoreset_mode": "NextStep"},
        {"autoreset_mode": "SameStep"},
        {"autoreset_mode": "SameStep", "observations": ("rgb", "pose"), "action_set": "continuous"},
    ],
)
def test_a_scan_plays_as_the_native_batch_does(options):
    options = BOTH_ENDS | options
    with adapted("Custom", **options) as envs, make_vec("Custom", 3, **options) as native:
        native.action_space.seed(0)
        actions = np.array([native.action_space.sample() for _ in range(80)])

        @jax.jit
        def play(seed):
            return envs.reset(seed), jax.lax.scan(lambda _, a: (0, envs.step(a)), 0, actions)[1]

        for seed in (1, 2):  # A compiled function plays anew each time.
            first, steps = jax.device_get(play(seed))
            assert_close(first[0], native.reset(seed=seed)[0])
            assert steps[2].any() and steps[3].any() and "position" in steps[4]
            for t, action in enumerate(actions):
                ours, theirs = jax.tree.map(lambda a, t=t: a[t], steps), native.step(action)
                finals = [ours[4].pop(key, None) for key in ("final_obs", "final_info")]
                for mine, expected in zip(ours, theirs, strict=True):
                    assert_close(mine, expected)
                if options["autoreset_mode"] == "SameStep":
                    check_finals(*finals, ours, theirs[4])


def check_finals(observations, infos, ours, native_info):
    for env, has_ended in enumerate(ours[2] | ours[3]):
        row = jax.tree.map(lambda a, env=env: a[env], (observations, ours[0]))
        assert_close(row[0], native_info["final_obs"][env] if has_ended else row[1])
        expected = native_info["final_info"] if has_ended else native_info
        assert_close(infos["position"][env], expected["position"][env])


def test_steps_whose_results_are_unused_still_happen_in_order():
    with adapted() as envs, make_vec("Sparse", 3, **SMALL) as native:

        @jax.jit
        def play():
            envs.reset(2**40)
            envs.step(np.full(3, 4))
            return envs.step(np.full(3, 0))[0]

        native.reset(seed=2**40)
        native.step(np.full(3, 4))
        assert_close(play(), native.step(np.full(3, 0))[0])


def test_keys_and_traced_options():
    with adapted(autoreset_mode="Disabled") as envs:
        keys = jax.random.key(0), jax.random.PRNGKey(0), jax.random.key(1)
        levels = [envs.reset(key)[1]["level"].tolist() for key in keys]
        assert levels[0] == levels[1] != levels[2]
        reset = jax.jit(
            lambda mask, level: envs.reset(options={"reset_mask": mask, "level": level})
        )
        assert reset(jnp.array([False, True, False]), 7)[1]["level"].tolist() == [
            levels[2][0],
            7,
            levels[2][2],
        ]


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_key_for_each_env(make_key):
    with adapted() as envs:
        keys = jax.random.split(make_key(0), 3)
        levels = jax.jit(envs.reset)(keys)[1]["level"].tolist()
        assert len(set(levels)) == 3
        assert envs.reset(keys[::-1])[1]["level"].tolist() == levels[::-1]
        with pytest.raises(UsageError, match="or 3 of them"):
            envs.reset(keys[:2])


def test_a_number_for_each_env():
    with adapted() as envs:
        found = [envs.reset(seed)[1]["level"].tolist() for seed in (4, [4, 5, 6], jnp.arange(4, 7))]
        assert found[0] == found[1] == found[2]


def test_mistakes_name_their_cause_and_leave_it_usable():
    with adapted() as envs:
        with pytest.raises(UsageError, match=r"shape \(3,\)"):
            envs.step(jnp.zeros(2, int))
        envs.reset(0)
        with pytest.raises(Exception, match="Invalid action 9 for env 1"):
            jax.block_until_ready(envs.step(jnp.array([0, 9, 0])))
        frames, _ = envs.reset(0)
        assert not np.array_equal(frames, envs.step(jnp.full(3, 4))[0])
