"""A window that shows frames, for `render_mode="human"` and `mazelab play`."""

import os
from types import ModuleType

import numpy as np

from mazelab.errors import MazeLabError


def load_pygame() -> ModuleType:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        raise MazeLabError(
            "A window needs pygame-ce. Install it with: pip install pygame-ce"
        ) from None
    return pygame


class Window:
    def __init__(self, width: int, height: int, frames_per_second: float) -> None:
        self._pygame = pygame = load_pygame()
        no_display = "There is no display to open a window on. `mazelab record` needs none."
        try:
            pygame.display.init()
        except pygame.error as error:
            raise MazeLabError(f"{no_display} ({error})") from None
        if pygame.display.get_driver() == "offscreen" and "SDL_VIDEODRIVER" not in os.environ:
            pygame.display.quit()
            raise MazeLabError(no_display)
        self._screen = pygame.display.set_mode((width, height))
        self._clock, self._rate = pygame.time.Clock(), frames_per_second

    def show(self, frame: np.ndarray, caption: str = "MazeLab") -> None:
        pygame = self._pygame
        self._screen.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
        pygame.display.set_caption(caption)
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._rate)

    def close(self) -> None:
        self._pygame.display.quit()
