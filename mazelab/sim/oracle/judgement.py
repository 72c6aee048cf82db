"""What the reference agent makes of each entity, and of each point on the floor."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import DOOR_COUNT, WIDTH, Level, door
from mazelab.level.plan import CELL, GOAL
from mazelab.sim.effects import teleports
from mazelab.sim.movement.collision import RADIUS, depth_in_walls, has_room
from mazelab.sim.movement.rolling import BALL_RADIUS
from mazelab.sim.ruleset import BUILT_IN, STAY
from mazelab.sim.state import NONE, Record
from mazelab.sim.triggers import event_on_arrival, is_within_reach

NODES_PER_CELL = 3  # of the grid that is searched
SPACING = CELL / NODES_PER_CELL
_AIM_INSIDE = 8.0  # of a wanted entity's reach
_TRAP_REACH = 80.0
_PATIENCE = 60  # ticks

# What an entity is to the agent. It goes through a PORTAL only on the way to something else.
IGNORED, WANTED, HARMFUL, PORTAL = range(4)
# Each search asks for less than the last. It looks for the best rewards; then also for what opens
# a way, even at a price; then for any reward. For each, it first keeps well clear of what is
# harmful, then squeezes past, and then walks through whatever costs no more than reward.
BEST, OPENER, ANY = range(3)
WARY, SQUEEZING, RECKLESS = range(3)


class View(NamedTuple):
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


@inner
def judge(view: View, aim: int, care: int) -> bool:
    """Fill in the verdicts, and return whether there is anything to go to."""
    agent, rules, has_destination = view.agent, view.rules, not math.isnan(view.to_x)
    best = 0.0  # Where only so many pickups count, lesser ones are a waste.
    for entity in view.entities[: len(view.entities) if rules["pickups_to_end"] else 0]:
        # A trigger that is about to fire may open the way to them.
        if entity["is_present"] and (aim < ANY or agent["timer_tick"] - agent["tick"] < _PATIENCE):
            best = max(best, _foresee(agent, rules, entity).reward)

    wants_any = has_destination
    for k, entity in enumerate(view.entities):
        sight, verdict = _foresee(agent, rules, entity), IGNORED
        is_way_out = sight.ends and sight.reward == 0 and rules["step_reward"] < 0
        is_way_out |= entity["kind"] == BUILT_IN + GOAL and sight.reward == 0
        is_lesser = sight.is_pickup and sight.reward < best
        is_wanted = (sight.reward > 0 and not is_lesser) or is_way_out
        is_wanted |= sight.opens and (aim == OPENER or (sight.reward >= 0 and not is_lesser))
        if not entity["is_present"] or entity["extent"] < 0:
            verdict = IGNORED
        elif is_wanted and not has_destination:
            # While the agent is on it, only what pays for staying is still wanted.
            verdict = WANTED if sight.pays_to_stay or not entity["is_touched"] else IGNORED
        elif sight.ends or sight.respawns or ((sight.reward < 0 or is_lesser) and care < RECKLESS):
            verdict = HARMFUL
        elif sight.teleports and not entity["is_touched"]:
            verdict = PORTAL
        view.verdicts[k] = verdict
        wants_any |= verdict == WANTED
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


@inlined
def place_of(entity: Record) -> tuple[float, float]:
    return np.float64(entity["x"]), np.float64(entity["y"])


@inner
def find_entity(view: View, verdict: int, x: float, y: float) -> int:
    """An entity with this verdict that a node is well within reach of, or is the nearest to."""
    for k, entity in enumerate(view.entities):
        if view.verdicts[k] == verdict:
            dx, dy = x - entity["x"], y - entity["y"]
            is_nearest = max(abs(dx), abs(dy)) <= SPACING / 2 + 0.5
            if is_nearest or is_within_reach(
                view.rules["kinds"][entity["kind"]], dx, dy, -_AIM_INSIDE
            ):
                return k
    return NONE


@inner
def is_harmful(view: View, x: float, y: float) -> bool:
    agent, level = view.agent, view.level
    for k, entity in enumerate(view.entities):
        if view.verdicts[k] == HARMFUL:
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
def can_stand(view: View, x: float, y: float, margin: float) -> bool:
    radius = (BALL_RADIUS if view.rules["rolls"] else RADIUS) + margin
    walls = view.entities[: view.agent["wall_count"]]
    return has_room(view.level, view.openings, x, y, radius - RADIUS) and not (
        len(walls) and depth_in_walls(walls, x, y, radius) > 0
    )
