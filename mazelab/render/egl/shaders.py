"""Compile the compute shaders, with the constants that the CPU renderer reads."""

import math
from pathlib import Path
from types import ModuleType

import moderngl
import numpy as np

from mazelab.level import layout
from mazelab.render import atlas, camera, panels, renderer
from mazelab.render.egl import buffers, draw_list

GROUP = draw_list.TILE_PIXELS // 4  # invocations
TEXTURES = (
    *("cameras", "texels", "levels", "openings", "flash"),
    *("hits", "panels", "band_starts", "band_panels"),
)


def compile_shader(
    gl: moderngl.Context, name: str, shared: np.ndarray, **constants: int
) -> moderngl.ComputeShader:
    """`shared` is one record of `UNIFORMS`. Texture i of `TEXTURES` is on unit i."""
    fields = {field.upper(): shared[field].item(0) for field in shared.dtype.names or ()}
    defines = {
        **_numbers_in(layout, atlas, camera, panels, renderer, buffers),
        **fields,
        **constants,
        "BANDS": draw_list.BANDS,
        "TAU": math.tau,
    }
    lines = [
        "#version 430 core",
        f"layout(local_size_x = {GROUP}) in;",
        *(f"#define {key} ({value})" for key, value in defines.items()),
        *(Path(__file__).with_name(f"{f}.glsl").read_text("utf-8") for f in ("common", name)),
    ]
    shader = gl.compute_shader("\n".join(lines))
    for texture in set(TEXTURES) & set(shader):
        shader[texture] = TEXTURES.index(texture)
    return shader


def _numbers_in(*modules: ModuleType) -> dict[str, float]:
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if name.isupper() and not name.startswith("_") and type(value) in (int, float)
    }
