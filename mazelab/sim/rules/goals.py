"""The goal, and the spawns that are drawn at a distance from it."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import SPOT_COUNT, Level, cell_at, cell_count, spot
from mazelab.level.plan import GOAL, GOAL_SHAPE, SPAWN
from mazelab.sim.entities import add_thing, list_spots, schedule
from mazelab.sim.paths import UNREACHABLE, measure_from
from mazelab.sim.rng import below, shuffle
from mazelab.sim.state import END, RESPAWN, Record


@inner
def place_goal(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Draw among the candidates that have a spawn far enough away, if any has."""
    agent["goal_cell"] = -1
    goals = scratch[2, : list_spots(level, GOAL, scratch[2])]
    shuffle(agent, goals, len(goals))
    if len(goals):
        least = rules["min_goal_distance"]
        x, y, _, _ = spot(level, _first_remote(level, goals, least, scratch) if least else goals[0])
        agent["goal_cell"] = cell_at(level, x, y)
        add_thing(agent, entities, x, y, GOAL, GOAL_SHAPE)


@inlined
def reach_goal(agent: Record, rules: Record) -> None:
    schedule(agent, END if rules["goal_ends_episode"] else RESPAWN)


@inner
def draw_spawn(agent: Record, level: Level, rules: Record, scratch: np.ndarray) -> int:
    """A spawn at the minimum distance from the goal or more; failing that, a farthest one."""
    spawns = scratch[2, : list_spots(level, SPAWN, scratch[2])]
    if agent["goal_cell"] < 0:
        return spawns[below(agent, len(spawns))]
    measure_from(level, agent["goal_cell"], scratch[0], scratch[1])
    least = min(rules["min_goal_distance"], _farthest_spawn(level, scratch[0]))
    count = 0
    for number in spawns:
        if scratch[0, _cell_of(level, number)] >= least:
            spawns[count] = number
            count += 1
    return spawns[below(agent, count)]


@inner
def _first_remote(level: Level, goals: np.ndarray, least: int, scratch: np.ndarray) -> int:
    """The first goal with a spawn at least this far away; failing that, the last."""
    distances, queue, bounds = scratch[0], scratch[1], scratch[3]
    bounds[: cell_count(level)] = least
    for number in goals:
        if bounds[_cell_of(level, number)] < least:
            continue
        reached = measure_from(level, _cell_of(level, number), distances, queue)
        farthest = _farthest_spawn(level, distances)
        if farthest >= least:
            return number
        # By the triangle inequality, this rules out other goals without a search of their own.
        for cell in queue[:reached]:
            bounds[cell] = min(bounds[cell], distances[cell] + farthest)
    return goals[-1]


@inner
def _farthest_spawn(level: Level, distances: np.ndarray) -> int:
    farthest = UNREACHABLE
    for number in range(level[SPOT_COUNT]):
        if spot(level, number)[2] == SPAWN:
            farthest = max(farthest, distances[_cell_of(level, number)])
    return farthest


@inlined
def _cell_of(level: Level, number: int) -> int:
    x, y, _, _ = spot(level, number)
    return cell_at(level, x, y)
