"""The other programs that benchmark.py times. Each may be installed without MazeLab."""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

MINIWORLD = (
    "import pyglet; pyglet.options['headless'] = True; import gymnasium, miniworld;"
    "env = gymnasium.make('MiniWorld-Maze-v0', obs_width=84, obs_height=84); env.reset(seed=0)"
)


def frame_copies() -> Iterator[int]:
    frames = np.ones((256, 84, 84, 3), np.uint8)
    while True:
        yield len(frames.copy())


def vizdoom() -> Iterator[int]:
    from mazelab.bench.vizdoom_peer import new_game

    with new_game() as game:
        buttons = range(game.get_available_buttons_size())
        actions = [[int(button == pressed) for button in buttons] for pressed in buttons]
        while True:
            game.make_action(random.choice(actions), 4)
            if game.is_episode_finished():
                game.new_episode()
            yield game.get_state().screen_buffer is not None


def miniworld() -> Iterator[int]:
    made: dict[str, Any] = {}
    exec(MINIWORLD, made)
    env = made["env"]
    while True:
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
        yield 1


def memory_maze() -> Iterator[int]:
    from memory_maze.tasks import memory_maze_9x9

    env = memory_maze_9x9()
    env.reset()
    try:
        while True:
            env.step(random.randrange(6))  # It resets by itself.
            yield 1
    finally:
        env.physics.free()


def starts(program: str, is_cold: bool = False) -> Iterator[int]:
    """From launching Python until the first frame is there. A cold start compiles its kernels."""
    command = [sys.executable, "-c", f"{program}; print('frame', flush=True)"]
    yield 0
    while True:
        with tempfile.TemporaryDirectory() as empty:
            variables = os.environ | ({"NUMBA_CACHE_DIR": empty} if is_cold else {})
            with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
                next(line for line in process.stdout or () if line == b"frame\n")
                yield 1
        yield 0
