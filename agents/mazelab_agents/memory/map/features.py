"""What the policy reads of the map: what lies along rays from the agent, up to remembered walls."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.memory.map.mapping import FAR, MapState, cell, distance_via_neighbours, openness

DIRECTIONS = 12  # Rays are cast from east, anticlockwise, and then turned to the heading.
_COS = np.cos(np.arange(DIRECTIONS) * math.tau / DIRECTIONS)
_SIN = np.sin(np.arange(DIRECTIONS) * math.tau / DIRECTIONS)
_RADII = np.array([0.6, 1.1, 1.7, 2.4, 3.2, 4.1])  # two for each ring
_RINGS = len(_RADII) // 2
_BEYOND = 3.0, 5.0  # radii that are read through walls

# A reading is rows of DIRECTIONS numbers, one for each ray. The first four have a row a ring.
_UNWALKED = 0 * _RINGS  # floor that was seen, but not walked
_STALE = 1 * _RINGS  # how long ago it was walked
_DWELT = 2 * _RINGS  # how much it was walked
_NEARER = 3 * _RINGS  # how much nearer to a remembered reward it is
_OPEN = 4 * _RINGS  # how far the ray runs before a wall
_UNSEEN = _OPEN + 1  # cells with no evidence
_EARLIER = _OPEN + 2  # cells that were first walked before this one
_REWARDED = _OPEN + 3  # cells that paid in this life
_WALKED_BEYOND = _OPEN + 4  # walked cells at _BEYOND
_GOAL = _OPEN + 5  # the bearing of the latest reward
_VELOCITY = _OPEN + 6  # the latest step, along each ray
_VIEW = _OPEN + 7  # the depth that the frame shows, from left to right
_SINGLES = _OPEN + 8  # numbers that have no direction, in these columns:
_NOVELTY, _DWELT_HERE, _AGE, _SINCE_NEW, _HAS_GOAL, _TRUST, _GOAL_NEAR, _ROUTE_NEAR = range(8)
ROWS = _SINGLES + 1
NOVELTY = _SINGLES * DIRECTIONS + _NOVELTY


def mirror_order() -> np.ndarray:
    """The order that exchanging left and right gives a reading."""
    order = np.arange(ROWS * DIRECTIONS).reshape(ROWS, DIRECTIONS)
    order[:_VIEW], order[_VIEW] = order[:_VIEW, -np.arange(DIRECTIONS)], order[_VIEW, ::-1]
    return order.ravel()


@inner
def read_trail(state: MapState, novelty: float, trust: float, out: np.ndarray) -> None:
    """`trust` is how far the past's walls count where this life has seen none."""
    x, y, age = state["x"], state["y"], state["age"]
    here = cell(state, x, y)
    out[_SINGLES, _NOVELTY] = novelty
    out[_SINGLES, _DWELT_HERE] = _squash(state["visits"][here], 20.0)
    out[_SINGLES, _SINCE_NEW] = _squash(age - state["last_discovery"], 40.0)
    for k in range(DIRECTIONS):
        clear = 0.5  # Each ring is the mean of two points.
        for point in range(len(_RADII)):
            there_x, there_y = x + _RADII[point] * _COS[k], y + _RADII[point] * _SIN[k]
            there, ring = cell(state, there_x, there_y), point // 2
            if state["visits"][there]:
                out[_STALE + ring, k] += clear * _squash(age - state["last_visit"][there], 60.0)
                out[_DWELT + ring, k] += clear * _squash(state["visits"][there], 20.0)
                is_earlier = state["first_visit"][there] < state["first_visit"][here]
                out[_EARLIER, k] += 0.5 * clear * is_earlier
                out[_REWARDED, k] += clear * state["rewarded"][there]
            else:
                seen = openness(state["floor"][there], state["wall"][there])
                past = cell(state, there_x + state["shift_column"], there_y + state["shift_row"])
                seen += (1 - abs(seen)) * trust * state["past_openness"][past]
                out[_UNWALKED + ring, k] += clear * max(seen, 0.0)
                out[_UNSEEN, k] += clear * (1 - abs(seen))
                clear *= min(max(0.4 + seen, 0.0), 1.0)
                if clear == 0:
                    break
            out[_OPEN, k] += 0.5 * clear
        for radius in _BEYOND:
            there = cell(state, x + radius * _COS[k], y + radius * _SIN[k])
            out[_WALKED_BEYOND, k] += 0.5 * _squash(state["visits"][there], 3.0)


@inner
def read_past(state: MapState, out: np.ndarray) -> None:
    """Everything fades with doubt about where this life lies in the past."""
    trust = state["confidence"]
    x, y = state["x"] + state["shift_column"], state["y"] + state["shift_row"]
    row, column = cell(state, x, y)
    route = min(
        state["distance"][row, column], distance_via_neighbours(state["distance"], row, column)
    )
    out[_SINGLES, _TRUST], out[_SINGLES, _ROUTE_NEAR] = trust, trust * (1 - _squash(route, 8.0))
    for k in range(DIRECTIONS if route < FAR else 0):
        for point in range(len(_RADII)):
            radius = _RADII[point]
            further = state["distance"][cell(state, x + radius * _COS[k], y + radius * _SIN[k])]
            if further == FAR:
                break
            gain = (route - further) / (radius + 0.3)
            out[_NEARER + point // 2, k] += 0.5 * trust * min(max(gain, -1.5), 1.5)
    if state["has_goal"]:
        half = len(state["distance"]) / 2
        east = (state["goal_x"] - x + half) % (2 * half) - half
        north = (state["goal_y"] - y + half) % (2 * half) - half
        distance = math.hypot(east, north) + 1e-6
        out[_SINGLES, _HAS_GOAL] = 1
        out[_SINGLES, _GOAL_NEAR] = trust * (1 - _squash(distance, 4.0))
        for k in range(DIRECTIONS):
            out[_GOAL, k] = trust * max((east * _COS[k] + north * _SIN[k]) / distance, 0.0)


@inner
def face(state: MapState, reach: np.ndarray, rays: np.ndarray, out: np.ndarray) -> None:
    """Turn the rays so that the first points ahead, and add what the agent sees and does now."""
    turn = state["heading"] / math.tau % 1 * DIRECTIONS
    share = np.float32(turn % 1)
    for k in range(DIRECTIONS):
        first, second = (k + int(turn)) % DIRECTIONS, (k + int(turn) + 1) % DIRECTIONS
        for row in range(_VELOCITY):
            out[row, k] = rays[row, first] + share * (rays[row, second] - rays[row, first])
        out[_VELOCITY, k] = 3 * (state["ahead"] * _COS[k] + state["left"] * _SIN[k])
        out[_VIEW, k] = 0.5 * reach[(2 * k + 1) * len(reach) // (2 * DIRECTIONS), 0]
        out[_SINGLES, k] = rays[_SINGLES, k]
    out[_SINGLES, _AGE] = _squash(state["age"], 100.0)


@inlined
def _squash(value: float, half: float) -> float:
    return value / (value + half)
