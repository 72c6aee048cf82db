"""The shortest-path reference agent. It reads the state, but moves through ordinary controls.

At each step it judges every entity by its triggers, searches a fine grid for the nearest one that
it wants, and steers for the farthest point of that path that is in plain sight.
"""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import DOOR_COUNT, HEIGHT, WIDTH, Level, door
from mazelab.level.plan import CELL, GOAL, PLAIN
from mazelab.sim.effects import is_among, is_in_variant, teleports
from mazelab.sim.movement.collision import RADIUS, depth_in_walls, has_room
from mazelab.sim.movement.rolling import BALL_RADIUS, TURN_RATE
from mazelab.sim.movement.walking import TURN_PER_TICK
from mazelab.sim.ruleset import BUILT_IN, STAY
from mazelab.sim.simulation import Simulation
from mazelab.sim.state import NONE, OPEN, TICKS_PER_SECOND, Record, World
from mazelab.sim.triggers import event_on_arrival, is_within_reach

_NODES_PER_CELL = 3
_SPACING = CELL / _NODES_PER_CELL
_LOOK_AHEAD = 9  # nodes
_AIM_INSIDE = 8.0  # of a wanted entity's reach
_KEEP_CLEAR = 14.0  # of a harmful one's
_ELBOW_ROOM = 6.0  # A line that only just clears a corner catches on it.
_TRAP_REACH = 80.0
_PATIENCE = 60  # ticks
_ARRIVED_WITHIN = 20.0  # of a destination
_WALK_WITHIN, _ROLL_WITHIN = math.radians(40), math.radians(65)  # A ball is slow to start.

# What an entity is to the agent. It goes through a PORTAL only on the way to something else.
_IGNORED, _WANTED, _HARMFUL, _PORTAL = range(4)
# Each search asks for less than the last. It looks for the best rewards; then also for what opens
# a way, even at a price; then for any reward. For each, it first keeps well clear of what is
# harmful, then squeezes past, and then walks through whatever costs no more than reward.
_BEST, _OPENER, _ANY = range(3)
_WARY, _SQUEEZING, _RECKLESS = range(3)
_UNSEEN, _FIRST = -1, -2  # in place of the node that the search came from


class _View(NamedTuple):
    """One env, as one search sees it."""

    agent: Record
    rules: Record
    level: Level
    entities: np.ndarray
    openings: np.ndarray  # with the doors that it can open as good as open
    verdicts: np.ndarray  # for each entity
    margin: float  # to keep from harmful entities
    to_x: float  # NaN without a destination
    to_y: float


def steer(simulation: Simulation, finest_turn: float, to: np.ndarray | None = None) -> np.ndarray:
    """Per env: the turn and the look down that it wants, as controls, and whether to advance.

    `to` has a destination in cells for each env, or NaN. With no way to it, the turn is NaN.
    """
    world = simulation.world
    to = np.full((len(world.agents), 2), np.nan) if to is None else to * float(CELL)
    cells = int((world.levels[:, WIDTH] * world.levels[:, HEIGHT]).max())
    scratch = np.empty((4, max(_NODES_PER_CELL**2 * cells, world.entities.shape[1])), np.int32)
    wishes = np.empty((len(world.agents), 3), np.float32)
    _steer(world, simulation.rules, simulation.ticks, finest_turn, to, scratch, wishes)
    return wishes


@kernel
def _steer(
    world: World,
    all_rules: np.ndarray,
    ticks: int,
    finest_turn: float,
    to: np.ndarray,
    scratch: np.ndarray,
    wishes: np.ndarray,
) -> None:
    for env in range(len(world.agents)):
        agent, level, openings = world.agents[env], world.levels[env], scratch[2]
        rules, entities = all_rules[agent["task"]], world.entities[env, : agent["entity_count"]]
        for number in range(level[DOOR_COUNT]):
            _, style, is_trap = door(level, number)
            opens = style == PLAIN or (style == agent["key"] and not is_trap)
            is_passable = world.holds[env, number] != 0 or (opens and not rules["redraw_doors"])
            openings[number] = OPEN if is_passable else world.openings[env, number]

        x = y = math.nan
        for stage in range(9):
            aim, care = divmod(stage, 3)
            margin, to_x, to_y = _KEEP_CLEAR * (care == _WARY), to[env, 0], to[env, 1]
            view = _View(agent, rules, level, entities, openings, scratch[3], margin, to_x, to_y)
            if _judge(view, aim, care):
                x, y = _find_waypoint(view, scratch[0], scratch[1])
            if not math.isnan(x):
                break
        wishes[env, 0] = wishes[env, 2] = 0
        wishes[env, 1] = agent["pitch"] / (TURN_PER_TICK * ticks)
        if math.isnan(x):
            wishes[env, 0] = 0 if math.isnan(view.to_x) else math.nan
        elif not math.hypot(view.to_x - agent["x"], view.to_y - agent["y"]) < _ARRIVED_WITHIN:
            wishes[env, 0], wishes[env, 2] = _head_for(view, x, y, finest_turn, ticks)


