"""Views of the one env in a simulation, which leave its episode as it is."""

from typing import NamedTuple

import numpy as np

from mazelab.env.options import Options, frame_side
from mazelab.level import layout, plan
from mazelab.level.plan import CELL
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.top_down import draw_top_down
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import OPEN
from mazelab.task.definition import Task

FIRST = np.zeros(1, np.int64)


class Entity(NamedTuple):
    """An object or a shut door, at (x, y) in cells, and the reward for taking it now."""

    name: str
    x: float
    y: float
    reward: float


def first_person(simulation: Simulation, width: int, height: int, options: Options) -> np.ndarray:
    frames = blank_frame(width, height)
    config = options.render_config._replace(width=width, height=height)
    CpuRenderer(config).draw(simulation, FIRST, {"rgb": frames})
    return frames[0]


def from_above(simulation: Simulation, width: int, height: int) -> np.ndarray:
    frames = blank_frame(width, height)
    draw_top_down(simulation, FIRST, frames)
    return frames[0]


def blank_frame(width: int, height: int) -> np.ndarray:
    return np.empty((1, frame_side("height", height), frame_side("width", width), 3), np.uint8)


def entities(simulation: Simulation, task: Task) -> list[Entity]:
    world = simulation.world
    rewards, first = simulation.rewards_on_arrival(0).tolist(), world.agents["wall_count"][0]
    found = []
    for entity, reward in zip(world.entities[0, first:], rewards[first:], strict=False):
        kind = task.ruleset.rules["kinds"][0, entity["kind"]]
        if entity["is_present"] and (kind["extent"] >= 0 or entity["span_x"] or entity["span_y"]):
            x, y = ((entity[axis] + entity[f"span_{axis}"] / 2).item() / CELL for axis in "xy")
            found.append(Entity(task.names[entity["name"]], x, y, reward))

    cells, doors, _ = layout.sections(simulation.level(0))
    for (cell, style, _), opening in zip(doors.tolist(), world.openings[0], strict=False):
        if opening < OPEN and style != plan.FENCE:
            row, column = divmod(cell, cells.shape[1])
            is_locked = style != plan.PLAIN
            name = f"{plan.DOOR_STYLES[style]} door" if is_locked else "door"
            found.append(Entity(name, column + 0.5, row + 0.5, task.rules.door_reward * is_locked))
    return found


def map_offset(simulation: Simulation, task: Task, options: Options) -> tuple[int, int]:
    agent = simulation.world.agents[0]
    if agent["has_own_map"]:
        return int(agent["map_offset"][0]), int(agent["map_offset"][1])
    return options.level_source(task).plan(int(agent["level"])).offset
