"""The EGL renderer: compute shaders that write frames as the caller's arrays hold them."""

import contextlib
import time
import weakref
from collections.abc import Callable

import numpy as np

from mazelab.errors import RendererError
from mazelab.render.config import RenderConfig
from mazelab.render.egl.context import Context, context_on, refuse_fork
from mazelab.render.egl.draw_list import DrawList
from mazelab.render.egl.pipeline import WORDS_PER_QUAD, Pipeline
from mazelab.render.overlays import bind_tv
from mazelab.render.passes import Passes, outputs_of
from mazelab.render.renderer import Frames, Renderer
from mazelab.sim.simulation import Simulation


class EglRenderer(Renderer):
    """The context is opened by the first drawing, so an env that never draws can be forked."""

    def __init__(self, config: RenderConfig, device: int) -> None:
        refuse_fork()
        config.load_look()  # A look that cannot be loaded is refused now.
        self.config, self._device = config, device
        self._list: DrawList | None = None
        self._context: Context | None = None
        self._pipeline: Pipeline | None = None
        # Set this to a dict to sum each phase's seconds, at the cost of waiting for each.
        self.seconds: dict[str, float] | None = None

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        envs = np.ascontiguousarray(envs, np.int64)
        self._list_for(simulation).fill(envs)
        self.start_listed(envs, frames)

    def begin_list(self, simulation: Simulation, envs: np.ndarray) -> Callable[[int], Passes]:
        """Returns each thread's passes. Run them for every env, and then call `start_listed`."""
        (listed := self._list_for(simulation)).begin(envs)
        return listed.passes

    def start_listed(self, envs: np.ndarray, frames: Frames) -> None:
        if self._context is None:
            context = context_on(self._device)
            self._release = weakref.finalize(self, context.release)
            self._context = context
        context, listed = self._context, self._list
        assert listed, "start_listed() follows begin_list()"
        listed.complete(envs)
        context.start(lambda: self._draw(context, listed, envs, frames))

    def finish(self) -> None:
        assert self._context, "finish() follows start()"
        self._context.wait()

    def cancel(self) -> None:
        if self._context:
            self._context.cancel()

    def close(self) -> None:
        context, self._context = self._context, None
        if context:
            self._release.detach()
            with contextlib.suppress(RendererError):  # In a fork, it is the parent's to free.
                context.start(self._release_pipeline)
                context.wait()
                context.put_aside()

    def _list_for(self, simulation: Simulation) -> DrawList:
        self.cancel()  # The context's thread may still read the last list.
        if not self._list or self._list.simulation is not simulation:
            self._list = DrawList(simulation, self.config)
        return self._list

    def _draw(self, context: Context, listed: DrawList, envs: np.ndarray, frames: Frames) -> None:
        pipeline = self._pipeline_for(context, listed, frames)
        phases = {
            "upload": lambda: pipeline.upload(envs),
            "drawing": lambda: pipeline.draw(frames),
            "read-back": lambda: pipeline.read(frames),
        }
        for name, phase in phases.items():
            started = time.perf_counter()
            phase()
            if self.seconds is not None:
                context.gl.finish()
                self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - started
        if self.config.noisy_tv:
            self._tv.run(envs, outputs_of(frames))

    def _pipeline_for(self, context: Context, listed: DrawList, frames: Frames) -> Pipeline:
        pipeline, outputs = self._pipeline, WORDS_PER_QUAD.keys() & frames.keys()
        if pipeline and pipeline.draw_list is listed and outputs <= pipeline.outputs:
            return pipeline
        outputs |= pipeline.outputs if pipeline else set()
        self._release_pipeline()
        self._tv = Passes(bind_tv(self.config, listed.simulation.world.agents))
        self._pipeline = Pipeline(context.gl, listed, self.config, outputs)
        return self._pipeline

    def _release_pipeline(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline:
            pipeline.release()
