"""When an entity's triggers fire: as the agent arrives or stays, at a spawn, or some time after."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.sim.effects import apply_effects, is_in_variant
from mazelab.sim.ruleset import ARRIVAL, LAST, SPAWN, STAY, WRONG
from mazelab.sim.state import NEVER, NONE, Record, World


@inlined
def is_within_reach(kind: Record, dx: float, dy: float, margin: float) -> bool:
    """Whether an agent at this offset from an entity touches it, its reach grown by `margin`."""
    if kind["radius"]:
        return dx * dx + dy * dy < (kind["radius"] + margin) ** 2
    return (
        -kind["west"] - margin <= dx <= kind["east"] + margin
        and abs(dy) <= kind["half_depth"] + margin
        and abs(dx) + abs(dy) <= kind["diagonal"] + margin
    )


@inlined
def is_near(agent: Record, entity: Record) -> bool:
    """A quick test that most entities fail at most ticks."""
    return max(abs(agent["x"] - entity["x"]), abs(agent["y"] - entity["y"])) <= entity["extent"]


@inlined
def event_on_arrival(agent: Record, entity: Record, kind: Record) -> int:
    """Arriving at a target is WRONG while another is cued, and nothing while none is."""
    if not kind["is_target"] or agent["target"] == entity["kind"]:
        return ARRIVAL
    return NONE if agent["target"] == NONE else WRONG


@inner
def reward_on_arrival(agent: Record, rules: Record, entity: Record) -> float:
    """What arriving at an entity now would pay, at once or later."""
    kind, total = rules["kinds"][entity["kind"]], 0.0
    event = event_on_arrival(agent, entity, kind)
    for trigger in rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]:
        total += trigger["reward"] if trigger["event"] == event else 0.0
    return total


@inner
def meet_entity(world: World, env: int, rules: Record, entity: Record) -> float:
    """Run one tick of an entity that is present, and return the reward."""
    agent, kind = world.agents[env], rules["kinds"][entity["kind"]]
    was_touched = entity["is_touched"]
    dx, dy = agent["x"] - entity["x"], agent["y"] - entity["y"]
    entity["is_touched"] = is_within_reach(kind, dx, dy, 0.0) and agent["z"] <= kind["top"]
    if not entity["is_touched"]:
        return 0.0
    agent["touched"][entity["name"] >> 6] |= np.uint64(1) << np.uint64(entity["name"] & 63)

    event = STAY if was_touched else event_on_arrival(agent, entity, kind)
    if event == NONE:
        return 0.0
    if event != STAY:
        entity["arrival_tick"], entity["events"] = agent["tick"], 1 << event
    if event == ARRIVAL and kind["is_target"]:
        agent["target"] = NONE

    reward, stayed = 0.0, agent["tick"] - entity["arrival_tick"]
    # LAST triggers come after the others of their kind, which may have made the entity vanish.
    for trigger in rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]:
        if trigger["event"] == STAY:
            beyond = stayed - trigger["after"]
            fires = event == STAY and beyond > 0 and beyond % trigger["every"] == 0
        else:
            fires = trigger["event"] == event
            if trigger["event"] == LAST and event != STAY and _is_cleared(world, env, rules, kind):
                fires, entity["events"] = True, entity["events"] | 1 << LAST
            if fires and trigger["after"]:
                fires = False
                agent["timer_tick"] = min(agent["timer_tick"], agent["tick"] + trigger["after"])
        if fires:
            reward += apply_effects(world, env, rules, entity, trigger)
    return reward


@inner
def run_timers(world: World, env: int, rules: Record) -> float:
    """Fire the spawn's triggers and the delayed ones that are due, and note when the next is."""
    agent, reward = world.agents[env], 0.0
    agent["timer_tick"] = NEVER
    for entity in world.entities[env, : agent["entity_count"]]:
        kind = rules["kinds"][entity["kind"]]
        for trigger in rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]:
            if trigger["event"] == SPAWN and is_in_variant(agent, rules, entity):
                due = agent["spawn_tick"] + trigger["after"]
            elif trigger["after"] and entity["events"] >> trigger["event"] & 1:
                due = entity["arrival_tick"] + trigger["after"]
            else:
                continue
            if due == agent["tick"]:
                reward += apply_effects(world, env, rules, entity, trigger)
            elif due > agent["tick"]:
                agent["timer_tick"] = min(agent["timer_tick"], due)
    return reward


@inlined
def _is_cleared(world: World, env: int, rules: Record, kind: Record) -> bool:
    for entity in world.entities[env, : world.agents[env]["entity_count"]]:
        if entity["is_present"] and rules["kinds"][entity["kind"]]["group"] == kind["group"]:
            return False
    return True
