"""The device's copy of a batch, and the commands that draw it and read it back."""

import math
from collections.abc import Iterator

import moderngl
import numpy as np

from mazelab.errors import RendererError
from mazelab.render.atlas import PADDING
from mazelab.render.config import RenderConfig
from mazelab.render.egl.buffers import FlatTexture, LevelTexture, ReadBuffer, bound_texture
from mazelab.render.egl.draw_list import BANDS, HAS_PANELS, IS_PITCHED, KINDS, DrawList, queue_tiles
from mazelab.render.egl.shaders import GROUP, TEXTURES, compile_shader
from mazelab.render.overlays import border_width, paint_flash
from mazelab.render.renderer import Frames

WORDS_PER_QUAD = {"rgb": 3, "depth": 4, "segmentation": 1}  # A quad is four pixels.

# A large batch is drawn in chunks, and one is copied to the host while the next is drawn.
_CHUNK_BYTES, _CHUNK_FRAMES = 32 << 20, 8192
_MOST_GROUPS = 65_535  # that every driver takes in one dispatch


class Pipeline:
    """For one simulation. Call every method on the context's thread."""

    def __init__(
        self, gl: moderngl.Context, draw_list: DrawList, config: RenderConfig, outputs: set[str]
    ) -> None:
        self._gl, self.draw_list, self.outputs = gl, draw_list, outputs
        self._texel_count = 0  # on the device
        self._width, self._pixels = config.width, config.width * config.height
        self._quads, (count, tiles) = math.ceil(self._pixels / 4), draw_list.arrays.kinds.shape
        frame_bytes = 4 * self._quads * sum(WORDS_PER_QUAD[name] for name in outputs)
        self._chunk = max(min(count, _CHUNK_FRAMES, _CHUNK_BYTES // frame_bytes), 1)
        self._chunk = min(self._chunk, _MOST_GROUPS // tiles)
        self._constants = {
            "QUADS": self._quads,
            "TILES": tiles,
            "HAS_GEOMETRY": int(outputs != {"rgb"}),
            "BORDER_WIDTH": border_width(config),
        }
        self._shaders: dict[tuple[str, int], moderngl.ComputeShader] = {}
        self._tiles = np.zeros(count * tiles + 1, np.int32)

        self._hits = bound_texture(gl, TEXTURES.index("hits"), (self._width, self._chunk), 4)
        self._hits.bind_to_image(0, read=False)
        self._levels = LevelTexture(gl, TEXTURES.index("levels"), count)
        self._arrays = {
            name: FlatTexture(gl, unit, 4 if name in ("cameras", "panels") else 1)
            for unit, name in enumerate(TEXTURES)
            if name not in ("hits", "levels")
        }
        flash = paint_flash(config.width, config.height)
        top, left = (config.height - len(flash)) // 2, (config.width - flash.shape[1]) // 2
        self._arrays["flash"].write(np.pad(flash, ((top, top), (left, left), (0, 1))))
        self._queue = gl.buffer(reserve=4 * count * tiles, dynamic=True)
        self._frames = gl.buffer(reserve=self._chunk * frame_bytes)
        for binding, buffer in enumerate((self._queue, self._frames)):
            buffer.bind_to_storage_buffer(binding)
        self._staging = [ReadBuffer(gl, self._frames.size) for _ in range(0, count, self._chunk)]

    def upload(self, envs: np.ndarray) -> None:
        """Levels and textures stay on the device. Each step sends cameras, doors and panels."""
        listed, arrays, self._count = self.draw_list, self._arrays, len(envs)
        self._levels.update(listed.simulation)
        if len(texels := listed.atlas.texels) > self._texel_count:
            arrays["texels"].write(texels, max(self._texel_count - len(PADDING), 0))
            self._texel_count = len(texels)

        drawn, panel_count = listed.arrays, listed.arrays.panel_count[0]
        drawn.cameras["level_at"][: len(envs)] = self._levels.starts[envs]
        arrays["cameras"].write(drawn.cameras[: len(envs)])
        arrays["openings"].write(drawn.openings[: listed.door_count])
        arrays["panels"].write(drawn.panels[:panel_count])
        arrays["band_starts"].write(drawn.band_starts[: len(envs)])
        arrays["band_panels"].write(drawn.band_panels[: panel_count * BANDS])

        # Each chunk's tiles wait in a queue by kind, and each kind is one dispatch.
        kinds, size = drawn.kinds[: len(envs)].reshape(-1), self._chunk * drawn.kinds.shape[1]
        self._tallies = np.zeros((math.ceil(len(envs) / self._chunk), KINDS), np.int64)
        for number, tally in enumerate(self._tallies):
            queue_tiles(kinds[number * size :][:size], self._tiles[number * size :], tally)
        self._queue.write(self._tiles[: len(kinds)])

    def draw(self, frames: Frames) -> None:
        """Issue every command, and wait for none."""
        at = 0
        for number, (first, count, starts) in enumerate(self._chunks(frames)):
            tally = self._tallies[number].tolist()
            if any(tally[kind] for kind in range(KINDS) if not kind & IS_PITCHED):
                shader = self._shader("columns", 0)
                shader["first_frame"] = first
                shader.run(math.ceil(self._width / GROUP), count)
            # The hits must be written, and the last chunk's copy must have read its frames.
            self._gl.memory_barrier()
            for kind, tiles in enumerate(tally):
                if tiles:
                    shader = self._shader("pixels", kind)
                    shader["first_frame"], shader["first_in_queue"] = first, at
                    shader["starts"] = tuple(starts.get(name, -1) for name in WORDS_PER_QUAD)
                    shader.run(tiles)
                    at += tiles
            self._gl.memory_barrier()
            used = sum(WORDS_PER_QUAD[name] for name in starts) * self._quads * count
            self._gl.copy_buffer(self._staging[number].buffer, self._frames, 4 * used)

    def read(self, frames: Frames) -> None:
        """Wait for each chunk, and copy it straight into the caller's arrays."""
        for staging, (first, _, starts) in zip(self._staging, self._chunks(frames), strict=False):
            for name, start in starts.items():
                out = frames[name][first : first + self._chunk]
                if self._pixels % 4 == 0:
                    staging.read_into(out, 4 * start)
                else:  # Each frame ends in part of a quad.
                    padded = np.empty((len(out), WORDS_PER_QUAD[name] * self._quads), np.int32)
                    staging.read_into(padded, 4 * start)
                    out[:] = padded.view(out.dtype)[:, : out[0].size].reshape(out.shape)
        if (error := self._gl.error) != "GL_NO_ERROR":
            raise RendererError(f"The GPU cannot draw this batch ({error}). Lower num_envs.")

    def release(self) -> None:
        buffers = self._hits, self._levels, self._queue, self._frames
        for made in (*buffers, *self._arrays.values(), *self._staging, *self._shaders.values()):
            made.release()

    def _chunks(self, frames: Frames) -> Iterator[tuple[int, int, dict[str, int]]]:
        """Each chunk's first frame, its length, and the word at which each output starts."""
        for first in range(0, self._count, self._chunk):
            count, starts, words = min(self._chunk, self._count - first), {}, 0
            for name in filter(frames.__contains__, WORDS_PER_QUAD):
                starts[name] = words
                words += count * self._quads * WORDS_PER_QUAD[name]
            yield first, count, starts

    def _shader(self, name: str, kind: int) -> moderngl.ComputeShader:
        if (name, kind) not in self._shaders:
            flags = {"IS_PITCHED": kind & IS_PITCHED, "HAS_PANELS": kind & HAS_PANELS}
            shader = compile_shader(
                self._gl, name, self.draw_list.uniforms, **self._constants, **flags
            )
            self._shaders[name, kind] = shader
        return self._shaders[name, kind]
