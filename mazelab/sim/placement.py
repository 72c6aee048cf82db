"""Where entities and the agent stand: on marks, at points, in a disc, or on free cells.

The order of the random draws here defines the released tasks' episodes.
"""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level import plan
from mazelab.level.layout import (
    FLOOR,
    HEIGHT,
    SPOT_COUNT,
    WIDTH,
    Level,
    cell_at,
    cell_count,
    kind_of,
    spot,
)
from mazelab.level.plan import CELL
from mazelab.sim.paths import UNREACHABLE, measure_from
from mazelab.sim.rng import randint, shuffle, uniform
from mazelab.sim.ruleset import (
    AMONG_MARKS,
    AMONG_POINTS,
    BUILT_IN,
    CATEGORY_SHAPES,
    FIRST_OWN_NAME,
    IN_DISC,
    ON_MARKS,
    ON_POINTS,
)
from mazelab.sim.state import NONE, Record
from mazelab.sim.triggers import is_within_reach

SCRATCH_ROWS = 5
_DISTANCES, _QUEUE, _CHOICES, BLOCKED, _USES = range(SCRATCH_ROWS)

_NOWHERE = -(1 << 30)  # the x of an entity whose place is still to be drawn
# Cells, in the order in which objects without a mark take them.
_CANDIDATE_CELL, _EMPTY_CELL, _SPAWN_CELL, _TAKEN_CELL = range(4)


