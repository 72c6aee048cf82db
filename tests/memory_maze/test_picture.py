"""The "memory-maze" look.

data/memory_maze.npz has mazes and poses from memory-maze 1.0.3, and the mean colours of a 15 × 15
grid over each of its frames, inside the border.
"""

import runpy

import gymnasium
import numpy as np
import pytest

from helpers import DATA, ROOT, make, make_vec
from mazelab import SEGMENTATION_CLASSES, UsageError

LOOK = {"look": "memory-maze"}
FIELD = ["R" + "." * 7 + "G", *["." * 9] * 7, "P" + "." * 7 + "B"]


def block_errors(env, variant):
    with np.load(DATA / "memory_maze.npz") as arrays:
        episode = {k.split(".")[1]: arrays[k] for k in arrays if k.startswith(f"{variant}.")}
    frames = runpy.run_path(ROOT / "scripts/compare_memory_maze.py")["draw"](env, episode)
    edge = frames.shape[1] // 32
    side = (frames.shape[1] - 2 * edge) // 15
    blocks = frames[:, edge:-edge, edge:-edge].reshape(-1, 15, side, 15, side, 3)
    return np.abs(blocks.mean(axis=(2, 4)) - episode["means"])


@pytest.mark.parametrize("variant", ["plain", "Vis", "Top", "Oracle"])
def test_frames_are_close_to_the_originals(variant):
    id = f"mazelab.memory_maze:MemoryMaze-9x9-{variant}-v0".replace("-plain", "")
    errors = block_errors(gymnasium.make(id, render_mode="rgb_array").maze, variant)
    assert errors.mean() < 2.2 and np.quantile(errors, 0.99) < 15
    assert variant != "Oracle" or errors[:, :4, -4:].mean() < 0.5  # its map


@pytest.mark.parametrize(("width", "height"), [(64, 64), (50, 23), (9, 30)])
def test_the_fan_agrees_with_tracing_every_pixel(width, height):
    """The slightest pitch sends a frame to the other tracer."""
    env = make("Memory9x9", width=width, height=height, **LOOK)
    env.reset(seed=1)
    errors = []
    for _ in range(40):
        info = [env.step(env.shortest_path_action())[4] for _ in range(3)][-1]
        fan, traced = (env.set_pose(*info["position"], info["yaw"], pitch=p)[0] for p in (0, 1e-9))
        errors.append(np.abs(fan.astype(int) - traced).mean())
    assert min(errors) > 0 and np.mean(errors) < 1.5 * np.sqrt(64 / min(width, height))


@pytest.mark.parametrize("pitch", [0, -0.3])
def test_depth_and_classes_lie_on_the_surfaces(pitch):
    env = make("Memory9x9", observations=("depth", "segmentation"), **LOOK)
    env.reset(seed=0, options={"map": FIELD})
    seen, _ = env.set_pose(8.3, 1.9, 0, pitch=pitch)
    fx, fy, cx, cy = env.intrinsics
    rows, columns = np.indices((64, 64)) + 0.5
    turned = np.exp(1j * (pitch + np.radians(-5.71))) * (1 - 1j * (rows - cy) / fy) * seen["depth"]
    x, y, z = 8.375 + turned.real, 1.9 - (columns - cx) / fx * seen["depth"], 0.45 + turned.imag

    for name, distance in {
        "floor": z,
        "wall": np.minimum(10 - x, y - 1),
        "dome": np.sqrt((x - 9.5) ** 2 + (y - 1.5) ** 2 + z**2) - 0.3,
    }.items():
        shown = seen["segmentation"] == SEGMENTATION_CLASSES.index(name)
        assert shown.sum() > 100 and np.abs(distance[shown]).max() < 1e-3, name
    assert z[seen["segmentation"] != 0].max() == pytest.approx(0.75, abs=0.01)


def test_threads_and_the_inspector_draw_the_same():
    with make_vec("Memory9x9", 64, num_threads=2, **LOOK) as envs:
        envs.reset(seed=0)
        frames = envs.step(np.ones(64, int))[0]
    env = make("Memory9x9", **LOOK)
    env.reset(seed=63)
    assert (env.step(1)[0] == frames[63]).all() and (env.view(64, 64) == frames[63]).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SparseDoors", {}),
        ("Sparse", {}),
        ("NavStatic1", {}),
        ("Custom", {"task": {"scene": {"ceiling": True}}, "map": "P.\n"}),
    ],
)
def test_it_refuses_what_it_cannot_draw(name, options):
    with pytest.raises(UsageError, match="domes and balls"):
        make(name, **options, **LOOK).reset(seed=0)


def test_it_refuses_other_renderers_and_looks():
    with pytest.raises(UsageError, match="CPU"):
        make("Memory9x9", renderer="egl", **LOOK)
    with pytest.raises(UsageError, match="no other look"):
        make("Custom", task="MemoryMaze-9x9-Vis-v0", look="lab")
    with pytest.raises(UsageError, match="need scenery"):
        make("Custom", task={"scene": {"minimap": True}})
