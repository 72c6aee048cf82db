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
        self._quads = math.ceil(self._pixels / 4)
        frame_bytes = 4 * self._quads * sum(WORDS_PER_QUAD[name] for name in outputs)
        self._chunk = min(count, _CHUNK_FRAMES, max(_CHUNK_BYTES // frame_bytes, 1))
        self._constants = {
            "QUADS": self._quads,
            "LEVEL_STRIDE": world.levels.shape[1],
            "DOOR_STRIDE": world.openings.shape[1],
            "HAS_GEOMETRY": int(outputs != {"rgb"}),
        }
        self._shaders: dict[tuple[str, int], moderngl.ComputeShader] = {}
        self._list = draw_list_for(world)

        self._hits = bound_texture(gl, TEXTURES.index("hits"), (self._width, self._chunk), 4)
        self._hits.bind_to_image(0, read=False)
        self._arrays = {
            name: FlatTexture(gl, unit, 4 if name == "panels" else 1)
            for unit, name in enumerate(TEXTURES)
            if name != "hits"
        }
        self._arrays["texels"].write(atlas.texels)
        self._arrays["levels"].write(world.levels)
        self._cameras = gl.buffer(reserve=self._list.cameras.nbytes, dynamic=True)
        self._queue = gl.buffer(reserve=4 * count, dynamic=True)
        self._frames = gl.buffer(reserve=self._chunk * frame_bytes)
        for binding, buffer in enumerate((self._cameras, self._queue, self._frames)):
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
        self._cameras.write(drawn.cameras[: len(envs)])
        arrays["openings"].write(world.openings)
        arrays["panels"].write(drawn.panels[:panel_count])
        arrays["band_starts"].write(band_starts)
        arrays["band_panels"].write(drawn.band_panels[: band_starts[-1]])

        # Frames wait in a queue by chunk and then by kind, and each such run is one dispatch.
        runs = np.arange(len(envs)) // self._chunk * KINDS + drawn.kinds[: len(envs)]
        self._queue.write(np.argsort(runs, kind="stable").astype(np.int32))
        self._runs = np.bincount(runs, minlength=KINDS * len(self._staging)).reshape(-1, KINDS)

    def draw(self, frames: Frames) -> None:
        """Issue every command, and wait for none."""
        for number, (first, starts) in enumerate(self._chunks(frames)):
            at = first
            for kind, count in enumerate(self._runs[number].tolist()):
                if count and not kind & IS_PITCHED:
                    self._dispatch(self._shader("columns", 0), self._width, count, first, at)
                if count:
                    shader = self._shader("pixels", kind)
                    shader["starts"] = tuple(starts.get(name, -1) for name in WORDS_PER_QUAD)
                    self._dispatch(shader, self._quads, count, first, at)
                at += count
            used = sum(WORDS_PER_QUAD[name] for name in starts) * self._quads * (at - first)
            self._gl.copy_buffer(self._staging[number].buffer, self._frames, 4 * used)

    def read(self, frames: Frames) -> None:
        """Wait for each chunk, and copy it straight into the caller's arrays."""
        for staging, (first, starts) in zip(self._staging, self._chunks(frames), strict=False):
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
        buffers = self._hits, self._cameras, self._queue, self._frames
        for made in (*buffers, *self._arrays.values(), *self._staging, *self._shaders.values()):
            made.release()

    def _chunks(self, frames: Frames) -> Iterator[tuple[int, dict[str, int]]]:
        """Each chunk's first frame, and the word at which each of its outputs starts."""
        for number, count in enumerate(self._runs.sum(axis=1).tolist()):
            starts, words = {}, 0
            for name in filter(frames.__contains__, WORDS_PER_QUAD):
                starts[name] = words
                words += count * self._quads * WORDS_PER_QUAD[name]
            if count:
                yield number * self._chunk, starts

    def _shader(self, name: str, kind: int) -> moderngl.ComputeShader:
        if (name, kind) not in self._shaders:
            flags = {"IS_PITCHED": kind & IS_PITCHED, "HAS_PANELS": kind & HAS_PANELS}
            shader = compile_shader(self._gl, name, self._uniforms, **self._constants, **flags)
            self._shaders[name, kind] = shader
        return self._shaders[name, kind]

    def _dispatch(
        self, shader: moderngl.ComputeShader, per_frame: int, count: int, first: int, at: int
    ) -> None:
        shader["first_frame"], shader["first_in_queue"] = first, at
        shader.run(math.ceil(per_frame / GROUP), count)
        self._gl.memory_barrier()
