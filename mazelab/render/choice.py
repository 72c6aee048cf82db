"""Choose a renderer and its devices, and make it."""

import glob
import os
import warnings
from typing import NamedTuple

from mazelab.errors import RendererError
from mazelab.render.base import Renderer
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.egl.devices import Device, egl_devices, visible_gpus
from mazelab.render.optics import Optics

RENDERERS = ("auto", "cpu", "egl")
NO_GPU_WARNING = "EGL found no GPU"  # its first words, to filter it by

# Estimates, not measurements. A GPU step has a fixed cost, and its read-back limits it to about
# what a few cores draw.
_MIN_GPU_PIXELS = 1_000_000
_CORES_PER_GPU = 3


class Choice(NamedTuple):
    name: str
    reason: str
    devices: tuple[Device, ...] = ()


def choose(renderer: str, numbers: tuple[int, ...], pixels: int, cores: int) -> Choice:
    """`numbers` are CUDA's, and `pixels` is how many the whole batch has."""
    if renderer == "cpu":
        return Choice("cpu", "it was asked for")
    if renderer == "egl" or numbers:
        return Choice("egl", "it was asked for", _requested(numbers))
    if not _has_gpu_nodes():
        return Choice("cpu", "there is no GPU")
    if pixels < _MIN_GPU_PIXELS:
        return Choice("cpu", "the batch is too small to repay a trip to the GPU")
    if cores > _CORES_PER_GPU:
        return Choice("cpu", f"{cores} cores should draw faster than a GPU's frames can be read")
    try:
        gpus = visible_gpus(egl_devices())
    except RendererError as error:
        return Choice("cpu", str(error))
    if not gpus:
        return Choice("cpu", "EGL offers only software rendering, which is slower")
    return Choice("egl", "there is a GPU, a large batch and few cores", (gpus[0],))


def make_renderer(choice: Choice, slot: int, optics: Optics, threads: int) -> Renderer:
    """`slot` is the worker's number; workers take the devices in turn."""
    if choice.name == "cpu":
        return CpuRenderer(optics, threads)
    from mazelab.render.egl.renderer import EglRenderer  # moderngl is optional

    return EglRenderer(optics, choice.devices[slot % len(choice.devices)].index)


def _has_gpu_nodes() -> bool:
    return any(map(glob.glob, ("/dev/nvidia[0-9]*", "/dev/dri/renderD*", "/dev/dxg")))


def _requested(numbers: tuple[int, ...]) -> tuple[Device, ...]:
    devices = egl_devices()
    gpus = visible_gpus(devices)
    software = [device for device in devices if not device.is_hardware]
    if not numbers and gpus:
        return (gpus[0],)
    if not numbers and software:
        warnings.warn(
            f"{NO_GPU_WARNING}, so it draws in software ({software[0].renderer}), which is many "
            'times slower than renderer="cpu". `mazelab doctor` lists the devices.',
            RuntimeWarning,
            stacklevel=2,
        )
        return (software[0],)
    for number in numbers or (0,):
        if number >= len(gpus):
            listed = ", ".join(f"{i} ({gpu.renderer})" for i, gpu in enumerate(gpus)) or "none"
            setting = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
            raise RendererError(
                f"There is no GPU {number} to draw on. GPUs that EGL can use: {listed}. "
                f"CUDA_VISIBLE_DEVICES is {setting or 'empty'}."
            )
    return tuple(gpus[number] for number in numbers)
