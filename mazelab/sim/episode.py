"""The start of an episode, and each respawn within it."""

import math

import numpy as np

from mazelab.jit import inner, kernel
from mazelab.level.layout import SPOT_COUNT, cell_at, spot
from mazelab.level.plan import BAD, GOOD, KEY
from mazelab.sim import rng
from mazelab.sim.entities import add_thing
from mazelab.sim.rng import stream_start, uniform
from mazelab.sim.rules.cues import draw_cue
from mazelab.sim.rules.doors import redraw_doors
from mazelab.sim.rules.goals import draw_spawn, place_goal
from mazelab.sim.rules.objects import place_objects
from mazelab.sim.rules.pickups import move_pickups, place_pickups
from mazelab.sim.state import NO_KEY, NO_TARGET, NOTHING, RUNNING, Record, World

AMMO = 100


@kernel
def upcoming_levels(
    agents: np.ndarray, envs: np.ndarray, pool: int, listed: np.ndarray, out: np.ndarray
) -> None:
    """The task and the level of each env's next episode: as it was set, or else by its seed."""
    for k, env in enumerate(envs):
        agent = agents[env]
        start = stream_start(agent, agent["episode"], rng.LEVEL_STREAM)
        drawn = np.int64(start % np.uint64(len(listed) or pool))
        out[k, 0] = agent["next_task"]
        if agent["next_level"]:
            out[k, 1] = agent["next_level"] - 1
        else:
            out[k, 1] = listed[drawn] if len(listed) else drawn


@inner
def begin_episode(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    """Start an episode on the level that is already in the env's row."""
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    agent["random"] = stream_start(agent, agent["episode"], rng.EPISODE_STREAM)
    agent["tv_random"] = stream_start(agent, agent["episode"], rng.TV_STREAM)
    agent["episode"] += np.uint64(1)
    agent["tv_channel"] = agent["touched_looks"] = agent["touched_objects"] = 0
    agent["status"], agent["target"], agent["border"] = RUNNING, NO_TARGET, 0
    agent["pickups"] = agent["bins_visited"] = agent["is_firing"] = agent["entity_count"] = 0
    world.visited[env] = 0

    place_pickups(agent, level, entities, rules, scratch)
    for number in range(level[SPOT_COUNT]):
        x, y, role, look = spot(level, number)
        if role in (GOOD, BAD, KEY):
            add_thing(agent, entities, x, y, role, look)
    place_goal(agent, level, entities, rules, scratch)
    place_objects(agent, level, entities, rules, scratch)
    respawn(world, env, rules, scratch)


@inner
def respawn(world: World, env: int, rules: Record, scratch: np.ndarray) -> None:
    """Restore the maze and put the agent on a newly drawn spawn. The clock carries on."""
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    for thing in entities[: agent["entity_count"]]:
        thing["is_present"], thing["is_touched"] = 1, 0
    move_pickups(agent, level, entities, rules, scratch)

    x, y, _, _ = spot(level, draw_spawn(agent, level, rules, scratch))
    agent["x"], agent["y"], agent["spawn_tick"] = x, y, agent["tick"]
    agent["yaw"] = (2 * uniform(agent) - 1) * math.pi
    agent["vx"] = agent["vy"] = agent["turn_rate"] = agent["pitch"] = 0.0
    agent["pending"], agent["countdown"], agent["key"], agent["ammo"] = NOTHING, 0, NO_KEY, AMMO
    world.openings[env] = 0
    world.holds[env] = 0
    if rules["redraw_doors"]:
        redraw_doors(agent, level, world.openings[env], cell_at(level, x, y), scratch)
    if rules["has_targets"]:
        draw_cue(agent, entities, rules, np.uint64(0))
