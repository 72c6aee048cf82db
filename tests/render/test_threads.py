"""Envs are stepped by the threads that draw them."""

import pytest

from helpers import assert_same, make_vec, play


@pytest.mark.parametrize("autoreset_mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("seen", [("rgb", "pose"), ("depth", "pose")], ids=" ".join)
def test_drawing_threads_take_each_step_once(autoreset_mode, seen, monkeypatch):
    monkeypatch.setattr("mazelab.env.stepper._PIXELS_PER_THREAD", 1)
    options = {"action_set": "popart", "max_episode_steps": 7, "num_levels": 4}
    options |= {"autoreset_mode": autoreset_mode, "width": 48, "height": 32}
    runs = []
    for observations, threads in ((seen, 3), (seen, 1), (("pose",), 1)):
        with make_vec(count=40, observations=observations, num_threads=threads, **options) as envs:
            runs.append(play(envs, 18))
    together, alone, undrawn = runs
    assert_same(together, alone)
    for drawn, plain in zip(together[1:], undrawn[1:], strict=True):
        assert_same((drawn[0]["pose"], *drawn[1:4]), (plain[0]["pose"], *plain[1:4]))
