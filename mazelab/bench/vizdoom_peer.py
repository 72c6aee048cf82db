"""ViZDoom as a yardstick: my_way_home at its smallest frame, with no HUD and a frame skip of 4."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def new_game() -> Iterator[Any]:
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


def reset_seconds(count: int) -> float:
    with new_game() as game:
        started = time.perf_counter()
        for _ in range(count):
            game.new_episode()
            game.get_state()
        return (time.perf_counter() - started) / count
