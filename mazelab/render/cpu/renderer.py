"""The CPU renderer."""

import math
from collections.abc import Callable

import numpy as np

from mazelab.render.base import Frames, Renderer
from mazelab.render.cpu import frames as kernels
from mazelab.render.cpu.lanes import LANES
from mazelab.render.cpu.view import fan_for, scratch_for, view_for
from mazelab.render.optics import Optics
from mazelab.render.panels import panel_limit
from mazelab.render.threads import Helpers
from mazelab.sim.simulation import Simulation

_PIXELS_PER_THREAD = 100_000  # Less than this is drawn sooner than a thread wakes.


class CpuRenderer(Renderer):
    def __init__(self, optics: Optics, threads: int = 1) -> None:
        self._optics, self._look = optics, optics.load_look()
        self._size = optics.height, max(optics.width, LANES)
        self._helpers = Helpers(threads - 1)
        self._fans = [fan_for(optics) for _ in range(threads)]
        self._fitted: tuple[object, ...] = ()
        self._draw: Callable[[int], bool] | None = None
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        self.abandon()
        world, steps = simulation.world, simulation.steps
        needs = panel_limit(world), simulation.scratch.shape, len(simulation.sprites)
        if needs != self._fitted:
            self._view = view_for(self._optics, self._look, tuple(simulation.sprites))
            self._scratch = [scratch_for(self._optics, *needs[:2]) for _ in self._fans]
            self._fitted = needs
        shape = len(envs), *self._size
        unwanted = len(envs), 0, 0
        has_geometry = "depth" in frames or "segmentation" in frames
        rgb = self._target(frames.get("rgb"), (*(shape if "rgb" in frames else unwanted), 3))
        if has_geometry:
            depth = self._target(frames.get("depth"), shape, np.float32)
            labels = self._target(frames.get("segmentation"), shape)
        threads = min(max(math.prod(shape) // _PIXELS_PER_THREAD, 1), len(self._fans))
        progress = kernels.progress_for(len(envs), threads)

        def draw(thread: int) -> bool:
            """Returns whether every frame is known to be finished."""
            shared = world, envs, self._view, self._scratch[thread], progress, thread
            if kernels.step_and_draw(*shared, steps, thread == 0 and not has_geometry, rgb):
                return True
            if has_geometry:
                geometry = depth, labels
                kernels.draw_geometry(*shared, *geometry)
            else:
                geometry = np.empty(unwanted, np.float32), np.empty(unwanted, np.uint8)
            if progress.counters[-1, kernels.PITCHED_SEEN]:
                kernels.draw_pitched(*shared, self._fans[thread], rgb, *geometry)
            return False

        self._draw = draw
        if threads > 1:
            self._helpers.start(draw, threads - 1)

    def finish(self) -> None:
        draw, self._draw = self._draw, None
        assert draw, "finish() follows start()"
        if draw(0):
            self._helpers.withdraw()
        else:
            self._helpers.join()
        while self._copies:
            frames, wider = self._copies.pop()
            frames[:] = wider[:, :, : self._optics.width]

    def abandon(self) -> None:
        self._helpers.abandon()
        self._draw, self._copies = None, []

    def close(self) -> None:
        self._helpers.close()

    def _target(
        self, frames: np.ndarray | None, shape: tuple[int, ...], dtype: type = np.uint8
    ) -> np.ndarray:
        """The frames themselves, unless they are unwanted or narrower than a strip."""
        if frames is not None and frames.shape == shape:
            return frames
        target: np.ndarray = np.empty(shape, dtype)
        if frames is not None:
            self._copies.append((frames, target))
        return target
