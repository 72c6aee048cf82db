"""The CPU renderer."""

from collections.abc import Callable

import numpy as np

from mazelab.render.base import Frames, Renderer
from mazelab.render.cpu.frames import COUNTERS, draw_colour, draw_geometry
from mazelab.render.cpu.view import Scratch, scratch_for, view_for
from mazelab.render.optics import Optics
from mazelab.render.panels import panel_limit
from mazelab.render.threads import Helpers
from mazelab.sim.simulation import Simulation

_PIXELS_PER_THREAD = 100_000  # Less than this is drawn sooner than a thread wakes.


class CpuRenderer(Renderer):
    def __init__(self, optics: Optics, threads: int = 1) -> None:
        self._width = optics.width
        self._view = view_for(optics.width, optics.height)
        self._helpers = Helpers(threads - 1)
        self._draw: Callable[[int], bool] | None = None
        self._scratch: list[Scratch] = []
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        self.abandon()
        world, view = simulation.world, self._view
        if not self._scratch or len(self._scratch[0].panels) < panel_limit(world):
            threads = range(self._helpers.count + 1)
            self._scratch = [scratch_for(view, panel_limit(world)) for _ in threads]
        self._copies = []
        shape = len(envs), view.height, view.width
        rgb = depth = labels = None
        if "rgb" in frames:
            rgb = self._target(frames["rgb"], (*shape, 3), np.uint8)
        if "depth" in frames or "segmentation" in frames:
            depth = self._target(frames.get("depth"), shape, np.float32)
            labels = self._target(frames.get("segmentation"), shape, np.uint8)
        counters = np.zeros(COUNTERS, np.int64)

        def draw(thread: int) -> bool:
            shared = world, envs, view, self._scratch[thread], counters
            if depth is None or labels is None:
                return rgb is not None and draw_colour(*shared, thread == 0, rgb)
            if rgb is not None:
                draw_colour(*shared, False, rgb)
            draw_geometry(*shared, depth, labels)
            return False

        threads_worth = len(envs) * view.width * view.height // _PIXELS_PER_THREAD
        self._draw = draw
        if (helpers := min(self._helpers.count, threads_worth - 1)) > 0:
            self._helpers.start(draw, helpers)

    def finish(self) -> None:
        draw, self._draw = self._draw, None
        assert draw, "finish() follows start()"
        if draw(0):
            self._helpers.withdraw()
        else:
            self._helpers.join()
        for frames, wider in self._copies:
            frames[:] = wider[:, :, : self._width]

    def abandon(self) -> None:
        self._helpers.abandon()
        self._draw = None

    def close(self) -> None:
        self._helpers.close()

    def _target(self, frames: np.ndarray | None, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        """The frames themselves, unless they are unwanted or narrower than a strip."""
        if frames is not None and frames.shape == shape:
            return frames
        target: np.ndarray = np.empty(shape, dtype)
        if frames is not None:
            self._copies.append((frames, target))
        return target
