"""The controls with which the reference agent follows its way."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import DOOR_COUNT, HEIGHT, WIDTH, door
from mazelab.level.plan import CELL, PLAIN
from mazelab.sim.actions import CONTROL_COUNT, FORWARD, TURN
from mazelab.sim.movement.rolling import TOP_SPEED, TURN_RATE, roll
from mazelab.sim.movement.walking import NO_HEADING, TURN_PER_TICK
from mazelab.sim.oracle.judgement import (
    IGNORED,
    WANTED,
    WARY,
    View,
    find_entity,
    is_harmful,
    judge,
    place_of,
)
from mazelab.sim.oracle.route import Search, find_waypoints, make_search
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import AGENT, NONE, OPEN, TICKS_PER_SECOND, Record, World
from mazelab.sim.triggers import is_within_reach

_KEEP_CLEAR = 14.0  # of a harmful entity's reach
_ARRIVED_WITHIN = 20.0  # of a destination
_WALK_WITHIN, _ROLL_WITHIN = math.radians(40), math.radians(65)  # of the right heading

# A ball turns slowly, so it imagines each manoeuvre for some moves of a quarter of a second.
_WAYPOINTS, _MOVES, _MOVE_SECONDS = 3, 8, 0.25
_MANOEUVRES = (0, 1), (-1, 1), (1, 1), (-1, 0), (1, 0)  # turn and advance
_AIMED_WITHIN = TURN_RATE * _MOVE_SECONDS / 2
_PASSED_WITHIN = 35.0  # of a waypoint
_STUCK_WITHIN = 1.0  # of where a move began
_HARM_SECONDS = 10.0
_TURNED_AT_REST = 0.6  # of a turn. The rest is made on the move.
# Near a cued target, it also weighs how it will face the ways from there to the other targets.
_EXITS, _EXITS_MATTER_WITHIN = 8, 200.0
_STOPS_SHORT, _GRAZE = 38.0, 0.5  # of a target's centre; and inside its reach


class _Scratch(NamedTuple):
    search: Search
    openings: np.ndarray
    verdicts: np.ndarray
    waypoints: np.ndarray
    exits: np.ndarray
    imagined: np.ndarray  # one AGENT
    control: np.ndarray


def steer(
    simulation: Simulation, finest_turn: float, to: np.ndarray | None = None, can_bend: bool = True
) -> np.ndarray:
    """Per env: the turn and the look down that it wants, as controls, and whether to advance.

    `to` has a destination in cells for each env, or NaN. With no way to it, the turn is NaN.
    `can_bend` says whether one action can both turn and advance.
    """
    world = simulation.world
    to = np.full((len(world.agents), 2), np.nan) if to is None else to * float(CELL)
    cells = int((world.levels[:, WIDTH] * world.levels[:, HEIGHT]).max())
    scratch = _Scratch(
        search=make_search(cells),
        openings=np.empty(world.openings.shape[1], np.int32),
        verdicts=np.empty(world.entities.shape[1], np.int32),
        waypoints=np.empty((_WAYPOINTS, 2)),
        exits=np.empty((_EXITS, 2)),
        imagined=np.zeros(1, AGENT),
        control=np.zeros(CONTROL_COUNT, np.float32),
    )
    wishes = np.zeros((len(world.agents), 3), np.float32)
    _steer(world, simulation.rules, simulation.ticks, finest_turn, can_bend, to, scratch, wishes)
    return wishes


@kernel
def _steer(
    world: World,
    all_rules: np.ndarray,
    ticks: int,
    finest_turn: float,
    can_bend: bool,
    to: np.ndarray,
    scratch: _Scratch,
    wishes: np.ndarray,
) -> None:
    for env in range(len(world.agents)):
        agent, level, openings = world.agents[env], world.levels[env], scratch.openings
        rules, entities = all_rules[agent["task"]], world.entities[env, : agent["entity_count"]]
        for number in range(level[DOOR_COUNT]):
            _, style, is_trap = door(level, number)
            opens = style == PLAIN or (style == agent["key"] and not is_trap)
            is_passable = world.holds[env, number] != 0 or (opens and not rules["redraw_doors"])
            openings[number] = OPEN if is_passable else world.openings[env, number]

        count, x, y = 0, to[env, 0], to[env, 1]
        waypoints = scratch.waypoints[: _WAYPOINTS if rules["rolls"] else 1]
        for stage in range(9):
            aim, care = divmod(stage, 3)
            margin = _KEEP_CLEAR * (care == WARY)
            view = View(agent, rules, level, entities, openings, scratch.verdicts, margin, x, y)
            if judge(view, aim, care):
                count = find_waypoints(view, scratch.search, waypoints)
            if count:
                break

        wishes[env, 1] = agent["pitch"] / (TURN_PER_TICK * ticks)
        if not count:
            wishes[env, 0] = 0 if math.isnan(x) else math.nan
        elif math.hypot(x - agent["x"], y - agent["y"]) < _ARRIVED_WITHIN:
            continue
        elif rules["rolls"]:
            exits = scratch.exits[: _find_exits(view, waypoints[count - 1], scratch)]
            manoeuvre = _choose_manoeuvre(view, waypoints[:count], exits, can_bend, scratch)
            wishes[env, 0], wishes[env, 2] = manoeuvre
        else:
            wishes[env, 0], wishes[env, 2] = _walk_towards(view, waypoints[0], finest_turn, ticks)


@inlined
def _bearing(agent: Record, point: np.ndarray) -> float:
    """How far to the left the point is, in radians."""
    angle = math.atan2(point[1] - agent["y"], point[0] - agent["x"]) - agent["yaw"]
    return (angle + math.pi) % math.tau - math.pi


@inlined
def _distance(agent: Record, point: np.ndarray) -> float:
    return math.sqrt((point[0] - agent["x"]) ** 2 + (point[1] - agent["y"]) ** 2)


@inlined
def _walk_towards(
    view: View, point: np.ndarray, finest_turn: float, ticks: int
) -> tuple[float, bool]:
    """The turn, and whether to advance meanwhile."""
    agent, per_step = view.agent, TURN_PER_TICK * ticks
    error = _bearing(agent, point)
    # Coasting and turning carry the agent off its line, so near a hazard it aims first.
    ahead_x = agent["x"] + 0.15 * agent["vx"] + 20 * math.cos(agent["yaw"])
    ahead_y = agent["y"] + 0.15 * agent["vy"] + 20 * math.sin(agent["yaw"])
    allowed = 0.0 if is_harmful(view, ahead_x, ahead_y) else _WALK_WITHIN
    return -error / per_step, abs(error) < max(allowed, finest_turn * per_step)


@inlined
def _find_exits(view: View, end: np.ndarray, scratch: _Scratch) -> int:
    """Fill in the first waypoint from the target at `end` to each other one. Returns how many."""
    count, cued = 0, find_entity(view, WANTED, end[0], end[1])
    if cued == NONE or _distance(view.agent, end) > _EXITS_MATTER_WITHIN:
        return 0
    scratch.imagined[0] = view.agent
    ball, (_, rules, level, entities, openings, verdicts, margin, _, _) = scratch.imagined[0], view
    ball["x"], ball["y"], verdicts[cued] = end[0], end[1], IGNORED
    for k, other in enumerate(entities):
        is_target = other["is_present"] and rules["kinds"][other["kind"]]["is_target"]
        if is_target and k != cued and count < _EXITS:
            x, y = place_of(other)
            onward = View(ball, rules, level, entities, openings, verdicts, margin, x, y)
            count += find_waypoints(onward, scratch.search, scratch.exits[count : count + 1])
    verdicts[cued] = WANTED
    return count


@inlined
def _choose_manoeuvre(
    view: View, waypoints: np.ndarray, exits: np.ndarray, can_bend: bool, scratch: _Scratch
) -> tuple[int, int]:
    error = _bearing(view.agent, waypoints[0])
    best, least = (-1 if error > 0 else 1, 0), math.inf
    if not can_bend:
        return _MANOEUVRES[0] if abs(error) < _AIMED_WITHIN * 1.2 else best
    for manoeuvre in _MANOEUVRES:
        # It stops only to face its way, or it might put off a bump by turning to and fro for ever.
        if not manoeuvre[1] and -manoeuvre[0] * error < _AIMED_WITHIN:
            continue
        for held in (1, 3):
            seconds = _imagine(view, waypoints, exits, manoeuvre, held, scratch)
            if seconds < least:
                best, least = manoeuvre, seconds
    return best


@inner
def _imagine(
    view: View,
    waypoints: np.ndarray,
    exits: np.ndarray,
    manoeuvre: tuple[int, int],
    held: int,
    scratch: _Scratch,
) -> float:
    """About how many seconds the way takes, if the first `held` moves are this manoeuvre."""
    scratch.imagined[0] = view.agent
    ball, control, physics = scratch.imagined[0], scratch.control, view.rules["ball"]
    ball["held_until"], next_one, seconds = 0, 0, 0.0
    tick_seconds = physics["pace"] / TICKS_PER_SECOND
    control[TURN], control[FORWARD] = manoeuvre
    for move in range(_MOVES):
        if move >= held:
            error = _bearing(ball, waypoints[next_one])
            control[TURN] = -np.sign(error) * (abs(error) > _AIMED_WITHIN)
            control[FORWARD] = abs(error) < _ROLL_WITHIN
        is_close = _distance(ball, waypoints[-1]) < CELL
        for _ in range(round(_MOVE_SECONDS / tick_seconds)):
            roll(ball, view.level, view.openings, control, physics, NO_HEADING)
            seconds += tick_seconds
            if is_close and _has_arrived(view, ball):
                return seconds + _seconds_to_any(ball, exits)
        moved = abs(ball["x"] - view.agent["x"]) + abs(ball["y"] - view.agent["y"])
        if move == 0 and control[FORWARD] and moved < _STUCK_WITHIN:
            return math.inf
        seconds += _HARM_SECONDS * is_harmful(view, ball["x"], ball["y"])
        if next_one < len(waypoints) - 1 and _distance(ball, waypoints[next_one]) < _PASSED_WITHIN:
            next_one += 1

    # It is taken to roll the rest of the way in straight lines, and to stop a little short.
    seconds += _seconds_to_any(ball, waypoints[next_one : next_one + 1])
    for k in range(next_one, len(waypoints)):
        seconds += (k > next_one) * _distance(ball, waypoints[k]) / TOP_SPEED
        ball["yaw"] += _bearing(ball, waypoints[k])
        ball["x"], ball["y"] = waypoints[k]
    if len(exits):
        ball["x"] -= _STOPS_SHORT * math.cos(ball["yaw"])
        ball["y"] -= _STOPS_SHORT * math.sin(ball["yaw"])
        seconds += _seconds_to_any(ball, exits) - _STOPS_SHORT / TOP_SPEED
    return seconds


@inner
def _seconds_to_any(ball: Record, points: np.ndarray) -> float:
    """The mean over points that are in plain sight, or 0 without any."""
    seconds = 0.0
    for point in points:
        turn = _TURNED_AT_REST * abs(_bearing(ball, point))
        seconds += _distance(ball, point) / TOP_SPEED + turn / TURN_RATE
    return seconds / max(len(points), 1)


@inlined
def _has_arrived(view: View, ball: Record) -> bool:
    for k, entity in enumerate(view.entities):
        if view.verdicts[k] == WANTED:
            dx, dy = ball["x"] - entity["x"], ball["y"] - entity["y"]
            if is_within_reach(view.rules["kinds"][entity["kind"]], dx, dy, -_GRAZE):
                return True
    return math.hypot(view.to_x - ball["x"], view.to_y - ball["y"]) < _ARRIVED_WITHIN
