"""One agent step for a batch: ticks of movement, doors and triggers, then the report."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.bound import Packed, call, unpack
from mazelab.jit import bindable, inlined, inner, kernel
from mazelab.jit.memory import prefetch
from mazelab.level.layout import DOOR_COUNT, HEADER, WIDTH, cell_at, door
from mazelab.level.plan import CELL, PLAIN
from mazelab.sim.actions import FIRE, LOOK_DOWN, SWITCH
from mazelab.sim.cues import update_cue
from mazelab.sim.doors import slide_doors
from mazelab.sim.effects import schedule
from mazelab.sim.movement.collision import RADIUS, slide_along_walls
from mazelab.sim.movement.rolling import BALL_RADIUS, roll
from mazelab.sim.movement.walking import NO_HEADING, Heading, look_down, walk
from mazelab.sim.rng import switch_tv
from mazelab.sim.state import (
    BIN,
    END,
    NONE,
    NOTHING,
    RESPAWN,
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Record,
    World,
)
from mazelab.sim.triggers import is_near, meet_entity, reward_on_arrival, run_timers


class Steps(NamedTuple):
    """Steps that have been ordered. Envs are independent, so any thread may take any one's."""

    is_due: np.ndarray  # for each env
    controls: np.ndarray
    ticks: np.ndarray  # one number: how many are in a step
    rules: np.ndarray  # a row for each task
    outcomes: np.ndarray
    any_ended: np.ndarray  # one flag
    begin: np.ndarray  # one number: the handle of `episode.begin`


@kernel
def start_envs(
    world: World, steps: Steps, envs: np.ndarray, starts: np.ndarray, scratch: np.ndarray
) -> tuple[int, int]:
    """`starts[k]` is the level's number and the first tick of `envs[k]`.

    Returns an env and a kind for which its level has no room, or NONE twice.
    """
    for k, env in enumerate(envs):
        agent = world.agents[env]
        agent["level"], agent["tick"] = starts[k, 0], starts[k, 1]
        agent["task"], agent["next_level"] = agent["next_task"], NONE
        level, agent["has_only_plain_doors"] = world.levels[env], True
        for number in range(level[DOOR_COUNT]):
            agent["has_only_plain_doors"] &= door(level, number)[1] == PLAIN
        misfit = call(steps.begin[0], world, env, steps.rules[agent["task"]], scratch, True)
        if misfit != NONE:
            return env, misfit
        _report(world, env, 0.0, steps.outcomes[env])
    return NONE, NONE


@kernel
def step_envs(world: World, steps: Steps, scratch: np.ndarray) -> None:
    for env in range(len(world.agents)):
        step_if_due(world, env, steps, scratch)


@bindable
def step_env(packed: Packed, env: int) -> int:
    world, steps, scratch = unpack(packed)
    _prefetch_state(world, min(env + 1, len(world.agents) - 1))
    step_if_due(world, env, steps, scratch)
    return 0


@inlined
def _prefetch_state(world: World, env: int) -> None:
    """Ask for what the next env's step reads, which in a large batch has left the cache."""
    agent, level = world.agents[env], world.levels[env]
    here = HEADER + cell_at(level, agent["x"], agent["y"])
    for row in range(-1, 2):
        prefetch(level, here + row * level[WIDTH])
    prefetch(world.entities[env], 0)
    prefetch(world.openings[env], 0)
    prefetch(world.visited[env], _bin_of(world, env) >> 3)
    prefetch(level, len(level))  # the header of the level after it


@inner
def step_if_due(world: World, env: int, steps: Steps, scratch: np.ndarray) -> None:
    if steps.is_due[env]:
        steps.is_due[env] = False
        _report(world, env, _step(world, env, steps, scratch), steps.outcomes[env])
        if world.agents[env]["status"] != RUNNING:
            steps.any_ended[0] = True


@kernel
def report_envs(world: World, envs: np.ndarray, outcomes: np.ndarray) -> None:
    """Report state that was set from outside."""
    for env in envs:
        _report(world, env, 0.0, outcomes[env])


@kernel
def rewards_on_arrival(world: World, env: int, rules: np.ndarray, out: np.ndarray) -> None:
    agent = world.agents[env]
    for k in range(len(out)):
        out[k] = reward_on_arrival(agent, rules[agent["task"]], world.entities[env, k])


