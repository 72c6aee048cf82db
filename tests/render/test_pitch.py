"""Frames that look up and down."""

import math

import numpy as np
import pytest

from helpers import make_vec
from mazelab.render.config import RenderConfig
from mazelab.scene import Scene
from render.stage import draw, drawer, place, staged, view

ROOM = ["P....", ".....", "....."]  # from (1, 1) to (6, 4)
LOW = Scene(
    field_of_view=80, aspect=1, eye_height=0.45, eye_ahead=0.075, tilt=-5.7, wall_height=0.75
)


def test_looking_down_by_hand(renderer):
    simulation = staged(*ROOM)
    place(simulation, 4, 2.5, 0, pitch=-math.pi / 6)
    seen = view(simulation, renderer, RenderConfig(85, 85))
    # The camera's axis passes through the middle pixel, and meets the floor at 0.511 / sin 30°.
    assert seen["depth"][42] == pytest.approx(1.022, rel=1e-5)
    # The wall is 2 ahead. Its foot is atan(0.511 / 2) = 14.3° down and so 15.7° above the axis,
    # at row 42.5 − 56.7 tan 15.7° = 26.6. Its top is 43.7° above the axis, out of view.
    assert seen["names"][:, 42].tolist() == ["wall"] * 27 + ["floor"] * 58
    # Row 10 looks 32 / 56.7 up from the axis, so it goes cos 30° + 0.565 sin 30° = 1.148 ahead.
    assert seen["depth"][10, 20:65] == pytest.approx(2 / 1.1484, rel=1e-4)


def test_looking_up_by_hand(renderer):
    simulation = staged(*ROOM)
    place(simulation, 5.5, 2.5, 0, pitch=math.pi / 4)
    seen = view(simulation, renderer, RenderConfig(85, 85))
    # The wall's top is atan(0.489 / 0.5) = 44.4° up: 0.63 rows below the middle of row 42.
    assert seen["names"][:, 42].tolist() == ["sky"] * 43 + ["wall"] * 42
    assert seen["depth"][0, 42] == 1000
    assert seen["depth"][84, 42] == pytest.approx(0.5 / (0.70711 * (1 + 42 / 56.667)), rel=1e-4)


def in_the_room(config, x, y, yaw, pitch):
    """Each pixel's depth and class in ROOM, by rotating its ray and meeting the planes of a box."""
    fx, fy, cx, cy = config.intrinsics
    columns, rows = np.meshgrid(np.arange(config.width) + 0.5, np.arange(config.height) + 0.5)
    heading = np.array([math.cos(yaw), math.sin(yaw), 0])
    axis = heading * math.cos(pitch) + [0, 0, math.sin(pitch)]
    right = np.cross(heading, [0, 0, 1])
    rays = axis + np.multiply.outer((columns - cx) / fx, right)
    rays += np.multiply.outer((rows - cy) / fy, np.cross(axis, right))
    scene = config.scene
    eye = [x, y, scene.eye_height] + scene.eye_ahead * heading
    depths = (np.where(rays > 0, [6, 4, scene.wall_height], [1, 1, 0]) - eye) / rays
    names = np.where(depths.argmin(-1) < 2, "wall", np.where(rays[..., 2] > 0, "sky", "floor"))
    return np.where(names == "sky", 1000, depths.min(-1)), names


@pytest.mark.parametrize(
    "config", [RenderConfig(84, 84), RenderConfig(63, 48, LOW)], ids=["default", "low"]
)
def test_every_pixel_is_in_true_perspective(config, renderer):
    simulation, random = staged(*ROOM), np.random.default_rng(0)
    with drawer(renderer, config) as draw:
        for pitch in (0, *np.radians(np.linspace(-87.89, 87.89, 14))):
            pose = *random.choice([1.17, 1.8, 3.83], 2), random.uniform(-3, 3), pitch
            place(simulation, *pose)
            depth, names = in_the_room(config, *pose)
            frames = draw(simulation)
            assert (np.array(["sky", "floor", "wall"])[frames["segmentation"]] != names).sum() <= 3
            assert np.isclose(frames["depth"], depth, rtol=1e-4).mean() > 0.99
            assert np.isclose(frames["depth"], depth, rtol=0.05).mean() > 0.999


def test_an_object_is_an_upright_square_at_any_pitch(renderer):
    simulation = staged("P.G..")
    for pitch in (-0.45, 0.15):
        place(simulation, 2.5, 1.5, 0, pitch)
        seen = view(simulation, renderer, RenderConfig(200, 200))
        rows, _ = (seen["names"] == "goal").nonzero()
        down = (rows + 0.5 - 100) / (100 / 0.75)
        depth = seen["depth"][seen["names"] == "goal"]
        assert depth * (math.cos(pitch) + down * math.sin(pitch)) == pytest.approx(1, rel=1e-4)
        height = 0.511 + depth * (math.sin(pitch) - down * math.cos(pitch))
        assert (height.min(), height.max()) == pytest.approx((0.025, 0.64), abs=0.025)
    place(simulation, 3.6, 1.5, 0, -1.53)
    assert "goal" in view(simulation, renderer)["names"][42:]  # behind the agent's feet


@pytest.fixture(scope="module", params=["Dense1", "SparseDoors"])
def batch(request):
    with make_vec(request.param, 24, observations=("pose",)) as envs:
        envs.reset(seed=0)
        for _ in range(30):
            envs.step(envs.shortest_path_action())
        return envs._backend.batches[0].simulation


def differences(a, b):
    return np.abs(a["rgb"].astype(int) - b["rgb"]).mean(axis=(1, 2, 3))


def test_nothing_jumps_as_pitch_leaves_zero(batch, renderer):
    with drawer(renderer, RenderConfig(84, 84)) as draw:
        batch.world.agents["pitch"] = 0
        level = draw(batch, range(24))
        batch.world.agents["pitch"] = [1e-6, -1e-6] * 12
        nudged = draw(batch, range(24))
    assert differences(level, nudged).max() < 0.05
    assert (level["segmentation"] == nudged["segmentation"]).mean() > 0.9999
    assert np.isclose(level["depth"], nudged["depth"], rtol=1e-3).mean() > 0.9999


@pytest.mark.parametrize("config", [RenderConfig(84, 84), RenderConfig(64, 64, LOW, sky="turned")])
def test_the_renderers_agree(batch, config, egl):
    batch.world.agents["pitch"] = np.radians(np.linspace(-87.89, 87.89, 24)) * (
        np.arange(24) % 4 > 0
    )
    cpu, gpu = (draw(batch, name, config, range(24)) for name in ("cpu", egl))
    assert differences(cpu, gpu).max() < 0.5
    assert (cpu["segmentation"] == gpu["segmentation"]).mean() > 0.998


def test_threads_and_the_choice_of_outputs_change_no_frame(batch):
    batch.world.agents["pitch"] = [0, 0.5, -0.5] * 8
    config = RenderConfig(160, 120)
    alone = [draw(batch, "cpu", config, [env]) for env in range(24)]
    with drawer("cpu", config, threads=3) as together:
        for name, frames in together(batch, range(24)).items():
            assert np.array_equal(frames, [each[name][0] for each in alone])
            only = together(batch, range(24), [name])
            assert np.array_equal(only[name], frames)
