"""Questions about one env of a batch. They run where the batch lives, which may be a worker."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mazelab.env.batch import Batch
from mazelab.env.options import frame_side
from mazelab.errors import UsageError
from mazelab.level import layout, plan
from mazelab.level.compile import as_text
from mazelab.level.plan import CELL
from mazelab.render.cpu.renderer import CpuRenderer
from mazelab.render.top_down import draw_top_down
from mazelab.sim.state import OPEN


class Entity(NamedTuple):
    """An object, a panel or a shut door, at (x, y) in cells, and the reward for going to it now."""

    name: str
    x: float
    y: float
    reward: float


def ask(
    batch: Batch, arguments: Mapping[int, tuple[Any, ...]], question: Callable[..., Any]
) -> Any:
    """Call one of the functions below for one env. A refusal is returned, as it harms nothing."""
    ((env, args),) = arguments.items()
    try:
        return question(batch, env, *args)
    except UsageError as refusal:
        return refusal


def view(batch: Batch, env: int, width: int, height: int) -> np.ndarray:
    frames = _blank_frame(width, height)
    config = batch.options.render_config._replace(width=int(width), height=int(height))
    CpuRenderer(config).draw(batch.simulation, np.array([env]), {"rgb": frames})
    return frames[0]


def top_down(batch: Batch, env: int, width: int, height: int) -> np.ndarray:
    frames = _blank_frame(width, height)
    draw_top_down(batch.simulation, np.array([env]), frames)
    return frames[0]


def text_map(batch: Batch, env: int, colours: bool) -> str:
    level = batch.simulation.level(env)
    rules = batch.simulation.rules[batch.simulation.world.agents["task"][env]]
    if len(points := rules["points"][: rules["spawn_points"]]):  # They replace the level's spawns.
        spots = layout.sections(level)[2]
        kept = [spot for spot in spots.tolist() if spot[2] != plan.SPAWN]
        kept += [[x, y, plan.SPAWN, 0] for x, y, *_ in points.tolist()]
        level = np.concatenate([level[: -spots.size], np.ravel(kept)], dtype=np.int32)
        level[layout.SPOT_COUNT] = len(kept)
    return as_text(level, colours)


def map_size(batch: Batch, env: int) -> tuple[int, int]:
    level = batch.simulation.level(env)
    return int(level[layout.WIDTH]), int(level[layout.HEIGHT])


def map_offset(batch: Batch, env: int) -> tuple[int, int]:
    agent = batch.simulation.world.agents[env]
    if agent["has_own_map"]:
        return int(agent["map_offset"][0]), int(agent["map_offset"][1])
    return batch.options.level_source(batch.tasks[agent["task"]]).plan(int(agent["level"])).offset


def entities(batch: Batch, env: int) -> list[Entity]:
    world, rewards = batch.simulation.world, batch.simulation.rewards_on_arrival(env).tolist()
    task, first = batch.tasks[world.agents["task"][env]], world.agents["wall_count"][env]
    found = []
    for entity, reward in zip(world.entities[env, first:], rewards[first:], strict=False):
        kind = task.ruleset.rules["kinds"][0, entity["kind"]]
        if entity["is_present"] and (kind["extent"] >= 0 or entity["span_x"] or entity["span_y"]):
            x, y = ((entity[axis] + entity[f"span_{axis}"] / 2).item() / CELL for axis in "xy")
            found.append(Entity(task.names[entity["name"]], x, y, reward))

    cells, doors, _ = layout.sections(batch.simulation.level(env))
    for (cell, style, _), opening in zip(doors.tolist(), world.openings[env], strict=False):
        if opening < OPEN and style != plan.FENCE:
            row, column = divmod(cell, cells.shape[1])
            is_locked = style != plan.PLAIN
            name = f"{plan.DOOR_STYLES[style]} door" if is_locked else "door"
            found.append(Entity(name, column + 0.5, row + 0.5, task.rules.door_reward * is_locked))
    return found


def set_pose(batch: Batch, env: int, x: float, y: float, yaw: float, pitch: float) -> None:
    batch.simulation.set_pose(env, x, y, yaw, pitch)


def _blank_frame(width: int, height: int) -> np.ndarray:
    return np.empty((1, frame_side("height", height), frame_side("width", width), 3), np.uint8)
