"""The default look of the scenery "blocks", in Memory Maze's colours and light."""

from dataclasses import dataclass

import numpy as np

from mazelab.render.looks.base import Light, Look
from mazelab.render.looks.paint import panorama, rgb
from mazelab.render.looks.patterns import grooves, matched, spots

WALLS = (  # themes 1 to 8: each one's mean colour, and its spread of brightness
    ((32, 116, 177), 18),
    ((169, 65, 103), 14),
    ((85, 120, 75), 9),
    ((166, 197, 156), 12),
    ((68, 80, 176), 15),
    ((143, 32, 26), 10),
    ((213, 123, 104), 11),
    ((196, 169, 38), 17),
)
CORRIDOR_FLOOR, ROOM_FLOOR = (54, 89, 109), (111, 148, 170)


@dataclass(frozen=True)
class BlocksLook(Look):
    @property
    def light(self) -> Light:
        return Light((78.0, 78.0, 78.0, 78.0), headlight=156.0, floor=92.0, fade=0.0)

    def wall(self, number: int, size: int) -> np.ndarray:
        return matched(grooves(16, 15), 1100, size, *WALLS[(number - 1) % len(WALLS)])

    def floor(self, number: int, size: int) -> np.ndarray:
        return matched(spots(8, 10), 1101, size, ROOM_FLOOR if number else CORRIDOR_FLOOR, 7)

    def sky(self, number: int, width: int, slopes: np.ndarray, row_slope: float) -> np.ndarray:
        _, slope = panorama(width, slopes)
        column = rgb(102, 153, 204) * (0.5 + 0.46 * np.sin(np.arctan(slope)))
        return np.repeat(column[:, None], width, axis=1)