@inlined
def _head_for(
    view: _View, x: float, y: float, finest_turn: float, ticks: int
) -> tuple[float, bool]:
    """The turn towards a point, and whether to advance meanwhile."""
    agent, rolls = view.agent, view.rules["rolls"]
    error = math.atan2(y - agent["y"], x - agent["x"]) - agent["yaw"]
    error = (error + math.pi) % math.tau - math.pi
    per_step = (TURN_RATE / TICKS_PER_SECOND if rolls else TURN_PER_TICK) * ticks
    per_step *= view.rules["ball"]["pace"]
    advances = abs(error) < max(_ROLL_WITHIN if rolls else _WALK_WITHIN, finest_turn * per_step)
    # Coasting and turning carry the agent off its line, so near a hazard it aims first.
    ahead_x = agent["x"] + 0.15 * agent["vx"] + 20 * math.cos(agent["yaw"])
    ahead_y = agent["y"] + 0.15 * agent["vy"] + 20 * math.sin(agent["yaw"])
    if abs(error) > finest_turn * per_step and _is_harmful(view, ahead_x, ahead_y):
        advances = False
    return -error / per_step, advances


@inner
def _judge(view: _View, aim: int, care: int) -> bool:
    """Fill in the verdicts, and return whether there is anything to go to."""
    agent, rules, has_destination = view.agent, view.rules, not math.isnan(view.to_x)
    best = 0.0  # Where only so many pickups count, lesser ones are a waste.
    for entity in view.entities[: len(view.entities) if rules["pickups_to_end"] else 0]:
        # A trigger that is about to fire may open the way to them.
        if entity["is_present"] and (aim < _ANY or agent["timer_tick"] - agent["tick"] < _PATIENCE):
            best = max(best, _foresee(agent, rules, entity).reward)

    wants_any = has_destination
    for k, entity in enumerate(view.entities):
        sight, verdict = _foresee(agent, rules, entity), _IGNORED
        is_way_out = sight.ends and sight.reward == 0 and rules["step_reward"] < 0
        is_way_out |= entity["kind"] == BUILT_IN + GOAL and sight.reward == 0
        is_lesser = sight.is_pickup and sight.reward < best
        is_wanted = (sight.reward > 0 and not is_lesser) or is_way_out
        is_wanted |= sight.opens and (aim == _OPENER or (sight.reward >= 0 and not is_lesser))
        if not entity["is_present"] or entity["extent"] < 0:
            verdict = _IGNORED
        elif is_wanted and not has_destination:
            # While the agent is on it, only what pays for staying is still wanted.
            verdict = _WANTED if sight.pays_to_stay or not entity["is_touched"] else _IGNORED
        elif sight.ends or sight.respawns or ((sight.reward < 0 or is_lesser) and care < _RECKLESS):
            verdict = _HARMFUL
        elif sight.teleports and not entity["is_touched"]:
            verdict = _PORTAL
        view.verdicts[k] = verdict
        wants_any |= verdict == _WANTED
    return wants_any


class _Foresight(NamedTuple):
    """What arriving at an entity would bring about, sooner or later."""

    reward: float
    pays_to_stay: bool
    is_pickup: bool
    opens: bool  # a door or a wall, or shows something, for the first time in this trial
    teleports: bool
    respawns: bool
    ends: bool


