"""What the policy reads of the map: what lies along rays from the agent, and where routes lead."""

import cmath
import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.memory.map import perception, routes
from mazelab_agents.memory.map.state import CENTRE, FAR, MapState, cell, corner, towards

DIRECTIONS = 12  # Rays are cast along the map's x axis and anticlockwise, and then turned.
_RAYS = np.exp(1j * np.arange(DIRECTIONS) * math.tau / DIRECTIONS)
_RADII = np.array([0.6, 1.1, 1.7, 2.4, 3.2, 4.1])  # two for each ring
_RINGS = len(_RADII) // 2
_BEYOND = 3.0, 5.0  # radii that are read through walls
_WAYPOINTS = 1, 1, 2  # cells along a route, from one waypoint to the next

# A reading is rows of DIRECTIONS numbers, one for each ray. The first four have a row a ring.
_UNWALKED = 0 * _RINGS  # floor that was seen, but not walked
_STALE = 1 * _RINGS  # how long ago it was walked
_DWELT = 2 * _RINGS  # how much it was walked
_NEARER = 3 * _RINGS  # how much nearer to the goal it is
_OPEN = 4 * _RINGS  # how far the ray runs before a wall
_UNSEEN = _OPEN + 1  # cells with no evidence
_EARLIER = _OPEN + 2  # cells that were first walked before this one
_REWARDED = _OPEN + 3  # cells that paid in this life
_WALKED_BEYOND = _OPEN + 4  # walked cells at _BEYOND
_GOAL = _OPEN + 5  # the goal's bearing
_VELOCITY = _OPEN + 6  # the latest step, along each ray
_VIEW = _OPEN + 7  # the depth that the frame shows, from left to right
_SINGLES = _OPEN + 8  # numbers that have no direction, in these columns:
_NOVELTY, _DWELT_HERE, _AGE, _SINCE_NEW, _HAS_GOAL, _TRUST, _GOAL_NEAR, _ROUTE_NEAR = range(8)
_FRONTIER_NEAR = 8
_SIGHT = _SINGLES + 1  # the cued target in the frame, from left to right
# These two have, for each waypoint: how far it is ahead, to the left, to the right, and how near.
_TO_GOAL, _TO_FRONTIER = _SIGHT + 1, _SIGHT + 2
ROWS = _TO_FRONTIER + 1
NOVELTY = _SINGLES * DIRECTIONS + _NOVELTY


def mirror_order() -> np.ndarray:
    """The order that exchanging left and right gives a reading."""
    order = np.arange(ROWS * DIRECTIONS).reshape(ROWS, DIRECTIONS)
    order[:_VIEW] = order[:_VIEW, -np.arange(DIRECTIONS)]
    order[[_VIEW, _SIGHT]] = order[[_VIEW, _SIGHT], ::-1]
    order[_TO_GOAL:] = order[_TO_GOAL:].reshape(-1, 4)[:, [0, 2, 1, 3]].reshape(-1, DIRECTIONS)
    return order.ravel()


@inner
def read_trail(state: MapState, novelty: float, out: np.ndarray) -> None:
    position, age = state["position"], state["age"]
    here = cell(state, position)
    out[_SINGLES, _NOVELTY] = novelty
    out[_SINGLES, _DWELT_HERE] = _squash(state["visits"][here], 20.0)
    out[_SINGLES, _SINCE_NEW] = _squash(age - state["last_discovery"], 40.0)
    out[_SINGLES, _FRONTIER_NEAR] = 1 - _squash(state["frontier"][here], 8.0)
    _read_route(state, state["frontier"], 1.0, out[_TO_FRONTIER])
    for k, ray in enumerate(_RAYS):
        clear = 0.5  # Each ring is the mean of two points.
        for point, radius in enumerate(_RADII):
            there, ring = cell(state, position + radius * ray), point // 2
            if state["visits"][there]:
                out[_STALE + ring, k] += clear * _squash(age - state["last_visit"][there], 60.0)
                out[_DWELT + ring, k] += clear * _squash(state["visits"][there], 20.0)
                is_earlier = state["first_visit"][there] < state["first_visit"][here]
                out[_EARLIER, k] += 0.5 * clear * is_earlier
                out[_REWARDED, k] += clear * state["rewarded"][there]
            else:
                seen = state["known"][there]
                out[_UNWALKED + ring, k] += clear * max(seen, 0.0)
                out[_UNSEEN, k] += clear * (1 - abs(seen))
                clear *= min(max(0.4 + seen, 0.0), 1.0)
                if clear == 0:
                    break
            out[_OPEN, k] += 0.5 * clear
        for radius in _BEYOND:
            there = cell(state, position + radius * ray)
            out[_WALKED_BEYOND, k] += 0.5 * _squash(state["visits"][there], 3.0)


