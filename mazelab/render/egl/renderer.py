"""The EGL renderer: compute shaders that write frames as the caller's arrays hold them."""

import contextlib
import time
import weakref

import numpy as np

from mazelab.errors import RendererError
from mazelab.render.config import RenderConfig
from mazelab.render.egl.context import Context, context_on, refuse_fork
from mazelab.render.egl.pipeline import WORDS_PER_QUAD, Pipeline
from mazelab.render.overlays import bind_tv
from mazelab.render.passes import Passes, outputs_of
from mazelab.render.renderer import Frames, Renderer
from mazelab.sim.simulation import Simulation


class EglRenderer(Renderer):
    """The context is opened by the first drawing, so an env that never draws can be forked."""

    def __init__(self, config: RenderConfig, device: int) -> None:
        refuse_fork()
        self.config, self._look, self._device = config, config.load_look(), device
        self._context: Context | None = None
        self._pipeline: Pipeline | None = None
        # Set this to a dict to sum each phase's seconds, at the cost of waiting for each.
        self.seconds: dict[str, float] | None = None

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        if self._context is None:
            context = context_on(self._device)
            self._release = weakref.finalize(self, context.release)
            self._context = context
        context, envs = self._context, np.asarray(envs, np.int64)
        context.start(lambda: self._draw(context, simulation, envs, frames))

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

    def _draw(
        self, context: Context, simulation: Simulation, envs: np.ndarray, frames: Frames
    ) -> None:
        pipeline = self._pipeline_for(context, simulation, frames)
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

    def _pipeline_for(self, context: Context, simulation: Simulation, frames: Frames) -> Pipeline:
        pipeline, outputs = self._pipeline, WORDS_PER_QUAD.keys() & frames.keys()
        if pipeline and pipeline.simulation is simulation and outputs <= pipeline.outputs:
            return pipeline
        outputs |= pipeline.outputs if pipeline else set()
        self._release_pipeline()
        self._tv = Passes(bind_tv(self.config, simulation.world.agents))
        self._pipeline = Pipeline(context.gl, simulation, self.config, self._look, outputs)
        return self._pipeline

    def _release_pipeline(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline:
            pipeline.release()
