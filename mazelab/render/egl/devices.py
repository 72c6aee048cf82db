"""Which EGL devices there are, and which of them a CUDA number means."""

import functools
import json
import os
import subprocess
import sys

from mazelab.errors import RendererError
from mazelab.render.egl import probe
from mazelab.render.egl.probe import Device, allowed_gpus

_ADVICE = (
    "It needs Linux, `pip install moderngl`, and an EGL driver: your GPU's own (in a container, "
    "NVIDIA_DRIVER_CAPABILITIES=all), or Mesa's (on Debian or Ubuntu, `apt install libegl1 "
    'libopengl0 libgl1-mesa-dri`). renderer="cpu" needs none of them.'
)


def egl_devices() -> tuple[Device, ...]:
    """The devices that can draw, apart from hidden GPUs. Raises if there are none."""
    return _probed(os.environ.get("CUDA_VISIBLE_DEVICES"))


@functools.cache
def _probed(setting: str | None) -> tuple[Device, ...]:
    # The driver would renumber its GPUs if it saw the setting.
    hidden = ("CUDA_VISIBLE_DEVICES", "GLCONTEXT_DEVICE_INDEX")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-P", probe.__file__, json.dumps(setting)]
    try:
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise RendererError(f"EGL is not available: the driver hangs. {_ADVICE}") from None
    if result.returncode == 0 and (found := json.loads(result.stdout.splitlines()[-1])):
        return tuple(Device(*device) for device in found)
    lines = result.stderr.strip().splitlines() if result.returncode else []
    reason = lines[-1] if lines else "no visible device can open an OpenGL 4.3 context"
    raise RendererError(f"EGL is not available: {reason}. {_ADVICE}")


def visible_gpus(devices: tuple[Device, ...]) -> list[Device]:
    """The GPUs in the order that CUDA numbers them; without CUDA, in EGL's order."""
    return allowed_gpus(devices, os.environ.get("CUDA_VISIBLE_DEVICES"))