@inner
def read_goal(state: MapState, confidence: float, out: np.ndarray) -> None:
    """What is recalled fades with the `confidence` in where this life lies in the past."""
    position, distance = state["position"], state["distance"]
    trust = state["goal_trust"] or confidence
    route = distance[cell(state, position)]
    for ray in _RAYS[::3]:  # The agent's own cell may be taken for a wall.
        route = min(route, distance[cell(state, position + ray)] + 1)
    out[_SINGLES, _TRUST], out[_SINGLES, _ROUTE_NEAR] = trust, trust * (1 - _squash(route, 8.0))
    _read_route(state, distance, trust, out[_TO_GOAL])
    for k in range(DIRECTIONS if route < FAR else 0):
        for point, radius in enumerate(_RADII):
            there = cell(state, position + radius * _RAYS[k])
            if distance[there] == FAR:
                break
            gain = (route - distance[there]) / (radius + 0.3)
            out[_NEARER + point // 2, k] += 0.5 * trust * min(max(gain, -1.5), 1.5)
    if state["goal_trust"]:
        offset = towards(state, state["goal"])
        length = abs(offset) + 1e-6
        out[_SINGLES, _HAS_GOAL], out[_SINGLES, _GOAL_NEAR] = 1, trust * (1 - _squash(length, 4.0))
        for k, ray in enumerate(_RAYS):
            out[_GOAL, k] = trust * max((offset * ray.conjugate()).real / length, 0.0)


@inner
def face(state: MapState, sights: np.ndarray, rays: np.ndarray, out: np.ndarray) -> None:
    """Turn the rays so that the first points ahead, and add what the agent sees and does now."""
    turn = state["heading"] / math.tau % 1 * DIRECTIONS
    share = np.float32(turn % 1)
    for k in range(DIRECTIONS):
        first, second = (k + int(turn)) % DIRECTIONS, (k + int(turn) + 1) % DIRECTIONS
        for row in range(_VELOCITY):
            out[row, k] = rays[row, first] + share * (rays[row, second] - rays[row, first])
        for row in range(_SINGLES, ROWS):
            out[row, k] = rays[row, k]
        out[_VELOCITY, k] = 3 * (state["step"] * _RAYS[k].conjugate()).real
        middle = (2 * k + 1) * len(sights) // (2 * DIRECTIONS)
        out[_VIEW, k] = 0.5 * sights[middle, perception.LEAST]
    for strip, seen in enumerate(sights):
        logit = seen[perception.COLOURS + state["cue"]]
        if logit > 0:
            out[_SIGHT, (2 * strip + 1) * DIRECTIONS // (2 * len(sights))] += math.tanh(logit / 2)
    out[_SINGLES, _AGE] = _squash(state["age"], 100.0)


@inner
def _read_route(state: MapState, distance: np.ndarray, trust: float, out: np.ndarray) -> None:
    start = point = corner(state["position"]) + CENTRE
    for k, cells in enumerate(_WAYPOINTS):
        for _ in range(cells):
            point = routes.descend(state, distance, point)
        if point == start and distance[cell(state, start)] == FAR:
            return
        offset = (point - state["position"]) * cmath.rect(1.0, -state["heading"])
        near = trust / (abs(offset) + 0.3)
        out[4 * k], out[4 * k + 3] = 1.5 * near * offset.real, near
        out[4 * k + 1], out[4 * k + 2] = 1.5 * near * offset.imag, -1.5 * near * offset.imag


@inlined
def _squash(value: float, half: float) -> float:
    return value / (value + half)
