"""What the looks paint. Colours and sizes are those measured in the originals."""

import io

import numpy as np
import pytest
from PIL import Image

from mazelab.level.plan import DOOR_STYLES, GOAL_SHAPE, PLAIN
from mazelab.level.source import SPLITS
from mazelab.render.looks.choice import load_look
from mazelab.scene import SHAPES, Sprite

SLOPES = np.array([1e6, 3, 0.74, 0.37, 0.06, 0])
RED, BLUE = (200, 30, 30), (20, 60, 220)


def mean(image):
    return 255 * image.mean(axis=(0, 1))


def near(colour, tolerance=3):
    return pytest.approx(colour, abs=tolerance)


def save(path, colour=RED, size=(30, 20), mode="RGB", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)


@pytest.mark.parametrize("size", [16, 256])
@pytest.mark.parametrize("choice", [("default", "blocks"), ("lab",), ("random",), ("folder",)])
def test_every_part_has_the_form_that_renderers_expect(tmp_path, choice, size):
    for name in ("wall", "floor", "picture", "door", "sky", "goal"):
        save(tmp_path / f"{name}.png")
    look = load_look(tmp_path) if choice == ("folder",) else load_look(*choice)
    opaque = [look.wall(look.counts.walls - 1, size), look.floor(look.counts.floors - 1, size)]
    opaque += look.picture(79, size), look.door(PLAIN, size)
    clear = [look.door(len(DOOR_STYLES) - 1, size), look.shape(0, size), look.shape(1, size)]
    sky = look.sky(look.counts.skies - 1, 100, SLOPES, 0.02)
    assert {image.shape for image in opaque} == {(size, size, 3)} and sky.shape == (6, 100, 3)
    assert {image.shape for image in clear} == {(size, size, 4)}
    assert all((image[..., :3] <= image[..., 3:] + 1e-6).all() for image in clear)
    for image in (*opaque, *clear, sky):
        assert image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1.001
    assert max(look.light.faces) + look.light.headlight <= 256


def test_the_lab_goal_is_small_and_floats():
    image = load_look("lab").shape(GOAL_SHAPE, 256)
    rows, columns = np.nonzero(image[..., 3] > 0.5)
    heights = 2 + (256 - rows) / 4  # in world units, on a square of 64 that stands at 2
    assert (np.ptp(columns) / 4, heights.min(), heights.max()) == near((25, 22, 54.5), 0.6)
    bottom, top = 255 * image[rows.max() - 5, 128], 255 * image[rows.min() + 5, 128]
    assert bottom[0] > 4 * bottom[1] and top[:3] == near((125, 77, 2), 15)


def test_the_lab_colours():
    look = load_look("lab")
    lit = np.mean(look.light.faces) / 256
    assert lit * mean(look.door(PLAIN, 64)) == near((27, 30, 31))
    assert lit * mean(look.wall(0, 64)[:58]) == near((69, 97, 62), 4)
    assert mean(look.wall(0, 64)[61:62]) == near((38, 118, 146))
    assert mean(look.wall(18, 64)) == near((214, 123, 108))
    assert mean(look.floor(1, 64)) == near((211, 146, 27))
    assert 255 * look.floor(1, 256).mean(axis=2).std() == near(10, 2)
    for paint in (look.wall, look.floor):
        assert len({tuple(mean(paint(n, 16)).round()) for n in range(1, 21)}) == 20
    sky = 255 * look.sky(0, 600, SLOPES, 0.01)
    assert np.median(sky[2], axis=0) == near((135, 213, 255))
    assert np.median(sky[4], axis=0) == near((94, 172, 255))
    assert 0.03 < (sky[3, :, 2] < 100).mean() < 0.2  # towers


def test_the_blocks_colours_are_those_of_memory_mazes_frames():
    look = load_look("default", "blocks")
    head_on = (look.light.faces[0] + look.light.headlight) / 256
    assert head_on * mean(look.wall(1, 64)) == near((29, 107, 162))
    assert head_on * mean(look.wall(6, 64)) == near((132, 30, 24))
    assert look.light.floor / 256 * mean(look.floor(0, 64)) == near((20, 33, 40))
    assert look.light.floor / 256 * mean(look.floor(1, 64)) == near((40, 53, 60))
    sky = 255 * look.sky(0, 50, np.tan(np.radians([32, 7])), 0.01)
    assert np.abs(sky - [[(75, 113, 151)], [(56, 85, 113)]]).max() < 3
    dome = look.sprite(Sprite("dome", (45, 162, 251), None, 0.6, 0), 64)
    assert 255 * dome[-3, 32, :3] == near((40, 142, 221), 8)
    # Half a disc, on half an ellipse 0.24 as tall.
    assert dome[..., 3].mean() == pytest.approx(1.24 * np.pi / 8, abs=0.01) and not dome[:23].any()


def test_random_textures_vary_and_no_split_has_anothers():
    images = []
    for look in (load_look("random", split=split) for split in SPLITS):
        images += [look.wall(n, 16) for n in range(look.counts.walls)]
        images += [look.floor(n, 16) for n in range(look.counts.floors)]
        images += [look.picture(n, 16) for n in range(10)]
        images += [look.sky(n, 16, np.linspace(0.7, 0, 16), 0.05) for n in range(look.counts.skies)]
    flat = np.reshape(images, (len(images), -1)).astype(float)
    squares = (flat**2).sum(axis=1)
    apart = (squares + squares[:, None] - 2 * flat @ flat.T) / flat.shape[1] + np.eye(len(flat))
    assert len(images) > 900 and 255 * np.sqrt(apart.min()) > 4
    assert np.array_equal(load_look("random", split="train").wall(0, 16), images[0])


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape.endswith(" sign")])
def test_a_signs_ground_takes_a_colour_and_its_symbol_stays_pale(shape):
    image = load_look().sprite(Sprite(shape, BLUE, None, 1, 0), 32)
    assert image[..., 3].min() == 1 and image[16, 16, :3].min() > 0.8
    assert np.ptp(image[3, 16, :3] / BLUE) < 1e-5


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if not shape.endswith(" sign")])
def test_a_shape_takes_a_colour_and_keeps_its_outline(shape):
    look = load_look()
    image = look.sprite(Sprite(shape, BLUE, None, 1, 0), 32)
    assert np.array_equal(image[..., 3], look.shape(SHAPES.index(shape), 32)[..., 3])
    ratios = mean(image)[:3] / image[..., 3].mean() / BLUE
    assert np.ptp(ratios) < 0.01 and 0.6 < ratios[0] < 1


def test_a_sprites_picture_keeps_its_proportions_and_is_tinted():
    Image.new("LA", (100, 200), (255, 128)).save(file := io.BytesIO(), "PNG")
    image = load_look().sprite(Sprite("sprite", RED, file.getvalue(), 1, 0), 32)
    assert mean(image[:, 8:24]) == near((100, 15, 15, 128), 1)
    assert not image[:, :8].any() and not image[:, 24:].any()
