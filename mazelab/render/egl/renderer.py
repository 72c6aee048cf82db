"""The EGL renderer. Levels stay on the device; each step uploads cameras, doors and objects."""

import contextlib
import math
import weakref
from typing import Any

import numpy as np

from mazelab.errors import RendererError
from mazelab.jit import kernel
from mazelab.render.atlas import atlas_for
from mazelab.render.base import Frames, Renderer
from mazelab.render.egl.context import Context, context_on, refuse_fork
from mazelab.render.egl.pipeline import ROW, Pipeline
from mazelab.render.eye import eye_of, sky_turn
from mazelab.render.optics import Optics
from mazelab.render.panels import DISTANCE, PANEL_FIELDS, list_panels, panel_limit
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import World

_PACKED = ("rgb", "depth", "segmentation")


class EglRenderer(Renderer):
    """The context is opened by the first drawing, so an env that never draws can be forked."""

    def __init__(self, optics: Optics, device: int) -> None:
        refuse_fork()
        width, height = optics.width, optics.height
        self._width, self._height, self._device = width, height, device
        self._sky_width = atlas_for(width, height).sky_width
        self._context: Context | None = None
        self._pipeline: Pipeline | None = None
        self._fitted: tuple[Any, ...] = ()
        self._has_geometry = False
        self._reads: list[tuple[int, np.ndarray]] = []

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        if self._context is None:
            self._context = context_on(self._device)
            self._release = weakref.finalize(self, self._context.release)
        sizes = [math.ceil(frames[name].nbytes / 4) if name in frames else 0 for name in _PACKED]
        starts = 0, sizes[0], sizes[0] + sizes[1]
        self._reads = [
            (at, frames[n]) for at, n in zip(starts, _PACKED, strict=True) if n in frames
        ]
        self._has_geometry |= any(sizes[1:])

        world = simulation.world
        pipeline = self._pipeline_for(self._context, simulation)
        with self._context.current():
            _upload_new_levels(pipeline, simulation)
            count = _describe(world, envs, self._sky_width, self._cameras, self._panels)
            pipeline.upload("cameras", self._cameras[: len(envs)])
            pipeline.upload("panels", self._panels[:count])
            pipeline.upload("openings", world.openings.astype(np.int8))
            pipeline.draw(len(envs), count, starts[1:], sum(sizes))

    def finish(self) -> None:
        assert self._context and self._pipeline
        reads, self._reads = self._reads, []
        with self._context.current():
            for first_word, out in reads:
                self._pipeline.read(first_word, out)

    def abandon(self) -> None:
        self._reads = []

    def close(self) -> None:
        if self._context:
            self._release.detach()
            with contextlib.suppress(RendererError):  # In a fork, it is the parent's to free.
                if self._pipeline:
                    self._context.free(self._pipeline)
                self._context.put_aside()
        self._context = self._pipeline = None

    def _pipeline_for(self, context: Context, simulation: Simulation) -> Pipeline:
        world = simulation.world
        needs = world.levels.shape, world.openings.shape, world.things.shape, self._has_geometry
        if self._pipeline is None or needs != self._fitted:
            if self._pipeline:
                context.free(self._pipeline)
                self._pipeline = None
            with context.current() as gl:
                self._pipeline = Pipeline(gl, world, self._width, self._height, self._has_geometry)
            self._fitted, count = needs, len(world.agents)
            self._cameras = np.zeros((count, 8), np.float32)
            self._panels = np.zeros((count * panel_limit(world), PANEL_FIELDS), np.float32)
            simulation.has_new_level[:] = True
        return self._pipeline


def _upload_new_levels(pipeline: Pipeline, simulation: Simulation) -> None:
    """One write for each run of neighbouring envs whose levels have changed."""
    if not simulation.has_new_level.any():
        return
    levels = simulation.world.levels
    edges = np.flatnonzero(np.diff(simulation.has_new_level, prepend=False, append=False))
    for start, stop in (edges.reshape(-1, 2) * levels.shape[1]).tolist():
        first, last = start // ROW, (stop - 1) // ROW
        pipeline.upload("levels", levels.ravel()[first * ROW : (last + 1) * ROW], first)
    simulation.has_new_level[:] = False


@kernel
def _describe(
    world: World, envs: np.ndarray, sky_width: int, cameras: np.ndarray, panels: np.ndarray
) -> int:
    """Fill in each frame's camera and panels, and return the number of panels."""
    total = 0
    for k, env in enumerate(envs):
        cameras[k, 0], cameras[k, 1], cameras[k, 2], cameras[k, 3] = eye_of(world.agents[env])
        cameras[k, 4], cameras[k, 5] = env, sky_turn(world.agents[env]) * sky_width
        count = list_panels(world, env, panels[total:])
        for panel in panels[total : total + count]:
            panel[DISTANCE] = k  # They are sorted now; the shader needs their frame instead.
        total += count
    return total
