"""What the policy reads of the map: rings of points around the agent, turned to its heading."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.bonuses.memory.recall import way_from
from mazelab_agents.bonuses.memory.state import FAR, Place, cell, openness

DIRECTIONS = 12  # anticlockwise from straight ahead
_RADII = (0.8, 1.6, 2.6, 4.0)
_COS = np.cos(np.arange(DIRECTIONS) * math.tau / DIRECTIONS)
_SIN = np.sin(np.arange(DIRECTIONS) * math.tau / DIRECTIONS)

# A reading is rows of DIRECTIONS numbers. These have a row for each ring:
_RECENT, _DWELT, _UNWALKED, _NEARER, _WALKED_BEFORE = range(0, 5 * len(_RADII), len(_RADII))
# These have one. The view runs from left to right, and the last row's numbers have no side.
_REWARDED, _GOAL, _VELOCITY, _VIEW, _SINGLES = range(5 * len(_RADII), 5 * len(_RADII) + 5)
_IS_NOVEL, _DWELT_HERE, _AGE, _HAS_GOAL, _CONFIDENCE, _GOAL_NEAR, _HAS_WAY, _WAY_NEAR = range(8)
ROWS = _SINGLES + 1
IS_NOVEL = _SINGLES * DIRECTIONS + _IS_NOVEL


def mirror_order() -> np.ndarray:
    """The order that exchanging left and right gives a reading."""
    order = np.arange(ROWS * DIRECTIONS).reshape(ROWS, DIRECTIONS)
    order[:_VIEW], order[_VIEW] = order[:_VIEW, -np.arange(DIRECTIONS)], order[_VIEW, ::-1]
    return order.ravel()


@inner
def read_present(place: Place, reach: np.ndarray, out: np.ndarray) -> None:
    out[_SINGLES, _AGE] = _squashed(place["age"], 100.0)
    for k in range(DIRECTIONS):
        out[_VELOCITY, k] = 3 * (place["ahead"] * _COS[k] + place["left"] * _SIN[k])
        out[_VIEW, k] = 0.5 * reach[(2 * k + 1) * len(reach) // (2 * DIRECTIONS), 0]


@inner
def read_trail(place: Place, is_novel: bool, out: np.ndarray) -> None:
    out[_SINGLES, _IS_NOVEL] = is_novel
    here = cell(place, place["x"], place["y"])
    out[_SINGLES, _DWELT_HERE] = _squashed(place["dwell"][here], 20.0)
    cos, sin = math.cos(place["heading"]), math.sin(place["heading"])
    for k in range(DIRECTIONS):
        dx, dy = _turned(k, cos, sin)
        for ring, radius in enumerate(_RADII):
            there = cell(place, place["x"] + radius * dx, place["y"] + radius * dy)
            if place["dwell"][there]:
                since = place["age"] - place["last_visit"][there]
                out[_RECENT + ring, k] = 1 - 0.7 * _squashed(since, 60.0)
                out[_DWELT + ring, k] = _squashed(place["dwell"][there], 20.0)
                out[_REWARDED, k] = max(out[_REWARDED, k], place["rewarded"][there])
            else:
                out[_UNWALKED + ring, k] = openness(place["floor"][there], place["wall"][there])


@inner
def read_past(place: Place, out: np.ndarray) -> None:
    """Everything fades with doubt about where this life lies in the past."""
    trust = place["confidence"]
    x, y = place["x"] + place["shift_column"], place["y"] + place["shift_row"]
    cos, sin = math.cos(place["heading"]), math.sin(place["heading"])
    row, column = cell(place, x, y)
    way = way_from(place["way"], row, column)
    out[_SINGLES, _CONFIDENCE] = trust
    if way < FAR:
        out[_SINGLES, _HAS_WAY], out[_SINGLES, _WAY_NEAR] = trust, trust * (1 - _squashed(way, 8.0))
    for k in range(DIRECTIONS):
        dx, dy = _turned(k, cos, sin)
        for ring, radius in enumerate(_RADII):
            there = cell(place, x + radius * dx, y + radius * dy)
            out[_WALKED_BEFORE + ring, k] = 0.5 * trust * place["past_openness"][there]
            if max(way, place["way"][there]) < FAR:
                gain = (way - place["way"][there]) / radius
                out[_NEARER + ring, k] = trust * min(max(gain, -1.0), 1.5)
    if place["has_goal"]:
        half = len(place["way"]) / 2
        east = (place["goal_x"] - x + half) % (2 * half) - half
        north = (place["goal_y"] - y + half) % (2 * half) - half
        distance = math.hypot(east, north) + 1e-6
        out[_SINGLES, _HAS_GOAL] = 1
        out[_SINGLES, _GOAL_NEAR] = trust * (1 - _squashed(distance, 4.0))
        for k in range(DIRECTIONS):
            dx, dy = _turned(k, cos, sin)
            out[_GOAL, k] = trust * max((east * dx + north * dy) / distance, 0.0)


@inlined
def _turned(direction: int, cos: float, sin: float) -> tuple[float, float]:
    ahead, left = _COS[direction], _SIN[direction]
    return ahead * cos - left * sin, ahead * sin + left * cos


@inlined
def _squashed(value: float, half: float) -> float:
    return value / (value + half)
