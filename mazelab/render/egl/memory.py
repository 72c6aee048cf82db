"""Arrays on the device, and the buffers through which frames come back."""

import ctypes
import functools
import math
from collections.abc import Callable

import moderngl
import numpy as np

from mazelab.errors import RendererError
from mazelab.render.egl.probe import LIBRARIES

ROW_BITS = 13
_ROW = 1 << ROW_BITS
_COPY_READ_BUFFER, _STREAM_READ = 0x8F36, 0x88E1


class FlatTexture:
    """A flat array of int32 in a texture, row after row. It grows as needed."""

    def __init__(self, gl: moderngl.Context, unit: int, components: int = 1) -> None:
        self._gl, self._unit, self._components = gl, unit, components
        self._texture = bound_texture(gl, unit, (_ROW, 1), components)

    def write(self, array: np.ndarray, start: int = 0, end: int | None = None) -> None:
        """Upload the rows that hold elements `start:end`. Growing loses the others."""
        flat = array.reshape(-1).view(np.int32).reshape(-1, self._components)
        if (rows := math.ceil(len(flat) / _ROW)) > self._texture.height:
            larger = bound_texture(self._gl, self._unit, (_ROW, rows), self._components)
            self._texture.release()
            self._texture = larger
        first = start // _ROW
        flat = flat[first * _ROW : None if end is None else math.ceil(end / _ROW) * _ROW]
        whole, rest = divmod(len(flat), _ROW)
        if whole:
            self._texture.write(flat[: whole * _ROW], (0, first, _ROW, whole))
        if rest:
            self._texture.write(flat[whole * _ROW :], (0, first + whole, rest, 1))

    def release(self) -> None:
        self._texture.release()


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
