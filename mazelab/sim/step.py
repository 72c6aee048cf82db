"""One agent step for a batch: frames of movement, doors and pickups, then the report."""

import math

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import DOOR_COUNT, WIDTH
from mazelab.level.plan import BAD, CELL, GOAL, GOOD, KEY, KEY_STYLES
from mazelab.sim.actions import FIRE, FORWARD, STRAFE, SWITCH, TURN
from mazelab.sim.chance import switch_tv
from mazelab.sim.doors import slide_doors
from mazelab.sim.episode import begin_episode, respawn
from mazelab.sim.movement import move
from mazelab.sim.state import (
    BIN,
    END,
    NOTHING,
    RESPAWN,
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Record,
    World,
)

_RESPAWN_FRAMES = 2
_ENDING_FRAMES = 12


@kernel
def start_envs(
    world: World, rules: np.ndarray, envs: np.ndarray, outcomes: np.ndarray, scratch: np.ndarray
) -> None:
    for env in envs:
        begin_episode(world, env, rules[0], scratch)
        _report(world, env, 0.0, outcomes[env])


@kernel
def step_envs(
    world: World, rules: np.ndarray, controls: np.ndarray, outcomes: np.ndarray, scratch: np.ndarray
) -> int:
    """Step the envs that are running, and return how many of them ended."""
    ended = 0
    for env in range(len(world.agents)):
        if world.agents[env]["status"] == RUNNING:
            reward = _step(world, env, rules[0], controls[env], scratch)
            _report(world, env, reward, outcomes[env])
            ended += world.agents[env]["status"] != RUNNING
    return ended


@kernel
def report_envs(world: World, outcomes: np.ndarray) -> None:
    """Report state that was set from outside."""
    for env in range(len(world.agents)):
        _report(world, env, 0.0, outcomes[env])


@inlined
def touches(thing: Record, x: float, y: float, margin: float) -> bool:
    """Whether an agent at (x, y) is in a thing's pickup box, grown by `margin`."""
    return -50 - margin <= x - thing["x"] <= 44 + margin and abs(y - thing["y"]) <= 36 + margin


@inlined
def _step(world: World, env: int, rules: Record, control: np.ndarray, scratch: np.ndarray) -> float:
    agent, level, things = world.agents[env], world.levels[env], world.things[env]
    openings = world.openings[env]
    agent["is_firing"] = control[FIRE] != 0 and agent["ammo"] > 0
    agent["ammo"] -= agent["is_firing"]
    if control[SWITCH]:
        switch_tv(agent)
    turn, strafe, forward = control[TURN], control[STRAFE], control[FORWARD]
    has_moving_doors = level[DOOR_COUNT] > 0 and not rules["redraw_doors"]

    reward = 0.0
    for _ in range(rules["repeat"]):
        move(agent, level, openings, np.float64(turn), np.float64(strafe), np.float64(forward))
        if has_moving_doors and slide_doors(agent, level, openings, world.holds[env]):
            reward += rules["door_reward"]
        if agent["pending"] == NOTHING:
            for thing in things[: agent["thing_count"]]:
                if touches(thing, agent["x"], agent["y"], 0.0) and thing["is_present"]:
                    reward += _pick_up(agent, things, thing, rules)
        else:
            agent["countdown"] -= 1
            if agent["countdown"] <= 0 and agent["pending"] == END:
                agent["status"] = TERMINATED
            elif agent["countdown"] <= 0:
                respawn(world, env, rules, scratch)
        agent["frame"] += 1
        if agent["status"] == RUNNING and agent["frame"] >= rules["frame_limit"]:
            agent["status"] = TRUNCATED
        if agent["status"] != RUNNING:
            break
    return reward


@inlined
def reward_for(thing: Record, rules: Record) -> float:
    if thing["role"] == GOAL:
        return rules["goal_reward"]
    if thing["role"] == KEY:
        return rules["key_reward"]
    return rules["bad_reward"] if thing["role"] == BAD else rules["good_reward"]


@inner
def _pick_up(agent: Record, things: np.ndarray, thing: Record, rules: Record) -> float:
    thing["is_present"] = 0
    pending = NOTHING
    if thing["role"] == GOAL:
        pending = END if rules["goal_ends_episode"] else RESPAWN
    elif thing["role"] == KEY:
        agent["key"] = KEY_STYLES[thing["look"]]
    else:
        agent["pickups"] += 1
        if rules["pickups_to_end"]:
            pending = END if agent["pickups"] >= rules["pickups_to_end"] else NOTHING
        elif thing["role"] == GOOD and _is_cleared(things[: agent["thing_count"]]):
            pending = RESPAWN
    if pending > agent["pending"]:
        agent["pending"] = pending
        agent["countdown"] = _ENDING_FRAMES if pending == END else _RESPAWN_FRAMES
    return reward_for(thing, rules)


@inlined
def _is_cleared(things: np.ndarray) -> bool:
    for thing in things:  # noqa: SIM110
        if thing["is_present"] and thing["role"] in (GOOD, GOAL):
            return False
    return True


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
    outcome["yaw"] = agent["yaw"]
    outcome["velocity"][0] = (agent["vx"] * cos + agent["vy"] * sin) / CELL
    outcome["velocity"][1] = (agent["vy"] * cos - agent["vx"] * sin) / CELL
    outcome["velocity"][2] = agent["turn_rate"]
    outcome["level"] = agent["level"]
    outcome["bins_visited"] = agent["bins_visited"]
    outcome["terminated"] = agent["status"] == TERMINATED
    outcome["truncated"] = agent["status"] == TRUNCATED
