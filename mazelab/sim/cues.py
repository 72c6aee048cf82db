"""Cued targets: one of them pays at a time, and its colour is shown around the frame."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.sim.rng import randint
from mazelab.sim.state import NONE, NOTHING, Record


@inner
def draw_cue(agent: Record, entities: np.ndarray, rules: Record, passed_over: np.uint64) -> None:
    """Cue one of the targets that are left: if possible, one whose bit is not in `passed_over`."""
    left = np.uint64(0)
    for entity in entities[: agent["entity_count"]]:
        if entity["is_present"] and rules["kinds"][entity["kind"]]["is_target"]:
            left |= np.uint64(1) << np.uint64(entity["kind"])
    if left & ~passed_over:
        left &= ~passed_over
    agent["target"], agent["border"], agent["cue_tick"] = NONE, 0, agent["tick"]
    seen = 0
    for number in range(rules["object_count"]):
        if left >> np.uint64(number) & np.uint64(1):
            seen += 1
            if randint(agent, seen) == 0:
                agent["target"] = number
    for entity in entities[: agent["entity_count"]]:
        if entity["kind"] == agent["target"]:
            agent["border"] = look_of(rules, entity)["cue"]


@inlined
def look_of(rules: Record, entity: Record) -> Record:
    return rules["looks"][rules["kinds"][entity["kind"]]["first_look"] + entity["look"]]


@inlined
def update_cue(agent: Record, entities: np.ndarray, rules: Record) -> None:
    """At the end of a step, replace a target that was reached, or hide a cue whose time is up."""
    if agent["target"] == NONE and agent["pending"] == NOTHING:
        draw_cue(agent, entities, rules, agent["touched"][1])
    elif 0 < rules["cue_ticks"] <= agent["tick"] - agent["cue_tick"]:
        agent["border"] = 0
