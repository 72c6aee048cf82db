"""Run as a script: print this machine's EGL devices as JSON.

It has a process of its own because drawing in a process breaks every later fork of it.
"""

import ctypes
import json
import uuid
from typing import Any

# Named in full, because the unversioned names exist only with development packages.
LIBRARIES = {"libgl": "libOpenGL.so.0", "libegl": "libEGL.so.1"}
_CUDA_DEVICE_NV = 0x323A
_DEVICE_UUID_EXT = 0x335C
_MAX_DEVICES = 64


def open_context(index: int) -> Any:
    import moderngl

    settings = {"standalone": True, "backend": "egl", "require": 430, "device_index": index}
    try:
        ctypes.CDLL(LIBRARIES["libgl"])
    except OSError:
        return moderngl.create_context(**settings, **LIBRARIES | {"libgl": "libGL.so.1"})
    return moderngl.create_context(**settings, **LIBRARIES)


def _devices() -> list[dict[str, Any]]:
    egl = ctypes.CDLL(LIBRARIES["libegl"])
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    egl.eglGetProcAddress.restype = pointer

    def call(name: bytes, *arguments: Any) -> bool:
        address = egl.eglGetProcAddress(name)
        return bool(address and ctypes.CFUNCTYPE(ctypes.c_uint)(address)(*arguments))

    handles, count = (pointer * _MAX_DEVICES)(), integer()
    call(b"eglQueryDevicesEXT", integer(_MAX_DEVICES), handles, ctypes.byref(count))
    devices = []
    for index in range(count.value):
        try:
            context = open_context(index)
        except Exception:  # Drivers list devices that they cannot open.
            continue
        handle, cuda = pointer(handles[index]), ctypes.c_ssize_t()
        raw_id, length = ctypes.create_string_buffer(16), integer()
        has_cuda = call(b"eglQueryDeviceAttribEXT", handle, _CUDA_DEVICE_NV, ctypes.byref(cuda))
        call(b"eglQueryDeviceBinaryEXT", handle, _DEVICE_UUID_EXT, 16, raw_id, ctypes.byref(length))
        devices.append(
            {
                "index": index,
                "renderer": context.info["GL_RENDERER"],
                "cuda": cuda.value if has_cuda else None,
                "uuid": f"GPU-{uuid.UUID(bytes=raw_id.raw)}",
            }
        )
        context.release()
    return devices


if __name__ == "__main__":
    import moderngl  # noqa: F401  # Its absence is the error to report.

    print(json.dumps(_devices()))
