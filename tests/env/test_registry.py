"""Every registered id gets these tests."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

from helpers import DATA, EVERYTHING, IDS, assert_same, carry_on, make, make_vec, play
from infos import played
from pins import play_episodes

SMALL = {"width": 32, "height": 24, "observations": EVERYTHING}
NAMES = [id.split("-")[1] for id in IDS]
UNLIKE = ("SparseDoors", "Dense1", "Memory9x9", "Watermaze")
every_id = pytest.mark.parametrize("name", NAMES)
every_id_and_some_on_egl = pytest.mark.parametrize(
    ("name", "renderer"),
    [(name, "cpu") for name in NAMES]
    + [pytest.param(name, "egl", marks=pytest.mark.slow) for name in UNLIKE],
    indirect=["renderer"],
)


@every_id
def test_episodes_never_change(name):
    pinned = np.load(DATA / f"episodes/{name}.npz")["rows"]
    np.testing.assert_allclose(play_episodes(name, pinned[:, 0]), pinned, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in NAMES]
    + [(name, SMALL | {"action_set": "continuous"}) for name in UNLIKE],
)
def test_gymnasiums_checker_passes(name, options, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("mazelab.env.base.WINDOW_SIZE", (32, 24))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(make(name, **options))


@every_id_and_some_on_egl
def test_a_seed_replays_whatever_came_before(name, renderer):
    used, fresh = (make(name, renderer=renderer, **SMALL) for _ in range(2))
    other = play(used, 20, seed=9)
    first = play(used, 20, seed=1)
    assert_same(first, play(fresh, 20, seed=1))
    assert (first[0][0]["rgb"] != other[0][0]["rgb"]).any()


@every_id_and_some_on_egl
def test_a_snapshot_round_trips_across_episode_ends(name, renderer):
    options = SMALL | {"renderer": renderer, "max_episode_steps": 30, "noisy_tv": "noise"}
    with make_vec(name, 2, **options) as envs, make_vec(name, 2, **options) as other:
        envs.reset(seed=0)
        last = [envs.step(envs.shortest_path_action()) for _ in range(25)][-1]
        assert_same(other.set_state(envs.get_state()), (last[0], last[4]))
        assert_same(carry_on(other, 20), carry_on(envs, 20))


@every_id_and_some_on_egl
def test_batched_equals_single(name, renderer):
    options = SMALL | {"renderer": renderer, "max_episode_steps": 12}
    singles = gym.vector.SyncVectorEnv([lambda: make(name, **options)] * 3)
    with make_vec(name, 3, **options) as envs:
        assert_same(*(played(play(each, 30, seed=5)) for each in (envs, singles)))


@pytest.mark.slow
@every_id
def test_the_renderers_agree(name, egl):
    options = {"count": 3, "observations": EVERYTHING}
    with make_vec(name, **options) as cpu, make_vec(name, renderer=egl, **options) as gpu:
        cpu.reset(seed=0), gpu.reset(seed=0)
        cpu.action_space.seed(0)
        for step in range(24):
            actions = cpu.shortest_path_action() if step % 3 else cpu.action_space.sample()
            (a, *rest), (b, *same) = cpu.step(actions), gpu.step(actions)
            assert_same(rest, same)
            assert np.abs(a["rgb"].astype(int) - b["rgb"]).mean(axis=(1, 2, 3)).max() < 2
            assert (a["segmentation"] != b["segmentation"]).mean() < 0.005
            assert (~np.isclose(a["depth"], b["depth"], rtol=1e-3)).mean() < 0.005


@every_id
def test_the_layout_loads_as_a_map(name):
    env = make(name, observations=("pose",))
    for seed in range(5):
        env.reset(seed=seed)
        copy = make("Custom", map=env.layout(colours=True), observations=("pose",))
        copy.reset()
        assert copy.layout(colours=True) == env.layout(colours=True)
        copy.reset(options={"map": env.layout()})
        assert copy.layout() == env.layout()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("look")
    for part in ("wall", "floor", "sky", "goal"):
        Image.radial_gradient("L").save(path / f"{part}.png")
    return path


@pytest.fixture(
    params=[("lab", "fixed"), ("random", "turned"), ("folder", "turned"), ("default", "plain")],
    ids=str,
)
def look(request, folder):
    name, sky = request.param
    return {"look": folder if name == "folder" else name, "sky": sky}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["SparseDoors", "Dense1", "ObjectRewardsMany", "Memory9x9"])
def test_a_look_changes_only_pixels_and_alike_everywhere(task, look, egl):
    options = SMALL | {"max_episode_steps": 6, "action_set": "popart"}
    with (
        make_vec(task, 3, **options) as usual,
        make_vec(task, 3, **options, **look) as cpu,
        make_vec(task, 3, **options, **look, renderer=egl) as gpu,
    ):
        plain, ours, theirs = (play(envs, 15) for envs in (usual, cpu, gpu))
        assert usual.get_state() == cpu.get_state() == gpu.get_state()
        for renderer, envs in (("cpu", cpu), (egl, gpu)):
            single = make(task, **options, **look, renderer=renderer).unwrapped
            frames = envs.set_state(envs.get_state())[0]["rgb"]
            assert_same(single.set_state(envs.call("get_state")[2])[0]["rgb"], frames[2])
    assert_same([result[1:] for result in ours], [result[1:] for result in plain])
    plain, ours, theirs = (
        np.array([r[0]["rgb"] for r in each], int) for each in (plain, ours, theirs)
    )
    assert np.abs(ours - theirs).mean(axis=(2, 3, 4)).max() < 2
    assert (ours != plain).any() or (task, look["look"]) == ("Memory9x9", "default")
