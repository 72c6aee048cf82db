"""The start of an episode, and each respawn within it."""

import math

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import (
    SPOT_COUNT,
    WALL,
    Level,
    cell_at,
    cell_count,
    kind_of,
    spot,
)
from mazelab.level.plan import (
    APPLE_LOOK,
    BAD,
    CANDIDATE,
    GOAL,
    GOAL_LOOK,
    GOOD,
    SPAWN,
)
from mazelab.sim import chance
from mazelab.sim.chance import below, shuffle, stream_start, uniform
from mazelab.sim.doors import neighbour, redraw_doors
from mazelab.sim.rules import CATEGORY_LOOKS
from mazelab.sim.state import NO_KEY, NOTHING, RUNNING, Record, World

AMMO = 100
_UNREACHABLE = -1


@kernel
def upcoming_levels(agents: np.ndarray, envs: np.ndarray, pool: int, out: np.ndarray) -> None:
    """The level of each env's next episode, which follows from its seed alone."""
    for k, env in enumerate(envs):
        start = stream_start(agents[env], agents[env]["episode"], chance.LEVEL_STREAM)
        out[k] = start % np.uint64(pool)


@inner
def begin_episode(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    """Start an episode on the level that is already in the env's row."""
    agent, level, things = world.agents[env], world.levels[env], world.things[env]
    agent["random"] = stream_start(agent, agent["episode"], chance.EPISODE_STREAM)
    agent["tv_random"] = stream_start(agent, agent["episode"], chance.TV_STREAM)
    agent["episode"] += np.uint64(1)
    agent["tv_channel"] = 0
    agent["status"] = RUNNING
    agent["frame"] = agent["pickups"] = agent["bins_visited"] = agent["is_firing"] = 0
    agent["thing_count"] = 0
    world.visited[env] = 0

    _draw_objects(agent, level, things, rules, scratch)
    for number in range(level[SPOT_COUNT]):
        x, y, role, look = spot(level, number)
        if role > CANDIDATE:
            _add_thing(agent, things, x, y, role, look)
    _draw_goal(agent, level, things, rules, scratch)
    respawn(world, env, rules, scratch)


@inner
def respawn(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    """Restore the maze and put the agent on a newly drawn spawn. The clock carries on."""
    agent, level, things = world.agents[env], world.levels[env], world.things[env]
    for thing in things[: agent["thing_count"]]:
        thing["is_present"] = 1
    if rules["object_categories"]:
        for k in range(_draw_object_spots(agent, level, rules, scratch[0])):
            things[k]["x"], things[k]["y"], _, _ = spot(level, scratch[0, k])

    x, y, _, _ = spot(level, _draw_spawn(agent, level, rules, scratch))
    agent["x"], agent["y"] = x, y
    agent["yaw"] = (2 * uniform(agent) - 1) * math.pi
    agent["vx"] = agent["vy"] = agent["turn_rate"] = agent["pitch"] = 0.0
    agent["pending"], agent["countdown"], agent["key"], agent["ammo"] = NOTHING, 0, NO_KEY, AMMO
    world.openings[env] = 0
    world.holds[env] = 0
    if rules["redraw_doors"]:
        redraw_doors(agent, level, world.openings[env], cell_at(level, x, y), scratch)


@inlined
def _add_thing(agent: Record, things: np.ndarray, x: int, y: int, role: int, look: int) -> None:
    thing = things[agent["thing_count"]]
    thing["x"], thing["y"], thing["role"], thing["look"] = x, y, role, look
    agent["thing_count"] += 1


@inner
def _list_spots(level: Level, role: int, out: np.ndarray) -> int:
    """Write the numbers of the spots with this role to `out`, and return how many."""
    count = 0
    for number in range(level[SPOT_COUNT]):
        if spot(level, number)[2] == role:
            out[count] = number
            count += 1
    return count


@inner
def _draw_object_spots(agent: Record, level: Level, rules: Record, out: np.ndarray) -> int:
    candidates = out[: _list_spots(level, CANDIDATE, out)]
    count = int(len(candidates) * rules["object_share"])
    shuffle(agent, candidates, count)
    return count


@inner
def _draw_objects(
    agent: Record, level: Level, things: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Fill a share of the candidates with apples, or with shapes whose worth is drawn anew."""
    categories = rules["object_categories"]
    shapes = scratch[1, : len(CATEGORY_LOOKS)]
    for k, look in enumerate(CATEGORY_LOOKS):
        shapes[k] = look
    shuffle(agent, shapes, categories)
    for k in range(_draw_object_spots(agent, level, rules, scratch[0])):
        x, y, _, _ = spot(level, scratch[0, k])
        if categories:
            category = k % categories
            _add_thing(agent, things, x, y, BAD if category % 2 else GOOD, shapes[category])
        else:
            _add_thing(agent, things, x, y, GOOD, APPLE_LOOK)


@inner
def _draw_goal(
    agent: Record, level: Level, things: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Draw among the candidates that have a spawn far enough away, if any has."""
    agent["goal_cell"] = -1
    goals = scratch[2, : _list_spots(level, GOAL, scratch[2])]
    shuffle(agent, goals, len(goals))
    x = y = 0
    for number in goals:
        x, y, _, _ = spot(level, number)
        agent["goal_cell"] = cell_at(level, x, y)
        least = rules["min_goal_distance"]
        if least == 0 or _farthest_spawn(level, agent["goal_cell"], scratch) >= least:
            break
    if len(goals):
        _add_thing(agent, things, x, y, GOAL, GOAL_LOOK)


@inner
def _farthest_spawn(level: Level, goal_cell: int, scratch: np.ndarray) -> int:
    """Leave each cell's distance from the goal, doors ignored, in `scratch[0]`."""
    distances, queue = scratch[0], scratch[1]
    distances[: cell_count(level)] = _UNREACHABLE
    distances[goal_cell], queue[0] = 0, goal_cell
    head, tail = 0, 1
    while head < tail:
        for direction in range(4):
            cell = neighbour(level, queue[head], direction)
            if distances[cell] == _UNREACHABLE and kind_of(level, cell) != WALL:
                distances[cell], queue[tail] = distances[queue[head]] + 1, cell
                tail += 1
        head += 1
    farthest = _UNREACHABLE
    for number in queue[: _list_spots(level, SPAWN, queue)]:
        x, y, _, _ = spot(level, number)
        farthest = max(farthest, distances[cell_at(level, x, y)])
    return farthest


@inner
def _draw_spawn(agent: Record, level: Level, rules: Record, scratch: np.ndarray) -> int:
    """A spawn at the minimum distance from the goal or more; failing that, a farthest one."""
    spawns = scratch[2, : _list_spots(level, SPAWN, scratch[2])]
    if agent["goal_cell"] < 0:
        return spawns[below(agent, len(spawns))]
    least = min(rules["min_goal_distance"], _farthest_spawn(level, agent["goal_cell"], scratch))
    count = 0
    for number in spawns:
        x, y, _, _ = spot(level, number)
        if scratch[0, cell_at(level, x, y)] >= least:
            spawns[count] = number
            count += 1
    return spawns[below(agent, count)]
