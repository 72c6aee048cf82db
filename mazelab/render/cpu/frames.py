"""The kernels that step `envs[k]` and draw it into row k of a batch, on whichever threads turn up.

Each is compiled when first needed, so a task that never looks up or down does not wait for that.
"""

from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, kernel
from mazelab.level.layout import HEADER, cell_at, cell_count
from mazelab.render.cpu import columns, pitched
from mazelab.render.cpu.lanes import LANES, fetch_add, prefetch
from mazelab.render.cpu.view import Fan, Scratch, View
from mazelab.sim.state import World
from mazelab.sim.step import Steps, step_if_due

# Each thread has a run of the frames, the same at every step so that its cache knows them.
# When that is done it helps with the others'.
_TAKEN, _DRAWN, PITCHED_SEEN = range(3)  # The last two count for all, in the last row.
_STEPPED_LEVEL, _STEPPED_PITCHED, _CLAIMED = 1, 2, 4
_SPINS = 20_000  # about as long as a thread takes to fall asleep and wake again


class Progress(NamedTuple):
    counters: np.ndarray  # a row for each thread, on cache lines of its own, and one more
    stages: np.ndarray  # for each frame


def progress_for(frames: int, threads: int) -> tuple[np.ndarray, Progress]:
    """Also returns all its memory, to be zeroed before each drawing."""
    memory = np.zeros(16 * (threads + 1) + frames, np.int64)
    return memory, Progress(
        memory[: 16 * (threads + 1)].reshape(-1, 16), memory[16 * (threads + 1) :]
    )


@kernel
def step_and_draw(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    progress: Progress,
    thread: int,
    steps: Steps,
    lingers: bool,
    rgb: np.ndarray,
) -> bool:
    """Draw the colour of level frames. One that `lingers` returns whether that finished them all.

    Frames that have no rows are not wanted.
    """
    counters, total, threads = progress.counters, len(envs), len(progress.counters) - 1
    drawn = 0
    for turn in range(threads):
        run = (thread + turn) % threads
        first, end = run * total // threads, (run + 1) * total // threads
        while True:
            k = first + fetch_add(counters[run], _TAKEN, 1)
            if k >= end:
                break
            step_if_due(world, envs[k], steps, scratch.simulation)
            if world.agents[envs[k]]["pitch"]:
                counters[-1, PITCHED_SEEN] = 1
                fetch_add(progress.stages, k, _STEPPED_PITCHED)
                continue
            fetch_add(progress.stages, k, _STEPPED_LEVEL)
            if rgb.size:
                _prefetch_state(world, envs[min(k + 1, total - 1)])
                columns.draw_colour(world, envs[k], view, scratch, rgb[k])
                drawn += 1
    fetch_add(counters[-1], _DRAWN, drawn)
    for _ in range(_SPINS if lingers and not counters[-1, PITCHED_SEEN] else 0):
        if fetch_add(counters[-1], _DRAWN, 0) == total:
            return True
    return False


@kernel
def draw_geometry(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    progress: Progress,
    thread: int,
    depth: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Draw the depth and segmentation of level frames."""
    for turn in range(len(envs)):
        k = _claim(progress, thread, turn, _STEPPED_LEVEL)
        if k >= 0:
            columns.draw_geometry(world, envs[k], view, scratch, depth[k], labels[k])


@kernel
def draw_pitched(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    progress: Progress,
    thread: int,
    fan: Fan,
    rgb: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Draw all that the other kernels left. Frames that have no rows are not wanted."""
    for turn in range(len(envs)):
        k = _claim(progress, thread, turn, _STEPPED_PITCHED)
        if k >= 0:
            pitched.draw(world, envs[k], view, scratch, fan, rgb[k], depth[k], labels[k])


@inlined
def _claim(progress: Progress, thread: int, turn: int, stage: int) -> int:
    """A thread's next frame, or −1 if it is not at this stage or another thread has it.

    One that is still being stepped is safely passed over: the thread that steps it comes here next.
    """
    stages = progress.stages
    k = (thread * len(stages) // (len(progress.counters) - 1) + turn) % len(stages)
    return k if stages[k] == stage and fetch_add(stages, k, _CLAIMED) == stage else -1


@inlined
def _prefetch_state(world: World, env: int) -> None:
    """Ask for the cells and pictures around an agent, and its doors and entities, a frame ahead."""
    agent, level = world.agents[env], world.levels[env]
    cells = cell_count(level)
    here = HEADER + cell_at(level, agent["x"], agent["y"])
    for line in range(-4, 5):
        prefetch(level, here + line * LANES)
        prefetch(level, here + line * LANES + cells)
        prefetch(level, HEADER + 2 * cells + (line + 4) * LANES)
    prefetch(world.openings[env], 0)
    prefetch(world.openings[env], LANES)
    prefetch(world.entities[env], 0)
