"""Thin and free walls, ceilings, panels and landmarks, against a plain ray tracer."""

import math

import numpy as np
import pytest

from helpers import make, make_vec
from mazelab import SEGMENTATION_CLASSES
from mazelab.render.config import RenderConfig
from mazelab.render.top_down import draw_top_down
from mazelab.scene import THEMES, Scene
from render.stage import draw, drawer, place, view
from render.test_config import Numbered, wear  # noqa: F401

THIN = """
+-+-+-+
|P  | |
+ +-+ +
|     |
+-+-+-+
"""
ARENA = {
    "level": {"kind": "open", "width": 9, "height": 9},
    "spawn": {"at": [4.5, 4.5]},
    "objects": {
        "rim": {"at": [4.5, 4.5], "round_wall": 3, "sides": 7, "theme": "blue"},
        "screen": {"wall": [[5.5, 3.2], [6.1, 5.3]], "theme": "red"},
        "low": {"wall": [[3, 3], [5, 3.4]], "height": 0.3, "theme": "grey"},
        "tall": {"wall": [[3, 5.6], [4.8, 6]], "height": 2.5, "theme": "yellow"},
        "hung": {"shape": "plus sign", "size": 1.2, "lift": 0.6, "panel": [[3, 5.55], [4.6, 5.9]]},
        "far": {"shape": "disc sign", "size": 9, "panel": [[20, 9], [20, 0]]},
    },
}


def simulation_of(task):
    with make_vec("Custom", 1, task=task, observations=("pose",)) as envs:
        envs.reset(seed=0)
        simulation = envs._backend.batches[0].simulation
    level = simulation.level(0)
    level[4 + level[0] * level[1] :][: level[0] * level[1]] = 0  # no pictures
    return simulation


def box(left, bottom, right, top):
    corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
    return [(corners[k - 1], corners[k], 0, 1, "wall") for k in range(4)]


def trace(config, uprights, x, y, yaw, pitch, lift):
    """Each pixel's depth and class. An upright is two ends, a bottom, a top and a class."""
    fx, fy, cx, cy = config.intrinsics
    columns, rows = np.meshgrid(np.arange(config.width) + 0.5, np.arange(config.height) + 0.5)
    heading = np.array([math.cos(yaw), math.sin(yaw), 0])
    axis, right = heading * math.cos(pitch) + [0, 0, math.sin(pitch)], np.cross(heading, [0, 0, 1])
    rays = axis + np.multiply.outer((columns - cx) / fx, right)
    dx, dy, dz = (rays + np.multiply.outer((rows - cy) / fy, np.cross(axis, right))).transpose(
        2, 0, 1
    )
    eye, has_ceiling = config.scene.eye_height + lift, config.scene.ceiling
    depths = np.where(dz < 0, -eye / dz, (1 - eye) / dz if has_ceiling else 1000)
    names = np.where(dz < 0, "floor", "ceiling" if has_ceiling else "sky")
    for (x0, y0), (x1, y1), bottom, top, name in uprights:
        crossing = dx * (y1 - y0) - dy * (x1 - x0)
        depth = ((x0 - x) * (y1 - y0) - (y0 - y) * (x1 - x0)) / crossing
        along, height = ((x0 - x) * dy - (y0 - y) * dx) / crossing, eye + depth * dz
        is_hit = (depth > 0) & (depth < depths) & (np.abs(along - 0.5) <= 0.5)
        is_hit &= (bottom <= height) & (height <= top)
        depths, names = np.where(is_hit, depth, depths), np.where(is_hit, name, names)
    return depths, names


def check_views(renderer, simulation, config, uprights, places):
    """Returns the classes that were seen."""
    random, seen = np.random.default_rng(0), set()
    with drawer(renderer, config) as draw:
        for turn in range(24):
            pitch = random.uniform(-1.2, 1.2) * (turn % 3 == 0)
            pose = *places[turn % len(places)], turn * 0.27 + 0.01, pitch
            lift = random.choice([0, -0.14, 0.4])
            place(simulation, *pose)
            simulation.world.agents["eye_lift"] = 100 * lift
            frames, (depths, names) = draw(simulation), trace(config, uprights, *pose, lift)
            drawn = np.array(SEGMENTATION_CLASSES)[frames["segmentation"][0]]
            assert (drawn == names).mean() > 0.99, pose
            assert np.isclose(frames["depth"][0], depths, rtol=1e-3).mean() > 0.985, pose
            seen |= set(drawn.ravel())
    return seen


def test_thin_walls_stand_on_the_edges_between_cells(renderer):
    uprights = [*box(1, 1, 4, 3), ((3, 2), (3, 3), 0, 1, "wall"), ((2, 2), (3, 2), 0, 1, "wall")]
    places = [(1.5, 2.4), (3.4, 1.3), (2.3, 1.7), (2.8, 2.2), (3.5, 2.7)]
    simulation = simulation_of({"level": {"map": THIN}})
    check_views(renderer, simulation, RenderConfig(64, 48), uprights, places)


