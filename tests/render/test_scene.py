"""What both renderers must show."""

import math
import os

import cv2
import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

from helpers import DATA, EVERYTHING, FIRE, IDLE, LEFT, make, on_map, python
from mazelab import SEGMENTATION_CLASSES
from render import redraw

SCENES = {  # task, seed, actions, width, height
    "doors": ("SparseDoors", 4, "577770000700444466666444677777000700006664444", 84, 84),
    "goal": ("SparseDoors", 0, "577777777000060000000666666455555555555555575", 84, 84),
    "room": ("Sparse", 7, "777777770000", 160, 120),
    "keys": ("Dense1", 0, "444", 160, 120),
    "objects": ("ObjectRewardsMany", 2, "55555555555555557777", 320, 240),
}
CORRIDOR = ["*******", "*P....*", "*******"]


def played(name, renderer="cpu"):
    task, seed, actions, width, height = SCENES[name]
    env = make(task, width=width, height=height, renderer=renderer)
    env.reset(seed=seed)
    return env, [env.step(int(action))[0] for action in actions][-1]


def scene(name, renderer="cpu"):
    return played(name, renderer)[1]


def reference(name):
    return cv2.imread(str(DATA / "frames" / f"{name}.png"))[..., ::-1].astype(int)


def seen(env, x, y, yaw):
    observation, _ = env.set_pose(x, y, yaw)
    return observation | {"names": np.array(SEGMENTATION_CLASSES)[observation["segmentation"]]}


@pytest.mark.parametrize("name", SCENES)
def test_reference_frames(name, renderer):
    assert np.abs(scene(name, renderer) - reference(name)).mean() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx2"])
def test_a_processor_with_narrower_vectors_draws_the_same(features, tmp_path):
    if features and not get_host_cpu_features().get("avx2"):
        pytest.skip("this processor has no AVX2")
    files = [tmp_path / f"{name}.npz" for name in SCENES]
    for file, pitch in zip(files, (0, -0.4, 0.9, 0, 0), strict=True):
        world = played(file.stem)[0]._batch.simulation.world
        world.agents["pitch"] = pitch
        redraw.save(file, world, *SCENES[file.stem][3:])
    narrower = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    assert python(redraw.__file__, *files, env=narrower).stdout.split() == ["0"] * len(files)


def test_depth_is_the_distance_along_the_view_in_cells(renderer):
    env = on_map(*CORRIDOR, observations=EVERYTHING, renderer=renderer)
    assert env.intrinsics == (42, 56, 42, 42)
    view = seen(env, 2.5, 1.5, 0)
    assert view["depth"][41, 40:44] == pytest.approx(3.5)  # the end wall, at x = 6
    assert view["depth"][41, 0] == pytest.approx(0.5 * 42 / 41.5, rel=1e-5)  # the left wall
    assert view["depth"][41, 62] == pytest.approx(0.5 * 42 / 20.5, rel=1e-5)  # the right wall
    assert view["depth"][83, 42] == pytest.approx(0.511 * 56 / 41.5, rel=1e-5)  # the floor
    assert view["depth"][0, 42] == 1000
    # The end wall's edges are 0.489 × 56 / 3.5 = 7.8 rows above the horizon and 8.2 below.
    column = np.char.replace(view["names"][:, 42], "picture", "wall").tolist()
    assert column == ["sky"] * 34 + ["wall"] * 16 + ["floor"] * 34
    assert seen(env, 2.5, 1.25, math.pi / 2)["depth"][41] == pytest.approx(0.75)


def test_a_door_is_a_slab_in_the_middle_of_its_cell(renderer):
    env = on_map("P..I.G", observations=EVERYTHING, renderer=renderer)
    view = seen(env, 2.5, 1.5, 0)
    assert (view["names"][42, 42], view["depth"][42, 42]) == ("door", pytest.approx(2))
    assert "goal" not in view["names"]
    env.set_pose(4, 1.5, 0)
    for _ in range(3):
        env.step(IDLE)
    assert seen(env, 2.5, 1.5, 0)["names"][44, 42] == "goal"


def test_the_goal_has_its_size_and_walls_hide_it(renderer):
    env = on_map("P...", "..*G", observations=EVERYTHING, renderer=renderer, width=200, height=200)
    view = seen(env, 4.5, 2.6, -math.pi / 2)
    is_goal = view["names"] == "goal"
    assert view["depth"][is_goal] == pytest.approx(1.1, rel=1e-5)
    assert is_goal.any(axis=0).sum() / 100 * 1.1 == pytest.approx(0.51, abs=0.03)
    red, green, _ = view["rgb"][is_goal].mean(axis=0)
    assert red > 1.5 * green
    assert "goal" not in seen(env, 1.5, 1.5, 0)["names"]
    partly = (seen(env, 3.2, 2.5, -0.6)["names"] == "goal").sum()
    assert 0 < partly < 0.8 * (seen(env, 4.5, 2.83, -math.pi / 2)["names"] == "goal").sum()


def test_distant_surfaces_do_not_shimmer(renderer):
    env = on_map(*["P" * 30] * 30, observations=EVERYTHING, renderer=renderer)
    views = [seen(env, 2 + 0.02 * step, 16, 0) for step in range(8)]
    is_far = np.all([(view["depth"] > 6) & (view["names"] == "floor") for view in views], axis=0)
    frames = np.array([view["rgb"][is_far] for view in views], float)
    assert is_far.sum() > 200
    assert np.abs(np.diff(frames, axis=0)).mean() < 1


def test_the_skyline_is_a_compass(renderer):
    env = on_map(*["P" * 30] * 30, observations=EVERYTHING, renderer=renderer)
    assert (seen(env, 10, 10, 1)["rgb"][:36] == seen(env, 14, 12, 1)["rgb"][:36]).all()
    skies = [
        seen(env, 16, 16, quarter * math.pi / 2)["rgb"][:36].astype(int) for quarter in range(4)
    ]
    assert min(np.abs(skies[i] - skies[j]).mean() for i in range(4) for j in range(i)) > 8


def test_firing_flashes_until_the_ammunition_is_spent(renderer):
    env = on_map(*CORRIDOR, renderer=renderer)
    calm = env.step(IDLE)[0].astype(int)
    assert (env.step(FIRE)[0] - calm).mean() > 2
    assert (env.step(IDLE)[0] == calm).all()
    assert [(env.step(FIRE)[0] != calm).any() for _ in range(100)] == [True] * 99 + [False]


@pytest.mark.parametrize(("width", "height"), [(8, 8), (15, 9), (17, 33), (2048, 8), (8, 600)])
def test_any_frame_size_shows_the_same_view(width, height, renderer):
    env = on_map(*CORRIDOR, observations=EVERYTHING, renderer=renderer, width=width, height=height)
    view = seen(env, 5.6, 1.5, 0)
    assert view["depth"] == pytest.approx(0.4, rel=1e-5)
    assert view["rgb"].mean(axis=(0, 1)) == pytest.approx(env.view(84, 84).mean(axis=(0, 1)), abs=8)


def test_top_down_has_north_up_and_shows_the_agent_and_the_goal():
    env = on_map("..G", "...", "P..", observations=("top_down",), width=100, height=100)
    image = env.step(LEFT)[0]["top_down"].astype(int)
    assert image[70, 30].tolist() == [0, 110, 255]
    assert image[30, 70, 0] > 1.5 * image[30, 70, 2]
    assert image[5, 5].sum() < 200 < image[50, 50].sum()
