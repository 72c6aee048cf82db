"""One env's state, taken out of a simulation or put back, and whether kernels could run it."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.level import layout, plan
from mazelab.scene import SHAPES, THEMES
from mazelab.sim import ruleset, state
from mazelab.sim.movement.walking import CROUCH_DEPTH, MAX_PITCH
from mazelab.sim.ruleset import BUILT_IN, FIRST_OWN_NAME, Ruleset
from mazelab.sim.simulation import Simulation, agent_fits
from mazelab.sim.state import NONE

_MAX_TURN_RATE = 350.0  # radians a second: less than a full turn in a tick
_MAX_DISTANCE = 1 << 16  # of an entity from the origin, along x or y
_BUILT_IN_KINDS = [BUILT_IN + role for role in (plan.GOAL, plan.GOOD, plan.BAD, plan.KEY)]


class EnvState(NamedTuple):
    """One env's rows of a `World`, cut to their used length."""

    agent: np.ndarray
    level: np.ndarray
    entities: np.ndarray
    openings: np.ndarray
    holds: np.ndarray
    visited: np.ndarray


def capture(simulation: Simulation, env: int) -> EnvState:
    world, level = simulation.world, simulation.level(env)
    width, height, doors, _ = level[: layout.HEADER].tolist()
    return EnvState(
        world.agents[env : env + 1],
        level,
        world.entities[env, : world.agents["entity_count"][env]],
        world.openings[env, :doors],
        world.holds[env, :doors],
        world.visited[env, : state.visited_bytes(width, height)],
    )


def restore(simulation: Simulation, env: int, saved: EnvState) -> None:
    simulation.load(env, saved.level)
    world = simulation.world
    world.agents[env] = saved.agent[0]
    for rows, row in zip(world[2:], saved[2:], strict=True):
        rows[env, : len(row)] = row
    # What follows from an entity's kind comes from this simulation, which numbers the sprites.
    entities = world.entities[env, : len(saved.entities)]
    rules = simulation.rules[saved.agent["task"][0]]
    kinds = rules["kinds"][entities["kind"]]
    entities["sprite"] = rules["looks"]["sprite"][kinds["first_look"] + entities["look"]]
    is_own = entities["kind"] < BUILT_IN
    entities["name"] = np.where(is_own, FIRST_OWN_NAME + entities["kind"], entities["shape"])
    for name in ("extent", "theme", "height"):
        entities[name] = kinds[name]


def is_possible(saved: EnvState, task: Ruleset) -> bool:
    """Whether kernels, which check no bounds, can run a state whose level is sound."""
    agent, entities, rules = saved.agent[0], saved.entities, task.rules[0]
    cells, _, spots = layout.sections(saved.level)
    goal, known = agent["goal_cell"], [*range(rules["object_count"]), *_BUILT_IN_KINDS]
    if not np.isin(entities["kind"], known).all():
        return False
    kinds, walls = rules["kinds"][entities["kind"]], entities[: rules["wall_count"]]
    spawns = rules["points"][: rules["spawn_points"]]

    def within(values: np.ndarray, low: float, end: float | np.ndarray) -> bool:
        return bool(np.all((values >= low) & (values < end)))

    return bool(
        agent["wall_count"] == rules["wall_count"] == len(walls)
        and len(entities) <= len(spots) + rules["unmarked_count"]
        and np.all(walls["span_x"] | walls["span_y"])
        and all(
            within(entities[name], -_MAX_DISTANCE, _MAX_DISTANCE)
            for name in ("x", "y", "span_x", "span_y")
        )
        and within(entities["shape"], 0, len(SHAPES))
        and within(entities["look"], 0, kinds["end_look"] - kinds["first_look"])
        and within(saved.openings, 0, state.OPEN + 1)
        and state.RUNNING <= agent["status"] <= state.TRUNCATED
        and NONE <= agent["target"] < rules["object_count"]
        and 0 <= agent["variant"] < rules["variant_count"]
        and all(NONE <= agent[name] < len(THEMES) for name in ("floor_theme", "wall_theme"))
        and agent["level"] >= 0
        and agent["next_level"] >= NONE
        and NONE <= goal < cells.size
        and (goal == NONE or cells.flat[goal] & layout.KIND_MASK == layout.FLOOR)
        and math.hypot(agent["vx"], agent["vy"]) <= 2 * ruleset.MAX_SPEED
        and abs(agent["vz"]) <= 2 * ruleset.MAX_SPEED
        and 0 <= agent["z"] <= 2 * ruleset.MAX_LIFT
        and -CROUCH_DEPTH <= agent["eye_lift"] <= 2 * ruleset.MAX_LIFT
        and abs(agent["yaw"]) <= math.pi
        and abs(agent["pitch"]) <= MAX_PITCH
        and abs(agent["turn_rate"]) <= _MAX_TURN_RATE
        and all(
            agent_fits(saved.level, saved.openings, rules["rolls"], float(at["x"]), float(at["y"]))
            for at in (agent, *spawns)
        )
    )
