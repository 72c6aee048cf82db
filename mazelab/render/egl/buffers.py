"""Arrays on the device, and the buffers through which frames come back."""

import ctypes
import functools
import math
from collections.abc import Callable

import moderngl
import numpy as np

from mazelab.errors import RendererError
from mazelab.render.egl.probe import LIBRARIES
from mazelab.sim.simulation import Simulation

ROW_BITS = 13
_ROW = 1 << ROW_BITS
_COPY_READ_BUFFER, _STREAM_READ = 0x8F36, 0x88E1


class FlatTexture:
    """A flat array of int32 in a texture, row after row. An element has `components` words."""

    def __init__(self, gl: moderngl.Context, unit: int, components: int = 1) -> None:
        self._gl, self._unit, self._components = gl, unit, components
        self._texture = bound_texture(gl, unit, (_ROW, 1), components)

    @property
    def capacity(self) -> int:
        return _ROW * self._texture.height

    def write(self, array: np.ndarray, start: int = 0) -> None:
        """Upload the elements from `start` on. Those before it must be there already."""
        flat = array.reshape(-1).view(np.int32).reshape(-1, self._components)
        start = 0 if len(flat) > self.capacity else start - start % _ROW
        self.reserve(len(flat))
        self.write_rows(flat[start:], start)

    def reserve(self, count: int) -> None:
        """Growing loses the contents. It leaves room to spare, so that it is seldom needed."""
        if count > self.capacity:
            rows = math.ceil(count / _ROW)
            rows = max(rows, min(rows * 3 // 2, self._gl.info["GL_MAX_TEXTURE_SIZE"]))
            larger = bound_texture(self._gl, self._unit, (_ROW, rows), self._components)
            self._texture.release()
            self._texture = larger

    def write_rows(self, elements: np.ndarray, start: int) -> int:
        """`start` begins a row. Returns the start of the row after the last that was written."""
        first, (whole, rest) = start // _ROW, divmod(len(elements), _ROW)
        if whole:
            self._texture.write(elements[: whole * _ROW], (0, first, _ROW, whole))
        if rest:
            self._texture.write(elements[whole * _ROW :], (0, first + whole, rest, 1))
        return (first + whole + (rest > 0)) * _ROW

    def release(self) -> None:
        self._texture.release()


class LevelTexture(FlatTexture):
    """Each env's level, at its own size. New ones go at the end, until all must be packed again."""

    def __init__(self, gl: moderngl.Context, unit: int, count: int) -> None:
        super().__init__(gl, unit)
        self.starts = np.zeros(count, np.int64)
        self._loads, self._end = np.full(count, -1), 0

    def update(self, simulation: Simulation) -> None:
        envs = np.flatnonzero(self._loads != simulation.level_loads)
        if not len(envs):
            return
        levels, sizes = simulation.world.levels, simulation.world.agents["level_size"]
        if self._end + sizes[envs].sum() > self.capacity:
            self._loads[:] = -1  # in case there is no room
            self.reserve(int(sizes.sum()) * 5 // 4)
            envs, self._end = np.arange(len(sizes)), 0
        self.starts[envs] = self._end + np.cumsum(sizes[envs]) - sizes[envs]
        packed = np.concatenate([levels[env, : sizes[env]] for env in envs.tolist()])
        self._end = self.write_rows(packed, self._end)
        self._loads[:] = simulation.level_loads


def bound_texture(
    gl: moderngl.Context, unit: int, size: tuple[int, int], components: int
) -> moderngl.Texture:
    if max(size) > (limit := gl.info["GL_MAX_TEXTURE_SIZE"]):
        raise RendererError(
            f"This batch needs a texture of {size[0]}×{size[1]}, and the GPU's limit is "
            f"{limit} a side. Lower num_envs, or split it with num_groups or num_workers."
        )
    texture = gl.texture(size, components, dtype="i4")
    texture.filter = moderngl.NEAREST, moderngl.NEAREST
    texture.use(unit)
    return texture


class ReadBuffer:
    """A buffer that is hinted for reading, which moderngl cannot do, and read without the GIL."""

    def __init__(self, gl: moderngl.Context, size: int) -> None:
        self.buffer = gl.buffer(reserve=size)
        self._bind()
        allocate = _function("glBufferData", ctypes.c_ssize_t, ctypes.c_void_p, ctypes.c_uint)
        allocate(_COPY_READ_BUFFER, size, None, _STREAM_READ)

    def read_into(self, out: np.ndarray, offset: int) -> None:
        self._bind()
        read = _function("glGetBufferSubData", ctypes.c_ssize_t, ctypes.c_ssize_t, ctypes.c_void_p)
        read(_COPY_READ_BUFFER, offset, out.nbytes, out.ctypes.data)

    def release(self) -> None:
        self.buffer.release()

    def _bind(self) -> None:
        _function("glBindBuffer", ctypes.c_uint)(_COPY_READ_BUFFER, self.buffer.glo)


@functools.cache
def _function(name: str, *types_after_target: type) -> Callable[..., None]:
    find = ctypes.CDLL(LIBRARIES["libegl"]).eglGetProcAddress
    find.restype = ctypes.c_void_p
    return ctypes.CFUNCTYPE(None, ctypes.c_uint, *types_after_target)(find(name.encode()))
