"""Doors that slide, locked ones and their keys, and fixed doors that are redrawn at each spawn."""

import numpy as np

from mazelab.jit import inner
from mazelab.level.layout import (
    DOOR_COUNT,
    DOOR_H,
    WALL,
    WIDTH,
    Level,
    cell_count,
    door,
    door_number,
    kind_of,
)
from mazelab.level.plan import PLAIN
from mazelab.sim.movement.collision import RADIUS, cells_under
from mazelab.sim.paths import neighbour
from mazelab.sim.rng import randint, shuffle
from mazelab.sim.state import NO_KEY, NONE, OPEN, Record, World

_HOLD_TICKS = 110  # after the last touch, which is 129 after opening for a run straight through
_FOREVER = -1


@inner
def slide_doors(agent: Record, level: Level, openings: np.ndarray, holds: np.ndarray) -> bool:
    """Run one tick of every door. Returns whether the agent unlocked one."""
    has_unlocked = False
    for row in cells_under(agent["y"], RADIUS):
        for column in cells_under(agent["x"], RADIUS):
            cell = row * level[WIDTH] + column
            if kind_of(level, cell) < DOOR_H:
                continue
            number = door_number(level, cell)
            style = door(level, number)[1]
            if style == PLAIN:
                holds[number] = _HOLD_TICKS
            elif style == agent["key"] and holds[number] != _FOREVER:
                holds[number], agent["key"], has_unlocked = _FOREVER, NO_KEY, True
            elif openings[number] == OPEN and holds[number] == 0:
                holds[number] = 1  # A door that a trigger shuts waits for the agent to leave.
    for number in range(level[DOOR_COUNT]):
        if holds[number] == 0:
            openings[number] = max(openings[number] - 1, 0)
        else:
            openings[number] = min(openings[number] + 1, OPEN)
            holds[number] -= holds[number] > 0
    return has_unlocked


@inner
def set_doors(world: World, env: int, rules: Record, opened: int, shut: int) -> None:
    """Open, until the next respawn, or shut every door whose style has a bit in these."""
    for number in range(world.levels[env, DOOR_COUNT]):
        style = door(world.levels[env], number)[1]
        if opened >> style & 1:
            world.holds[env, number] = _FOREVER
            if rules["redraw_doors"]:  # Such doors never slide.
                world.openings[env, number] = OPEN
        elif shut >> style & 1:
            world.holds[env, number] = 0


@inner
def redraw_doors(
    agent: Record,
    level: Level,
    openings: np.ndarray,
    spawn_cell: int,
    goal_cell: int,
    blocked: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Open the shut doors on one random route from goal to spawn, then half of the others.

    The route goes round the cells that `blocked` flags.
    """
    is_seen, route = scratch[0], scratch[1]
    for cell in range(cell_count(level)):
        is_seen[cell] = blocked[cell]
    route[0] = spawn_cell if goal_cell == NONE else goal_cell
    is_seen[route[0]] = 1
    length = 1
    while length > 0 and route[length - 1] != spawn_cell:
        ways, chosen = 0, 0
        for direction in range(4):
            cell = neighbour(level, route[length - 1], direction)
            if not is_seen[cell] and kind_of(level, cell) != WALL:
                ways += 1
                chosen = cell if randint(agent, ways) == 0 else chosen
        if ways:
            route[length], is_seen[chosen] = chosen, 1
        length += 1 if ways else -1
    for cell in route[:length]:
        if kind_of(level, cell) >= DOOR_H:
            openings[door_number(level, cell)] = OPEN

    shut, count = scratch[0], 0
    for number in range(level[DOOR_COUNT]):
        if openings[number] == 0:
            shut[count] = number
            count += 1
    shuffle(agent, shut[:count], count // 2)
    for number in shut[: count // 2]:
        openings[number] = OPEN
