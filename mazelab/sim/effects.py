"""What a trigger can do. A new effect takes a row of `EFFECTS` and a few lines of `apply_effects`,
and its key in `mazelab.task.schema.Trigger`.
"""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.plan import KEY_STYLES
from mazelab.sim import doors
from mazelab.sim.movement.collision import has_room
from mazelab.sim.rng import randint
from mazelab.sim.state import END, NONE, RESPAWN, Record, World

RESPAWN_TICKS, ENDING_TICKS = 2, 12  # as in DeepMind Lab

# Each effect's type, and the value with which it does nothing.
EFFECTS: dict[str, tuple[str, float]] = {
    "reward": ("f8", 0),
    "vanish": ("?", False),
    "is_pickup": ("?", False),  # It counts towards `pickups_to_end`.
    "carry": ("?", False),  # The agent takes the key whose shape the entity has.
    "show": ("u8", 0),  # a bit for each of the task's objects
    "hide": ("u8", 0),
    "open": ("u1", 0),  # a bit for each style of door
    "shut": ("u1", 0),
    "teleport": ("u8", 0),  # a bit for each object that is a destination,
    "teleport_x": ("f4", math.nan),  # or else a point
    "teleport_y": ("f4", math.nan),
    "heading": ("f8", math.nan),
    "speed": ("f4", math.nan),
    "lift": ("f4", math.nan),
    "hold": ("i4", 0),
    "floor": ("i1", NONE),
    "walls": ("i1", NONE),
    "respawn": ("?", False),
    "end": ("?", False),
}


@inner
def apply_effects(world: World, env: int, rules: Record, entity: Record, effects: Record) -> float:
    """Carry out one of an entity's triggers, and return its reward."""
    agent = world.agents[env]
    if effects["vanish"]:
        entity["is_present"] = 0
    if effects["is_pickup"]:
        agent["pickups"] += 1
        if 0 < rules["pickups_to_end"] <= agent["pickups"]:
            schedule(agent, END)
    if effects["carry"]:
        agent["key"] = KEY_STYLES[entity["shape"]]
    if effects["show"] | effects["hide"]:
        for other in world.entities[env, : agent["entity_count"]]:
            if is_among(other, effects["show"]) and is_in_variant(agent, rules, other):
                other["is_present"] = 1
            elif is_among(other, effects["hide"]):
                other["is_present"] = other["is_touched"] = 0
    if effects["open"] | effects["shut"]:
        doors.set_doors(world, env, rules, effects["open"], effects["shut"])
    if teleports(effects):
        _teleport(world, env, rules, effects)
    if not math.isnan(effects["heading"]):
        agent["yaw"] = effects["heading"]
    if not math.isnan(effects["speed"]):
        agent["vx"] = effects["speed"] * math.cos(agent["yaw"])
        agent["vy"] = effects["speed"] * math.sin(agent["yaw"])
    if not math.isnan(effects["lift"]):
        agent["z"], agent["vz"] = effects["lift"], 0.0
        agent["eye_lift"] = agent["z"]
    if effects["hold"]:
        agent["held_until"] = agent["tick"] + effects["hold"]
    if effects["floor"] != NONE:
        agent["floor_theme"] = effects["floor"]
    if effects["walls"] != NONE:
        agent["wall_theme"] = effects["walls"]
    if effects["respawn"]:
        schedule(agent, RESPAWN)
    if effects["end"]:
        schedule(agent, END)
    return effects["reward"]


@inlined
def schedule(agent: Record, event: int) -> None:
    """Start the countdown to a respawn or to the end, which takes precedence."""
    if event > agent["pending"]:
        agent["pending"] = event
        agent["countdown"] = ENDING_TICKS if event == END else RESPAWN_TICKS


@inlined
def teleports(effects: Record) -> bool:
    return effects["teleport"] != 0 or not math.isnan(effects["teleport_x"])


@inlined
def is_among(entity: Record, objects: np.uint64) -> bool:
    """Whether an entity is one of the task's objects that have a bit in `objects`."""
    return entity["kind"] < 64 and objects >> np.uint64(entity["kind"]) & np.uint64(1) != 0


@inlined
def is_in_variant(agent: Record, rules: Record, entity: Record) -> bool:
    return rules["kinds"][entity["kind"]]["variants"] >> agent["variant"] & 1 != 0


@inlined
def _teleport(world: World, env: int, rules: Record, effects: Record) -> None:
    agent, seen = world.agents[env], 0
    x, y = np.float64(effects["teleport_x"]), np.float64(effects["teleport_y"])
    for other in world.entities[env, : agent["entity_count"]]:
        if is_among(other, effects["teleport"]) and is_in_variant(agent, rules, other):
            seen += 1
            if randint(agent, seen) == 0:
                x, y = np.float64(other["x"]), np.float64(other["y"])
    # Loading a task checks its destinations. This keeps a forged snapshot inside the level.
    if has_room(world.levels[env], world.openings[env], x, y, 0.0):
        agent["x"], agent["y"], agent["has_respawned"] = x, y, True
        agent["vx"] = agent["vy"] = agent["vz"] = 0.0
