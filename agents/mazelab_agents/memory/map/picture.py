"""A picture of what the agent believes, to set beside the true map."""

import cv2
import numpy as np

from mazelab_agents.memory.map.mapping import MapState

_WALL, _UNKNOWN, _FLOOR = np.array([(38, 44, 54), (120, 124, 130), (232, 230, 224)])
_TRAIL, _GOAL = (0, 110, 255), (230, 40, 30)
_PAST_WEIGHT = 0.5


class BeliefPicture:
    """Each life is drawn from its true spawn, so that a right belief lines up with the maze."""

    def __init__(self, layout: str, side: int) -> None:
        self._size, self._side = np.array([layout.index("\n"), layout.count("\n")]), side
        self._spawn = np.zeros(2, int)
        self._trail: list[tuple[float, float]] = []

    def draw(self, state: MapState, true_position: np.ndarray) -> np.ndarray:
        if state["age"] == 1:
            self._spawn, self._trail = np.floor(true_position).astype(int), []
        self._trail.append((state["x"], state["y"]))
        image = self._ground(state)
        trail = self._pixels(np.array(self._trail))
        cv2.polylines(image, [trail], False, _TRAIL, 1, cv2.LINE_AA)
        cv2.circle(image, trail[-1].tolist(), self._side // 72, _TRAIL, -1, cv2.LINE_AA)
        caption = "believed"
        if state["has_goal"]:
            goal = state["goal_x"] - state["shift_column"], state["goal_y"] - state["shift_row"]
            cells, middle = len(state["distance"]), self._size / 2 - self._spawn
            nearest = (goal - middle + cells / 2) % cells - cells / 2 + middle
            marked = image.copy()
            cv2.circle(marked, self._pixels(nearest).tolist(), self._side // 40, _GOAL, -1)
            image = cv2.addWeighted(marked, state["confidence"], image, 1 - state["confidence"], 0)
            caption += f"   goal {state['confidence']:.0%} sure"
        cv2.putText(image, caption, (6, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3, 1)
        return image

    def _ground(self, state: MapState) -> np.ndarray:
        """What this life has seen, over what the past holds as far as that is trusted."""
        offsets = (np.arange(self._side) + 0.5 - self._side / 2) * self._size.max() / self._side
        columns, rows = np.floor(self._size / 2 + offsets[:, None] * (1, -1) - self._spawn).T
        cells = len(state["distance"])
        here = rows.astype(int)[:, None] % cells, columns.astype(int) % cells
        past = np.roll(
            state["past_openness"], (-state["shift_row"], -state["shift_column"]), (0, 1)
        )
        evidence = state["floor"] - state["wall"] + 3 * _PAST_WEIGHT * state["confidence"] * past
        value = (evidence / (state["floor"] + state["wall"] + 3))[..., None]
        colours = _UNKNOWN + np.abs(value) * (np.where(value > 0, _FLOOR, _WALL) - _UNKNOWN)
        return colours.astype(np.uint8)[here]

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        centred = (points + self._spawn - self._size / 2) * (1, -1)
        return (self._side / 2 + centred * self._side / self._size.max()).astype(np.int32)
