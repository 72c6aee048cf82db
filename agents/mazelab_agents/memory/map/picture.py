"""A picture of what the agent believes, to set beside the true map."""

import cmath
import math

import cv2
import numpy as np

from mazelab_agents.memory.map.state import CENTRE, MapState

_WALL, _UNKNOWN, _FLOOR = np.array([(38, 44, 54), (120, 124, 130), (232, 230, 224)])
_TRAIL, _GOAL = (0, 110, 255), (230, 40, 30)
_SETTLED = 3  # frames, after which a life's axes lie along the walls


class BeliefPicture:
    """The map has no north. Each life is drawn from its true start and turned by whole quarters,
    so that a right belief lines up with the maze.
    """

    def __init__(self, layout: str, side: int, cues: np.ndarray) -> None:
        """`cues` has the colour of each target, if the task has any."""
        self._size, self._side = complex(layout.index("\n"), layout.count("\n")), side
        self._scale = side / max(self._size.real, self._size.imag)
        self._colours = (cues * 1.4).tolist() or [_GOAL]
        self._turn, self._shift = 1 + 0j, 0j
        self._trail: list[complex] = []

    def draw(self, state: MapState, true_position: np.ndarray, true_yaw: float) -> np.ndarray:
        if state["age"] <= _SETTLED:
            self._turn = 1j ** round((true_yaw - state["heading"]) / (math.pi / 2))
            shift = complex(*true_position) - CENTRE - (state["position"] - CENTRE) * self._turn
            self._shift = complex(round(shift.real), round(shift.imag))
        self._trail = [*self._trail[: state["age"] - 1], state["position"]]
        image, radius = self._ground(state), self._side // 40
        trail = np.array(list(map(self._to_pixel, self._trail)))
        cv2.polylines(image, [trail], False, _TRAIL, 1, cv2.LINE_AA)
        for colour, place, trust in self._list_targets(state):
            marked = cv2.circle(
                image.copy(), self._to_pixel(place), radius, colour, -1, cv2.LINE_AA
            )
            image = cv2.addWeighted(marked, trust, image, 1 - trust, 0)
        cv2.circle(image, trail[-1].tolist(), self._side // 72, _TRAIL, -1, cv2.LINE_AA)
        caption = "believed" + f"   goal {state['goal_trust']:.0%} sure" * bool(state["goal_trust"])
        cv2.putText(image, caption, (6, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3, 1)
        return image

    def _list_targets(self, state: MapState) -> list[tuple[list[float], complex, float]]:
        back, cells = cmath.rect(1, -math.pi / 2 * state["quarters"]), len(state["known"])
        recalled = (state["past_targets"] - CENTRE - state["shift"]) * back + CENTRE
        offsets = np.where(state["votes"] > 1, state["targets"], recalled) - state["position"]
        places = state["position"] + offsets - cells * np.round(offsets / cells)
        trusts = np.where(state["votes"] > 1, 1, state["confidence"] * (state["past_votes"] > 0))
        return list(zip(self._colours, places, trusts.tolist(), strict=True))

    def _ground(self, state: MapState) -> np.ndarray:
        offsets = (np.arange(self._side) + 0.5 - self._side / 2) / self._scale
        true = self._size / 2 + offsets - 1j * offsets[:, None]
        own = (true - CENTRE - self._shift) / self._turn + CENTRE
        cells = len(state["known"])
        value = state["known"][..., None]
        colours = _UNKNOWN + np.abs(value) * (np.where(value > 0, _FLOOR, _WALL) - _UNKNOWN)
        rows, columns = (np.floor(part).astype(int) % cells for part in (own.imag, own.real))
        return colours.astype(np.uint8)[rows, columns]

    def _to_pixel(self, point: complex) -> tuple[int, int]:
        true = (point - CENTRE) * self._turn + CENTRE + self._shift
        offset = (true - self._size / 2) * self._scale
        return int(self._side / 2 + offset.real), int(self._side / 2 - offset.imag)
