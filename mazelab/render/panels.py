"""What is drawn over the walls: objects, fences and barred doors, as upright rectangles."""

import math

import numpy as np

from mazelab.jit import inner
from mazelab.level import plan
from mazelab.level.layout import DOOR_COUNT, DOOR_H, WIDTH, door, kind_of
from mazelab.level.plan import CELL
from mazelab.render import classes
from mazelab.render.atlas import FIRST_THING, PLAIN_DOOR
from mazelab.render.camera import NEAR, THING_LIFT, THING_SIDE
from mazelab.sim.movement import DOOR_GAP
from mazelab.sim.state import OPEN, World

# A panel is a row of float32. Its ends are given as the camera sees them: to the right, and ahead.
# It runs from `RIGHT, AHEAD` by `SPAN_RIGHT, SPAN_AHEAD`; `FIRST` is the share hidden at its start.
RIGHT, AHEAD, SPAN_RIGHT, SPAN_AHEAD, FIRST, TOP, TALL, TEXTURE, CLASS, LEFT_EDGE, RIGHT_EDGE = (
    range(11)
)
DISTANCE = 11
PANEL_FIELDS = 12

SLIDE_PER_FRAME = DOOR_GAP / CELL / OPEN  # in cells


def panel_limit(world: World) -> int:
    """The most panels that one env can show."""
    return world.things.shape[1] + world.openings.shape[1]


@inner
def list_panels(world: World, env: int, panels: np.ndarray) -> int:
    """Write the panels in an env's field of view, farthest first, and return how many."""
    agent, level = world.agents[env], world.levels[env]
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    count = 0
    for thing in world.things[env, : agent["thing_count"]]:
        if thing["is_present"]:
            dx, dy = (thing["x"] - agent["x"]) / CELL, (thing["y"] - agent["y"]) / CELL
            panel = panels[count]
            panel[RIGHT], panel[AHEAD] = dx * sin - dy * cos - THING_SIDE / 2, dx * cos + dy * sin
            panel[SPAN_RIGHT], panel[SPAN_AHEAD], panel[FIRST] = THING_SIDE, 0, 0
            panel[TOP], panel[TALL] = THING_LIFT + THING_SIDE, THING_SIDE
            panel[TEXTURE] = FIRST_THING + thing["look"]
            panel[CLASS] = classes.FIRST_LOOK + thing["look"]
            count += _keep_if_in_view(panels, count)

    for number in range(level[DOOR_COUNT]):
        cell, style, _ = door(level, number)
        if style != plan.PLAIN:
            along_x = 1.0 if kind_of(level, cell) == DOOR_H else 0.0
            along_y = 1 - along_x
            slid = world.openings[env, number] * SLIDE_PER_FRAME
            dx = cell % level[WIDTH] + along_y / 2 - along_x * slid - agent["x"] / CELL
            dy = cell // level[WIDTH] + along_x / 2 - along_y * slid - agent["y"] / CELL
            panel = panels[count]
            panel[RIGHT], panel[AHEAD] = dx * sin - dy * cos, dx * cos + dy * sin
            panel[SPAN_RIGHT] = along_x * sin - along_y * cos
            panel[SPAN_AHEAD] = along_x * cos + along_y * sin
            panel[FIRST], panel[TOP], panel[TALL] = slid, 1, 1
            panel[TEXTURE] = PLAIN_DOOR + style
            panel[CLASS] = classes.FENCE if style == plan.FENCE else classes.LOCKED_DOOR
            count += _keep_if_in_view(panels, count)
    return count


@inner
def _keep_if_in_view(panels: np.ndarray, index: int) -> bool:
    """Find the newest panel's edges on screen (−1…1), and sort it in among the others."""
    panel = panels[index]
    right, ahead = panel[RIGHT], panel[AHEAD]
    end_right, end_ahead = right + panel[SPAN_RIGHT], ahead + panel[SPAN_AHEAD]
    if ahead < end_ahead:
        right, ahead, end_right, end_ahead = end_right, end_ahead, right, ahead
    if ahead <= NEAR:
        return False
    panel[DISTANCE] = math.hypot(right + end_right, ahead + end_ahead)
    one_edge = right / ahead
    if end_ahead < NEAR:
        other_edge = (right + (end_right - right) * (ahead - NEAR) / (ahead - end_ahead)) / NEAR
    else:
        other_edge = end_right / end_ahead
    panel[LEFT_EDGE] = max(min(one_edge, other_edge), -1)
    panel[RIGHT_EDGE] = min(max(one_edge, other_edge), 1)
    if not panel[LEFT_EDGE] < panel[RIGHT_EDGE]:
        return False
    while index > 0 and panels[index - 1, DISTANCE] < panels[index, DISTANCE]:
        for field in range(PANEL_FIELDS):
            nearer = panels[index - 1, field]
            panels[index - 1, field], panels[index, field] = panels[index, field], nearer
        index -= 1
    return True
