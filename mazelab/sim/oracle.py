"""The shortest-path reference agent: it reads the state, but moves through ordinary controls."""

import math

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import DOOR_COUNT, HEIGHT, WIDTH, Level, door
from mazelab.level.plan import BAD, CELL, GOOD, OBJECT, PLAIN
from mazelab.sim.entities import touches
from mazelab.sim.movement.collision import has_room
from mazelab.sim.movement.rolling import TURN_RATE
from mazelab.sim.movement.walking import TURN_PER_TICK
from mazelab.sim.rules.table import ENDS, RESPAWNS, TICKS_PER_SECOND, UNLOCKS
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import OPEN, Record, World
from mazelab.sim.step import reward_for

_NODES_PER_CELL = 3
_PITCH = CELL / _NODES_PER_CELL
_LOOK_AHEAD = 9  # nodes
_AIM_INSIDE = -8.0  # margins around pickup boxes
_KEEP_CLEAR = 14.0
_ELBOW_ROOM = 6.0  # A line that only just clears a corner catches on it.
_TRAP_REACH = 80.0
_WALK_WITHIN, _ROLL_WITHIN = math.radians(40), math.radians(65)  # A ball is slow to start.


def steer(simulation: Simulation, finest_turn: float) -> np.ndarray:
    """Per env: the turn and the look down that it wants, as controls, and whether to advance."""
    world = simulation.world
    cells = int((world.levels[:, WIDTH] * world.levels[:, HEIGHT]).max())
    scratch = np.empty((3, _NODES_PER_CELL**2 * cells), np.int32)
    wishes = np.empty((len(world.agents), 3), np.float32)
    judged = np.empty_like(world.entities[0])
    _steer(world, simulation.rules, simulation.ticks, finest_turn, judged, scratch, wishes)
    return wishes


@kernel
def _steer(
    world: World,
    all_rules: np.ndarray,
    ticks: int,
    finest_turn: float,
    judged: np.ndarray,
    scratch: np.ndarray,
    wishes: np.ndarray,
) -> None:
    for env in range(len(world.agents)):
        agent, level = world.agents[env], world.levels[env]
        rules, entities = all_rules[agent["task"]], judged[: agent["entity_count"]]
        for k in range(len(entities)):
            entities[k] = world.entities[env, k]
            if entities[k]["role"] == OBJECT:
                _judge(agent, entities[k], rules)
        openings = scratch[2]
        for number in range(level[DOOR_COUNT]):
            _, style, is_trap = door(level, number)
            opens = style == PLAIN or (style == agent["key"] and not is_trap)
            is_passable = world.holds[env, number] != 0 or (opens and not rules["redraw_doors"])
            openings[number] = OPEN if is_passable else world.openings[env, number]

        x, y = _waypoint(agent, level, entities, openings, scratch)
        error = math.atan2(y - agent["y"], x - agent["x"]) - agent["yaw"]
        error = (error + math.pi) % math.tau - math.pi
        per_tick = TURN_RATE / TICKS_PER_SECOND if rules["rolls"] else TURN_PER_TICK
        turn_per_step = finest_turn * per_tick * ticks
        wishes[env, 0] = -error / (per_tick * ticks)
        wishes[env, 1] = agent["pitch"] / (TURN_PER_TICK * ticks)
        within = _ROLL_WITHIN if rules["rolls"] else _WALK_WITHIN
        wishes[env, 2] = abs(error) < max(within, turn_per_step)
        # Coasting and turning carry the agent off its line, so near a hazard it aims first.
        ahead_x = agent["x"] + 0.15 * agent["vx"] + 20 * math.cos(agent["yaw"])
        ahead_y = agent["y"] + 0.15 * agent["vy"] + 20 * math.sin(agent["yaw"])
        if abs(error) > turn_per_step and _is_harmful(agent, level, entities, ahead_x, ahead_y):
            wishes[env, 2] = 0


@inlined
def _judge(agent: Record, thing: Record, rules: Record) -> None:
    """Turn a copy of one of the task's objects into a good one, a bad one, or nothing."""
    reward, touch = reward_for(agent, thing, rules), rules["objects"][thing["object"]]["touch"]
    is_way_out = touch == ENDS and reward == 0 and rules["step_reward"] < 0
    if reward > 0 or is_way_out or (touch == UNLOCKS and not math.isnan(reward)):
        thing["role"] = GOOD
        thing["is_present"] &= not thing["is_touched"]
    elif reward < 0 or (reward == 0 and touch in (ENDS, RESPAWNS)):
        thing["role"] = BAD
    else:
        thing["is_present"] = 0