@inner
def _foresee(agent: Record, rules: Record, entity: Record) -> _Foresight:
    kind, reward = rules["kinds"][entity["kind"]], 0.0
    event = event_on_arrival(agent, entity, kind)
    stays = is_pickup = opens = moves = respawns = ends = False
    for trigger in rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]:
        if trigger["event"] == event or (trigger["event"] == STAY and event != NONE):
            reward += trigger["reward"]
            stays |= trigger["event"] == STAY and trigger["reward"] > 0
            is_pickup |= trigger["is_pickup"]
            opens |= trigger["carry"] or (trigger["open"] | trigger["show"] | trigger["hide"]) != 0
            moves |= teleports(trigger)
            respawns |= trigger["respawn"]
            ends |= trigger["end"]
    opens &= not (entity["events"] or respawns or ends)
    return _Foresight(reward, stays, is_pickup, opens, moves, respawns, ends)


@inner
def _find_waypoint(view: _View, came_from: np.ndarray, queue: np.ndarray) -> tuple[float, float]:
    """The farthest point in plain sight on the shortest way, or NaN if there is no way."""
    across = _NODES_PER_CELL * view.level[WIDTH]
    node, end_x, end_y = _search(view, came_from, queue)
    if node == NONE:
        return math.nan, math.nan
    path, length = queue, 0  # from the far end
    while node != _FIRST:
        portal = _find_entity(view, _PORTAL, *_locate(node, across))
        if portal != NONE and length:  # For now, the path ends here.
            length = 0
            end_x, end_y = _place_of(view.entities[portal])
        path[length], node = node, came_from[node]
        length += 1
    if length <= _LOOK_AHEAD and _is_clear(view, end_x, end_y):
        return end_x, end_y
    for k in range(max(length - _LOOK_AHEAD, 0), length - 1):
        x, y = _locate(path[k], across)
        if _is_clear(view, x, y):
            return x, y
    return _locate(path[length - 2], across) if length > 1 else (end_x, end_y)


@inlined
def _search(view: _View, came_from: np.ndarray, queue: np.ndarray) -> tuple[int, float, float]:
    """Search breadth first for a node on what is wanted. Returns it or NONE, and that point."""
    agent, across = view.agent, _NODES_PER_CELL * view.level[WIDTH]
    came_from[: across * _NODES_PER_CELL * view.level[HEIGHT]] = _UNSEEN
    queue[0] = start = _nearest_node(agent["x"], agent["y"], across)
    came_from[start], head, tail = _FIRST, 0, 1
    while head < tail:
        here = queue[head]
        head += 1
        x, y = _locate(here, across)
        is_beside = abs(view.to_x - x) <= _SPACING and abs(view.to_y - y) <= _SPACING
        if is_beside and _is_straight(view, x, y, view.to_x, view.to_y):
            return here, view.to_x, view.to_y
        found, portal = _find_entity(view, _WANTED, x, y), _find_entity(view, _PORTAL, x, y)
        if found != NONE:
            x, y = _place_of(view.entities[found])
            return here, x, y
        if portal != NONE:
            tail = _follow_teleports(view, view.entities[portal], here, came_from, queue, tail)
            continue
        if here == start:
            x, y = agent["x"], agent["y"]
        is_cramped = here == start or not _has_room(view, x, y, _ELBOW_ROOM)
        for node in (here + 1, here - 1, here + across, here - across):
            if came_from[node] != _UNSEEN:
                continue
            next_x, next_y = _locate(node, across)
            is_free = here == start or _has_room(view, next_x, next_y, _ELBOW_ROOM)
            if is_free and is_cramped:  # It may start, or land, against a wall.
                is_free = _is_straight(view, x, y, next_x, next_y)
            if is_free and not _is_harmful(view, next_x, next_y):
                came_from[node], queue[tail] = here, node
                tail += 1
    return NONE, math.nan, math.nan


@inner
def _follow_teleports(
    view: _View, portal: Record, here: int, came_from: np.ndarray, queue: np.ndarray, tail: int
) -> int:
    """Queue the nodes to which a portal may lead, and return the queue's new length."""
    kind, across = view.rules["kinds"][portal["kind"]], _NODES_PER_CELL * view.level[WIDTH]
    for trigger in view.rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]:
        for entity in view.entities:
            x, y = np.float64(trigger["teleport_x"]), np.float64(trigger["teleport_y"])
            if is_among(entity, trigger["teleport"]) and is_in_variant(
                view.agent, view.rules, entity
            ):
                x, y = _place_of(entity)
            if _has_room(view, x, y, 0.0) and came_from[_nearest_node(x, y, across)] == _UNSEEN:
                queue[tail] = node = _nearest_node(x, y, across)
                came_from[node] = here
                tail += 1
    return tail


