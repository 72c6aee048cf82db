"""The policies that roam a maze for datasets. They walk from one cell's centre to the next.

They share nothing with the reference agent, so a dataset stays the same when that agent improves.
"""

import math
from typing import NamedTuple

import numpy as np

from mazelab.errors import UsageError
from mazelab.jit import inlined, inner
from mazelab.level import layout
from mazelab.level.layout import FLOOR, HEIGHT, WALL, WIDTH, Level, cell_at, kind_of
from mazelab.level.plan import CELL, PLAIN
from mazelab.sim.actions import FORWARD, SWITCH, TURN
from mazelab.sim.movement.collision import RADIUS, depth_in_walls
from mazelab.sim.movement.rolling import TURN_RATE
from mazelab.sim.movement.walking import TURN_PER_TICK
from mazelab.sim.paths import UNREACHABLE, neighbour
from mazelab.sim.rng import randint, uniform
from mazelab.sim.state import NONE, OPEN, TICKS_PER_SECOND, Record

EXPLORERS = ("walker", "traverser", "out-and-back", "loop")
_WALKER, _TRAVERSER, _OUT_AND_BACK, _LOOP = range(4)

# An explorer's moves, as the signs of their turn and their forward control.
_MOVES = ((0, 1), (-1, 0), (1, 0), (-1, 1), (1, 1), (0, 0))
_AHEAD, _LEFT, _RIGHT, _BEND_LEFT, _BEND_RIGHT, _IDLE = range(len(_MOVES))

_NOISE = 0.3  # the share of the walker's moves that are random
_REACH = 40.0  # of a waypoint
_AIMED_WITHIN, _BENDS_WITHIN = math.radians(10), math.radians(45)
_OPENING_TURN = math.radians(338)  # TECO's 20 steps
_PATIENCE_TICKS = 300  # to reach a waypoint, besides the time of a full turn
_OUTWARD_SHARE = 0.45  # of the steps that remain once both turns are allowed for
_OUT, _BACK, _HOME = range(3)

STATE = np.dtype(
    [
        ("random", "u8"),
        *((name, "f8") for name in ("turn", "home_x", "home_y", "home_yaw")),  # turn: in a step
        ("moves", "i4", len(_MOVES)),  # the action for each, or NONE
        *((name, "i4") for name in ("kind", "has_started", "is_branch", "opens_doors")),
        *((name, "i4") for name in ("destination", "waypoint", "waited", "patience")),
        ("spin", "i4"),  # steps left of the traverser's opening turn
        *((name, "i4") for name in ("phase", "turn_back_at", "trail_length")),  # of out-and-back
        ("stops", "i4", 3),  # the loop's cells
        ("next_stop", "i4"),
    ],
    align=True,
)


class Explorer(NamedTuple):
    state: np.ndarray  # one STATE
    distances: np.ndarray  # of each cell from the destination
    queue: np.ndarray
    marks: np.ndarray  # for each cell: the traverser's visits, or the distance from the loop's home
    trail: np.ndarray  # the waypoints on the way out


class Surroundings(NamedTuple):
    agent: Record
    level: Level
    walls: np.ndarray  # the free-standing ones
    openings: np.ndarray


def find_moves(controls: np.ndarray, policy: str) -> list[int]:
    """The row for each move. Where several turn, it is the one nearest to the usual turn."""
    is_plain = ~np.delete(controls, [TURN, FORWARD, SWITCH], axis=1).any(axis=1)
    signs, misses = np.sign(controls[:, [TURN, FORWARD]]), np.abs(np.abs(controls[:, TURN]) - 1)
    moves = []
    for move in _MOVES:
        rows = np.flatnonzero(is_plain & (signs == move).all(axis=1))
        moves.append(int(rows[misses[rows].argmin()]) if len(rows) else NONE)
    if NONE in moves[: _RIGHT + 1]:
        raise UsageError(f"The policy {policy!r} needs actions for forward, left and right.")
    return moves


def continuous_moves() -> np.ndarray:
    """Turn, strafe and forward for each move."""
    return np.insert(np.array(_MOVES, np.float32), 1, 0, axis=1)


