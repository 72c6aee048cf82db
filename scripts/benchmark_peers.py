"""The other programs that benchmark.py times. Each may be installed without MazeLab."""

import os
import random
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_BATCH = 64
_DOOM_ENVS = 8  # Each is a process, and more of them are no quicker on one core.


def vizdoom() -> Iterator[int]:
    # The file is run by its path, since importing it would need MazeLab.
    peer = runpy.run_path(str(Path(__file__).parents[1] / "mazelab/bench/vizdoom_peer.py"))
    with peer["new_game"]() as game:
        buttons = range(game.get_available_buttons_size())
        actions = [[int(button == pressed) for button in buttons] for pressed in buttons]
        while True:
            game.make_action(random.choice(actions), 4)
            if game.is_episode_finished():
                game.new_episode()
            yield game.get_state().screen_buffer is not None


def envpool() -> Iterator[int]:
    """The same game as `vizdoom`, at the same size, and so with no resizing."""
    import envpool

    usual = envpool.make_spec("MyWayHome-v1").config.cfg_path
    Path("doom.cfg").write_text(Path(usual).read_text().replace("RES_320X240", "RES_160X120"))
    options = {"img_width": 160, "img_height": 120, "stack_num": 1, "use_combined_action": True}
    options["use_inter_area_resize"] = False
    envs = envpool.make_gymnasium(
        "MyWayHome-v1", num_envs=_DOOM_ENVS, num_threads=1, cfg_path="doom.cfg", **options
    )
    envs.reset()
    while True:
        envs.step(np.random.randint(envs.action_space.n, size=_DOOM_ENVS))
        yield _DOOM_ENVS


def jaxenstein() -> Iterator[int]:
    """Its smallest DeepMind Lab maze, compiled for a batch. It is never charged for a reset."""
    import jax
    from jaxenstein import NUM_ACTIONS, make_jaxenstein_env

    env = make_jaxenstein_env("dmlab-static-01", img_w=84, img_h=84)
    _, states = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), _BATCH))
    step = jax.jit(jax.vmap(env.step))
    while True:
        frames, states, *_ = step(states, np.random.randint(NUM_ACTIONS, size=_BATCH))
        yield len(frames.block_until_ready())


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
