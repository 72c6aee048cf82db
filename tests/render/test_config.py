"""Scenes, sprites, skies, and the textures that an episode draws."""

import dataclasses
import math

import numpy as np
import pytest

from helpers import make_vec
from mazelab.level import layout
from mazelab.render.config import RenderConfig
from mazelab.render.looks.base import Light, Look, TextureCounts
from mazelab.render.top_down import draw_top_down
from mazelab.scene import Scene, Sprite
from mazelab.sim.state import HIDDEN
from render.stage import drawer, place, staged, view

UNLIT = Light((256, 256, 256, 256), headlight=0, floor=256, fade=0)


@dataclasses.dataclass(frozen=True)
class Numbered(Look):
    """Each texture is one flat colour that gives its number, and each shape is half see-through."""

    counts: TextureCounts = TextureCounts()  # noqa: RUF009
    light: Light = UNLIT

    def wall(self, number, size):
        return np.full((size, size, 3), (number, 200, 0), np.float32) / 255

    def floor(self, number, size):
        return np.full((size, size, 3), (number, 0, 200), np.float32) / 255

    def sky(self, number, width, slopes, row_slope):
        return np.full((len(slopes), width, 3), number / 255, np.float32)

    def sprite(self, sprite, size):
        return np.full((size, size, 4), (*(sprite.colour or (0, 0, 0)), 128), np.float32) / 255


@pytest.fixture
def wear(monkeypatch):
    return lambda look: monkeypatch.setattr(RenderConfig, "load_look", lambda _: look)


def test_a_scene_sets_the_camera_and_the_walls(renderer):
    scene = Scene(
        field_of_view=80, aspect=1, eye_height=0.45, eye_ahead=0.075, tilt=-5.7, wall_height=0.75
    )
    config = RenderConfig(64, 64, scene)
    assert config.intrinsics == pytest.approx((38.136, 38.136, 32, 28.194), abs=1e-3)
    simulation = staged("P..G.")
    place(simulation, 3.925, 1.5, math.pi)
    seen = view(simulation, renderer, config)
    # The wall is 2.85 from the eye: 4.01 rows above the horizon, and 6.02 below.
    assert seen["names"][:, 32].tolist() == ["sky"] * 24 + ["wall"] * 10 + ["floor"] * 30
    assert seen["depth"][28, 32] == pytest.approx(2.85)
    place(simulation, 2.5, 1.5, 0)
    seen = view(simulation, renderer, config)
    assert seen["depth"][seen["names"] == "goal"] == pytest.approx(1.925)


def test_a_wall_may_show_its_own_theme(renderer, wear):
    wear(Numbered())
    simulation = staged("P..")
    cells = layout.sections(simulation.level(0))[0]
    cells[1, 3] |= 5 << layout.WALL_SHIFT | 9 << layout.FLOOR_SHIFT
    cells[1, 4] |= 7 << layout.WALL_SHIFT
    for pitch in (0, -0.01):
        place(simulation, 2.5, 1.5, 0, pitch)
        cells[1, 4] &= ~layout.OWN_THEME
        rgb = view(simulation, renderer)["rgb"]
        assert rgb[[42, 66, 42], [42, 42, 0]].tolist() == [[5, 200, 0], [9, 0, 200], [5, 200, 0]]
        cells[1, 4] |= layout.OWN_THEME
        assert view(simulation, renderer)["rgb"][42, [42, 0], 0].tolist() == [7, 5]


def test_walls_are_lit_by_their_facing_the_heading_and_their_depth(renderer, wear):
    wear(Numbered(light=Light((100, 110, 120, 130), headlight=100, floor=128, fade=0.5)))
    simulation = staged("...", ".P.", "...")
    with drawer(renderer, RenderConfig(85, 85)) as draw:
        for quarter, face in enumerate((100, 110, 120, 130)):
            place(simulation, 2.5, 2.5, quarter * math.pi / 2 + 0.5)
            rgb = draw(simulation)["rgb"][0]
            light = (face + 100 * math.cos(0.5)) / (1 + 0.5 * 1.5 / math.cos(0.5))
            assert rgb[42, 42, 1] == pytest.approx(200 * light / 256, abs=1.5)
    assert rgb[84, 42, 2] == pytest.approx(100 / (1 + 0.5 * 0.511 * 56.67 / 42), abs=1.5)


def test_a_sprite_has_its_own_size_and_keeps_its_things_class(renderer, wear):
    wear(Numbered())
    simulation = staged("P.G..")
    place(simulation, 2.5, 1.5, 0)
    entity = simulation.world.entities[0, 0]
    with drawer(renderer, RenderConfig(100, 75)) as draw:  # 50 pixels a cell at a depth of 1
        own = draw(simulation)
        goal = own["segmentation"][0, 45, 50]
        simulation.sprites += [Sprite("cube", (0, 0, 0), None, s, 0.311) for s in (0.6, 0.2)]
        entity["sprite"] = 2
        rows, columns = (draw(simulation)["segmentation"][0] == goal).nonzero()
        assert (len(rows), rows.min(), columns.min(), columns.max()) == (
            100,
            rows.max() - 9,
            45,
            54,
        )
        assert rows.mean() == pytest.approx(42, abs=0.6)
        entity["sprite"] = HIDDEN
        assert goal not in draw(simulation)["segmentation"]
        entity["sprite"] = 0
        assert np.array_equal(draw(simulation)["rgb"], own["rgb"])