@inner
def _waypoint(
    agent: Record, level: Level, entities: np.ndarray, openings: np.ndarray, scratch: np.ndarray
) -> tuple[float, float]:
    """The farthest point in plain sight on the shortest way to the nearest wanted thing."""
    across = _NODES_PER_CELL * level[WIDTH]
    start = int(agent["y"] / _PITCH) * across + int(agent["x"] / _PITCH)
    node = _search(agent, level, entities, openings, start, scratch)
    came_from, path = scratch[0], scratch[1]
    length = 0
    while node != start:
        path[length], node = node, came_from[node]
        length += 1
    for k in range(max(length - _LOOK_AHEAD, 0), length):
        x, y = _point(path[k], across)
        nearer_x, nearer_y = _point(path[min(k + 1, length - 1)], across)
        is_last_resort = k == length - 1 or not has_room(
            level, openings, nearer_x, nearer_y, _ELBOW_ROOM
        )
        if is_last_resort or _is_clear(agent, level, entities, openings, x, y):
            return x, y
    for thing in entities:  # It is nearly on its target, or has none that it can reach.
        if _is_wanted(thing) and touches(thing, agent["x"], agent["y"], _PITCH):
            return thing["x"], thing["y"]
    return _point(start, across)


@inlined
def _is_wanted(thing: Record) -> bool:
    return thing["is_present"] and thing["role"] != BAD


@inner
def _search(
    agent: Record,
    level: Level,
    entities: np.ndarray,
    openings: np.ndarray,
    start: int,
    scratch: np.ndarray,
) -> int:
    """Search breadth first, and return the first node on a wanted thing; else `start`."""
    across = _NODES_PER_CELL * level[WIDTH]
    came_from, queue = scratch[0], scratch[1]
    came_from[: across * _NODES_PER_CELL * level[HEIGHT]] = -1
    came_from[start], queue[0] = start, start
    head, tail = 0, 1
    while head < tail:
        here = queue[head]
        head += 1
        here_x, here_y = _point(here, across)
        for thing in entities:
            if _is_wanted(thing) and touches(thing, here_x, here_y, _AIM_INSIDE):
                return here
        for node in (here + 1, here - 1, here + across, here - across):
            if came_from[node] < 0:
                came_from[node] = here
                x, y = _point(node, across)
                margin = 0.0 if here == start else _ELBOW_ROOM  # It may start against a wall.
                is_free = has_room(level, openings, x, y, margin)
                if is_free and not _is_harmful(agent, level, entities, x, y):
                    queue[tail] = node
                    tail += 1
    return start


@inlined
def _point(node: int, across: int) -> tuple[float, float]:
    return (node % across + 0.5) * _PITCH, (node // across + 0.5) * _PITCH


@inner
def _is_harmful(agent: Record, level: Level, entities: np.ndarray, x: float, y: float) -> bool:
    for thing in entities:
        if thing["role"] == BAD and thing["is_present"] and touches(thing, x, y, _KEEP_CLEAR):
            return True
    for number in range(level[DOOR_COUNT] if agent["key"] else 0):
        cell, style, is_trap = door(level, number)
        if is_trap and style == agent["key"]:
            door_x, door_y = (cell % level[WIDTH] + 0.5) * CELL, (cell // level[WIDTH] + 0.5) * CELL
            if max(abs(x - door_x), abs(y - door_y)) < _TRAP_REACH:
                return True
    return False


@inner
def _is_clear(
    agent: Record, level: Level, entities: np.ndarray, openings: np.ndarray, x: float, y: float
) -> bool:
    dx, dy = x - agent["x"], y - agent["y"]
    samples = int(math.hypot(dx, dy) / 10) + 1
    for k in range(1, samples + 1):
        on_x, on_y = agent["x"] + dx * k / samples, agent["y"] + dy * k / samples
        if not has_room(level, openings, on_x, on_y, min(3.0 * (k - 1), _ELBOW_ROOM)):
            return False
        if _is_harmful(agent, level, entities, on_x, on_y):
            return False
    return True