def new_explorer(
    policy: str, controls: np.ndarray, rules: Record, ticks: int, level: Level, steps: int
) -> Explorer:
    states = np.zeros(1, STATE)
    state, moves = states[0], find_moves(controls, policy)
    per_tick = TURN_RATE / TICKS_PER_SECOND if rules["rolls"] else TURN_PER_TICK
    turn = float(np.abs(controls[[moves[_LEFT], moves[_RIGHT]], TURN]).max()) * per_tick * ticks
    state["kind"], state["moves"], state["turn"] = EXPLORERS.index(policy), moves, turn
    state["patience"] = _PATIENCE_TICKS // ticks + min(math.ceil(math.tau / turn), steps)
    state["opens_doors"] = not rules["redraw_doors"]
    grids = np.zeros((3, level[WIDTH] * level[HEIGHT]), np.int32)
    return Explorer(states, grids[0], grids[1], grids[2], np.zeros(steps + 1, np.int32))


@inner
def explore(explorer: Explorer, around: Surroundings, steps_left: int) -> int:
    """The next action."""
    state, agent, here = explorer.state[0], around.agent, _locate(around)
    if not state["has_started"] or agent["has_respawned"]:
        _start(explorer, around, here, steps_left)
    if state["spin"] > 0:
        state["spin"] -= 1
        return state["moves"][_LEFT]
    if state["kind"] == _TRAVERSER:
        explorer.marks[here] = 1

    state["waited"] += 1
    if state["kind"] == _OUT_AND_BACK:
        _update_phase(explorer, around, steps_left)
    if state["phase"] == _HOME:
        return _face(state, _wrap(state["home_yaw"] - agent["yaw"]))
    if state["phase"] == _OUT:
        _update_waypoint(explorer, around, here)
    if state["kind"] == _WALKER and uniform(state) < _NOISE:
        action = NONE
        while action == NONE:
            action = state["moves"][randint(state, len(_MOVES))]
        return action
    x, y = _aim_point(state, around.level)
    return _steer(state, _wrap(math.atan2(y - agent["y"], x - agent["x"]) - agent["yaw"]))


@inner
def _start(explorer: Explorer, around: Surroundings, here: int, steps_left: int) -> None:
    state, agent = explorer.state[0], around.agent
    if state["kind"] == _TRAVERSER and not (state["has_started"] or state["is_branch"]):
        state["spin"] = min(round(_OPENING_TURN / state["turn"]), steps_left)
    if not state["has_started"]:
        explorer.marks[:] = 0
    state["has_started"], state["phase"], state["destination"] = True, _OUT, NONE
    state["home_x"], state["home_y"], state["home_yaw"] = agent["x"], agent["y"], agent["yaw"]
    if state["kind"] == _OUT_AND_BACK:
        _set_out(state, steps_left)
    if state["kind"] == _LOOP:
        _plan_loop(explorer, around, here)


