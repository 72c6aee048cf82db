"""One agent step for a batch: ticks of movement, doors and touching, then the report."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import DOOR_COUNT, WIDTH
from mazelab.level.plan import BAD, CELL, GOAL, KEY, OBJECT
from mazelab.sim.actions import FIRE, FORWARD, LOOK_DOWN, STRAFE, SWITCH, TURN
from mazelab.sim.entities import touches
from mazelab.sim.episode import begin_episode, respawn
from mazelab.sim.movement.rolling import roll
from mazelab.sim.movement.walking import look_down, walk
from mazelab.sim.rng import switch_tv
from mazelab.sim.rules import cues, doors, goals, objects, pickups
from mazelab.sim.state import BIN, END, NOTHING, RUNNING, TERMINATED, TRUNCATED, Record, World


class Steps(NamedTuple):
    """Steps that have been ordered. Envs are independent, so any thread may take any one's."""

    is_due: np.ndarray  # for each env
    controls: np.ndarray
    ticks: int
    rules: np.ndarray  # a row for each task
    outcomes: np.ndarray
    any_ended: np.ndarray  # one flag


@kernel
def start_envs(
    world: World,
    rules: np.ndarray,
    envs: np.ndarray,
    starts: np.ndarray,
    outcomes: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """`starts[k]` is the level's number and the first tick of `envs[k]`."""
    for k, env in enumerate(envs):
        agent = world.agents[env]
        agent["level"], agent["tick"] = starts[k, 0], starts[k, 1]
        agent["task"], agent["next_level"], agent["has_own_map"] = agent["next_task"], 0, 0
        begin_episode(world, env, rules[agent["task"]], scratch)
        _report(world, env, 0.0, outcomes[env])


@kernel
def step_envs(world: World, steps: Steps, scratch: np.ndarray) -> None:
    for env in range(len(world.agents)):
        step_if_due(world, env, steps, scratch)


@inner
def step_if_due(world: World, env: int, steps: Steps, scratch: np.ndarray) -> None:
    if steps.is_due[env]:
        steps.is_due[env] = False
        agent, control = world.agents[env], steps.controls[env]
        reward = _step(world, env, steps.rules[agent["task"]], control, steps.ticks, scratch)
        _report(world, env, reward, steps.outcomes[env])
        if agent["status"] != RUNNING:
            steps.any_ended[0] = True


@kernel
def report_envs(world: World, envs: np.ndarray, outcomes: np.ndarray) -> None:
    """Report state that was set from outside."""
    for env in envs:
        _report(world, env, 0.0, outcomes[env])


@inlined
def reward_for(agent: Record, thing: Record, rules: Record) -> float:
    """What touching a thing would pay now; NaN if it would do nothing."""
    if thing["role"] == OBJECT:
        return cues.worth(agent, thing, rules)
    if thing["role"] == GOAL:
        return rules["goal_reward"]
    if thing["role"] == KEY:
        return rules["key_reward"]
    return rules["bad_reward"] if thing["role"] == BAD else rules["good_reward"]


@kernel
def rewards_of_entities(world: World, env: int, rules: np.ndarray, out: np.ndarray) -> None:
    agent = world.agents[env]
    for k in range(len(out)):
        out[k] = reward_for(agent, world.entities[env, k], rules[agent["task"]])


@inlined
def _step(
    world: World, env: int, rules: Record, control: np.ndarray, ticks: int, scratch: np.ndarray
) -> float:
    agent, level, entities = world.agents[env], world.levels[env], world.entities[env]
    openings = world.openings[env]
    agent["touched_looks"] = agent["touched_objects"] = 0
    agent["is_firing"] = control[FIRE] != 0 and agent["ammo"] > 0
    agent["ammo"] -= agent["is_firing"]
    if control[SWITCH]:
        switch_tv(agent)
    turn, strafe = np.float64(control[TURN]), np.float64(control[STRAFE])
    forward = np.float64(control[FORWARD])
    has_moving_doors = level[DOOR_COUNT] > 0 and not rules["redraw_doors"]

    reward = rules["step_reward"]
    for _ in range(ticks):
        agent["tick"] += 1
        if control[LOOK_DOWN]:
            look_down(agent, np.float64(control[LOOK_DOWN]))
        if rules["rolls"]:
            roll(agent, level, openings, turn, strafe, forward)
        else:
            walk(agent, level, openings, turn, strafe, forward)
        if has_moving_doors and doors.slide_doors(agent, level, openings, world.holds[env]):
            reward += rules["door_reward"]
        if agent["pending"] == NOTHING:
            for thing in entities[: agent["entity_count"]]:
                if thing["role"] == OBJECT and thing["is_present"]:
                    reward += objects.meet_object(world, env, thing, rules)
                elif touches(thing, agent["x"], agent["y"], 0.0) and thing["is_present"]:
                    reward += _pick_up(agent, entities, thing, rules)
        else:
            agent["countdown"] -= 1
            if agent["countdown"] <= 0 and agent["pending"] == END:
                agent["status"] = TERMINATED
            elif agent["countdown"] <= 0:
                respawn(world, env, rules, scratch)
        if agent["status"] == RUNNING and agent["tick"] >= rules["tick_limit"]:
            agent["status"] = TRUNCATED
        if agent["status"] != RUNNING:
            break
    if rules["has_targets"]:
        cues.update_cue(agent, entities, rules)
    return reward


@inner
def _pick_up(agent: Record, entities: np.ndarray, thing: Record, rules: Record) -> float:
    thing["is_present"] = 0
    agent["touched_looks"] |= np.uint64(1) << np.uint64(thing["shape"])
    if thing["role"] == GOAL:
        goals.reach_goal(agent, rules)
    elif thing["role"] == KEY:
        doors.take_key(agent, thing)
    else:
        pickups.collect(agent, entities[: agent["entity_count"]], thing, rules)
    return reward_for(agent, thing, rules)


@inner
def _report(world: World, env: int, reward: float, outcome: Record) -> None:
    agent = world.agents[env]
    bins_across = world.levels[env, WIDTH] * CELL // BIN + 1
    here = int(agent["y"]) // BIN * bins_across + int(agent["x"]) // BIN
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
    outcome["touched_looks"] = agent["touched_looks"]
    outcome["touched_objects"] = agent["touched_objects"]
    outcome["bins_visited"] = agent["bins_visited"]
    outcome["terminated"] = agent["status"] == TERMINATED
    outcome["truncated"] = agent["status"] == TRUNCATED
