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
    "It needs Linux, `pip install moderngl`, the loaders (on Debian or Ubuntu, `apt install "
    "libegl1 libopengl0`) and a driver: your GPU's own, or Mesa's (`libgl1-mesa-dri`). An NVIDIA "
    'container needs the loaders and also NVIDIA_DRIVER_CAPABILITIES=all. renderer="cpu" needs '
    "none of them."
)


def egl_devices() -> tuple[Device, ...]:
    """The devices, apart from hidden GPUs. Raises if none of them can draw."""
    return _probed(os.environ.get("CUDA_VISIBLE_DEVICES"))


@functools.cache
def find_disagreement(index: int) -> str:
    """What is wrong with a device's frames beside the CPU's, or "" if nothing is.

    They are drawn in another process, so this one survives a driver's crash and can still fork.
    """
    try:
        result = _run_python("-m", "mazelab.bench.agreement", str(index), timeout=300)
    except subprocess.TimeoutExpired:
        return "the driver hangs"
    if result.returncode == 0:
        return ""
    return (result.stderr.strip().splitlines() or [f"exit status {result.returncode}"])[-1]


def _run_python(*arguments: str, timeout: float) -> subprocess.CompletedProcess[str]:
    # The driver would renumber its GPUs if it saw the setting.
    hidden = ("CUDA_VISIBLE_DEVICES", "GLCONTEXT_DEVICE_INDEX")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)


@functools.cache
def _probed(setting: str | None) -> tuple[Device, ...]:
    try:
        result = _run_python(probe.__file__, json.dumps(setting), timeout=60)
    except subprocess.TimeoutExpired:
        raise RendererError(f"EGL is not available: the driver hangs. {_ADVICE}") from None
    if result.returncode:
        reasons = result.stderr.strip().splitlines()[-1:]
    else:
        found = tuple(Device(*device) for device in json.loads(result.stdout.splitlines()[-1]))
        if not all(device.error for device in found):
            return found
        reasons = [f"device {device.index} cannot be opened ({device.error})" for device in found]
    reason = ", ".join(reasons) or "no visible device can open an OpenGL 4.3 context"
    raise RendererError(f"EGL is not available: {reason}. {_ADVICE}")


def visible_gpus(devices: tuple[Device, ...]) -> list[Device]:
    """The GPUs in the order that CUDA numbers them; without CUDA, in EGL's order."""
    return allowed_gpus(devices, os.environ.get("CUDA_VISIBLE_DEVICES"))
