"""What the CPU's kernels share, most of it for strips of 16 columns."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.jit.memory import prefetch
from mazelab.render.camera import FLOOR_SHARPNESS, aim, eye_height
from mazelab.render.cpu.lanes import LANES, Lanes, dim
from mazelab.render.cpu.view import Scratch, View
from mazelab.render.panels import list_panels
from mazelab.render.renderer import SKY_DEPTH
from mazelab.sim.state import Record, World


@inlined
def prepare(world: World, env: int, view: View, scratch: Scratch) -> int:
    """Fill in the scratch's camera, panels and their order, and return the number of panels."""
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    aim(world, env, uniforms, camera)
    return list_panels(world, env, uniforms, camera, view.billboards, scratch.panels, scratch.order)


@inner
def aim_rows(uniforms: Record, camera: Record, rows: np.ndarray) -> None:
    cos, sin, size = camera["pitch_cos"], camera["pitch_sin"], uniforms["texture_size"]
    eye = eye_height(uniforms, camera)
    for number in range(len(rows)):
        row, down = rows[number], (number + 0.5 - uniforms["cy"]) / uniforms["fy"]
        up = sin - down * cos
        row["ahead"], row["up"], row["distance"] = cos + down * sin, up, SKY_DEPTH
        if up < 0 or uniforms["has_ceiling"]:
            gap = eye if up < 0 else uniforms["wall_height"] - eye
            row["distance"] = distance = min(gap / abs(up), SKY_DEPTH)
            sharpness = FLOOR_SHARPNESS * gap / uniforms["eye_height"]
            pixels = min(uniforms["fx"], sharpness * uniforms["fy"] / distance) / distance
            shift = (np.float32(min(max(pixels, 1.0), size)).view(np.int32) >> 23) - 127
            side = 1 << shift
            row["side"], row["last"], row["shift"] = side, side - 1, shift
            row["copy_at"] = (2 * size - 2 * side) * (2 * size + side)
            row["light"] = uniforms["floor_light"] / (1 + uniforms["fade"] * distance)


@inlined
def overlaps(panel: Record, left: int) -> bool:
    return panel["end_column"] > left and panel["first_column"] < left + LANES


@inlined
def blend(over: Lanes, under: Lanes) -> Lanes:
    alpha = over >> 24
    return over + dim(under, 256 - alpha - (alpha >> 7))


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