@inner
def _plan_loop(explorer: Explorer, around: Surroundings, home: int) -> None:
    """Home, a random cell among the farther half, and the cell that is farthest from both."""
    state, reached = explorer.state[0], _measure(explorer, around, home)
    second = third = explorer.queue[reached - 1 - randint(state, (reached + 1) // 2)]
    for cell in explorer.queue[:reached]:
        explorer.marks[cell] = explorer.distances[cell]
    best = 0
    for cell in explorer.queue[: _measure(explorer, around, second)]:
        if min(explorer.marks[cell], explorer.distances[cell]) > best:
            third, best = cell, min(explorer.marks[cell], explorer.distances[cell])
    state["stops"][0], state["stops"][1], state["stops"][2] = second, third, home
    state["next_stop"] = 0


@inner
def _set_out(state: Record, steps_left: int) -> None:
    """Begin a trip from home, if there is time for one."""
    outward = int(_OUTWARD_SHARE * (steps_left - math.tau / state["turn"]))
    has_time = outward * state["turn"] > math.pi
    state["phase"], state["turn_back_at"] = _OUT if has_time else _HOME, steps_left - outward
    state["trail_length"], state["destination"] = 0, NONE


@inner
def _update_phase(explorer: Explorer, around: Surroundings, steps_left: int) -> None:
    """Go out for a while, retrace the trail, face as at first, and then go out again."""
    state = explorer.state[0]
    is_turning_back = state["phase"] == _OUT and steps_left <= state["turn_back_at"]
    if is_turning_back:
        state["phase"] = _BACK
        state["trail_length"] = max(state["trail_length"] - 1, 0)  # It has not reached the last.
    if state["phase"] == _BACK and (is_turning_back or _is_done_with_waypoint(state, around)):
        state["trail_length"] -= 1
        state["waited"] = 0
        state["phase"] = _BACK if state["trail_length"] >= -1 else _HOME
        state["waypoint"] = NONE
        if state["trail_length"] >= 0:
            state["waypoint"] = explorer.trail[state["trail_length"]]
    elif state["phase"] == _HOME and _is_aimed(
        state, _wrap(state["home_yaw"] - around.agent["yaw"])
    ):
        _set_out(state, steps_left)


@inner
def _update_waypoint(explorer: Explorer, around: Surroundings, here: int) -> None:
    state, distances = explorer.state[0], explorer.distances
    is_lost = state["destination"] == NONE or distances[here] == UNREACHABLE
    is_lost |= state["waited"] > state["patience"]
    if not is_lost and not _is_done_with_waypoint(state, around):
        lead = distances[here] - distances[state["waypoint"]]
        # Noise can carry the walker anywhere, so it always heads on from the cell that it is in.
        if state["kind"] != _WALKER and 0 <= lead <= 2:
            return
    if is_lost or here == state["destination"]:
        state["destination"] = _choose_destination(explorer, around, here)
        _measure(explorer, around, state["destination"])
        state["waited"] = 0
    waypoint = _next_cell(explorer, around, here)
    if waypoint != state["waypoint"] or is_lost:
        state["waypoint"], state["waited"] = waypoint, 0
        explorer.trail[state["trail_length"]] = waypoint
        state["trail_length"] += 1


@inner
def _choose_destination(explorer: Explorer, around: Surroundings, here: int) -> int:
    state, nearest_first = explorer.state[0], explorer.queue[: _measure(explorer, around, here)]
    is_branch, state["is_branch"] = state["is_branch"], False
    if len(nearest_first) == 1:
        return here
    if state["kind"] == _LOOP:
        for _ in range(3):
            stop = state["stops"][state["next_stop"]]
            state["next_stop"] = (state["next_stop"] + 1) % 3
            if explorer.distances[stop] > 0:
                return stop
    if state["kind"] == _TRAVERSER and not is_branch:
        farthest = len(nearest_first) - 1
        while farthest > 0 and explorer.marks[nearest_first[farthest]]:
            farthest -= 1
        if farthest == 0:
            explorer.marks[:], farthest = 0, len(nearest_first) - 1
        explorer.marks[nearest_first[farthest]] = 1  # It may turn out to be out of reach.
        return nearest_first[farthest]
    return nearest_first[1 + randint(state, len(nearest_first) - 1)]


@inner
def _next_cell(explorer: Explorer, around: Surroundings, here: int) -> int:
    """The next cell towards the destination. All but the traverser cross open floor diagonally."""
    state, level, found = explorer.state[0], around.level, here
    for facing in range(4):
        cell, left = neighbour(level, here, facing), (facing + 1) % 4
        if _leads_on(explorer, around, here, facing):
            if (
                state["kind"] != _TRAVERSER
                and _leads_on(explorer, around, here, left)
                and _leads_on(explorer, around, cell, left)
                and _leads_on(explorer, around, neighbour(level, here, left), facing)
            ):
                return neighbour(level, cell, left)
            found = cell
    return found


@inlined
def _leads_on(explorer: Explorer, around: Surroundings, cell: int, facing: int) -> bool:
    distance = explorer.distances[neighbour(around.level, cell, facing)]
    is_nearer = 0 <= distance < explorer.distances[cell]
    return is_nearer and _can_go(explorer.state[0], around, cell, facing)


@inner
def _measure(explorer: Explorer, around: Surroundings, start: int) -> int:
    """Fill in each cell's distance. Returns how many were reached; the queue lists them."""
    distances, queue = explorer.distances, explorer.queue
    distances[:] = UNREACHABLE
    distances[start], queue[0], head, tail = 0, start, 0, 1
    while head < tail:
        here = queue[head]
        head += 1
        for facing in range(4):
            cell = neighbour(around.level, here, facing)
            if distances[cell] == UNREACHABLE and _can_go(explorer.state[0], around, here, facing):
                distances[cell], queue[tail] = distances[here] + 1, cell
                tail += 1
    return tail


@inner
def _can_go(state: Record, around: Surroundings, here: int, facing: int) -> bool:
    level, cell = around.level, neighbour(around.level, here, facing)
    if kind_of(level, cell) == WALL:
        return False
    if kind_of(level, cell) != FLOOR:
        number = layout.door_number(level, cell)
        opens = state["opens_doors"] and layout.door(level, number)[1] == PLAIN
        return opens or around.openings[number] == OPEN
    if layout.has_thin_wall(level, cell, facing ^ 2):
        return False
    x, y = _centre(level, here)
    return len(around.walls) == 0 or _is_clear(around, x, y, cell, RADIUS)


@inner
def _locate(around: Surroundings) -> int:
    """The agent's cell; or a neighbour, where a free-standing wall hides that cell's centre."""
    level, x, y = around.level, around.agent["x"], around.agent["y"]
    here = cell_at(level, x, y)
    if len(around.walls) and not _is_clear(around, x, y, here, RADIUS / 2):
        for facing in range(4):
            cell = neighbour(level, here, facing)
            if kind_of(level, cell) == FLOOR and _is_clear(around, x, y, cell, RADIUS / 2):
                return cell
    return here


@inner
def _is_clear(around: Surroundings, x: float, y: float, cell: int, radius: float) -> bool:
    """Whether no free-standing wall is on the way from a point to a cell's centre."""
    to_x, to_y = _centre(around.level, cell)
    samples = int(math.hypot(to_x - x, to_y - y) / (1.5 * radius)) + 1
    for k in range(samples + 1):
        on_x, on_y = x + (to_x - x) * k / samples, y + (to_y - y) * k / samples
        if depth_in_walls(around.walls, on_x, on_y, radius) > 0:
            return False
    return True


@inlined
def _is_done_with_waypoint(state: Record, around: Surroundings) -> bool:
    x, y = _aim_point(state, around.level)
    dx, dy = x - around.agent["x"], y - around.agent["y"]
    return dx * dx + dy * dy < _REACH * _REACH or state["waited"] > state["patience"]


@inlined
def _aim_point(state: Record, level: Level) -> tuple[float, float]:
    is_home = state["waypoint"] == NONE
    return (state["home_x"], state["home_y"]) if is_home else _centre(level, state["waypoint"])


@inlined
def _centre(level: Level, cell: int) -> tuple[float, float]:
    return (cell % level[WIDTH] + 0.5) * CELL, (cell // level[WIDTH] + 0.5) * CELL


@inlined
def _steer(state: Record, error: float) -> int:
    if _is_aimed(state, error):
        return state["moves"][_AHEAD]
    bend = state["moves"][_BEND_LEFT if error > 0 else _BEND_RIGHT]
    if bend != NONE and state["kind"] != _TRAVERSER and abs(error) < _BENDS_WITHIN:
        return bend
    return state["moves"][_LEFT if error > 0 else _RIGHT]


@inlined
def _face(state: Record, error: float) -> int:
    """Without an idle action, this waits by looking from side to side."""
    if _is_aimed(state, error) and state["moves"][_IDLE] != NONE:
        return state["moves"][_IDLE]
    return state["moves"][_LEFT if error > 0 else _RIGHT]


@inlined
def _is_aimed(state: Record, error: float) -> bool:
    return abs(error) < max(_AIMED_WITHIN, 0.55 * state["turn"])


@inlined
def _wrap(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi
