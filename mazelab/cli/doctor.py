"""`mazelab doctor`."""

import argparse
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from mazelab.bench.measure import vector_rate
from mazelab.cli.cache import add_cache_flag, describe
from mazelab.cli.main import Runner
from mazelab.cli.tables import print_table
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
    renderers = ["cpu"]
    print_table((), _describe_setup(args.cache_dir, renderers))
    print()  # The rest may have to compile kernels first.
    rows = []
    for renderer in renderers:
        options = {"name": "SparseDoors", "renderer": renderer, "cache_dir": False}
        rows.append((renderer, f"{vector_rate(options | {'num_envs': _BATCH}, seconds=0.5):,.0f}"))
    print_table(("Renderer", f"steps/s of {_BATCH} SparseDoors envs at 84×84"), rows, numeric=[1])


def _describe_setup(cache_dir: Path, renderers: list[str]) -> Iterator[tuple[str, str]]:
    """Yield a topic and a text for each row, and add "egl" to `renderers` if it works."""
    cores = available_cores()
    yield "Python", f"{platform.python_version()} on {platform.platform()}"
    yield "Packages", ", ".join(f"{name} {_version(name)}" for name in _PACKAGES)
    yield "Machine", f"{cores} cores ({processor_name()}), {memory_limit() / 1e9:.0f} GB"
    try:
        gpus = visible_gpus(egl_devices())
        for device in egl_devices():
            use = f"device={gpus.index(device)}" if device in gpus else "software"
            yield f"EGL device {device.index}", f"{device.error or device.renderer} ({use})"
        renderers.append("egl")
    except RendererError as error:
        yield "EGL", str(error)
    for count in (1, _BATCH):
        choice = choose("auto", (), count * 84 * 84, cores)
        yield f"auto, {count} env{'s' * (count > 1)}", f"{choice.name}, because {choice.reason}"
    try:
        yield "Cache", "\n".join(describe(cache_dir))
    except MazeLabError as error:
        yield "Cache", str(error)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"
