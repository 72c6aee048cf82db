"""The device's copy of a batch, and the commands that draw it and read it back."""

import math
from collections.abc import Iterator

import moderngl
import numpy as np

from mazelab.errors import RendererError
from mazelab.render.atlas import Atlas
from mazelab.render.base import Frames
from mazelab.render.egl.draw_list import (
    BANDS,
    HAS_PANELS,
    IS_PITCHED,
    KINDS,
    TILE_PIXELS,
    draw_list_for,
    fill,
)
from mazelab.render.egl.memory import FlatTexture, ReadBuffer, bound_texture
from mazelab.render.egl.shaders import GROUP, TEXTURES, compile_shader
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import World

WORDS_PER_QUAD = {"rgb": 3, "depth": 4, "segmentation": 1}  # A quad is four pixels.

# A large batch is drawn in chunks, and one is copied to the host while the next is drawn.
_CHUNK_BYTES, _CHUNK_FRAMES = 32 << 20, 8192
_MOST_GROUPS = 65_535  # that every driver takes in one dispatch


class Pipeline:
    """For a world of one shape. Call every method on the context's thread."""

    def __init__(
        self,
        gl: moderngl.Context,
        world: World,
        atlas: Atlas,
        uniforms: np.ndarray,
        outputs: set[str],
    ) -> None:
        self._gl, self._uniforms, self._billboards = gl, uniforms, atlas.billboards
        self._width, height = uniforms["frame_width"].item(), uniforms["frame_height"].item()
        self._pixels, count = self._width * height, len(world.agents)
        self._quads, tiles = math.ceil(self._pixels / 4), math.ceil(self._pixels / TILE_PIXELS)
        frame_bytes = 4 * self._quads * sum(WORDS_PER_QUAD[name] for name in outputs)
        self._chunk = max(min(count, _CHUNK_FRAMES, _CHUNK_BYTES // frame_bytes), 1)
        self._chunk = min(self._chunk, _MOST_GROUPS // tiles)
        self._constants = {
            "QUADS": self._quads,
            "TILES": tiles,
            "LEVEL_STRIDE": world.levels.shape[1],
            "DOOR_STRIDE": world.openings.shape[1],
            "HAS_GEOMETRY": int(outputs != {"rgb"}),
        }
        self._shaders: dict[tuple[str, int], moderngl.ComputeShader] = {}
        self._list = draw_list_for(world, tiles)

        self._hits = bound_texture(gl, TEXTURES.index("hits"), (self._width, self._chunk), 4)
        self._hits.bind_to_image(0, read=False)
        self._arrays = {
            name: FlatTexture(gl, unit, 4 if name in ("cameras", "panels") else 1)
            for unit, name in enumerate(TEXTURES)
            if name != "hits"
        }
        self._arrays["texels"].write(atlas.texels)
        self._arrays["levels"].write(world.levels)
        self._queue = gl.buffer(reserve=4 * count * tiles, dynamic=True)
        self._frames = gl.buffer(reserve=self._chunk * frame_bytes)
        for binding, buffer in enumerate((self._queue, self._frames)):
            buffer.bind_to_storage_buffer(binding)
        self._staging = [ReadBuffer(gl, self._frames.size) for _ in range(0, count, self._chunk)]

    def upload(self, simulation: Simulation, envs: np.ndarray) -> None:
        """Levels stay on the device. Each step sends cameras, doors and the panels in view."""
        world, drawn, arrays = simulation.world, self._list, self._arrays
        if simulation.has_new_level.any():  # One write for each run of neighbouring envs.
            edges = np.flatnonzero(np.diff(simulation.has_new_level, prepend=False, append=False))
            for start, end in (edges.reshape(-1, 2) * world.levels.shape[1]).tolist():
                arrays["levels"].write(world.levels, start, end)
            simulation.has_new_level[:] = False
        panel_count = fill(drawn, world, envs, self._uniforms, self._billboards)
        band_starts = drawn.band_starts[: len(envs) * BANDS + 1]
        arrays["cameras"].write(drawn.cameras[: len(envs)])
        arrays["openings"].write(world.openings)
        arrays["panels"].write(drawn.panels[:panel_count])
        arrays["band_starts"].write(band_starts)
        arrays["band_panels"].write(drawn.band_panels[: band_starts[-1]])

        self._count = len(envs)
        # Each chunk's tiles wait in a queue by kind, and each kind is one dispatch.
        chunks = np.split(drawn.kinds[: len(envs)], range(self._chunk, len(envs), self._chunk))
        queues = [np.argsort(kinds, axis=None, kind="stable") for kinds in chunks]
        self._queue.write(np.concatenate(queues, dtype=np.int32))
        self._tallies = [np.bincount(kinds.ravel(), minlength=KINDS).tolist() for kinds in chunks]

    def draw(self, frames: Frames) -> None:
        """Issue every command, and wait for none."""
        at = 0
        for number, (first, count, starts) in enumerate(self._chunks(frames)):
            tally = self._tallies[number]
            if any(tally[kind] for kind in range(KINDS) if not kind & IS_PITCHED):
                shader = self._shader("columns", 0)
                shader["first_frame"] = first
                shader.run(math.ceil(self._width / GROUP), count)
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
        buffers = self._hits, self._queue, self._frames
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
            shader = compile_shader(self._gl, name, self._uniforms, **self._constants, **flags)
            self._shaders[name, kind] = shader
        return self._shaders[name, kind]
