"""Draw a simulation's state directly, with any config."""

import contextlib

import numpy as np

from helpers import on_map
from mazelab import SEGMENTATION_CLASSES
from mazelab.env.stepper import Stepper
from mazelab.render.choice import choose, make_renderer
from mazelab.render.config import RenderConfig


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
def drawer(name, config, threads=1):
    """Gives a function from a simulation and some of its envs to their frames."""
    renderer = make_renderer(choose(name, (), 0, 1), 0, config)

    def draw(simulation, envs=(0,), outputs=("rgb", "depth", "segmentation")):
        shape = len(envs), config.height, config.width
        frames = {
            "rgb": np.zeros((*shape, 3), np.uint8),
            "depth": np.zeros(shape, np.float32),
            "segmentation": np.full(shape, 255, np.uint8),
        }
        frames = {name: frames[name] for name in outputs}
        if threads == 1:
            renderer.draw(simulation, np.array(envs), frames)
        else:
            stepper = Stepper(simulation, renderer, threads)
            stepper.start(np.array(envs), frames)
            stepper.finish()
        return frames

    with contextlib.closing(renderer):
        yield draw


def draw(simulation, name, config, envs=(0,)):
    with drawer(name, config) as draw:
        return draw(simulation, envs)


def view(simulation, name, config=RenderConfig(84, 84)):  # noqa: B008
    """One env's frames, with its classes by name."""
    frames = {key: array[0] for key, array in draw(simulation, name, config).items()}
    return frames | {"names": np.array(SEGMENTATION_CLASSES)[frames["segmentation"]]}
