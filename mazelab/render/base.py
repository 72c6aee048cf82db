"""What a renderer is."""

import abc

import numpy as np

from mazelab.sim.simulation import Simulation

Frames = dict[str, np.ndarray]  # C-contiguous arrays by observation name, one row per env drawn


class Renderer(abc.ABC):
    """Drawing has two halves, so that the caller can do other work in between."""

    @abc.abstractmethod
    def start(self, simulation: Simulation, envs: np.ndarray, frames: Frames) -> None:
        """Begin to draw `envs[k]` into row k of "rgb", "depth" and "segmentation", where given.

        An env whose step is due takes it first, on whichever thread the renderer finds best.
        """

    @abc.abstractmethod
    def finish(self) -> None:
        """Return once the frames are complete. Until then the state is the renderer's."""

    @abc.abstractmethod
    def abandon(self) -> None:
        """Return once nothing uses the state or writes frames. Safe to call at any time."""

    @abc.abstractmethod
    def close(self) -> None: ...
