"""Ctrl-C at any moment, a failed reset and a second thread all leave an env usable."""

import contextlib
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import assert_same, carry_on, make, make_vec, play


@pytest.fixture
def interrupt():
    """Repeat some work until a real Ctrl-C comes, at a random moment."""
    if sys.platform == "win32":
        pytest.skip("uses an interval timer")
    moments, came = random.Random(0), []

    def repeat(work):  # Python 3.13.0 lets an interrupt out of a `while` directly inside a `with`.
        signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-5, 4e-3))
        while not came:
            work()

    def run(work):
        came.clear()
        with contextlib.suppress(KeyboardInterrupt):
            repeat(work)

    handlers = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGALRM: lambda *_: (came.append(True), signal.raise_signal(signal.SIGINT)),
    }
    usual = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    yield run
    signal.setitimer(signal.ITIMER_REAL, 0)
    for number, handler in usual.items():
        signal.signal(number, handler)


# Python drops an interrupt that lands in a finaliser, and says so.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"num_threads": 3}, 90),
        ({"num_threads": 2, "num_groups": 2, "autoreset_mode": "SameStep", "frame_stack": 2}, 90),
        # Each interrupt starts the worker again.
        pytest.param({"num_workers": 1, "num_groups": 2}, 2, marks=pytest.mark.slow),
    ],
    ids=["threads", "groups", "workers"],
)
def test_a_reset_after_an_interrupt_gives_the_right_frames(interrupt, options, times, tmp_path):
    shared = {"num_levels": 5, "max_episode_steps": 3, "cache_dir": tmp_path}
    with make_vec("Custom", 64, task="SparseDoors", **shared, **options) as envs:
        envs.set_next(63, task="Dense2")
        expected = play(envs, 1)
        actions = np.zeros(64, int)

        def in_groups():
            for group, members in enumerate(envs.groups):
                envs.send(actions[members], group)
            for group in range(len(envs.groups)):
                envs.recv(group)

        works = lambda: envs.step(actions), in_groups, lambda: envs.reset(options={"level": 4})
        for number in range(times):
            interrupt(works[number % 3])
            for result, wanted in zip(play(envs, 1), expected, strict=True):
                assert np.array_equal(result[0], wanted[0])
                assert np.array_equal(result[-1]["position"], wanted[-1]["position"])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_single_env_after_an_interrupt(interrupt):
    env = make(num_levels=2, seconds=1e5, cache_dir=None)
    expected = play(env, 2)
    for number in range(40):
        interrupt(lambda: env.step(0) if number % 2 else env.reset(options={"map": "PG\n"}))  # noqa: B023
        assert_same(play(env, 2), expected)


def test_a_reset_that_fails_leaves_no_trace():
    env = make("Custom", generator=lambda seed: "P.G\n" * (1 // (seed != 77)))
    expected = play(env, 3)
    with pytest.raises(ZeroDivisionError):
        env.reset(options={"level": 77})
    assert_same(play(env, 3), expected)


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_two_threads_take_turns(workers):
    options = {"count": 32, "max_episode_steps": 9, "num_levels": 3, "num_threads": 2}
    with make_vec(num_workers=workers, **options) as shared, make_vec(**options) as alone:
        shared.reset(seed=0), alone.reset(seed=0)
        with ThreadPoolExecutor(2) as threads:
            sums = [*threads.map(lambda _: shared.step([6] * 32)[0].sum(), range(60))]
        assert sorted(sums) == sorted(alone.step([6] * 32)[0].sum() for _ in range(60))
        assert_same(carry_on(shared, 2), carry_on(alone, 2))
