"""The task's own objects: where they stand, and what touching one does."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import (
    FLOOR,
    SPOT_COUNT,
    WIDTH,
    Level,
    cell_at,
    kind_of,
    spot,
)
from mazelab.level.plan import CANDIDATE, CELL, OBJECT, SPAWN
from mazelab.sim.entities import add_thing, list_spots, schedule, touches
from mazelab.sim.paths import measure_from
from mazelab.sim.rng import shuffle
from mazelab.sim.rules.cues import worth
from mazelab.sim.rules.doors import unlock_doors
from mazelab.sim.rules.pickups import count_pickup
from mazelab.sim.rules.table import ENDS, RESPAWNS, STAYS, UNLOCKS
from mazelab.sim.state import END, NO_TARGET, RESPAWN, Record, World

# Cells, in the order in which objects without a mark take them.
_CANDIDATE_CELL, _EMPTY_CELL, _SPAWN_CELL, _TAKEN_CELL = range(4)


@inner
def place_objects(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Put each object on its marks. One that has none goes to cells that are drawn at random."""
    unmarked, wanted = np.uint64(0), 0
    for number in range(rules["object_count"]):
        kind, before = rules["objects"][number], agent["entity_count"]
        for k in range(level[SPOT_COUNT]):
            x, y, role, mark = spot(level, k)
            if role == OBJECT and mark == kind["mark"]:
                _add_object(agent, entities, x, y, number, kind)
        if agent["entity_count"] == before:
            unmarked |= np.uint64(1) << np.uint64(number)
            wanted += kind["count"]
    if not wanted:
        return

    cells = scratch[2, : _draw_free_cells(agent, level, entities, wanted, scratch)]
    for number in range(rules["object_count"]):
        kind = rules["objects"][number]
        count = kind["count"] if unmarked >> np.uint64(number) & np.uint64(1) else 0
        for cell in cells[:count]:
            x, y = cell % level[WIDTH] * CELL, cell // level[WIDTH] * CELL
            _add_object(agent, entities, x + CELL // 2, y + CELL // 2, number, kind)
        cells = cells[count:]


@inner
def meet_object(world: World, env: int, thing: Record, rules: Record) -> float:
    """One tick of an object that is present. Returns the reward."""
    agent, kind = world.agents[env], rules["objects"][thing["object"]]
    was_touched = thing["is_touched"]
    thing["is_touched"] = touches(thing, agent["x"], agent["y"], 0.0)
    if not thing["is_touched"]:
        return 0.0
    agent["touched_objects"] |= np.uint64(1) << np.uint64(thing["object"])
    reward = worth(agent, thing, rules)
    if was_touched or math.isnan(reward):
        return 0.0

    if agent["target"] == thing["object"] + 1:
        agent["target"] = NO_TARGET
    thing["is_present"] = kind["touch"] == STAYS
    if kind["touch"] == RESPAWNS:
        schedule(agent, RESPAWN)
    elif kind["touch"] == ENDS:
        schedule(agent, END)
    elif kind["touch"] == UNLOCKS:
        unlock_doors(world, env, rules, kind["unlocks"])
    elif kind["touch"] != STAYS:
        count_pickup(agent, rules)
    return reward


@inlined
def _add_object(
    agent: Record, entities: np.ndarray, x: int, y: int, number: int, kind: Record
) -> None:
    thing = add_thing(agent, entities, x, y, OBJECT, kind["shape"])
    thing["object"], thing["sprite"], thing["reach"] = number, kind["sprite"], kind["reach"]


@inner
def _draw_free_cells(
    agent: Record, level: Level, entities: np.ndarray, wanted: int, scratch: np.ndarray
) -> int:
    """Put up to `wanted` empty cells that can be walked to in `scratch[2]`, and count them."""
    uses, found = scratch[0], scratch[2]
    x, y, _, _ = spot(level, found[: list_spots(level, SPAWN, found)][0])
    start = agent["goal_cell"] if agent["goal_cell"] >= 0 else cell_at(level, x, y)
    reached = scratch[1, : measure_from(level, start, uses, scratch[1])]
    for cell in reached:
        uses[cell] = _EMPTY_CELL if kind_of(level, cell) == FLOOR else _TAKEN_CELL
    for k in range(level[SPOT_COUNT]):
        x, y, role, _ = spot(level, k)
        if role in (CANDIDATE, SPAWN):
            uses[cell_at(level, x, y)] = _SPAWN_CELL if role == SPAWN else _CANDIDATE_CELL
    for thing in entities[: agent["entity_count"]]:
        uses[cell_at(level, thing["x"], thing["y"])] = _TAKEN_CELL

    count = 0
    for use in range(_TAKEN_CELL):
        first = count
        for cell in reached:
            if uses[cell] == use:
                found[count] = cell
                count += 1
        shuffle(agent, found[first:count], min(count, wanted) - first)
        if count >= wanted:
            break
    return min(count, wanted)
