"""Draw a simulation's state directly, with any optics."""

import contextlib

import numpy as np

from helpers import on_map
from mazelab import SEGMENTATION_CLASSES
from mazelab.render.choice import choose, make_renderer
from mazelab.render.optics import Optics


def staged(*rows):
    """A simulation of one env on this map, with no pictures on its walls."""
    simulation = on_map(*rows, observations=("pose",))._batch.simulation
    level = simulation.world.levels[0]
    cells = level[0] * level[1]
    level[4 + cells : 4 + 2 * cells] = 0
    return simulation


def place(simulation, x, y, yaw, pitch=0.0):
    agent = simulation.world.agents[0]
    agent["x"], agent["y"], agent["yaw"], agent["pitch"] = 100 * x, 100 * y, yaw, pitch


@contextlib.contextmanager
def drawer(name, optics, threads=1):
    """Gives a function from a simulation and some of its envs to their frames."""
    renderer = make_renderer(choose(name, (), 0, 1), 0, optics, threads)

    def draw(simulation, envs=(0,), outputs=("rgb", "depth", "segmentation")):
        shape = len(envs), optics.height, optics.width
        frames = {
            "rgb": np.zeros((*shape, 3), np.uint8),
            "depth": np.zeros(shape, np.float32),
            "segmentation": np.full(shape, 255, np.uint8),
        }
        frames = {name: frames[name] for name in outputs}
        renderer.start(simulation, np.array(envs), frames)
        renderer.finish()
        return frames

    with contextlib.closing(renderer):
        yield draw


def draw(simulation, name, optics, envs=(0,)):
    with drawer(name, optics) as draw:
        return draw(simulation, envs)


def view(simulation, name, optics=Optics(84, 84)):  # noqa: B008
    """One env's frames, with its classes by name."""
    frames = {key: array[0] for key, array in draw(simulation, name, optics).items()}
    return frames | {"names": np.array(SEGMENTATION_CLASSES)[frames["segmentation"]]}
