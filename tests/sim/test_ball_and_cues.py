"""The two rules that Memory Maze's variants need: the ball's pace, and shuffled targets."""

import numpy as np
import pytest

from helpers import make
from mazelab import UsageError, load_task


def test_a_ball_at_half_the_pace_takes_twice_the_ticks():
    def roll(pace, ticks):
        task = {"rules": {"movement": "roll", "pace": pace}, "action_repeat": ticks}
        env = make("Custom", task=task, map=["P" + "." * 8] * 9, observations="pose")
        env.reset(seed=0)
        env.set_pose(4.5, 4.5, 0)
        return [env.step(6)[0]["pose"] for _ in range(8)][-1] - (4.5, 4.5, 0)

    assert roll(0.5, 30) == pytest.approx(roll(1, 15), abs=0.02)


def shuffled(*colours):
    targets = {key: {"target": True, "reward": 1, "colour": list(colours)} for key in "XY"}
    return {"objects": targets, "level": {"map": "XP.Y\n"}}


def test_targets_that_share_a_list_of_colours_never_share_a_colour():
    env, pairs = make("Custom", task=shuffled("red", "lime", "blue")), set()
    for seed in range(40):
        first = env.reset(seed=seed)[0]
        (cued,) = (each for each in env.entities() if each.reward)
        env.set_pose(cued.x, cued.y, 0)
        second = env.step(4)[0]
        pairs.add((np.argmax(first[0, 0]), np.argmax(second[0, 0])))
    assert pairs == {(a, b) for a in range(3) for b in range(3) if a != b}


def test_what_they_cannot_go_with():
    with pytest.raises(UsageError, match="list of different colours"):
        load_task(shuffled("red", "red"))
    with pytest.raises(UsageError, match="pace needs"):
        load_task({"rules": {"pace": 0.5}})
