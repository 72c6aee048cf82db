"""ViZDoom as a yardstick: my_way_home at its smallest frame, with no HUD and a frame skip of 4."""

import contextlib
import os
import random
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from mazelab.bench.measure import calls_per_second


@contextlib.contextmanager
def _game() -> Iterator[Any]:
    import vizdoom

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # It writes files.
        game = vizdoom.DoomGame()
        game.load_config(os.path.join(vizdoom.scenarios_path, "my_way_home.cfg"))
        game.set_window_visible(False)
        game.set_render_hud(False)
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.init()
        with contextlib.closing(game):
            yield game


def steps_per_second(seconds: float) -> float:
    with _game() as game:
        buttons = range(game.get_available_buttons_size())
        actions = [[int(button == pressed) for button in buttons] for pressed in buttons]

        def step() -> object:
            game.make_action(random.choice(actions), 4)
            if game.is_episode_finished():
                game.new_episode()
            return game.get_state().screen_buffer

        return calls_per_second(step, seconds)


def reset_seconds(count: int) -> float:
    with _game() as game:
        started = time.perf_counter()
        for _ in range(count):
            game.new_episode()
            game.get_state()
        return (time.perf_counter() - started) / count
