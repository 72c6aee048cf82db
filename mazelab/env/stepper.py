"""Step a batch and draw it: the one place where the simulation and a renderer meet.

On the CPU, a thread draws each env straight after stepping it, while its state is in the cache.
For a GPU the thread only lists what is in view, and the whole batch is drawn afterwards.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mazelab.bound import Bound, call
from mazelab.jit import kernel
from mazelab.jit.memory import fetch_add
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.passes import Outputs, Passes, draw_frame, outputs_of
from mazelab.render.renderer import Frames, Renderer
from mazelab.sim.simulation import Simulation
from mazelab.sim.step import step_env
from mazelab.support.threads import ThreadPool

# Less work than this is done sooner than a thread wakes. A step costs as much as some pixels.
_PIXELS_PER_THREAD, _PIXELS_PER_STEP = 100_000, 400
_SPINS = 20_000  # about as long as a thread takes to fall asleep and wake again

# The counters have a row for each thread, on cache lines of its own, and a last row for them all.
_TAKEN, _FINISHED, _INCOMPLETE = range(3)
_COUNTERS_IN_A_ROW = 16

_NO_OUTPUTS, _NO_PASSES = outputs_of({}), Passes([])


class Stepper:
    """It takes the steps that are due, and fills whichever of a renderer's frames it is given."""

    def __init__(self, simulation: Simulation, renderer: Renderer, threads: int = 1) -> None:
        self.simulation, self.renderer = simulation, renderer
        self._cpu = renderer if isinstance(renderer, CpuRenderer) else None
        self._gpu: Any = None if self._cpu else renderer  # an `EglRenderer`, which needs moderngl
        self._pool = ThreadPool(threads - 1)
        self._bound_to: tuple[object, ...] = (None,) * 4
        self._parts: dict[int, tuple[Bound, Passes]] = {}  # by thread
        self._finish: Callable[[], None] | None = None

    def run(self, envs: np.ndarray, frames: Frames) -> None:
        """Step `envs[k]` and draw it into row k, on this thread alone. `envs` is of int64."""
        step, passes = self._parts_of(0)
        if not _step_and_draw(step.handle, passes.handles, envs, *outputs_of(frames)):
            self._draw_rest(envs, frames)

    def start(self, envs: np.ndarray, frames: Frames) -> None:
        """Begin to `run`, on several threads. The state is theirs until `finish` returns."""
        self.cancel()
        envs, outputs = np.ascontiguousarray(envs, np.int64), outputs_of(frames)
        if self._cpu or not any(each.size for each in outputs):
            wait = self._share_out(envs, outputs)
            self._finish = lambda: None if wait() else self._draw_rest(envs, frames)
        else:
            self._share_out(envs, _NO_OUTPUTS, self._gpu.begin_list(self.simulation, envs))()
            self._gpu.start_listed(envs, frames)
            self._finish = self.renderer.finish

    def finish(self) -> None:
        finish, self._finish = self._finish, None
        assert finish, "finish() follows start()"
        finish()

    def cancel(self) -> None:
        """Return once nothing uses the state or writes frames. Safe to call at any time."""
        self._pool.cancel()
        self.renderer.cancel()
        self._finish = None

    def close(self) -> None:
        self._pool.close()
        self.renderer.close()

    def _share_out(
        self, envs: np.ndarray, outputs: Outputs, listing: Callable[[int], Passes] | None = None
    ) -> Callable[[], bool]:
        """Start the pool's threads. Returns a function that helps them until all is done, and
        returns whether every frame is complete. `listing` gives each thread's passes for a GPU.
        """
        rgb, depth, labels = outputs
        pixels = max(rgb.size // 3, depth.size, labels.size) + len(envs) * _PIXELS_PER_STEP
        threads = min(max(pixels // _PIXELS_PER_THREAD, 1), self._pool.count + 1)
        parts = [self._parts_of(thread) for thread in range(threads)]
        if listing:
            parts = [(step, listing(thread)) for thread, (step, _) in enumerate(parts)]
        counters = np.zeros((threads + 1, _COUNTERS_IN_A_ROW), np.int64)

        def work(thread: int) -> bool:
            step, passes = parts[thread]
            return _take_share(step.handle, passes.handles, counters, thread, envs, *outputs)

        def wait() -> bool:
            if work(0):
                self._pool.withdraw()
            else:
                self._pool.join()
            return not counters[-1, _INCOMPLETE]

        if threads > 1:
            self._pool.start(work, threads - 1)
        return wait

    def _parts_of(self, thread: int) -> tuple[Bound, Passes]:
        """A thread's kernels, bound again whenever the simulation has replaced an array."""
        simulation = self.simulation
        world, steps, scratch, sprite_count = self._bound_to
        if (
            world is not simulation.world
            or steps is not simulation.steps
            or scratch is not simulation.scratch
            or sprite_count != len(simulation.sprites)
        ):
            self._parts = {}
            arrays = simulation.world, simulation.steps, simulation.scratch
            self._bound_to = *arrays, len(simulation.sprites)
        if thread not in self._parts:
            own_scratch = np.zeros(simulation.scratch.shape, np.int32)
            step = Bound(step_env, (simulation.world, simulation.steps, own_scratch), 0)
            passes = self._cpu.passes(simulation, thread) if self._cpu else _NO_PASSES
            self._parts[thread] = step, passes
        return self._parts[thread]

    def _draw_rest(self, envs: np.ndarray, frames: Frames) -> None:
        """Draw frames for which there were no passes. A CPU renderer has them from then on."""
        if self._cpu:
            self._parts = {}
        self.renderer.draw(self.simulation, envs, frames)


@kernel
def _step_and_draw(
    step: int,
    passes: np.ndarray,
    envs: np.ndarray,
    rgb: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> bool:
    """Returns whether every frame is complete."""
    is_complete = True
    for k in range(len(envs)):
        call(step, envs[k])
        is_complete &= draw_frame(passes, envs[k], k, (rgb, depth, labels))
    return is_complete


@kernel
def _take_share(
    step: int,
    passes: np.ndarray,
    counters: np.ndarray,
    thread: int,
    envs: np.ndarray,
    rgb: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> bool:
    """Each thread has a run of the envs, the same at every step so that its cache knows them.
    When that is done it helps with the others'.

    Thread 0 then spins for a while, and returns whether the others have finished too.
    """
    total, threads, finished = len(envs), len(counters) - 1, 0
    at_a_time = 1 if rgb.size + depth.size + labels.size else 16  # Threads would share cache lines.
    for turn in range(threads):
        run = (thread + turn) % threads
        start, end = run * total // threads, (run + 1) * total // threads
        while True:
            first = start + fetch_add(counters[run], _TAKEN, at_a_time)
            if first >= end:
                break
            for k in range(first, min(first + at_a_time, end)):
                call(step, envs[k])
                if not draw_frame(passes, envs[k], k, (rgb, depth, labels)):
                    counters[threads, _INCOMPLETE] = 1
                finished += 1
    fetch_add(counters[threads], _FINISHED, finished)
    for _ in range(0 if thread else _SPINS):
        if fetch_add(counters[threads], _FINISHED, 0) == total:
            return True
    return False
