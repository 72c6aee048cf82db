"""The first start after installing, when a second process compiles the renderer's kernels.

They come back through the kernels' cache. Any that it misses are compiled as usual.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterable, Iterator

import numpy as np
from numba.core import event

from mazelab.render.config import RenderConfig
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.looks.choice import MEMORY_MAZE
from mazelab.render.passes import NO_DEPTH, NO_LABELS, NO_RGB
from mazelab.render.renderer import Frames
from mazelab.sim.simulation import Simulation
from mazelab.support.processes import available_cores


@contextlib.contextmanager
def compiling_ahead(config: RenderConfig, observations: Iterable[str]) -> Iterator[None]:
    """If the block has to compile anything, what draws these observations is compiled meanwhile."""
    look = MEMORY_MAZE if config.is_traced else "default"
    helper = _Helper([sys.executable, "-P", "-m", __name__, look, *observations])
    try:
        with event.install_listener("numba:compile", helper):
            yield
        if helper.process:
            helper.process.wait()
    finally:
        if helper.process:
            helper.process.kill()
            helper.process.wait()


class _Helper(event.Listener):
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self.process: subprocess.Popen[bytes] | None = None

    def on_start(self, _: event.Event) -> None:
        if not self.process and available_cores() > 1:
            # Whatever it would complain of, its parent will meet too.
            self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)

    def on_end(self, _: event.Event) -> None:
        pass


def _draw_nothing(look: str, *observations: str) -> None:
    empty: Frames = {"rgb": NO_RGB, "depth": NO_DEPTH, "segmentation": NO_LABELS}
    frames = {name: empty[name] for name in observations if name in empty}
    CpuRenderer(RenderConfig(16, 16, look=look)).draw(Simulation(1, 1), np.arange(0), frames)


if __name__ == "__main__":
    _draw_nothing(*sys.argv[1:])
