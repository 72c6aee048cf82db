"""What a renderer is, and what its frames hold."""

import abc

import numpy as np

from mazelab.scene import SHAPES
from mazelab.sim.simulation import Simulation

Frames = dict[str, np.ndarray]  # C-contiguous arrays by observation name, one row per env drawn

SKY_DEPTH = 1000.0  # in cells

# A class keeps its number for good, so those of shapes yet to come follow the ceiling's.
_BEFORE_CEILING = SHAPES.index("cross sign") + 1
SEGMENTATION_CLASSES = (
    *("sky", "floor", "wall", "picture", "door", "locked door", "fence"),
    *(*SHAPES[:_BEFORE_CEILING], "ceiling", *SHAPES[_BEFORE_CEILING:]),
)
CLASS_SKY, CLASS_FLOOR, CLASS_WALL, CLASS_PICTURE = range(4)
CLASS_DOOR, CLASS_LOCKED_DOOR, CLASS_FENCE = range(4, 7)
CLASS_CEILING = SEGMENTATION_CLASSES.index("ceiling")


class Renderer(abc.ABC):
    """Drawing has two halves, so that the caller can do other work while a GPU draws."""

    def draw(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        """Draw `envs[k]` into row k of "rgb", "depth" and "segmentation", where they are given.

        The colour frame has the overlays on it.
        """
        self.start(simulation, envs, frames)
        self.finish()

    @abc.abstractmethod
    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        """Begin to `draw`. The state must stay as it is until `finish` returns."""

    def finish(self) -> None:  # noqa: B027
        """Return once the frames are complete."""

    def cancel(self) -> None:  # noqa: B027
        """Return once nothing reads the state or writes frames. Safe to call at any time."""

    def close(self) -> None:  # noqa: B027
        """Free what the renderer holds on a device."""
