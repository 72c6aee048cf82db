"""The stand-ins for operations that are slow, or that have no GPU kernel."""

import numpy as np
import pytest
import tensorflow as tf

from graphs import graphs_traced, without_gpu_kernel
from mazelab_agents.networks.images import resize
from mazelab_agents.networks.patches import Patches
from mazelab_agents.networks.runtime import compiled, take


def test_the_check_finds_operations_that_lack_a_kernel():
    with graphs_traced() as graphs:
        frames = np.zeros((2, 8, 8, 3), np.uint8)
        compiled(lambda x: tf.image.resize(tf.gather(x, [1]), (4, 4), "area"))(frames)
    assert without_gpu_kernel(graphs) == {"GatherV2", "ResizeArea"}


@pytest.mark.parametrize("row", [(4, 6), (4, 3), (2, 3), (3, 3)])
def test_rows_of_bytes_are_taken_as_gather_would(row):
    array, rows = np.random.default_rng(0).integers(256, size=(50, *row), dtype="u1"), [7, 0, 7]
    with graphs_traced() as graphs:
        assert np.array_equal(compiled(take)(array, np.array(rows)), array[rows])
    assert not without_gpu_kernel(graphs)


@pytest.mark.parametrize("shape", [(120, 160), (24, 32)])
def test_resizing_is_by_area(shape):
    frames = np.random.default_rng(0).integers(256, size=(2, *shape, 3), dtype=np.uint8)
    expected = tf.image.resize(frames, (84, 84), "area") / 255
    assert np.abs(resize(np.float32(frames), 84) - expected).max() < 1e-4


@pytest.mark.parametrize(("width", "features"), [(32, 16), (12, 5), (21, 40), (3, 8)])
def test_the_patch_kernel_is_the_patch_layer(width, features):
    layer, random = Patches((20, width, 3), 6, 4, features), np.random.default_rng(0)
    frames = random.integers(256, size=(3, 20, width, 3), dtype="u1")
    layer.bias.assign(random.normal(size=features).astype("f4"))
    found = layer(frames)
    assert np.abs(found - compiled(layer)(layer.cut(frames))).max() < 1e-4 < found.std()


@pytest.mark.parametrize("size", [(24, 32), (64, 64), (11, 13)], ids=str)
def test_patches_leave_out_no_pixel(size):
    places = np.arange(size[0] * size[1]).reshape(1, *size, 1)
    layer = Patches((*size, 1), 6, 4, 2)
    low, high = (layer.cut(np.uint8(part)).astype(int) for part in (places % 256, places // 256))
    assert set((256 * high + low).flat) == set(places.flat)