@inlined
def _step(world: World, env: int, steps: Steps, scratch: np.ndarray) -> float:
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    rules, control = steps.rules[agent["task"]], steps.controls[env]
    agent["touched"][0] = agent["touched"][1] = agent["has_respawned"] = 0
    agent["is_firing"] = control[FIRE] != 0 and agent["ammo"] > 0
    agent["ammo"] -= agent["is_firing"]
    if control[SWITCH]:
        switch_tv(agent)
    has_moving_doors = level[DOOR_COUNT] > 0 and not rules["redraw_doors"]

    reward, heading = rules["step_reward"], NO_HEADING
    for _ in range(steps.ticks[0]):
        agent["tick"] += 1
        heading = _move(world, env, rules, control, heading)
        if has_moving_doors and slide_doors(agent, level, world.openings[env], world.holds[env]):
            reward += rules["door_reward"]
        if agent["pending"] == NOTHING:
            for entity in entities[agent["wall_count"] : agent["entity_count"]]:
                if entity["is_present"] and (entity["is_touched"] or is_near(agent, entity)):
                    reward += meet_entity(world, env, rules, entity)
            if agent["tick"] >= agent["timer_tick"]:
                reward += run_timers(world, env, rules)
            if 0 < rules["trial_ticks"] <= agent["tick"] - agent["spawn_tick"]:
                schedule(agent, RESPAWN)
        else:
            agent["countdown"] -= 1
            if agent["countdown"] <= 0 and agent["pending"] == END:
                agent["status"] = TERMINATED
            elif agent["countdown"] <= 0:
                call(steps.begin[0], world, env, rules, scratch, False)
        if agent["status"] == RUNNING and agent["tick"] >= rules["tick_limit"]:
            agent["status"] = TRUNCATED
        if agent["status"] != RUNNING:
            break
    if rules["has_targets"]:
        update_cue(agent, entities, rules)
    return reward


@inlined
def _move(world: World, env: int, rules: Record, control: np.ndarray, heading: Heading) -> Heading:
    agent, level, openings = world.agents[env], world.levels[env], world.openings[env]
    x, y = agent["x"], agent["y"]
    if control[LOOK_DOWN]:
        look_down(agent, np.float64(control[LOOK_DOWN]))
    if rules["rolls"]:
        heading = roll(agent, level, openings, control, rules["ball"], heading)
    else:
        heading = walk(agent, level, openings, control, heading)
    if agent["wall_count"]:
        walls = world.entities[env, : agent["wall_count"]]
        radius = BALL_RADIUS if rules["rolls"] else RADIUS
        slide_along_walls(agent, level, openings, walls, radius, x, y)
    return heading


@inlined
def _bin_of(world: World, env: int) -> int:
    agent, bins_across = world.agents[env], world.levels[env, WIDTH] * CELL // BIN + 1
    return int(agent["y"]) // BIN * bins_across + int(agent["x"]) // BIN


@inner
def _report(world: World, env: int, reward: float, outcome: Record) -> None:
    agent, here = world.agents[env], _bin_of(world, env)
    if not world.visited[env, here >> 3] >> (here & 7) & 1:
        world.visited[env, here >> 3] |= 1 << (here & 7)
        agent["bins_visited"] += 1

    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    outcome["reward"] = reward
    outcome["position"][0], outcome["position"][1] = agent["x"] / CELL, agent["y"] / CELL
    outcome["yaw"], outcome["pitch"] = agent["yaw"], agent["pitch"]
    outcome["velocity"][0] = (agent["vx"] * cos + agent["vy"] * sin) / CELL
    outcome["velocity"][1] = (agent["vy"] * cos - agent["vx"] * sin) / CELL
    outcome["velocity"][2] = agent["turn_rate"]
    outcome["task"], outcome["level"] = agent["task"], agent["level"]
    outcome["touched"][0], outcome["touched"][1] = agent["touched"][0], agent["touched"][1]
    outcome["respawned"] = agent["has_respawned"]
    outcome["bins_visited"] = agent["bins_visited"]
    outcome["terminated"] = agent["status"] == TERMINATED
    outcome["truncated"] = agent["status"] == TRUNCATED
