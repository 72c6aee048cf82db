"""The EGL renderer: compute shaders that write frames as the caller's arrays hold them."""

import contextlib
import time
import weakref

import numpy as np

from mazelab.errors import RendererError
from mazelab.render.atlas import atlas_for
from mazelab.render.base import Frames, Renderer
from mazelab.render.egl.context import Context, context_on, refuse_fork
from mazelab.render.egl.pipeline import WORDS_PER_QUAD, Pipeline
from mazelab.render.optics import Optics
from mazelab.render.uniforms import uniforms_for
from mazelab.sim.simulation import Simulation


class EglRenderer(Renderer):
    """The context is opened by the first drawing, so an env that never draws can be forked."""

    def __init__(self, optics: Optics, device: int) -> None:
        refuse_fork()
        self._optics, self._look, self._device = optics, optics.load_look(), device
        self._context: Context | None = None
        self._pipeline: Pipeline | None = None
        self._fitted: tuple[object, ...] = ()
        self._outputs: set[str] = set()  # all that were ever asked for
        # Set this to a dict to sum each phase's seconds, at the cost of waiting for each.
        self.seconds: dict[str, float] | None = None

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        if self._context is None:
            context = context_on(self._device)
            self._release = weakref.finalize(self, context.release)
            self._context = context
        context = self._context
        context.start(lambda: self._draw(context, simulation, envs, frames))

    def finish(self) -> None:
        assert self._context, "finish() follows start()"
        self._context.wait()

    def abandon(self) -> None:
        if self._context:
            self._context.abandon()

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
            "simulation": simulation.catch_up,
            "upload": lambda: pipeline.upload(simulation, envs),
            "drawing": lambda: pipeline.draw(frames),
            "read-back": lambda: pipeline.read(frames),
        }
        for name, phase in phases.items():
            started = time.perf_counter()
            phase()
            if self.seconds is not None:
                context.gl.finish()
                self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - started

    def _pipeline_for(self, context: Context, simulation: Simulation, frames: Frames) -> Pipeline:
        world, sprites = simulation.world, simulation.sprites
        self._outputs |= WORDS_PER_QUAD.keys() & frames.keys()
        shapes = world.levels.shape, world.openings.shape, world.entities.shape
        needs = shapes, len(sprites), len(self._outputs)
        if self._pipeline is None or needs != self._fitted:
            self._release_pipeline()
            atlas = atlas_for(self._optics, self._look, tuple(sprites))
            uniforms = uniforms_for(self._optics, self._look, atlas)
            self._pipeline = Pipeline(context.gl, world, atlas, uniforms, self._outputs)
            self._fitted = needs
        return self._pipeline

    def _release_pipeline(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline:
            pipeline.release()
