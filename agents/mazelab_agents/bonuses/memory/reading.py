"""What the policy reads of the map: what lies along rays from the agent, up to remembered walls."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.bonuses.memory.recall import way_from
from mazelab_agents.bonuses.memory.state import FAR, Place, cell, openness

DIRECTIONS = 12  # Rays are cast from east, anticlockwise, and then turned to the heading.
_COS = np.cos(np.arange(DIRECTIONS) * math.tau / DIRECTIONS)
_SIN = np.sin(np.arange(DIRECTIONS) * math.tau / DIRECTIONS)
_RADII = np.array([0.6, 1.1, 1.7, 2.4, 3.2, 4.1])  # two for each ring
_RINGS = len(_RADII) // 2
_BEYOND = 3.0, 5.0  # radii that are read through walls

# A reading is rows of DIRECTIONS numbers. These have a row for each ring:
_UNWALKED, _STALE, _DWELT, _NEARER = range(0, 4 * _RINGS, _RINGS)
# These have one:
_OPEN, _UNSEEN, _EARLIER, _REWARDED, _WALKED_BEYOND, _GOAL = range(4 * _RINGS, 4 * _RINGS + 6)
# These are not turned. The view runs from left to right, and the last row's numbers have no side.
_VELOCITY, _VIEW, _SINGLES = range(_GOAL + 1, _GOAL + 4)
_NOVELTY, _DWELT_HERE, _AGE, _SINCE_NEW, _HAS_GOAL, _TRUST, _GOAL_NEAR, _WAY_NEAR = range(8)
ROWS = _SINGLES + 1
NOVELTY = _SINGLES * DIRECTIONS + _NOVELTY


def mirror_order() -> np.ndarray:
    """The order that exchanging left and right gives a reading."""
    order = np.arange(ROWS * DIRECTIONS).reshape(ROWS, DIRECTIONS)
    order[:_VIEW], order[_VIEW] = order[:_VIEW, -np.arange(DIRECTIONS)], order[_VIEW, ::-1]
    return order.ravel()


@inner
def read_trail(place: Place, novelty: float, trust: float, out: np.ndarray) -> None:
    """`trust` is how far the past's walls count where this life has seen none."""
    x, y, age = place["x"], place["y"], place["age"]
    here = cell(place, x, y)
    out[_SINGLES, _NOVELTY] = novelty
    out[_SINGLES, _DWELT_HERE] = _squashed(place["dwell"][here], 20.0)
    out[_SINGLES, _SINCE_NEW] = _squashed(age - place["last_discovery"], 40.0)
    for k in range(DIRECTIONS):
        clear = 0.5  # Each ring is the mean of two points.
        for point in range(len(_RADII)):
            there_x, there_y = x + _RADII[point] * _COS[k], y + _RADII[point] * _SIN[k]
            there, ring = cell(place, there_x, there_y), point // 2
            if place["dwell"][there]:
                out[_STALE + ring, k] += clear * _squashed(age - place["last_visit"][there], 60.0)
                out[_DWELT + ring, k] += clear * _squashed(place["dwell"][there], 20.0)
                is_earlier = place["first_visit"][there] < place["first_visit"][here]
                out[_EARLIER, k] += 0.5 * clear * is_earlier
                out[_REWARDED, k] += clear * place["rewarded"][there]
            else:
                seen = openness(place["floor"][there], place["wall"][there])
                past = cell(place, there_x + place["shift_column"], there_y + place["shift_row"])
                seen += (1 - abs(seen)) * trust * place["past_openness"][past]
                out[_UNWALKED + ring, k] += clear * max(seen, 0.0)
                out[_UNSEEN, k] += clear * (1 - abs(seen))
                clear *= min(max(0.4 + seen, 0.0), 1.0)
                if clear == 0:
                    break
            out[_OPEN, k] += 0.5 * clear
        for radius in _BEYOND:
            there = cell(place, x + radius * _COS[k], y + radius * _SIN[k])
            out[_WALKED_BEYOND, k] += 0.5 * _squashed(place["dwell"][there], 3.0)


@inner
def read_past(place: Place, out: np.ndarray) -> None:
    """Everything fades with doubt about where this life lies in the past."""
    trust = place["confidence"]
    x, y = place["x"] + place["shift_column"], place["y"] + place["shift_row"]
    row, column = cell(place, x, y)
    way = min(place["way"][row, column], way_from(place["way"], row, column))
    out[_SINGLES, _TRUST], out[_SINGLES, _WAY_NEAR] = trust, trust * (1 - _squashed(way, 8.0))
    for k in range(DIRECTIONS if way < FAR else 0):
        for point in range(len(_RADII)):
            radius = _RADII[point]
            further = place["way"][cell(place, x + radius * _COS[k], y + radius * _SIN[k])]
            if further == FAR:
                break
            gain = (way - further) / (radius + 0.3)
            out[_NEARER + point // 2, k] += 0.5 * trust * min(max(gain, -1.5), 1.5)
    if place["has_goal"]:
        half = len(place["way"]) / 2
        east = (place["goal_x"] - x + half) % (2 * half) - half
        north = (place["goal_y"] - y + half) % (2 * half) - half
        distance = math.hypot(east, north) + 1e-6
        out[_SINGLES, _HAS_GOAL] = 1
        out[_SINGLES, _GOAL_NEAR] = trust * (1 - _squashed(distance, 4.0))
        for k in range(DIRECTIONS):
            out[_GOAL, k] = trust * max((east * _COS[k] + north * _SIN[k]) / distance, 0.0)


@inner
def face(place: Place, reach: np.ndarray, rays: np.ndarray, out: np.ndarray) -> None:
    """Turn the rays so that the first points ahead, and add what the agent sees and does now."""
    turn = place["heading"] / math.tau % 1 * DIRECTIONS
    share = np.float32(turn % 1)
    for k in range(DIRECTIONS):
        first, second = (k + int(turn)) % DIRECTIONS, (k + int(turn) + 1) % DIRECTIONS
        for row in range(_VELOCITY):
            out[row, k] = rays[row, first] + share * (rays[row, second] - rays[row, first])
        out[_VELOCITY, k] = 3 * (place["ahead"] * _COS[k] + place["left"] * _SIN[k])
        out[_VIEW, k] = 0.5 * reach[(2 * k + 1) * len(reach) // (2 * DIRECTIONS), 0]
        out[_SINGLES, k] = rays[_SINGLES, k]
    out[_SINGLES, _AGE] = _squashed(place["age"], 100.0)


@inlined
def _squashed(value: float, half: float) -> float:
    return value / (value + half)
