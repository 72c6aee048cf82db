"""Which EGL devices there are, and which of them a CUDA number means."""

import functools
import json
import os
import subprocess
import sys
from typing import NamedTuple

from mazelab.errors import RendererError
from mazelab.render.egl import probe

_SOFTWARE = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software")
_ADVICE = (
    "It needs Linux, `pip install moderngl`, and an EGL driver: your GPU's own (in a container, "
    "NVIDIA_DRIVER_CAPABILITIES=all), or Mesa's (on Debian or Ubuntu, `apt install libegl1 "
    'libopengl0 libgl1-mesa-dri`). renderer="cpu" needs none of them.'
)


class Device(NamedTuple):
    index: int  # type: ignore[assignment]  # in EGL's order
    renderer: str
    cuda: int | None  # its number when CUDA_VISIBLE_DEVICES is unset
    uuid: str

    @property
    def is_hardware(self) -> bool:
        return not any(name in self.renderer.lower() for name in _SOFTWARE)


@functools.cache
def egl_devices() -> tuple[Device, ...]:
    """The devices that can draw. Raises if there are none."""
    hidden = ("CUDA_VISIBLE_DEVICES", "GLCONTEXT_DEVICE_INDEX")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-P", probe.__file__]
    try:
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise RendererError(f"EGL is not available: the driver hangs. {_ADVICE}") from None
    if result.returncode == 0 and (found := json.loads(result.stdout.splitlines()[-1])):
        return tuple(Device(**device) for device in found)
    lines = result.stderr.strip().splitlines() if result.returncode else []
    reason = lines[-1] if lines else "no device can open an OpenGL 4.3 context"
    raise RendererError(f"EGL is not available: {reason}. {_ADVICE}")


def visible_gpus(devices: tuple[Device, ...]) -> list[Device]:
    """The GPUs in the order that CUDA numbers them; without CUDA, in EGL's order."""
    numbered = {device.cuda: device for device in devices if device.cuda is not None}
    numbered = numbered or dict(enumerate(device for device in devices if device.is_hardware))
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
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
