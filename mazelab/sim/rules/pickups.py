"""Apples, and good and bad objects, which vanish when they are collected."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import Level, spot
from mazelab.level.plan import APPLE_SHAPE, BAD, CANDIDATE, GOAL, GOOD
from mazelab.sim.entities import add_thing, list_spots, schedule
from mazelab.sim.rng import shuffle
from mazelab.sim.rules.table import CATEGORY_SHAPES
from mazelab.sim.state import END, RESPAWN, Record


@inner
def place_pickups(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Fill a share of the candidates with apples, or with shapes whose worth is drawn anew."""
    categories = rules["object_categories"]
    shapes = scratch[1, : len(CATEGORY_SHAPES)]
    for k, look in enumerate(CATEGORY_SHAPES):
        shapes[k] = look
    shuffle(agent, shapes, categories)
    for k in range(_draw_spots(agent, level, rules, scratch[0])):
        x, y, _, _ = spot(level, scratch[0, k])
        if categories:
            category = k % categories
            add_thing(agent, entities, x, y, BAD if category % 2 else GOOD, shapes[category])
        else:
            add_thing(agent, entities, x, y, GOOD, APPLE_SHAPE)


@inner
def move_pickups(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Shapes, which come first among the entities, go to new places at each respawn."""
    if rules["object_categories"]:
        for k in range(_draw_spots(agent, level, rules, scratch[0])):
            entities[k]["x"], entities[k]["y"], _, _ = spot(level, scratch[0, k])


@inlined
def count_pickup(agent: Record, rules: Record) -> None:
    agent["pickups"] += 1
    if 0 < rules["pickups_to_end"] <= agent["pickups"]:
        schedule(agent, END)


@inlined
def collect(agent: Record, entities: np.ndarray, thing: Record, rules: Record) -> None:
    count_pickup(agent, rules)
    if not rules["pickups_to_end"] and thing["role"] == GOOD and _is_cleared(entities):
        schedule(agent, RESPAWN)


@inner
def _draw_spots(agent: Record, level: Level, rules: Record, out: np.ndarray) -> int:
    candidates = out[: list_spots(level, CANDIDATE, out)]
    count = int(len(candidates) * rules["object_share"])
    shuffle(agent, candidates, count)
    return count


@inlined
def _is_cleared(entities: np.ndarray) -> bool:
    for thing in entities:  # noqa: SIM110
        if thing["is_present"] and thing["role"] in (GOOD, GOAL):
            return False
    return True
