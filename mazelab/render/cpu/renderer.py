"""The CPU renderer."""

from collections.abc import Callable

import numpy as np

from mazelab.jit import unchecked
from mazelab.render.base import Frames, Renderer
from mazelab.render.cpu import frames as kernels
from mazelab.render.cpu.lanes import LANES
from mazelab.render.cpu.view import fan_for, scratch_for, view_for
from mazelab.render.optics import Optics
from mazelab.render.panels import panel_limit
from mazelab.render.threads import Helpers
from mazelab.sim.simulation import Simulation

_PIXELS_PER_THREAD = 100_000  # Less than this is drawn sooner than a thread wakes.
_LAYOUTS = {"rgb": ((3,), np.uint8), "depth": ((), np.float32), "segmentation": ((), np.uint8)}


class CpuRenderer(Renderer):
    def __init__(self, optics: Optics, threads: int = 1) -> None:
        self._optics, self._look = optics, optics.load_look()
        self._size = optics.height, max(optics.width, LANES)
        self._helpers = Helpers(threads - 1)
        self._fans = [fan_for(optics) for _ in range(threads)]
        self._fitted: tuple[object, ...] = ()
        self._count: int | None = None
        self._draw: Callable[[int], bool] | None = None
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        self.abandon()
        world, steps = simulation.world, simulation.steps
        if len(envs) != self._count:
            self._share_out(len(envs))
        needs = panel_limit(world), simulation.scratch.shape, len(simulation.sprites)
        if needs != self._fitted:
            self._fit(simulation, needs[0])
            self._fitted = needs
        rgb, depth, labels = self._unwanted
        if "rgb" in frames:
            rgb = self._target(frames, "rgb")
        has_geometry = "depth" in frames or "segmentation" in frames
        if has_geometry:
            depth, labels = self._target(frames, "depth"), self._target(frames, "segmentation")
        envs, progress = np.ascontiguousarray(envs, np.int64), self._progress
        self._progress_memory.fill(0)

        def draw(thread: int) -> bool:
            """Returns whether every frame is known to be finished."""
            shared = world, envs, self._view, self._scratch[thread], progress, thread
            if self._step_and_draw(*shared, steps, thread == 0 and not has_geometry, rgb):
                return True
            if has_geometry:
                kernels.draw_geometry(*shared, depth, labels)
            if progress.counters[-1, kernels.PITCHED_SEEN]:
                kernels.draw_pitched(*shared, self._fans[thread], rgb, depth, labels)
            return False

        self._draw = draw
        if self._threads > 1:
            self._helpers.start(draw, self._threads - 1)

    def finish(self) -> None:
        draw, self._draw = self._draw, None
        assert draw, "finish() follows start()"
        if draw(0):
            self._helpers.withdraw()
        else:
            self._helpers.join()
        while self._copies:
            frames, spare = self._copies.pop()
            frames[:] = spare[:, :, : self._optics.width]

    def abandon(self) -> None:
        self._helpers.abandon()
        self._draw, self._copies = None, []

    def close(self) -> None:
        self._helpers.close()

    def _share_out(self, count: int) -> None:
        self._count = None  # in case this is interrupted
        threads_worth = count * self._size[0] * self._size[1] // _PIXELS_PER_THREAD
        self._threads = min(max(threads_worth, 1), len(self._fans))
        self._progress_memory, self._progress = kernels.progress_for(count, self._threads)
        self._shapes = {name: (count, *self._size, *more) for name, (more, _) in _LAYOUTS.items()}
        self._unwanted = [np.empty((count, 0, 0, *more), kind) for more, kind in _LAYOUTS.values()]
        self._count = count

    def _fit(self, simulation: Simulation, panels: int) -> None:
        self._fitted = ()
        self._view = view_for(self._optics, self._look, tuple(simulation.sprites))
        shape = simulation.scratch.shape
        self._scratch = [scratch_for(self._optics, panels, shape) for _ in self._fans]
        envs, steps, rgb = np.zeros(1, np.int64), simulation.steps, self._unwanted[0]
        shared = simulation.world, envs, self._view, self._scratch[0], self._progress, 0
        self._step_and_draw = unchecked(kernels.step_and_draw, *shared, steps, True, rgb)

    def _target(self, frames: Frames, name: str) -> np.ndarray:
        """The caller's array, unless there is none or it is narrower than a strip."""
        given, shape = frames.get(name), self._shapes[name]
        if given is not None and given.shape == shape and given.flags.carray:
            return given
        spare: np.ndarray = np.empty(shape, _LAYOUTS[name][1])
        if given is not None:
            self._copies.append((given, spare))
        return spare
