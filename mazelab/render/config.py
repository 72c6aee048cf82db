"""Everything besides the state that decides a frame's pixels."""

import math
from typing import NamedTuple

from mazelab.render.looks.base import Look
from mazelab.render.looks.choice import MEMORY_MAZE, load_look
from mazelab.scene import Scene

SKIES = ("fixed", "turned", "plain")
NOISY_TVS = ("image", "image_action", "noise", "noise_action")


class RenderConfig(NamedTuple):
    width: int
    height: int
    scene: Scene = Scene()
    look: str = "default"  # a built-in look's name, or the path of a folder
    sky: str = "fixed"
    split: str = "train"  # which textures the random look draws from
    noisy_tv: str | None = None

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        """fx, fy, cx and cy in pixels, where the centre of pixel i is at i + 0.5."""
        cx, cy = self.width / 2, self.height / 2
        fx, fy = cx / self.scene.tan_half_width, cy / self.scene.tan_half_height
        return fx, fy, cx, cy + fy * math.tan(math.radians(self.scene.tilt) - self.pitch)

    @property
    def is_traced(self) -> bool:
        """Whether this is Memory Maze's picture, which `render.cpu.traced` draws."""
        return MEMORY_MAZE in (self.look, self.scene.scenery)

    @property
    def pitch(self) -> float:
        """The camera's own, in radians up. Other looks shift the horizon by the scene's tilt."""
        return math.radians(self.scene.tilt) if self.is_traced else 0.0

    @property
    def top_slope(self) -> float:
        """How steeply a level frame's top edge looks up."""
        return self.scene.tan_half_height + math.tan(math.radians(self.scene.tilt))

    def load_look(self) -> Look:
        return load_look(self.look, self.scene.scenery, self.split)
