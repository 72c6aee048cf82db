"""`frame_stack`, `grayscale` and `channels_first`, against stacks made from plain frames."""

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import GrayscaleObservation

from helpers import assert_same, carry_on, make, make_vec, play

SMALL = {"width": 20, "height": 12, "max_episode_steps": 5, "noisy_tv": "noise"}
LAYOUTS = [(3, False, False), (2, False, True), (4, True, True), (3, True, False), (1, True, False)]
LAYOUTS += [(1, False, True)]


def as_options(layout):
    return dict(zip(("frame_stack", "grayscale", "channels_first"), layout, strict=True))


def check(seen, history, layout):
    depth, is_grey, is_planar = layout
    frames = ([history[0]] * depth + history)[-depth:]
    if is_grey:
        frames = [frame @ [[0.2125], [0.7154], [0.0721]] for frame in frames]
    stack = np.concatenate(frames, axis=2).astype(float)
    stack = stack.transpose(2, 0, 1) if is_planar else stack
    assert seen.shape == stack.shape and np.abs(seen - stack).max() <= 1.01 * is_grey


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_stacks_in_each_autoreset_mode(layout, mode):
    options = SMALL | {"count": 3, "autoreset_mode": mode}
    with (
        make_vec(**options) as plain,
        make_vec(**options, **as_options(layout), num_groups=2) as envs,
    ):
        envs.reset(seed=0)
        histories = [[frame] for frame in plain.reset(seed=0)[0]]
        is_waiting, finals = np.zeros(3, bool), 0

        def follow(seen, frames, starts, moved):
            assert seen in envs.observation_space
            for env, history in enumerate(histories):
                if starts[env]:
                    history.clear()
                history += [frames[env]] * bool(moved or starts[env])
                check(seen[env], history, layout)

        for step in range(16):
            (frames, *_, ended, info), (seen, *_, ours) = plain.step([6] * 3), envs.step([6] * 3)
            for env in np.flatnonzero(info.get("_final_obs", [])):
                check(ours["final_obs"][env], [*histories[env], info["final_obs"][env]], layout)
                finals += 1
            follow(seen, frames, ended if mode is AutoresetMode.SAME_STEP else is_waiting, True)
            mask = ended & (mode is AutoresetMode.DISABLED) | (np.arange(3) == step)
            if mask.any():
                frames, seen = (
                    each.reset(options={"reset_mask": mask})[0] for each in (plain, envs)
                )
                follow(seen, frames, mask, False)
            is_waiting = ended & ~mask & (mode is AutoresetMode.NEXT_STEP)
        assert finals >= 6 * (mode is AutoresetMode.SAME_STEP)


def test_grey_is_gymnasiums():
    ours, theirs = make(grayscale=True), GrayscaleObservation(make(), keep_dim=True)
    assert np.abs(ours.reset(seed=0)[0].astype(int) - theirs.reset(seed=0)[0]).max() <= 1


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("steps", [3, 5])
def test_a_snapshot_holds_the_stack(mode, steps, renderer):
    options = SMALL | as_options(LAYOUTS[2]) | {"autoreset_mode": mode, "renderer": renderer}
    workers = int((mode, steps, renderer) == ("SameStep", 3, "cpu"))
    with make_vec(**options) as envs, make_vec(num_workers=workers, **options) as other:
        last = play(envs, steps)[-1][0]
        assert_same(other.set_state(envs.get_state())[0], last)
        assert_same(carry_on(other, 8), carry_on(envs, 8))


def test_a_snapshot_of_another_layout_starts_the_stack_again():
    env = make(frame_stack=2, **SMALL).unwrapped
    now = play(env, 3)[-1][0][..., 3:]
    for layout in LAYOUTS:
        other = make(**as_options(layout), **SMALL).unwrapped
        check(other.set_state(env.get_state())[0], [now], layout)


def test_other_observations_and_render_stay_plain():
    options = {"observations": ("rgb", "depth"), "render_mode": "rgb_array"}
    env, plain = make(**as_options(LAYOUTS[2]), **options), make(**options)
    seen, expected = (play(each, 3)[-1][0] for each in (env, plain))
    assert_same((seen["depth"], env.render()), (expected["depth"], expected["rgb"]))
