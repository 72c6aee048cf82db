"""Memory Maze's extra observations, for probing what an agent knows."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box

from mazelab.errors import UsageError
from mazelab.level import layout
from mazelab.level.plan import CELL, MAX_SIDE
from mazelab.render.renderer import Frames
from mazelab.sim.state import World
from mazelab.task.definition import Task

_OF_TARGETS = ("targets_pos", "targets_vec", "target_pos", "target_vec", "target_color")
PROBES = ("agent_pos", "agent_dir", *_OF_TARGETS, "maze_layout")


def probe_box(name: str, task: Task) -> Box:
    if name == "maze_layout":
        return Box(0, 1, _inner_shape(task), np.uint8)
    if name in _OF_TARGETS and not task.targets:
        raise UsageError(f"The observation {name!r} needs targets, and {task.name} has none.")
    shape = (len(task.targets), 2) if name.startswith("targets") else (2,)
    if name == "target_color":
        return Box(0, 1, (3,), np.float64)
    limit = 1 if name == "agent_dir" else 2 * MAX_SIDE
    return Box(0 if name.endswith("pos") else -limit, limit, shape, np.float64)


def fill_probes(world: World, tasks: Sequence[Task], envs: np.ndarray, frames: Frames) -> None:
    """Positions are in cells from the inner area's bottom left corner."""
    agents = world.agents[envs]
    position = np.stack([agents["x"], agents["y"]], axis=1) / CELL - 1
    ahead = np.stack([np.cos(agents["yaw"]), np.sin(agents["yaw"])], axis=1)
    found = {"agent_pos": position, "agent_dir": ahead}
    if "maze_layout" in frames:
        height, width = (side + 2 for side in frames["maze_layout"].shape[1:])
        cells = world.levels[envs, layout.HEADER : layout.HEADER + width * height]
        is_floor = cells & layout.KIND_MASK != layout.WALL
        found["maze_layout"] = is_floor.reshape(-1, height, width)[:, 1:-1, 1:-1]
    if not frames.keys().isdisjoint(_OF_TARGETS):
        found |= _targets(agents, world.entities[envs], tasks, position, ahead)
    for name in found.keys() & frames.keys():
        frames[name][:] = found[name]


def _targets(
    agents: np.ndarray,
    entities: np.ndarray,
    tasks: Sequence[Task],
    position: np.ndarray,
    ahead: np.ndarray,
) -> Frames:
    """Where each target's first object stands. One that is absent or not cued reads as zeros."""
    numbers = np.array([list(task.targets) for task in tasks])[agents["task"]]
    colours = np.array([list(task.targets.values()) for task in tasks])
    exists = np.arange(entities.shape[1]) < agents["entity_count"][:, None]
    matches = exists[:, None] & (entities["kind"][:, None] == numbers[..., None])
    first = np.take_along_axis(entities, matches.argmax(axis=2), axis=1)
    is_there = matches.any(axis=2)[..., None]
    places = (np.stack([first["x"], first["y"]], axis=2) / CELL - 1) * is_there
    axes = np.stack([ahead[:, ::-1] * (1, -1), ahead], axis=2)  # right and forward, as columns
    vectors = (places - position[:, None]) @ axes * is_there
    is_cued = (numbers == agents["target"][:, None])[..., None]
    return {
        "targets_pos": places,
        "targets_vec": vectors,
        "target_pos": (places * is_cued).sum(axis=1),
        "target_vec": (vectors * is_cued).sum(axis=1),
        "target_color": (colours[agents["task"]] * is_cued).sum(axis=1) / 255,
    }


def _inner_shape(task: Task) -> tuple[int, int]:
    if task.size is None or task.has_thin_walls:
        raise UsageError(
            f"The observation 'maze_layout' needs levels of one size whose walls are all whole "
            f"cells, unlike those of {task.name}."
        )
    return task.size[1] - 2, task.size[0] - 2
