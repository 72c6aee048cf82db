"""The past: where this life lies in it, joining a life to it, and its ways to reward."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab_agents.bonuses.memory.state import FAR, Place, cell, openness

_NOTICEABLE = 0.2  # a change of openness that is worth comparing again
_AGREEMENT, _DOUBT = 1.1, 0.7  # a·p − d·p² is close to log(1 + 0.85 p)
_SAME_REWARD, _NEAR_REWARD = 9.0, 6.0  # log likelihood ratios, when a life ends where one paid
_UNWALKED_COST = 1.5
_OPEN = 0.4


@inner
def clear_past(place: Place) -> None:
    place["lives"] = place["has_goal"] = 0
    place["past_dwell"][:] = place["past_rewarded"][:] = 0
    place["past_floor"][:] = place["past_wall"][:] = 0
    _clear_match(place)


@inner
def recognise(place: Place) -> None:
    """Slide what this life has seen over the past. Only the cells that changed cost anything."""
    side, has_changed = len(place["match"]), False
    here_row, here_column = cell(place, place["x"], place["y"])
    for r in range(here_row - 4, here_row + 5):
        for c in range(here_column - 4, here_column + 5):
            row, column = r & side - 1, c & side - 1
            old = place["compared"][row, column]
            new = np.float32(openness(place["floor"][row, column], place["wall"][row, column]))
            if abs(new - old) > _NOTICEABLE:
                _compare(place, row, column, old, new)
                place["compared"][row, column], has_changed = new, True
    if has_changed:
        _choose_shift(place)


@inner
def join(place: Place) -> None:
    """Add the life that has ended to the past. If they cannot be matched, it replaces the past."""
    if place["has_goal"] and place["has_found"]:
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                x = math.floor(place["goal_x"]) - math.floor(place["found_x"]) + dx
                y = math.floor(place["goal_y"]) - math.floor(place["found_y"]) + dy
                place["match"][cell(place, x, y)] += _NEAR_REWARD if dx or dy else _SAME_REWARD
        _choose_shift(place)
    if place["confidence"] < 0.5:
        clear_past(place)
    side, down, across = len(place["match"]), place["shift_row"], place["shift_column"]
    for row in range(side):
        for column in range(side):
            there = row + down & side - 1, column + across & side - 1
            place["past_dwell"][there] += place["dwell"][row, column]
            place["past_rewarded"][there] += place["rewarded"][row, column]
            place["past_floor"][there] += place["floor"][row, column]
            place["past_wall"][there] += place["wall"][row, column]
            floor, wall = place["past_floor"][there], place["past_wall"][there]
            place["past_openness"][there] = openness(floor, wall)
    if place["has_found"]:
        place["goal_x"], place["goal_y"] = place["found_x"] + across, place["found_y"] + down
        place["has_goal"] = 1
    place["lives"] += 1
    _measure_ways(place)
    _clear_match(place)


@inlined
def _clear_match(place: Place) -> None:
    place["match"][:] = place["compared"][:] = 0
    place["shift_row"] = place["shift_column"] = 0
    place["confidence"] = 0.0


@inlined
def _compare(place: Place, row: int, column: int, old: np.float32, new: np.float32) -> None:
    side = len(place["match"])
    linear, square = np.float32(_AGREEMENT * (new - old)), np.float32(_DOUBT * (new**2 - old**2))
    for down in range(side):
        past, match = place["past_openness"][row + down & side - 1], place["match"][down]
        for across in range(side):
            value = past[column + across & side - 1]
            match[across] += (linear - square * value) * value


@inner
def _choose_shift(place: Place) -> None:
    match, best, total = place["match"], -np.inf, 0.0
    for row in range(len(match)):
        for column in range(len(match)):
            if match[row, column] > best:
                best, place["shift_row"], place["shift_column"] = match[row, column], row, column
    for row in range(len(match)):
        for column in range(len(match)):
            behind = best - match[row, column]
            if behind < 9:
                total += math.exp(-behind)
    place["confidence"] = 1 / total


@inner
def _measure_ways(place: Place) -> None:
    """Label each remembered cell with the length of the remembered way from it to a reward."""
    way, side, is_settled = place["way"], len(place["way"]), False
    for row in range(side):
        for column in range(side):
            way[row, column] = 0 if place["past_rewarded"][row, column] else FAR
    while not is_settled:
        is_settled = True
        for row in range(side):
            for column in range(side):
                is_walked = place["past_dwell"][row, column] > 0
                if is_walked or place["past_openness"][row, column] > _OPEN:
                    length = way_from(way, row, column) + (0 if is_walked else _UNWALKED_COST - 1)
                    if length < way[row, column] - 0.01:
                        way[row, column], is_settled = length, False


@inlined
def way_from(way: np.ndarray, row: int, column: int) -> float:
    """By the best of a cell's neighbours. A diagonal step costs no less than going round."""
    best, last = FAR, len(way) - 1
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            best = min(best, way[row + dy & last, column + dx & last] + abs(dx) + abs(dy))
    return best
