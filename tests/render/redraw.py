"""Draw saved scenes again, compiling little else: `redraw.py FILE.npz…` prints the wrong pixels.

Run it on another processor, or with other `NUMBA_CPU_FEATURES`, to check that one's vector code.
"""

import sys
import types

import numpy as np

from mazelab.render.config import RenderConfig
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.sim.state import World


def draw(world, width, height):
    rgb, simulation = np.zeros((1, height, width, 3), np.uint8), types.SimpleNamespace(sprites=[])
    simulation.world = world
    CpuRenderer(RenderConfig(width, height)).draw(simulation, np.arange(1), {"rgb": rgb})
    return rgb[0]


def save(file, world, width, height):
    np.savez(file, frame=draw(world, width, height), **world._asdict())


if __name__ == "__main__":
    for saved in map(np.load, sys.argv[1:]):
        frame = draw(World(*(saved[name] for name in World._fields)), *saved["frame"].shape[1::-1])
        print((frame != saved["frame"]).any(axis=2).sum())