@inner
def add_entities(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """List an episode's entities. `draw_places` then places those of the task's that are drawn."""
    agent["entity_count"] = 0
    for number in range(rules["object_count"]):
        if rules["kinds"][number]["is_wall"]:
            _add_on_points(agent, entities, rules, number)
    agent["wall_count"] = agent["entity_count"]

    _add_pickups(agent, level, entities, rules, scratch)
    for k in range(level[SPOT_COUNT]):
        x, y, role, shape = spot(level, k)
        if role in (plan.GOOD, plan.BAD, plan.KEY):
            _add(agent, entities, rules, BUILT_IN + role, x, y, shape)
    _add_goal(agent, level, entities, rules, scratch)

    for number in range(rules["object_count"]):
        kind = rules["kinds"][number]
        if kind["placement"] == ON_POINTS and not kind["is_wall"]:
            _add_on_points(agent, entities, rules, number)
        elif kind["placement"] == ON_MARKS:
            for k in scratch[_CHOICES, : _list_marks(level, kind, scratch[_CHOICES])]:
                x, y, _, _ = spot(level, k)
                _add(agent, entities, rules, number, x, y, 0)
    for number in range(rules["object_count"]):
        kind = rules["kinds"][number]
        if _is_drawn(level, kind, scratch):
            for _ in range(kind["count_on_own_map"] if agent["has_own_map"] else kind["count"]):
                _add(agent, entities, rules, number, _NOWHERE, 0, 0)


@inner
def draw_places(
    agent: Record,
    level: Level,
    entities: np.ndarray,
    rules: Record,
    scratch: np.ndarray,
    for_trial: bool,
) -> int:
    """Draw the places that last an episode, or a trial. Returns a kind with no room, or NONE."""
    entities = entities[: agent["entity_count"]]
    due, on_free_cells = np.uint64(0), 0
    for number in range(rules["object_count"]):
        kind = rules["kinds"][number]
        if kind["moves_each_trial"] == for_trial and _is_drawn(level, kind, scratch):
            due |= np.uint64(1) << np.uint64(number)
    for entity in entities[: len(entities) if due else 0]:
        if entity["kind"] < BUILT_IN and due >> np.uint64(entity["kind"]) & np.uint64(1):
            entity["x"] = _NOWHERE
            on_free_cells += rules["kinds"][entity["kind"]]["placement"] == ON_MARKS

    for entity in entities[: len(entities) if due else 0]:
        kind = rules["kinds"][entity["kind"]]
        if _is_due(entity, kind, for_trial) and kind["placement"] == IN_DISC:
            centre = rules["points"][kind["first_point"]]
            radius, angle = kind["disc"] * math.sqrt(uniform(agent)), math.tau * uniform(agent)
            entity["x"] = centre["x"] + round(radius * math.cos(angle))
            entity["y"] = centre["y"] + round(radius * math.sin(angle))
        elif _is_due(entity, kind, for_trial) and kind["placement"] != ON_MARKS:
            entity["x"], entity["y"] = _draw_among(agent, level, entities, rules, kind, scratch)
    if on_free_cells:
        _place_on_free_cells(agent, level, entities, rules, scratch, for_trial, on_free_cells)
    for entity in entities[: len(entities) if due else 0]:
        if _is_due(entity, rules["kinds"][entity["kind"]], for_trial):
            return entity["kind"]
    return NONE


@inner
def move_pickups(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Pickups of drawn shapes, which come straight after the walls, move at each respawn."""
    if rules["object_categories"]:
        for k in range(_draw_candidates(agent, level, rules, scratch[_CHOICES])):
            entity = entities[agent["wall_count"] + k]
            entity["x"], entity["y"], _, _ = spot(level, scratch[_CHOICES, k])


@inner
def draw_spawn(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> tuple[int, int]:
    """A spawn at the minimum distance from the goal or more; failing that, a farthest one."""
    entities, choices = entities[: agent["entity_count"]], scratch[_CHOICES]
    count = 0
    for k in range(rules["spawn_points"]):
        point = rules["points"][k]
        choices[count] = k
        count += not _is_taken(entities, rules, point["x"], point["y"])
    if count:
        point = rules["points"][choices[randint(agent, count)]]
        return np.int32(point["x"]), np.int32(point["y"])  # type: ignore[return-value]

    count = _list_spots(level, plan.SPAWN, choices)
    if agent["goal_cell"] != NONE or rules["draws_barriers"]:
        # Barriers that were placed at random may cover or cut off some of the spawns.
        blocked = scratch[BLOCKED, : cell_count(level) * rules["draws_barriers"]]
        if len(blocked):
            _block_barriers(level, entities, rules, scratch)
        distances = scratch[_DISTANCES]
        measure_from(level, _anchor(agent, level), distances, scratch[_QUEUE], blocked)
        for cell in range(len(blocked)):
            distances[cell] = UNREACHABLE if blocked[cell] else distances[cell]
        least = rules["min_goal_distance"] if agent["goal_cell"] != NONE else 0
        least = min(least, _farthest_spawn(level, distances))
        spawns, count = choices[:count], 0
        for k in spawns:
            if distances[_cell_of(level, k)] >= least:
                spawns[count] = k
                count += 1
    x, y, _, _ = spot(level, choices[randint(agent, count)])
    return x, y


@inner
def find_route_end(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> int:
    """The cell to which shut doors must leave a way, or NONE. Also flags what barriers block.

    Without a goal, that cell holds the first object that pays and takes the agent away: an exit.
    """
    entities, end = entities[: agent["entity_count"]], agent["goal_cell"]
    for entity in entities[: len(entities) if end == NONE else 0]:
        kind = rules["kinds"][entity["kind"]]
        is_exit = kind["is_barrier"] and rules["triggers"][kind["first_trigger"]]["reward"] > 0
        if end == NONE and is_exit and _is_inside(level, entity):
            cell = cell_at(level, entity["x"], entity["y"])
            end = cell if kind_of(level, cell) == FLOOR else NONE
    _block_barriers(level, entities, rules, scratch)
    return end


@inner
def _add(
    agent: Record, entities: np.ndarray, rules: Record, number: int, x: int, y: int, shape: int
) -> Record:
    entity, kind = entities[agent["entity_count"]], rules["kinds"][number]
    agent["entity_count"] += 1
    entity["x"], entity["y"], entity["kind"], entity["shape"] = x, y, number, shape
    entity["name"] = FIRST_OWN_NAME + number if number < BUILT_IN else shape
    entity["span_x"] = entity["span_y"] = entity["look"] = entity["sprite"] = 0
    entity["extent"], entity["theme"] = kind["extent"], kind["theme"]
    entity["height"] = kind["height"]
    return entity


@inner
def _add_on_points(agent: Record, entities: np.ndarray, rules: Record, number: int) -> None:
    kind = rules["kinds"][number]
    for point in rules["points"][kind["first_point"] : kind["end_point"]]:
        entity = _add(agent, entities, rules, number, point["x"], point["y"], 0)
        entity["span_x"], entity["span_y"] = point["span_x"], point["span_y"]


@inlined
def _add_pickups(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Fill a share of the candidates with apples, or with shapes whose worth is drawn anew."""
    categories, shapes = rules["object_categories"], scratch[_QUEUE, : len(CATEGORY_SHAPES)]
    for k, shape in enumerate(CATEGORY_SHAPES):
        shapes[k] = shape
    shuffle(agent, shapes, categories)
    for k in range(_draw_candidates(agent, level, rules, scratch[_CHOICES])):
        x, y, _, _ = spot(level, scratch[_CHOICES, k])
        role, shape = plan.GOOD, plan.APPLE_SHAPE
        if categories:
            role, shape = plan.BAD if k % categories % 2 else plan.GOOD, shapes[k % categories]
        _add(agent, entities, rules, BUILT_IN + role, x, y, shape)


@inner
def _draw_candidates(agent: Record, level: Level, rules: Record, out: np.ndarray) -> int:
    candidates = out[: _list_spots(level, plan.CANDIDATE, out)]
    count = int(len(candidates) * rules["object_share"])
    shuffle(agent, candidates, count)
    return count


@inlined
def _add_goal(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> None:
    """Draw among the candidates that have a spawn far enough away, if any has."""
    agent["goal_cell"] = NONE
    goals = scratch[_CHOICES, : _list_spots(level, plan.GOAL, scratch[_CHOICES])]
    shuffle(agent, goals, len(goals))
    if len(goals):
        least = rules["min_goal_distance"]
        x, y, _, _ = spot(level, _first_remote(level, goals, least, scratch) if least else goals[0])
        agent["goal_cell"] = cell_at(level, x, y)
        _add(agent, entities, rules, BUILT_IN + plan.GOAL, x, y, plan.GOAL_SHAPE)


@inlined
def _first_remote(level: Level, goals: np.ndarray, least: int, scratch: np.ndarray) -> int:
    """The first goal with a spawn at least this far away; failing that, the last."""
    distances, queue, bounds = scratch[_DISTANCES], scratch[_QUEUE], scratch[_USES]
    bounds[: cell_count(level)] = least
    for k in goals:
        if bounds[_cell_of(level, k)] < least:
            continue
        reached = measure_from(level, _cell_of(level, k), distances, queue, bounds[:0])
        farthest = _farthest_spawn(level, distances)
        if farthest >= least:
            return k
        # By the triangle inequality, this rules out other goals without a search of their own.
        for cell in queue[:reached]:
            bounds[cell] = min(bounds[cell], distances[cell] + farthest)
    return goals[-1]


@inlined
def _draw_among(
    agent: Record,
    level: Level,
    entities: np.ndarray,
    rules: Record,
    kind: Record,
    scratch: np.ndarray,
) -> tuple[int, int]:
    """One of a kind's points or marks that no other drawn entity has taken."""
    choices, is_marked = scratch[_CHOICES], kind["placement"] == AMONG_MARKS
    count = _list_marks(level, kind, choices) if is_marked else 0
    for k in range(kind["first_point"], kind["end_point"]):
        choices[count] = k
        count += 1
    while count:
        k = randint(agent, count)
        if is_marked:
            x, y, _, _ = spot(level, choices[k])
        else:
            x, y = rules["points"][choices[k]]["x"], rules["points"][choices[k]]["y"]
        if not _is_taken(entities, rules, x, y):
            return x, y
        count -= 1
        choices[k] = choices[count]
    return _NOWHERE, 0


@inner
def _is_taken(entities: np.ndarray, rules: Record, x: int, y: int) -> bool:
    for entity in entities:
        is_drawn = rules["kinds"][entity["kind"]]["placement"] in (AMONG_MARKS, AMONG_POINTS)
        if entity["x"] == x and entity["y"] == y and is_drawn:
            return True
    return False


@inlined
def _place_on_free_cells(
    agent: Record,
    level: Level,
    entities: np.ndarray,
    rules: Record,
    scratch: np.ndarray,
    for_trial: bool,
    wanted: int,
) -> None:
    """Barriers come last, and take only cells where they cut nothing off."""
    cells = scratch[_CHOICES, : _draw_free_cells(agent, level, entities, rules, scratch, wanted)]
    for is_barrier in range(2):
        for entity in entities:
            kind = rules["kinds"][entity["kind"]]
            if kind["is_barrier"] != is_barrier or not _is_due(entity, kind, for_trial):
                continue
            needed = _count_reachable(agent, level, entities, rules, scratch) if is_barrier else 0
            for k, cell in enumerate(cells):
                entity["x"] = cell % level[WIDTH] * CELL + CELL // 2
                entity["y"] = cell // level[WIDTH] * CELL + CELL // 2
                if (
                    not is_barrier
                    or _count_reachable(agent, level, entities, rules, scratch) > needed
                ):
                    cells[k] = cells[0]
                    cells = cells[1:]
                    break
                entity["x"] = _NOWHERE
            if entity["x"] == _NOWHERE:
                return


@inlined
def _draw_free_cells(
    agent: Record,
    level: Level,
    entities: np.ndarray,
    rules: Record,
    scratch: np.ndarray,
    wanted: int,
) -> int:
    """Choose, in random order, up to `wanted` empty cells that can be walked to, and count them."""
    uses, queue, found = scratch[_USES], scratch[_QUEUE], scratch[_CHOICES]
    blocked = scratch[BLOCKED]
    _block_barriers(level, entities, rules, scratch)
    reached = queue[: measure_from(level, _anchor(agent, level), uses, queue, blocked)]
    for cell in reached:
        uses[cell] = _EMPTY_CELL if kind_of(level, cell) == FLOOR else _TAKEN_CELL
    for k in range(level[SPOT_COUNT]):
        x, y, role, _ = spot(level, k)
        if role in (plan.CANDIDATE, plan.SPAWN):
            uses[cell_at(level, x, y)] = _SPAWN_CELL if role == plan.SPAWN else _CANDIDATE_CELL
    for entity in entities:
        if _is_inside(level, entity) and entity["extent"] >= 0:
            uses[cell_at(level, entity["x"], entity["y"])] = _TAKEN_CELL

    wanted = len(reached) if rules["draws_barriers"] else wanted  # A barrier may try any cell.
    count = 0
    for use in range(_TAKEN_CELL):
        first = count
        for cell in reached:
            if uses[cell] == use and not blocked[cell]:
                found[count] = cell
                count += 1
        shuffle(agent, found[first:count], min(count, wanted) - first)
        if count >= wanted:
            break
    return min(count, wanted)


@inner
def _count_reachable(
    agent: Record, level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray
) -> int:
    """How many entities the agent can get to without touching a barrier; 0 if it has no spawn."""
    distances = scratch[_DISTANCES]
    blocked = scratch[BLOCKED]
    _block_barriers(level, entities, rules, scratch)
    measure_from(level, _anchor(agent, level), distances, scratch[_QUEUE], blocked)
    count = 0
    for entity in entities:
        kind = rules["kinds"][entity["kind"]]
        if _is_inside(level, entity) and kind["is_barrier"]:
            count += _cover(level, entity, kind, distances, blocked)
        elif _is_inside(level, entity):
            cell = cell_at(level, entity["x"], entity["y"])
            count += distances[cell] != UNREACHABLE and not blocked[cell]
    for k in range(level[SPOT_COUNT]):
        cell = _cell_of(level, k)
        if spot(level, k)[2] == plan.SPAWN and distances[cell] != UNREACHABLE and not blocked[cell]:
            return count
    return 0


@inner
def _block_barriers(level: Level, entities: np.ndarray, rules: Record, scratch: np.ndarray) -> None:
    """Flag, in the scratch's BLOCKED row, the cells whose centres barriers cover."""
    scratch[BLOCKED, : cell_count(level)] = 0
    for entity in entities:
        kind = rules["kinds"][entity["kind"]]
        if kind["is_barrier"] and _is_inside(level, entity):
            _cover(level, entity, kind, scratch[_DISTANCES], scratch[BLOCKED])


@inner
def _cover(
    level: Level, barrier: Record, kind: Record, distances: np.ndarray, blocked: np.ndarray
) -> bool:
    """Flag the cells whose centres a barrier covers, and return whether any was reached."""
    x, y, around = barrier["x"], barrier["y"], kind["extent"] // CELL + 1
    is_reached = False
    for row in range(max(y // CELL - around, 0), min(y // CELL + around + 1, level[HEIGHT])):
        for column in range(max(x // CELL - around, 0), min(x // CELL + around + 1, level[WIDTH])):
            if is_within_reach(kind, (column + 0.5) * CELL - x, (row + 0.5) * CELL - y, 0.0):
                blocked[row * level[WIDTH] + column] = True
                is_reached |= distances[row * level[WIDTH] + column] != UNREACHABLE
    return is_reached


@inner
def _anchor(agent: Record, level: Level) -> int:
    """The cell with which everything must be connected: the goal's, or else the first spawn's."""
    for k in range(level[SPOT_COUNT] if agent["goal_cell"] == NONE else 0):
        if spot(level, k)[2] == plan.SPAWN:
            return _cell_of(level, k)
    return agent["goal_cell"]


@inner
def _farthest_spawn(level: Level, distances: np.ndarray) -> int:
    farthest = UNREACHABLE
    for k in range(level[SPOT_COUNT]):
        if spot(level, k)[2] == plan.SPAWN:
            farthest = max(farthest, distances[_cell_of(level, k)])
    return farthest


@inner
def _list_spots(level: Level, role: int, out: np.ndarray) -> int:
    """Write the numbers of the spots with this role to `out`, and return how many."""
    count = 0
    for k in range(level[SPOT_COUNT]):
        if spot(level, k)[2] == role:
            out[count] = k
            count += 1
    return count


@inner
def _list_marks(level: Level, kind: Record, out: np.ndarray) -> int:
    """Like `_list_spots`, for the mark of one of the task's objects."""
    count = 0
    for k in range(level[SPOT_COUNT]):
        _, _, role, mark = spot(level, k)
        if role == plan.OBJECT and mark == kind["mark"]:
            out[count] = k
            count += 1
    return count


@inlined
def _is_drawn(level: Level, kind: Record, scratch: np.ndarray) -> bool:
    if kind["placement"] == ON_MARKS:
        return _list_marks(level, kind, scratch[_CHOICES]) == 0
    return kind["placement"] != ON_POINTS


@inlined
def _is_due(entity: Record, kind: Record, for_trial: bool) -> bool:
    return entity["x"] == _NOWHERE and kind["moves_each_trial"] == for_trial


@inlined
def _is_inside(level: Level, entity: Record) -> bool:
    return 0 <= entity["x"] < level[WIDTH] * CELL and 0 <= entity["y"] < level[HEIGHT] * CELL


@inlined
def _cell_of(level: Level, k: int) -> int:
    x, y, _, _ = spot(level, k)
    return cell_at(level, x, y)
