"""Cued targets: one of them pays at a time, and its colour is shown around the frame."""

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.plan import OBJECT
from mazelab.sim.rng import below
from mazelab.sim.state import NO_TARGET, NOTHING, Record


@inlined
def worth(agent: Record, thing: Record, rules: Record) -> float:
    """What touching one of the task's objects pays now; NaN if it does nothing at all."""
    kind = rules["objects"][thing["object"]]
    if not kind["cue"] or agent["target"] == thing["object"] + 1:
        return kind["reward"]
    return np.nan if agent["target"] == NO_TARGET else kind["wrong_reward"]


@inner
def draw_cue(agent: Record, entities: np.ndarray, rules: Record, passed_over: np.uint64) -> None:
    """Cue one of the targets that are left: if possible, one whose bit is not in `passed_over`."""
    left = np.uint64(0)
    for thing in entities[: agent["entity_count"]]:
        if (
            thing["role"] == OBJECT
            and thing["is_present"]
            and rules["objects"][thing["object"]]["cue"]
        ):
            left |= np.uint64(1) << np.uint64(thing["object"])
    if left & ~passed_over:
        left &= ~passed_over
    agent["target"], agent["border"], agent["cue_tick"] = NO_TARGET, 0, agent["tick"]
    seen = 0
    for number in range(rules["object_count"]):
        if left >> np.uint64(number) & np.uint64(1):
            seen += 1
            if below(agent, seen) == 0:
                agent["target"], agent["border"] = number + 1, rules["objects"][number]["cue"]


@inlined
def update_cue(agent: Record, entities: np.ndarray, rules: Record) -> None:
    """At the end of a step, replace a target that was reached, or hide a cue whose time is up."""
    if agent["target"] == NO_TARGET and agent["pending"] == NOTHING:
        draw_cue(agent, entities, rules, agent["touched_objects"])
    elif 0 < rules["cue_ticks"] <= agent["tick"] - agent["cue_tick"]:
        agent["border"] = 0
