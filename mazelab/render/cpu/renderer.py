"""The CPU renderer."""

import functools

import numpy as np

from mazelab.bound import Bound, Packed, call, unpack
from mazelab.errors import UsageError
from mazelab.jit import bindable, inlined
from mazelab.render import overlays
from mazelab.render.atlas import Atlas, atlas_for
from mazelab.render.config import RenderConfig
from mazelab.render.cpu import columns, pitched
from mazelab.render.cpu.lanes import LANES
from mazelab.render.cpu.traced import binding as traced
from mazelab.render.cpu.view import band_for, scratch_for, view_for
from mazelab.render.panels import panel_limit
from mazelab.render.passes import Passes, bind_pass, outputs_of
from mazelab.render.renderer import Frames, Renderer
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import World


class CpuRenderer(Renderer):
    """It compiles a pass only once a frame needs it, so most tasks wait for the colour's alone."""

    def __init__(self, config: RenderConfig) -> None:
        self.config, self._look = config, config.load_look()
        self._needs: set[str] = set()  # "rgb", "depth", "segmentation" and "pitch", once seen
        self._passes: dict[int, Passes] = {}  # by thread
        self._bound_to: tuple[World | None, int, int] = None, 0, 0
        self._billboards: np.ndarray | None = None

    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        self._needs |= frames.keys() & {"rgb", "depth", "segmentation"}
        envs, outputs = np.ascontiguousarray(envs, np.int64), outputs_of(frames)
        if not self.passes(simulation, 0).run(envs, outputs):
            self._needs.add("pitch")
            if not self.passes(simulation, 0).run(envs, outputs):
                raise UsageError(
                    'The look "memory-maze" draws only walls of whole cells, domes and balls. '
                    "It cannot show this level's doors, ceiling, objects or changing themes."
                )

    def passes(self, simulation: Simulation, thread: int) -> Passes:
        """For one thread to run, until the world is widened or gains a sprite.

        They draw only the kinds of frame that `draw` has met so far.
        """
        world, sizes = simulation.world, (len(simulation.sprites), len(self._needs))
        if world is not self._bound_to[0] or sizes != self._bound_to[1:]:
            self._passes = {}
            self._bound_to = world, *sizes
        if thread not in self._passes:
            passes = self._bind_scene(simulation) if self._needs else []
            if passes and self.config.width < LANES:
                passes = [_bind_narrow(self.config, passes)]
            if "rgb" in self._needs:
                passes += overlays.bind_overlays(self.config, world.agents)
            if "rgb" in self._needs and self.config.scene.minimap:
                passes.append(traced.bind_minimap(world))
            self._passes[thread] = Passes(passes)
        return self._passes[thread]

    @functools.cached_property
    def _atlas(self) -> Atlas:
        return atlas_for(self.config, self._look)

    def _bind_scene(self, simulation: Simulation) -> list[Bound]:
        """The passes that draw the maze, on frames that are at least LANES wide."""
        if self.config.is_traced:
            return traced.bind_scene(self.config, simulation, self._needs)
        config, atlas = self.config, self._atlas
        self._billboards = billboards = atlas.add_sprites(simulation.sprites, self._billboards)
        view = view_for(config, self._look, atlas, billboards)
        fixed = simulation.world, view, scratch_for(config, panel_limit(simulation.world))
        passes = []
        if "rgb" in self._needs:
            passes.append(bind_pass(columns.draw_colour, *fixed))
        if self._needs & {"depth", "segmentation"}:
            passes.append(bind_pass(columns.draw_geometry, *fixed))
        if "pitch" in self._needs:
            passes.append(bind_pass(pitched.draw, *fixed, band_for(config, view)))
        return passes


def _bind_narrow(config: RenderConfig, passes: list[Bound]) -> Bound:
    shape, inner = (config.height, LANES), Passes(passes)
    wide = np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    bound = bind_pass(_draw_narrow, inner.handles, *wide)
    bound.keeps.append(inner)
    return bound


@bindable
def _draw_narrow(
    packed: Packed, env: int, rgb: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> int:
    """Draw a frame that is narrower than a strip into wider arrays, and keep their left part."""
    handles, wide_rgb, wide_depth, wide_labels = unpack(packed)
    drawn = 0
    for handle in handles:
        drawn |= call(
            handle, env, wide_rgb[: len(rgb)], wide_depth[: len(depth)], wide_labels[: len(labels)]
        )
    for row in range(len(rgb)):
        _crop(wide_rgb[row], rgb[row])
    _crop(wide_depth, depth)
    _crop(wide_labels, labels)
    return drawn


@inlined
def _crop(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(target.shape[0]):
        for column in range(target.shape[1]):
            target[row, column] = source[row, column]
