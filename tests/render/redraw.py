"""Draw saved scenes again, compiling nothing else: `redraw.py FILE.npz…` prints the wrong pixels.

Run it on another processor, or with other `NUMBA_CPU_FEATURES`, to check that one's vector code.
"""

import sys

import numpy as np

from mazelab.jit import kernel
from mazelab.render.cpu import columns
from mazelab.render.cpu.view import Scratch, View
from mazelab.sim.state import World

KINDS = World, View, Scratch


def save(file, env, frame):
    renderer = env._batch.observer._renderer
    parts = env._batch.simulation.world, renderer._view, renderer._scratch[0]
    np.savez(file, frame=frame, **{k: v for part in parts for k, v in part._asdict().items()})


@kernel
def draw(world, view, scratch, frame):
    columns.draw_colour(world, 0, view, scratch, frame)


if __name__ == "__main__":
    for saved in map(np.load, sys.argv[1:]):
        frame = np.zeros_like(saved["frame"])
        draw(*(kind(*(saved[name] for name in kind._fields)) for kind in KINDS), frame)
        print((frame != saved["frame"]).any(axis=2).sum())
