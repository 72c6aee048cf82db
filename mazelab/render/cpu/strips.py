"""What level and pitched frames do alike. Both are drawn in strips of 16 columns."""

import numpy as np

from mazelab.jit import inlined
from mazelab.render.camera import aim
from mazelab.render.cpu.lanes import LANES, Lanes, dimmed, prefetch
from mazelab.render.cpu.view import Scratch, View
from mazelab.render.panels import list_panels
from mazelab.sim.state import Record, World


@inlined
def prepare(world: World, env: int, view: View, scratch: Scratch) -> int:
    """Fill in the scratch's camera, panels and their order, and return the number of panels."""
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    aim(world, env, uniforms, camera)
    return list_panels(world, uniforms, camera, view.billboards, scratch.panels, scratch.order)


@inlined
def overlaps(panel: Record, left: int) -> bool:
    return panel["end_column"] > left and panel["first_column"] < left + LANES


@inlined
def blended(over: Lanes, under: Lanes) -> Lanes:
    alpha = over >> 24
    return over + dimmed(under, 256 - alpha - (alpha >> 7))


@inlined
def is_solid(texels: Lanes) -> Lanes:
    """Whether texels are opaque enough to count for depth and segmentation."""
    return texels >> 24 >= 128


@inlined
def prefetch_some(texels: np.ndarray, places: np.ndarray, row: int) -> None:
    """Neighbouring pixels share cache lines, so a quarter of each row's, in turn, will do."""
    for lane in range(0, LANES, 4):
        prefetch(texels, places[row * LANES + lane + (row & 3)])


@inlined
def write_labels(strip: np.ndarray, left: int, labels: np.ndarray) -> None:
    for row in range(len(labels)):
        for lane in range(LANES):
            labels[row, left + lane] = strip[row * LANES + lane]