def test_the_map_from_above_follows_sprites():
    simulation, image = staged("P.G"), np.zeros((1, 30, 50, 3), np.uint8)
    simulation.sprites.append(Sprite("ball", (0, 255, 0), None, 0.5, 0))
    colours = []
    for sprite in (0, 1, HIDDEN):
        simulation.world.entities[0, 0]["sprite"] = sprite
        draw_top_down(simulation, np.arange(1), image)
        colours.append(image[0, 15, 35].copy())
    assert [colour.argmax() for colour in colours[:2]] == [0, 1]
    assert colours[2].tolist() == image[0, 15, 25].tolist()


@pytest.mark.parametrize("pitch", [0, -0.1])
def test_objects_are_blended_from_far_to_near(renderer, wear, pitch):
    wear(Numbered())
    simulation = staged("P" + "A" * 11)
    entities = simulation.world.entities[0, :11]
    simulation.world.agents["entity_count"] = 11
    simulation.sprites += [Sprite("cube", (10 * n, 0, 0), None, 0.9, 0) for n in range(11)]
    cells = np.random.default_rng(0).permutation(11)
    entities["x"], entities["y"], entities["sprite"] = 250 + 100 * cells, 150, 1 + cells
    entities["is_present"] = 1
    place(simulation, 1.5, 1.5, 0, pitch)
    seen, row = view(simulation, renderer), 36 if pitch else 42
    red = 0
    for n in reversed(range(11)):
        red = 10 * n + red * 127 // 256
    assert seen["rgb"][row, 42, 0] == red
    assert seen["depth"][row, 42] == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def twins():
    """Envs with different seeds in the same place."""
    with make_vec("Custom", 40, map=".....\n..P..\n.....\n", observations=("pose",)) as envs:
        envs.reset(seed=0)
        simulation = envs._backend.batches[0].simulation
    simulation.world.agents["yaw"] = 0
    simulation.world.levels[:] = simulation.world.levels[0]
    return simulation


def test_each_episode_draws_its_textures_and_sky(twins, renderer, wear):
    wear(
        Numbered(
            TextureCounts(walls=50, floors=30, skies=4, shuffles_walls=True, shuffles_floors=True)
        )
    )
    before = twins.world.agents.copy()
    with drawer(renderer, RenderConfig(32, 24)) as draw:
        first = draw(twins, range(40))["rgb"]
        assert np.array_equal(twins.world.agents, before)
        twins.world.agents["random"] += 1
        assert np.array_equal(draw(twins, range(39, -1, -1))["rgb"][::-1], first)
        twins.world.agents["episode"] += 1
        assert (draw(twins, range(40))["rgb"] != first).any(axis=(1, 2, 3)).all()
    skies, walls, floors = first[:, [0, 9, 23], 16, 0].T
    assert set(skies) == {0, 1, 2, 3}
    assert len(set(walls)) > 20 and 40 < walls.max() < 50 and first[:, 9, 16, 1].all()
    assert len(set(floors)) > 15 and 24 < floors.max() < 30 and first[:, 23, 16, 2].all()
    assert abs(np.corrcoef(walls, floors)[0, 1]) < 0.5


@pytest.mark.parametrize("pitch", [0, 0.3])
def test_a_turned_sky_and_a_plain_one_give_no_compass(twins, renderer, pitch):
    twins.world.agents["pitch"] = pitch
    frames = {}
    for sky in ("fixed", "turned", "plain"):
        with drawer(renderer, RenderConfig(32, 24, sky=sky)) as draw:
            frames[sky] = draw(twins, range(40))
            twins.world.agents["yaw"] = math.pi
            frames[sky]["behind"] = draw(twins)["rgb"]
            twins.world.agents["yaw"] = 0
    twins.world.agents["pitch"] = 0
    is_sky = frames["fixed"]["segmentation"] == 0
    for sky, least, most in (("fixed", 1, 1), ("turned", 30, 40), ("plain", 1, 1)):
        rgb, behind = frames[sky]["rgb"], frames[sky]["behind"]
        assert np.array_equal(rgb[~is_sky], frames["fixed"]["rgb"][~is_sky])
        assert least <= len(np.unique(rgb, axis=0)) <= most
        assert np.array_equal(rgb[0][is_sky[0]], behind[0][is_sky[0]]) == (sky == "plain")


@pytest.mark.parametrize(
    ("width", "height", "thickness"), [(64, 64, 2), (256, 256, 4), (160, 128, 2), (9, 8, 1)]
)
def test_the_border_cue(width, height, thickness, renderer):
    simulation = staged("P..")
    with drawer(renderer, RenderConfig(width, height)) as draw:
        plain = draw(simulation, outputs=["rgb"])["rgb"][0]
        simulation.world.agents["border"] = int.from_bytes(bytes([137, 30, 24, 255]), "little")
        cued = draw(simulation, outputs=["rgb"])["rgb"][0]
    expected, inside = np.full_like(plain, (137, 30, 24)), (slice(thickness, -thickness),) * 2
    expected[inside] = plain[inside]
    assert np.array_equal(cued, expected)


def test_a_new_sprite_is_the_only_one_painted(renderer, wear, monkeypatch):
    wear(Numbered(TextureCounts(walls=2)))
    painted, paint = [], Numbered.sprite
    monkeypatch.setattr(Numbered, "sprite", lambda *a: painted.append(a[1]) or paint(*a))
    simulation = staged("P.G..")
    place(simulation, 2.5, 1.5, 0)
    with drawer(renderer, RenderConfig(32, 24 + (renderer == "cpu"))) as draw:
        for red in range(1, 100):
            simulation.sprites.append(Sprite("cube", (red, 0, 0), None, 0.9, 0))
            simulation.world.entities[0, 0]["sprite"] = red
            assert draw(simulation)["rgb"][0, 12, 16, 0] == red
        simulation.world.entities[0, 0]["sprite"] = 1
        assert draw(simulation)["rgb"][0, 12, 16, 0] == 1
    assert painted == simulation.sprites
