"""What shaders are told about each frame: its camera, its doors, and the panels in view."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined, kernel
from mazelab.jit.memory import fetch_add
from mazelab.level.layout import DOOR_COUNT
from mazelab.render.atlas import atlas_for
from mazelab.render.camera import CAMERA, aim, uniforms_for
from mazelab.render.config import RenderConfig
from mazelab.render.panels import PANEL, list_panels, panel_limit
from mazelab.render.passes import Passes, bind_pass, outputs_of
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import Record

BANDS = 8  # of columns, so that a pixel tries only the panels that are near it
TILE_PIXELS = 256  # in reading order; a work group draws one tile
IS_PITCHED, HAS_PANELS = 1, 2  # the bits of a tile's kind; each kind has a shader of its own
KINDS = 4


class Arrays(NamedTuple):
    rows: np.ndarray  # each env's frame
    # These have a row for each frame.
    cameras: np.ndarray
    kinds: np.ndarray  # by tile
    band_starts: np.ndarray  # into `band_panels`, for each band, and then the last one's end
    # In these, each frame's entries lie together.
    openings: np.ndarray
    panels: np.ndarray
    band_panels: np.ndarray  # indices into `panels`; there is room for BANDS of them a panel
    panel_count: np.ndarray  # one number, which passes the room if there was too little


class DrawList:
    """It is filled by a pass, so the thread that has just stepped an env can list its frame."""

    def __init__(self, simulation: Simulation, config: RenderConfig) -> None:
        self.simulation, look = simulation, config.load_look()
        self.atlas = atlas_for(config, look)
        self.uniforms = uniforms_for(config, look, self.atlas)
        self._billboards = self.atlas.add_sprites(simulation.sprites, None)
        count, tiles = (
            len(simulation.outcomes),
            math.ceil(config.width * config.height / TILE_PIXELS),
        )
        self.arrays = Arrays(
            rows=np.zeros(count, np.int64),
            cameras=np.zeros(count, CAMERA),
            kinds=np.zeros((count, tiles), np.uint8),
            band_starts=np.zeros((count, BANDS + 1), np.int32),
            openings=np.zeros(0, np.int32),
            panels=np.zeros(0, PANEL),
            band_panels=np.zeros(0, np.int32),
            panel_count=np.zeros(1, np.int64),
        )
        self.door_count = 0
        self._doors, self._loads = np.zeros(count, np.int64), np.full(count, -1)
        self._passes: dict[int, Passes] = {}  # by thread
        self._bound_to = simulation.world, len(simulation.sprites)

    def begin(self, envs: np.ndarray) -> None:
        """Start a list of these envs' frames. A pass must then run once for each."""
        simulation, (world, sprite_count) = self.simulation, self._bound_to
        if world is not simulation.world or sprite_count != len(simulation.sprites):
            self._billboards = self.atlas.add_sprites(simulation.sprites, self._billboards)
            self._passes, self._bound_to = {}, (simulation.world, len(simulation.sprites))
        changed = np.flatnonzero(self._loads != simulation.level_loads)
        self._doors[changed] = simulation.world.levels[changed, DOOR_COUNT]
        self._loads[changed] = simulation.level_loads[changed]
        doors = self._doors[envs]
        self.door_count = int(doors.sum())
        if self.door_count > len(self.arrays.openings):
            self._replace(openings=np.zeros(2 * self.door_count, np.int32))
        self.arrays.cameras["doors_at"][: len(envs)] = doors.cumsum() - doors
        self.arrays.rows[envs], self.arrays.panel_count[0] = np.arange(len(envs)), 0

    def passes(self, thread: int) -> Passes:
        if thread not in self._passes:
            world = self.simulation.world
            scratch = (
                np.zeros(panel_limit(world), PANEL),
                np.zeros(2 * panel_limit(world), np.int64),
            )
            fixed = self.arrays, world, self.uniforms, self._billboards, *scratch
            self._passes[thread] = Passes([bind_pass(_list_frame, *fixed)])
        return self._passes[thread]

    def fill(self, envs: np.ndarray) -> None:
        self.begin(envs)
        self.passes(0).run(envs, outputs_of({}))

    def complete(self, envs: np.ndarray) -> None:
        """List the frames again if their panels did not fit."""
        if (room := 2 * int(self.arrays.panel_count[0])) > 2 * len(self.arrays.panels):
            self._replace(
                panels=np.zeros(room, PANEL), band_panels=np.zeros(room * BANDS, np.int32)
            )
            self.fill(envs)

    def _replace(self, **arrays: np.ndarray) -> None:
        self.arrays, self._passes = self.arrays._replace(**arrays), {}


@bindable
def _list_frame(
    packed: Packed, env: int, rgb: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> int:
    out, world, uniforms, billboards, panels, order = unpack(packed)
    agent, row = world.agents[env], out.rows[env]
    camera = out.cameras[row]
    aim(world, env, uniforms[0], camera)
    camera["border"], camera["is_firing"] = agent["border"], agent["is_firing"]
    source, target = world.openings[env], out.openings[camera["doors_at"] :]
    for number in range(world.levels[env, DOOR_COUNT]):
        target[number] = source[number]

    # The shader for panels draws the flash too.
    out.kinds[row] = IS_PITCHED * (agent["pitch"] != 0) | HAS_PANELS * (agent["is_firing"] != 0)
    out.band_starts[row] = 0
    count = list_panels(world, env, uniforms[0], camera, billboards, panels, order)
    first = fetch_add(out.panel_count, 0, count) if count else 0
    if count and first + count <= len(out.panels):
        _add_panels(out, row, first, uniforms[0], panels, order[:count])
    return 0


@inlined
def _add_panels(
    out: Arrays, row: int, first: int, uniforms: Record, panels: np.ndarray, order: np.ndarray
) -> None:
    width, kinds, entry = uniforms["frame_width"], out.kinds[row], first * BANDS
    for index in range(len(order)):
        out.panels[first + index] = panel = panels[index]
        top, bottom = panel["first_row"] * width, panel["end_row"] * width - 1
        for tile in range(top // TILE_PIXELS, bottom // TILE_PIXELS + 1):
            kinds[tile] |= HAS_PANELS
    out.band_starts[row, 0] = entry
    for band in range(BANDS):
        for index in order:
            left, right = panels[index]["first_column"], panels[index]["end_column"] - 1
            if left * BANDS < (band + 1) * width and band * width <= right * BANDS:
                out.band_panels[entry] = first + index
                entry += 1
        out.band_starts[row, band + 1] = entry


@kernel
def queue_tiles(kinds: np.ndarray, queue: np.ndarray, tally: np.ndarray) -> None:
    """List the tiles' numbers kind by kind, and count each kind."""
    at, present = np.uint64(0), np.uint8(0)
    for tile in range(len(kinds)):
        present |= kinds[tile]
    for kind in range(KINDS):
        start = at
        for tile in range(0 if kind & ~present else len(kinds)):
            queue[at] = tile  # A tile of another kind is written over, so `queue` has one to spare.
            at += np.uint64(kinds[tile] == kind)
        tally[kind] = at - start
