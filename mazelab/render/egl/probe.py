"""Run as a script: print as JSON the EGL devices that a given CUDA_VISIBLE_DEVICES allows.

It has a process of its own because drawing in a process breaks every later fork of it.
"""

import ctypes
import json
import sys
import uuid
from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import moderngl

# Named in full, because the unversioned names exist only with development packages.
LIBRARIES = {"libgl": "libOpenGL.so.0", "libegl": "libEGL.so.1"}
_CUDA_DEVICE_NV = 0x323A
_DEVICE_UUID_EXT = 0x335C
_EXTENSIONS = 0x3055
_MAX_DEVICES = 64
_SOFTWARE = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software")


class Device(NamedTuple):
    index: int  # type: ignore[assignment]  # in EGL's order
    renderer: str
    cuda: int | None  # its number when CUDA_VISIBLE_DEVICES is unset
    uuid: str
    error: str = ""  # the driver's, if it cannot open the device

    @property
    def is_hardware(self) -> bool:
        return not any(name in self.renderer.lower() for name in _SOFTWARE)


def allowed_gpus(devices: Sequence[Device], setting: str | None) -> list[Device]:
    """The GPUs that this value of CUDA_VISIBLE_DEVICES leaves, as CUDA would number them."""
    numbered = {d.cuda: d for d in devices if d.cuda is not None and d.is_hardware}
    if setting is None:
        return [numbered[number] for number in sorted(numbered)]
    visible = []
    for name in map(str.strip, setting.split(",")):
        matches = [
            device
            for number, device in numbered.items()
            if name == str(number) or (name.startswith("GPU-") and device.uuid.startswith(name))
        ]
        if len(matches) != 1:
            break  # Like CUDA, ignore all that follows an invalid entry.
        visible += matches
    return visible


def open_context(index: int) -> "moderngl.Context":
    import moderngl

    settings: dict[str, Any] = {
        "standalone": True,
        "backend": "egl",
        "require": 430,
        "device_index": index,
    }
    settings |= LIBRARIES
    try:
        ctypes.CDLL(LIBRARIES["libgl"])
    except OSError:
        settings["libgl"] = "libGL.so.1"
    # moderngl makes each new context its default one, which `get_context()` gives to the user.
    store = getattr(moderngl, "_store", SimpleNamespace(default_context=None))
    default = store.default_context
    try:
        return moderngl.create_context(**settings)
    finally:
        store.default_context = default


def probe_devices(setting: str | None) -> list[Device]:
    """Devices that cannot be opened are listed too, so that the others keep their numbers.

    A context takes memory on its GPU, so those that belong to other jobs are never opened.
    """
    listed = list_devices()
    gpus = [device for device in listed if device.is_hardware]
    if all(gpu.cuda is None for gpu in gpus):  # Without CUDA, EGL's order serves.
        gpus = [gpu._replace(cuda=number) for number, gpu in enumerate(gpus)]
    probed = []
    for device in {*allowed_gpus(gpus, setting), *(d for d in listed if not d.is_hardware)}:
        try:
            context = open_context(device.index)
        except Exception as error:  # Drivers list devices that they cannot open.
            probed.append(device._replace(error=str(error) or type(error).__name__))
            continue
        probed.append(device._replace(renderer=context.info["GL_RENDERER"]))
        context.release()
    return sorted(probed)


def list_devices() -> list[Device]:
    """What EGL says without opening any: their renderers are "software" or unknown."""
    egl = ctypes.CDLL(LIBRARIES["libegl"])
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    egl.eglGetProcAddress.restype = pointer

    def call(name: bytes, *arguments: object, returns: type = ctypes.c_uint) -> Any:
        address = egl.eglGetProcAddress(name)
        return address and ctypes.CFUNCTYPE(returns)(address)(*arguments)

    handles, count = (pointer * _MAX_DEVICES)(), integer()
    call(b"eglQueryDevicesEXT", integer(_MAX_DEVICES), handles, ctypes.byref(count))
    devices = []
    for index in range(count.value):
        handle, cuda = pointer(handles[index]), ctypes.c_ssize_t()
        raw_id, length = ctypes.create_string_buffer(16), integer()
        has_cuda = call(b"eglQueryDeviceAttribEXT", handle, _CUDA_DEVICE_NV, ctypes.byref(cuda))
        call(b"eglQueryDeviceBinaryEXT", handle, _DEVICE_UUID_EXT, 16, raw_id, ctypes.byref(length))
        extensions = call(b"eglQueryDeviceStringEXT", handle, _EXTENSIONS, returns=ctypes.c_char_p)
        renderer = "software" if b"EGL_MESA_device_software" in (extensions or b"") else ""
        identity = f"GPU-{uuid.UUID(bytes=raw_id.raw)}"
        devices.append(Device(index, renderer, cuda.value if has_cuda else None, identity))
    return devices


if __name__ == "__main__":
    import moderngl  # Its absence is the error to report.

    print(json.dumps(probe_devices(json.loads(sys.argv[1]))))