@pytest.mark.parametrize("has_ceiling", [False, True])
def test_free_walls_panels_and_landmarks_hide_each_other_rightly(renderer, has_ceiling):
    simulation = simulation_of(ARENA)
    rim = simulation.world.entities[0, :7][["x", "y", "span_x", "span_y"]].tolist()
    uprights = [((x, y), (x + dx, y + dy), 0, 1, "wall") for x, y, dx, dy in np.array(rim) / 100]
    for key, bottom, top, name in (
        *(("screen", 0, 1, "wall"), ("low", 0, 0.3, "wall"), ("tall", 0, 2.5, "wall")),
        *(("hung", 0.6, 1.8, "plus sign"), ("far", 0, 9, "disc sign")),
    ):
        each = ARENA["objects"][key]
        uprights.append((*each.get("wall", each.get("panel")), bottom, top, name))
    config = RenderConfig(64, 48, Scene(ceiling=has_ceiling))
    places = [(4.5, 4.5), (2.4, 4.9), (4.2, 2.2), (6.6, 4.1), (5.6, 4.2)]
    seen = check_views(renderer, simulation, config, uprights, places)
    above = {"ceiling"} if has_ceiling else {"sky", "disc sign"}
    assert seen == {"floor", "wall", "plus sign", *above}


def test_the_eye_stays_below_the_walls_tops(renderer):
    simulation, frames = simulation_of(ARENA), []
    for lift in (46.9, 300):
        simulation.world.agents["eye_lift"] = lift
        frames.append(view(simulation, renderer)["depth"])
    assert frames[0] == pytest.approx(frames[1], rel=1e-4)


@pytest.mark.parametrize("pitch", [0, 1e-3])
def test_one_theme_can_replace_all_the_others(renderer, wear, pitch):  # noqa: F811
    wear(Numbered())
    simulation = simulation_of(ARENA)
    place(simulation, 4.5, 4.5, -0.9, pitch)

    def themes():
        seen = view(simulation, renderer)
        return [set(seen["rgb"][seen["names"] == name, 0]) for name in ("wall", "floor")]

    assert themes() == [set(map(THEMES.index, ("blue", "red", "grey"))), {0}]
    simulation.world.agents["wall_theme"], simulation.world.agents["floor_theme"] = 11, 17
    assert themes() == [{11}, {17}]


def test_a_free_wall_looks_like_a_wall_of_cells(renderer):
    """It has the same texture and light, at the same scale, whichever way it faces."""
    room = {"level": {"kind": "open", "width": 6, "height": 6}, "spawn": {"at": [3, 3]}}
    sides = [[[2, 2], [4, 2]], [[4, 2], [4, 4]], [[2, 4], [4, 4]], [[2, 2], [2, 4]]]
    free = simulation_of(room | {"objects": {f"w{k}": {"wall": w} for k, w in enumerate(sides)}})
    cells = simulation_of(
        {"level": {"map": ["******", "******", "**P.**", "**..**", "******", "******"]}}
    )
    for yaw, pitch in ((0.7, 0), (3.9, 0), (2.4, 0.2), (5.5, -0.2)):
        frames = []
        for simulation in (free, cells):
            place(simulation, 3.1, 2.8, yaw, pitch)
            frames.append(view(simulation, renderer)["rgb"].astype(int))
        assert np.abs(frames[0] - frames[1]).mean() < 1


@pytest.mark.parametrize("name", ["Watermaze", "NonMatching", "DeferredEffects", "NavStatic2"])
def test_the_renderers_agree_on_the_new_levels(name, egl):
    with make_vec(name, 12, observations=("pose",)) as envs:
        envs.reset(seed=0)
        for _ in range(15):
            envs.step(envs.shortest_path_action())
        simulation, config = envs._backend.batches[0].simulation, envs._options.render_config
    simulation.world.agents["pitch"] = [0, 0, 0.5, -0.5] * 3
    cpu, gpu = (draw(simulation, each, config, range(12)) for each in ("cpu", egl))
    assert np.abs(cpu["rgb"].astype(int) - gpu["rgb"]).mean(axis=(1, 2, 3)).max() < 0.5
    assert (cpu["segmentation"] == gpu["segmentation"]).mean() > 0.998


def test_the_map_from_above_shows_thin_and_free_walls():
    env = make("Custom", task={"level": {"map": THIN}})
    env.reset(seed=0)
    is_dark = env.top_down(50, 40).sum(axis=2) < 200
    assert is_dark[15, 30] and is_dark[20, 25] and not (is_dark[25, 30] or is_dark[20, 35])

    image = np.zeros((1, 90, 90, 3), np.uint8)
    draw_top_down(simulation_of(ARENA), np.arange(1), image)
    is_dark = image[0].sum(axis=2) < 200
    assert is_dark[45, 74:76].any() and is_dark[47, 57:59].any() and not is_dark[45, 62:72].any()
