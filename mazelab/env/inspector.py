"""Views of one env that leave its episode as it is."""

import functools

import numpy as np

from mazelab.env.options import Options, frame_side
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.overlays import Overlays
from mazelab.render.top_down import draw_top_down
from mazelab.sim.simulation import Simulation

_FIRST = np.zeros(1, np.int64)
_overlays = functools.lru_cache(maxsize=4)(Overlays)


def first_person(simulation: Simulation, width: int, height: int, options: Options) -> np.ndarray:
    frames = _blank(width, height)
    optics = options.optics._replace(width=width, height=height)
    renderer = CpuRenderer(optics)
    renderer.start(simulation, _FIRST, {"rgb": frames})
    renderer.finish()
    _overlays(optics, options.noisy_tv).draw(simulation.world.agents, _FIRST, frames)
    return frames[0]


def from_above(simulation: Simulation, width: int, height: int) -> np.ndarray:
    frames = _blank(width, height)
    draw_top_down(simulation, _FIRST, frames)
    return frames[0]


def _blank(width: int, height: int) -> np.ndarray:
    return np.empty((1, frame_side("height", height), frame_side("width", width), 3), np.uint8)
