"""The kernels that draw `envs[k]` into row k of a batch, on whichever threads turn up.

Each is compiled when first needed, so a task that never looks up or down does not wait for that.
"""

import numpy as np

from mazelab.jit import inlined, kernel
from mazelab.level.layout import HEADER, cell_at, cell_count
from mazelab.render.cpu import columns, pitched
from mazelab.render.cpu.lanes import LANES, fetch_add, prefetch
from mazelab.render.cpu.view import Fan, Scratch, View
from mazelab.sim.state import World

# Threads share the frames out through an array of counters.
_COLOUR_TAKEN, _COLOUR_DRAWN, _GEOMETRY_TAKEN, _PITCHED_TAKEN, PITCHED_SEEN = range(5)
COUNTERS = 5
_SPINS = 20_000  # about as long as a thread takes to fall asleep and wake again


@kernel
def draw_colour(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    counters: np.ndarray,
    lingers: bool,
    rgb: np.ndarray,
) -> bool:
    """Draw level frames. One that `lingers` returns whether every frame is finished."""
    total, last = len(envs), 0
    while last < total:
        share = max((total - last) // 16, 1)  # Ever smaller, so that threads end together.
        first = fetch_add(counters, _COLOUR_TAKEN, share)
        last, drawn = min(first + share, total), 0
        for k in range(first, last):
            if _is_level(world, envs[k], counters):
                _prefetch_state(world, envs[min(k + 1, total - 1)])
                columns.draw_colour(world, envs[k], view, scratch, rgb[k])
                drawn += 1
        fetch_add(counters, _COLOUR_DRAWN, drawn)
    for _ in range(_SPINS if lingers and not counters[PITCHED_SEEN] else 0):
        if fetch_add(counters, _COLOUR_DRAWN, 0) == total:
            return True
    return False


@kernel
def draw_geometry(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    counters: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Draw the depth and segmentation of level frames."""
    k = fetch_add(counters, _GEOMETRY_TAKEN, 1)
    while k < len(envs):
        if _is_level(world, envs[k], counters):
            columns.draw_geometry(world, envs[k], view, scratch, depth[k], labels[k])
        k = fetch_add(counters, _GEOMETRY_TAKEN, 1)


@kernel
def draw_pitched(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    counters: np.ndarray,
    fan: Fan,
    rgb: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Draw all that the other kernels left. Frames that have no rows are not wanted."""
    k = fetch_add(counters, _PITCHED_TAKEN, 1)
    while k < len(envs):
        if world.agents[envs[k]]["pitch"]:
            pitched.draw(world, envs[k], view, scratch, fan, rgb[k], depth[k], labels[k])
        k = fetch_add(counters, _PITCHED_TAKEN, 1)


@inlined
def _prefetch_state(world: World, env: int) -> None:
    """Ask for the cells and pictures around an agent, and its doors and things, a frame ahead."""
    agent, level = world.agents[env], world.levels[env]
    cells = cell_count(level)
    here = HEADER + cell_at(level, agent["x"], agent["y"])
    for line in range(-4, 5):
        prefetch(level, here + line * LANES)
        prefetch(level, here + line * LANES + cells)
        prefetch(level, HEADER + 2 * cells + (line + 4) * LANES)
    prefetch(world.openings[env], 0)
    prefetch(world.openings[env], LANES)
    prefetch(world.things[env], 0)


@inlined
def _is_level(world: World, env: int, counters: np.ndarray) -> bool:
    if world.agents[env]["pitch"]:
        counters[PITCHED_SEEN] = 1
        return False
    return True
