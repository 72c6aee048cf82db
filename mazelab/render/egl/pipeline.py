"""The shaders and GPU buffers for a batch of one size, and the four draw calls that use them."""

import math
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

from mazelab.errors import RendererError
from mazelab.level import layout
from mazelab.render import atlas, camera, classes, panels
from mazelab.sim.state import World

ROW_BITS = 13
ROW = 1 << ROW_BITS
_SAMPLERS = ("cameras", "levels", "openings", "texels", "panels", "hits", "colours", "geometries")


def _constants(module: Any, prefix: str = "") -> dict[str, Any]:
    numbers = {k: v for k, v in vars(module).items() if k.isupper() and type(v) in (int, float)}
    return {prefix + name: value for name, value in numbers.items()}


def rows_for(elements: int) -> int:
    return max(math.ceil(elements / ROW), 1)


class Pipeline:
    """Call every method with its context current."""

    def __init__(self, gl: Any, world: World, width: int, height: int, has_geometry: bool) -> None:
        self._gl, self._made = gl, []  # type: ignore[var-annotated]
        count, textures = len(world.agents), atlas.atlas_for(width, height)
        self._limit = gl.info["GL_MAX_TEXTURE_SIZE"]
        self._across = min(count, max(math.isqrt(count * height // width), 1))
        self._tiles = tiles = self._across * width, math.ceil(count / self._across) * height
        fx, fy, _, _ = camera.intrinsics(width, height)
        self._defines = {
            **_constants(layout),
            **_constants(camera),
            **_constants(atlas),
            **_constants(classes, "CLASS_"),
            "FACE_LIGHT": f"vec4{camera.FACE_LIGHT}",
            "SLIDE_PER_FRAME": panels.SLIDE_PER_FRAME,
            "TAU": math.tau,
            "WIDTH": width,
            "HEIGHT": height,
            "FX": fx,
            "FY": fy,
            "SIZE": textures.size,
            "PICTURE_SIZE": textures.size // atlas.PICTURE_SHRINK,
            "PICTURES_AT": textures.pictures_at,
            "SKY_AT": textures.sky_at,
            "SKY_WIDTH": textures.sky_width,
            "SKY_STRIDE": textures.sky_stride,
            "ROW_BITS": ROW_BITS,
            "TILES_ACROSS": self._across,
            "LEVEL_STRIDE": world.levels.shape[1],
            "DOOR_STRIDE": world.openings.shape[1],
            "HAS_GEOMETRY": int(has_geometry),
        }

        words = count * width * height * (8 if has_geometry else 3) // 4 + 3
        self._textures = {
            "cameras": self._texture((ROW, rows_for(2 * count)), 4, "i4"),
            "levels": self._texture((ROW, rows_for(world.levels.size)), 1, "i4"),
            "openings": self._texture((ROW, rows_for(world.openings.size)), 1, "i1"),
            "texels": self._texture((ROW, rows_for(len(textures.texels))), 1, "i4"),
            "panels": self._texture(
                (ROW, rows_for(3 * count * panels.panel_limit(world))), 4, "i4"
            ),
            "hits": self._texture((tiles[0], tiles[1] // height), 4, "i4"),
            "colours": self._texture(tiles, 4, "f1"),
        }
        if has_geometry:
            self._textures["geometries"] = self._texture(tiles, 2, "f4")
        for name, texture in self._textures.items():
            texture.use(_SAMPLERS.index(name))
        self.upload("texels", textures.texels)

        drawn = [
            self._textures[name] for name in ("colours", "geometries") if name in self._textures
        ]
        self._hits = self._keep(gl.framebuffer(self._textures["hits"]))
        self._frames = self._keep(gl.framebuffer(drawn))
        self._packed = self._keep(gl.framebuffer(self._texture((ROW, rows_for(words)), 1, "u4")))
        self._staging = self._keep(gl.buffer(reserve=4 * ROW * rows_for(words), dynamic=True))
        self._rays = self._pass("tiles", "rays", self._hits, tile_rows=1)
        self._surfaces = self._pass("tiles", "surfaces", self._frames, tile_rows=height)
        self._panels = self._pass("panels", "panels", self._frames, tile_rows=height)
        self._pack = self._pass("whole", "pack", self._packed, tile_rows=height)
        gl.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA
        if (error := gl.error) != "GL_NO_ERROR":
            raise RendererError(f"The GPU cannot hold this batch ({error}). Lower num_envs.")

    def upload(self, name: str, array: np.ndarray, first_row: int = 0) -> None:
        """Write an array's elements, starting at a row of a flat texture."""
        texture = self._textures[name]
        flat = array.reshape(-1, texture.components)
        rows = np.empty((rows_for(len(flat)) * ROW, texture.components), flat.dtype)
        rows[: len(flat)] = flat
        width = min(max(len(flat), 1), ROW)
        texture.write(
            rows[: width * rows_for(len(flat))], (0, first_row, width, rows_for(len(flat)))
        )

    def draw(self, count: int, panel_count: int, starts: tuple[int, int], words: int) -> None:
        """Draw the frames, pack them, and begin the one read-back, without waiting for any."""
        strip = moderngl.TRIANGLE_STRIP
        self._hits.use()
        self._rays.render(strip, vertices=4, instances=count)
        self._frames.use()
        self._surfaces.render(strip, vertices=4, instances=count)
        self._gl.enable(moderngl.BLEND)
        self._panels.render(strip, vertices=4, instances=panel_count)
        self._gl.disable(moderngl.BLEND)

        self._packed.viewport = area = 0, 0, min(words, ROW), rows_for(words)
        self._packed.use()
        if self._defines["HAS_GEOMETRY"]:
            self._pack.program["starts"] = starts
        self._pack.render(strip, vertices=4)
        self._packed.read_into(self._staging, area, components=1, dtype="u4")

    def read(self, first_word: int, out: np.ndarray) -> None:
        self._staging.read_into(out, size=out.nbytes, offset=4 * first_word)

    def release(self) -> None:
        for made in self._made:
            made.release()

    def _keep(self, made: Any) -> Any:
        self._made.append(made)
        return made

    def _texture(self, size: tuple[int, int], components: int, dtype: str) -> Any:
        if max(size) > self._limit:
            raise RendererError(
                f"This batch needs a texture of {size[0]}×{size[1]}, and the GPU's limit is "
                f"{self._limit} a side. Lower num_envs, or split it with num_groups or num_workers."
            )
        texture = self._keep(self._gl.texture(size, components, dtype=dtype))
        texture.filter = moderngl.NEAREST, moderngl.NEAREST
        return texture

    def _pass(self, vertex: str, fragment: str, target: Any, tile_rows: int) -> Any:
        defines = self._defines | {"TILE_ROWS": tile_rows}
        header = "#version 330 core\n" + "".join(f"#define {k} {v}\n" for k, v in defines.items())
        scene, *stages = (
            (Path(__file__).parent / f"{name}.glsl").read_text(encoding="utf-8")
            for name in ("scene", f"{vertex}.vert", f"{fragment}.frag")
        )
        program = self._keep(self._gl.program(*(header + scene + stage for stage in stages)))
        uniforms = {name: unit for unit, name in enumerate(_SAMPLERS)} | {
            "target_size": target.size
        }
        for name in uniforms.keys() & set(program):
            program[name] = uniforms[name]
        return self._keep(self._gl.vertex_array(program, []))
