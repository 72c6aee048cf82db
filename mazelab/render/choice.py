"""Choose a renderer and its devices, and make it."""

import glob
import os
import warnings
from typing import NamedTuple

from mazelab.errors import RendererError
from mazelab.render.config import RenderConfig
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.egl.devices import Device, egl_devices, find_disagreement, visible_gpus
from mazelab.render.renderer import Renderer

RENDERERS = ("auto", "cpu", "egl")
NO_GPU_WARNING = "EGL found no GPU"  # its first words, to filter it by

# Estimates, not measurements. A GPU step has a fixed cost, and its read-back limits it to about
# what a few cores draw.
_MIN_GPU_PIXELS = 1_000_000
_CORES_PER_GPU = 3


class RendererChoice(NamedTuple):
    name: str
    reason: str
    devices: tuple[Device, ...] = ()


def choose(renderer: str, numbers: tuple[int, ...], pixels: int, cores: int) -> RendererChoice:
    """`numbers` are CUDA's, and `pixels` is how many the whole batch has."""
    if renderer == "cpu":
        return RendererChoice("cpu", "it was asked for")
    if renderer == "egl" or numbers:
        return RendererChoice("egl", "it was asked for", _requested(numbers))
    if not _has_gpu_nodes():
        return RendererChoice("cpu", "there is no GPU")
    if pixels < _MIN_GPU_PIXELS:
        return RendererChoice("cpu", "the batch is too small to repay a trip to the GPU")
    if cores > _CORES_PER_GPU:
        return RendererChoice(
            "cpu", f"{cores} cores should draw faster than a GPU's frames can be read"
        )
    try:
        gpus = visible_gpus(egl_devices())
    except RendererError as error:
        return RendererChoice("cpu", str(error))
    if not gpus:
        return RendererChoice("cpu", "EGL offers only software rendering, which is slower")
    if fault := gpus[0].error or find_disagreement(gpus[0].index):
        return RendererChoice("cpu", f"GPU 0 failed its check ({fault})")
    return RendererChoice("egl", "there is a GPU, a large batch and few cores", (gpus[0],))


def make_renderer(choice: RendererChoice, slot: int, config: RenderConfig) -> Renderer:
    """`slot` is the worker's number; workers take the devices in turn."""
    if choice.name == "cpu":
        return CpuRenderer(config)
    from mazelab.render.egl.renderer import EglRenderer  # moderngl is optional

    return EglRenderer(config, choice.devices[slot % len(choice.devices)].index)


def _has_gpu_nodes() -> bool:
    return any(map(glob.glob, ("/dev/nvidia[0-9]*", "/dev/dri/renderD*", "/dev/dxg")))


def _requested(numbers: tuple[int, ...]) -> tuple[Device, ...]:
    devices = egl_devices()
    gpus = visible_gpus(devices)
    software = [device for device in devices if not (device.is_hardware or device.error)]
    # Without CUDA, EGL also lists display adapters that cannot draw.
    if not numbers and (working := [gpu for gpu in gpus if not gpu.error]):
        return (working[0],)
    if not numbers and software:
        errors = "".join(f" GPU {n} cannot be opened: {gpu.error}." for n, gpu in enumerate(gpus))
        warnings.warn(
            f"{NO_GPU_WARNING}, so it draws in software ({software[0].renderer}), which is many "
            f'times slower than renderer="cpu".{errors} `mazelab doctor` lists the devices.',
            RuntimeWarning,
            stacklevel=2,
        )
        return (software[0],)
    for number in numbers or (0,):
        if number >= len(gpus):
            listed = (
                ", ".join(f"{i} ({gpu.error or gpu.renderer})" for i, gpu in enumerate(gpus))
                or "none"
            )
            setting = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
            raise RendererError(
                f"There is no GPU {number} to draw on. GPUs that EGL lists: {listed}. "
                f"CUDA_VISIBLE_DEVICES is {setting or 'empty'}."
            )
        if gpus[number].error:
            raise RendererError(f"EGL cannot open GPU {number}: {gpus[number].error}")
    return tuple(gpus[number] for number in numbers)
