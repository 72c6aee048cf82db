import numpy as np
import pytest

from helpers import FIRE, IDLE, LEFT, assert_same, make, play


def screens(kind, actions, **options):
    env = make(noisy_tv=kind, **options)
    frames = [env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)]
    return np.array(frames)[:, 42:, 42:]


def changes(frames):
    return (frames[1:] != frames[:-1]).any(axis=(1, 2, 3)).tolist()


@pytest.mark.parametrize("kind", ["image", "image_action", "noise", "noise_action"])
def test_a_tv_changes_only_the_lower_right_quadrant(kind, renderer):
    plain, shown = (play(make(noisy_tv=tv, renderer=renderer), 40) for tv in (None, kind))
    for a, b in zip(plain, shown, strict=True):
        assert (a[0][42:, 42:] != b[0][42:, 42:]).any()
        a[0][42:, 42:] = b[0][42:, 42:]
    assert_same(plain, shown)


@pytest.mark.parametrize("kind", ["image_action", "noise_action"])
def test_the_last_action_switches_a_tv_that_starts_black(kind):
    frames = screens(kind, [LEFT, FIRE, LEFT, FIRE])
    assert not frames[0].any()
    assert changes(frames) == [False, True, False, True]
    assert changes(screens(kind, [FIRE, IDLE], action_set="defaultwithidle")) == [False, True]


def test_noise_is_uniform_and_new_at_every_step():
    frames = screens("noise", [LEFT] * 40)
    counts = np.bincount(frames.ravel(), minlength=256)
    assert all(changes(frames)) and counts[255] == 0
    assert counts[:255] == pytest.approx(frames.size / 255, rel=0.2)


def test_there_are_thirty_pictures():
    assert len({frame.tobytes() for frame in screens("image", [LEFT] * 400)}) == 30
