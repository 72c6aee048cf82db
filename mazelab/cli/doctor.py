"""`mazelab doctor`."""

import argparse
import platform
from importlib import metadata

from mazelab.bench.measure import vector_rate
from mazelab.cli.cache import add_cache_flag, describe
from mazelab.cli.main import Runner
from mazelab.errors import MazeLabError, RendererError
from mazelab.render.choice import choose
from mazelab.render.egl.devices import egl_devices, visible_gpus
from mazelab.support.processes import available_cores, memory_limit, processor_name

_PACKAGES = ("mazelab", "gymnasium", "numpy", "numba", "moderngl", "tensorflow", "pygame-ce", "ray")
_BATCH = 256


def doctor(parser: argparse.ArgumentParser) -> Runner:
    """Report versions, hardware, renderers, the cache and a short speed check."""
    add_cache_flag(parser)
    return _run


def _run(args: argparse.Namespace) -> None:
    cores = available_cores()
    _say("Python", f"{platform.python_version()} on {platform.platform()}")
    _say("Packages", ", ".join(f"{name} {_version(name)}" for name in _PACKAGES))
    _say("Machine", f"{cores} cores ({processor_name()}), {memory_limit() / 1e9:.0f} GB")
    renderers = ["cpu", "egl"]
    try:
        gpus = visible_gpus(egl_devices())
        for device in egl_devices():
            use = f"device={gpus.index(device)}" if device in gpus else "software"
            _say(f"EGL device {device.index}", f"{device.renderer} ({use})")
    except RendererError as error:
        renderers.pop()
        _say("EGL", str(error))
    for count in (1, _BATCH):
        choice = choose("auto", (), count * 84 * 84, cores)
        _say(f"auto, {count} env{'s' * (count > 1)}", f"{choice.name}, because {choice.reason}")
    try:
        _say("Cache", ("\n" + " " * 16).join(describe(args.cache_dir)))
    except MazeLabError as error:
        _say("Cache", str(error))
    for renderer in renderers:
        options = {"name": "SparseDoors", "renderer": renderer, "cache_dir": False}
        rate = vector_rate(options | {"num_envs": _BATCH}, seconds=0.5)
        _say(f"Speed, {renderer}", f"{rate:,.0f} steps/s ({_BATCH} SparseDoors envs at 84×84)")


def _say(topic: str, text: str) -> None:
    print(f"{topic:16}{text}", flush=True)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"
