"""One env's state, taken out of a simulation or put back, and whether kernels could run it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mazelab.level import layout, plan
from mazelab.scene import SHAPES
from mazelab.sim import state
from mazelab.sim.movement.walking import MAX_PITCH, TOP_SPEED
from mazelab.sim.rules.table import Object, Rules
from mazelab.sim.simulation import Simulation, agent_fits

_MAX_TURN_RATE = 350.0  # radians a second: less than a full turn in a tick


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
    # Each simulation numbers sprites in its own way.
    entities = world.entities[env, : len(saved.entities)]
    sprites = simulation.rules["objects"]["sprite"][saved.agent["task"][0]]
    entities["sprite"] = sprites[entities["object"]] * (entities["role"] == plan.OBJECT)


def is_possible(saved: EnvState, rules: Rules, objects: Sequence[Object]) -> bool:
    """For a state whose level is sound."""
    agent, entities = saved.agent[0], saved.entities
    cells, _, spots = layout.sections(saved.level)
    goal = agent["goal_cell"]

    def within(values: np.ndarray, limit: int | np.ndarray) -> bool:
        return bool(((values >= 0) & (values < limit)).all())

    return bool(
        len(entities) <= len(spots) + sum(each.count for each in objects)
        and within(entities["x"], cells.shape[1] * plan.CELL)
        and within(entities["y"], cells.shape[0] * plan.CELL)
        and within(entities["shape"], len(SHAPES))
        and within(entities["object"], np.where(entities["role"] == plan.OBJECT, len(objects), 1))
        and within(saved.openings, state.OPEN + 1)
        and state.RUNNING <= agent["status"] <= state.TRUNCATED
        and 0 <= agent["target"] <= len(objects)
        and min(agent["level"], agent["next_level"]) >= 0
        and -1 <= goal < cells.size
        and (goal == -1 or cells.flat[goal] & layout.KIND_MASK == layout.FLOOR)
        and math.hypot(agent["vx"], agent["vy"]) <= 2 * TOP_SPEED
        and abs(agent["yaw"]) <= math.pi
        and abs(agent["pitch"]) <= MAX_PITCH
        and abs(agent["turn_rate"]) <= _MAX_TURN_RATE
        and agent_fits(saved.level, saved.openings, rules.rolls, agent["x"], agent["y"])
    )