@inlined
def _place_of(entity: Record) -> tuple[float, float]:
    return np.float64(entity["x"]), np.float64(entity["y"])


@inlined
def _nearest_node(x: float, y: float, across: int) -> int:
    return int(y / _SPACING) * across + int(x / _SPACING)


@inlined
def _locate(node: int, across: int) -> tuple[float, float]:
    return (node % across + 0.5) * _SPACING, (node // across + 0.5) * _SPACING


@inner
def _find_entity(view: _View, verdict: int, x: float, y: float) -> int:
    """An entity with this verdict that a node is well within reach of, or is the nearest to."""
    for k, entity in enumerate(view.entities):
        if view.verdicts[k] == verdict:
            dx, dy = x - entity["x"], y - entity["y"]
            is_nearest = max(abs(dx), abs(dy)) <= _SPACING / 2 + 0.5
            if is_nearest or is_within_reach(
                view.rules["kinds"][entity["kind"]], dx, dy, -_AIM_INSIDE
            ):
                return k
    return NONE


@inner
def _is_harmful(view: _View, x: float, y: float) -> bool:
    agent, level = view.agent, view.level
    for k, entity in enumerate(view.entities):
        if view.verdicts[k] == _HARMFUL:
            kind, dx, dy = view.rules["kinds"][entity["kind"]], x - entity["x"], y - entity["y"]
            # An agent that is already too near may still move away.
            away_x, away_y = agent["x"] - entity["x"], agent["y"] - entity["y"]
            if is_within_reach(kind, dx, dy, view.margin) and not (
                is_within_reach(kind, away_x, away_y, view.margin)
                and dx * away_x + dy * away_y > away_x**2 + away_y**2
                and is_within_reach(kind, dx, dy, 0.0) <= entity["is_touched"]
            ):
                return True
    for number in range(level[DOOR_COUNT] if agent["key"] else 0):
        cell, style, is_trap = door(level, number)
        if is_trap and style == agent["key"]:
            door_x, door_y = (cell % level[WIDTH] + 0.5) * CELL, (cell // level[WIDTH] + 0.5) * CELL
            if max(abs(x - door_x), abs(y - door_y)) < _TRAP_REACH:
                return True
    return False


@inner
def _has_room(view: _View, x: float, y: float, margin: float) -> bool:
    radius = (BALL_RADIUS if view.rules["rolls"] else RADIUS) + margin
    walls = view.entities[: view.agent["wall_count"]]
    return has_room(view.level, view.openings, x, y, radius - RADIUS) and not (
        len(walls) and depth_in_walls(walls, x, y, radius) > 0
    )


@inner
def _is_straight(view: _View, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether no wall is between two points that are close together."""
    for share in (0.25, 0.5, 0.75, 1.0):
        if not _has_room(view, x + (to_x - x) * share, y + (to_y - y) * share, -1.0):
            return False
    return True


@inner
def _is_clear(view: _View, x: float, y: float) -> bool:
    """Whether the agent can safely go straight to a point, or as far as what it wants."""
    agent = view.agent
    dx, dy = x - agent["x"], y - agent["y"]
    samples = int(math.hypot(dx, dy) / 10) + 1
    for k in range(1, samples + 1):
        on_x, on_y = agent["x"] + dx * k / samples, agent["y"] + dy * k / samples
        margin = min(3.0 * (k - 1), _ELBOW_ROOM)
        if not _has_room(view, on_x, on_y, margin - 0.5) or _is_harmful(view, on_x, on_y):
            return False
        if _find_entity(view, _WANTED, on_x, on_y) != NONE:
            return True
        portal = _find_entity(view, _PORTAL, on_x, on_y)
        if portal != NONE:
            entity = view.entities[portal]
            kind = view.rules["kinds"][entity["kind"]]
            return is_within_reach(kind, x - entity["x"], y - entity["y"], 0.0)
    return True
