import numpy as np

from mazelab_agents.jitter import Jitter
from mazelab_agents.presets import configure
from training import TINY, make_learner


def test_each_level_has_a_camera_of_its_own_that_keeps_the_picture():
    frames = np.full((40, 24, 32, 3), 60, np.uint8)
    frames[:, :, 16:] = 160
    levels = np.arange(40) // 2
    seen = Jitter(configure({"jitter": 1}))(frames, levels).astype(float)
    assert (seen[::2] == seen[1::2]).all() and 8 < seen.mean(axis=(1, 2, 3)).std() < 30
    assert (seen[:, 12, 18:].min(axis=(1, 2)) > seen[:, 12, :14].mean(axis=(1, 2))).all()


def test_the_policy_trains_on_varied_frames_whose_cue_is_untouched():
    rollouts = []
    for jitter in 0, 1:
        learner = make_learner(TINY | {"method": "ppo", "scenario": "Memory9x9", "jitter": jitter})
        rollouts.append(learner.collector.rollout.frames[-1].astype(float))
    change = abs(rollouts[0] - rollouts[1])
    assert change.mean() > 3 and not change[:, 0].any() and not change[:, :, -1].any()
