"""The shortest way to what the reference agent wants, through teleports and round hazards."""

import math
from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import HEIGHT, WIDTH
from mazelab.sim.effects import is_among, is_in_variant
from mazelab.sim.oracle.judgement import (
    NODES_PER_CELL,
    PORTAL,
    SPACING,
    WANTED,
    View,
    can_stand,
    find_entity,
    is_harmful,
    place_of,
)
from mazelab.sim.state import NONE, Record
from mazelab.sim.triggers import is_within_reach

_LOOK_AHEAD = 9  # nodes
_ELBOW_ROOM = 6.0  # A line that only just clears a corner catches on it.
_CRAMPED = 14.0  # With less room than this, a thin wall may stand between two nodes.
_UNSEEN, _FIRST, _BLOCKED = -1, -2, -3  # in place of the node that the search came from
_NODE_BITS = 20  # An entry of the heap is a cost, and then a node.
_NEIGHBOURS = (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)


class Search(NamedTuple):
    """Room for Dijkstra's search. Costs are lengths, in world units."""

    came_from: np.ndarray
    costs: np.ndarray
    heap: np.ndarray  # Its first entry is its length.


def make_search(cells: int) -> Search:
    nodes = NODES_PER_CELL**2 * cells
    heap = np.empty((len(_NEIGHBOURS) + 1) * nodes, np.int64)
    return Search(np.empty(nodes, np.int32), np.empty(nodes, np.int64), heap)


@inner
def find_waypoints(view: View, search: Search, out: np.ndarray) -> int:
    """Fill `out` with points of the way, each the farthest in plain sight from the last.

    Returns how many there are: none if there is no way.
    """
    across = NODES_PER_CELL * view.level[WIDTH]
    _set_off(view, search)
    node, end_x, end_y = _search(view, search)
    if node == NONE:
        return 0
    path, here = search.heap, 0  # from the far end; the agent's place in it
    while node != _FIRST:
        x, y = _locate(node, across)
        portal = find_entity(view, PORTAL, x, y)
        if portal != NONE and here:  # For now, the path ends here.
            here = 0
            end_x, end_y = place_of(view.entities[portal])
        path[here], node = node, search.came_from[node]
        here += 1

    from_x, from_y = view.agent["x"], view.agent["y"]
    for count in range(len(out)):
        if here == 0 or (here < _LOOK_AHEAD and _is_clear(view, from_x, from_y, end_x, end_y)):
            out[count, 0], out[count, 1] = end_x, end_y
            return count + 1
        ahead = max(here + 1 - _LOOK_AHEAD, 0)
        x, y = _locate(path[ahead], across)
        while ahead < here - 1 and not _is_clear(view, from_x, from_y, x, y):
            ahead += 1
            x, y = _locate(path[ahead], across)
        out[count, 0], out[count, 1] = x, y
        from_x, from_y, here = x, y, ahead
    return len(out)


@inlined
def _set_off(view: View, search: Search) -> None:
    """Start from the node under the agent, and from those around it that are in plain sight."""
    agent, across = view.agent, NODES_PER_CELL * view.level[WIDTH]
    search.came_from[: across * NODES_PER_CELL * view.level[HEIGHT]] = _UNSEEN
    search.heap[0], start = 0, _nearest_node(agent["x"], agent["y"], across)
    _reach(search, start, _FIRST, int(SPACING))
    for dx, dy in _NEIGHBOURS:
        node = start + dy * across + dx
        x, y = _locate(node, across)
        if _is_free(view, x, y) and _is_straight(view, agent["x"], agent["y"], x, y):
            _reach(search, node, _FIRST, int(math.hypot(x - agent["x"], y - agent["y"])))


