"""Apples, and good and bad objects, which vanish when they are collected."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import Level, spot
from mazelab.level.plan import APPLE_LOOK, BAD, CANDIDATE, GOAL, GOOD
from mazelab.sim.chance import shuffle
from mazelab.sim.rules.table import CATEGORY_LOOKS
from mazelab.sim.state import END, RESPAWN, Record
from mazelab.sim.things import add_thing, list_spots, schedule


@inner
def place_pickups(
    agent: Record, level: Level, things: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Fill a share of the candidates with apples, or with shapes whose worth is drawn anew."""
    categories = rules["object_categories"]
    shapes = scratch[1, : len(CATEGORY_LOOKS)]
    for k, look in enumerate(CATEGORY_LOOKS):
        shapes[k] = look
    shuffle(agent, shapes, categories)
    for k in range(_draw_spots(agent, level, rules, scratch[0])):
        x, y, _, _ = spot(level, scratch[0, k])
        if categories:
            category = k % categories
            add_thing(agent, things, x, y, BAD if category % 2 else GOOD, shapes[category])
        else:
            add_thing(agent, things, x, y, GOOD, APPLE_LOOK)


@inner
def move_pickups(
    agent: Record, level: Level, things: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Shapes, which come first among the things, go to new places at each respawn."""
    if rules["object_categories"]:
        for k in range(_draw_spots(agent, level, rules, scratch[0])):
            things[k]["x"], things[k]["y"], _, _ = spot(level, scratch[0, k])


@inlined
def count_pickup(agent: Record, rules: Record) -> None:
    agent["pickups"] += 1
    if 0 < rules["pickups_to_end"] <= agent["pickups"]:
        schedule(agent, END)


@inlined
def collect(agent: Record, things: np.ndarray, thing: Record, rules: Record) -> None:
    count_pickup(agent, rules)
    if not rules["pickups_to_end"] and thing["role"] == GOOD and _is_cleared(things):
        schedule(agent, RESPAWN)


@inner
def _draw_spots(agent: Record, level: Level, rules: Record, out: np.ndarray) -> int:
    candidates = out[: list_spots(level, CANDIDATE, out)]
    count = int(len(candidates) * rules["object_share"])
    shuffle(agent, candidates, count)
    return count


@inlined
def _is_cleared(things: np.ndarray) -> bool:
    for thing in things:  # noqa: SIM110
        if thing["is_present"] and thing["role"] in (GOOD, GOAL):
            return False
    return True