@inlined
def _search(view: View, search: Search) -> tuple[int, float, float]:
    """Returns the nearest node on what is wanted, or NONE; and that point."""
    across = NODES_PER_CELL * view.level[WIDTH]
    while search.heap[0]:
        cost, here = divmod(_pop(search.heap), 1 << _NODE_BITS)
        if cost > search.costs[here]:
            continue
        x, y = _locate(here, across)
        is_beside = abs(view.to_x - x) <= SPACING and abs(view.to_y - y) <= SPACING
        if is_beside and _is_straight(view, x, y, view.to_x, view.to_y):
            return here, view.to_x, view.to_y
        found, portal = find_entity(view, WANTED, x, y), find_entity(view, PORTAL, x, y)
        if found != NONE:
            x, y = place_of(view.entities[found])
            return here, x, y
        if portal != NONE:
            _follow_teleports(view, view.entities[portal], here, search)
            continue
        is_cramped = not can_stand(view, x, y, _CRAMPED)
        for dx, dy in _NEIGHBOURS:
            node, next_x, next_y = here + dy * across + dx, x + dx * SPACING, y + dy * SPACING
            next_cost = cost + int(SPACING * (math.sqrt(2) if dx and dy else 1))
            if search.came_from[node] == _UNSEEN and not _is_free(view, next_x, next_y):
                search.came_from[node] = _BLOCKED
            is_better = search.came_from[node] >= 0 and next_cost < search.costs[node]
            if (search.came_from[node] == _UNSEEN or is_better) and (
                not is_cramped or _is_straight(view, x, y, next_x, next_y)
            ):
                _reach(search, node, here, next_cost)
    return NONE, math.nan, math.nan


@inlined
def _follow_teleports(view: View, portal: Record, here: int, search: Search) -> None:
    kind, across = view.rules["kinds"][portal["kind"]], NODES_PER_CELL * view.level[WIDTH]
    for trigger in view.rules["triggers"][kind["first_trigger"] : kind["end_trigger"]]:
        for entity in view.entities:
            x, y = np.float64(trigger["teleport_x"]), np.float64(trigger["teleport_y"])
            is_there = is_in_variant(view.agent, view.rules, entity)
            if is_there and is_among(entity, trigger["teleport"]):
                x, y = place_of(entity)  # type: ignore[assignment]
            if can_stand(view, x, y, 0.0):
                node = _nearest_node(x, y, across)
                if search.came_from[node] in (_UNSEEN, _BLOCKED):
                    _reach(search, node, here, search.costs[here])


@inner
def _reach(search: Search, node: int, came_from: int, cost: int) -> None:
    heap, entry = search.heap, cost << _NODE_BITS | node
    search.came_from[node], search.costs[node] = came_from, cost
    heap[0] = at = heap[0] + 1
    while at > 1 and heap[at // 2] > entry:
        heap[at], at = heap[at // 2], at // 2
    heap[at] = entry


@inlined
def _pop(heap: np.ndarray) -> int:
    least, last, at = heap[1], heap[heap[0]], 1
    heap[0] -= 1
    while 2 * at <= heap[0]:
        child = 2 * at + (heap[2 * at + 1] < heap[2 * at])
        if heap[child] >= last:
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return least


@inlined
def _is_free(view: View, x: float, y: float) -> bool:
    return can_stand(view, x, y, _ELBOW_ROOM) and not is_harmful(view, x, y)


@inlined
def _nearest_node(x: float, y: float, across: int) -> int:
    return int(y / SPACING) * across + int(x / SPACING)


@inlined
def _locate(node: int, across: int) -> tuple[float, float]:
    return (node % across + 0.5) * SPACING, (node // across + 0.5) * SPACING


@inner
def _is_straight(view: View, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether no wall is between two points that are close together."""
    for share in (0.25, 0.5, 0.75, 1.0):
        if not can_stand(view, x + (to_x - x) * share, y + (to_y - y) * share, -1.0):
            return False
    return True


@inner
def _is_clear(view: View, from_x: float, from_y: float, x: float, y: float) -> bool:
    """Whether the agent can safely go straight to a point, or as far as what it wants."""
    dx, dy = x - from_x, y - from_y
    samples = int(math.hypot(dx, dy) / 10) + 1
    for k in range(1, samples + 1):
        on_x, on_y = from_x + dx * k / samples, from_y + dy * k / samples
        margin = min(3.0 * (k - 1), _ELBOW_ROOM)
        if not can_stand(view, on_x, on_y, margin - 0.5) or is_harmful(view, on_x, on_y):
            return False
        if find_entity(view, WANTED, on_x, on_y) != NONE:
            return True
        portal = find_entity(view, PORTAL, on_x, on_y)
        if portal != NONE:
            entity = view.entities[portal]
            kind = view.rules["kinds"][entity["kind"]]
            return is_within_reach(kind, x - entity["x"], y - entity["y"], 0.0)
    return True
