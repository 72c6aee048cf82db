"""What is drawn over the walls: objects, fences and barred doors, as upright rectangles."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level import plan
from mazelab.level.layout import DOOR_COUNT, DOOR_H, DOOR_WORDS, HEADER, WIDTH, cell_count, kind_of
from mazelab.level.plan import CELL
from mazelab.render import classes
from mazelab.render.atlas import PLAIN_DOOR
from mazelab.render.uniforms import NEAR
from mazelab.scene import SHAPES
from mazelab.sim.movement.collision import DOOR_GAP
from mazelab.sim.state import HIDDEN, OPEN, Record, World

# The shaders declare the same fields in the same order.
PANEL = np.dtype(
    [
        # Its start and its length along the floor, to the agent's right and ahead of its eye.
        *((name, "f4") for name in ("right", "ahead", "span_right", "span_ahead")),
        ("hidden", "f4"),  # the share of its length that has slid into the wall
        *((name, "f4") for name in ("top", "tall")),
        *((name, "i4") for name in ("texture", "label")),
        # The pixels that it may cover, each range with its end left out.
        *((name, "i4") for name in ("first_column", "end_column", "first_row", "end_row")),
        ("padding", "i4", 3),  # to four texels of four words
    ]
)

SLIDE_PER_TICK = DOOR_GAP / CELL / OPEN  # in cells
_SHAPE_COUNT = len(SHAPES)
_SLACK = 0.01  # of a pixel, for rounding


def panel_limit(world: World) -> int:
    """The most panels that one env can show."""
    return world.entities.shape[1] + world.openings.shape[1]


@inner
def list_panels(
    world: World,
    uniforms: Record,
    camera: Record,
    billboards: np.ndarray,
    panels: np.ndarray,
    order: np.ndarray,
) -> int:
    """Write the panels in a camera's view, and return how many.

    `order`, an int64 array twice as long, then starts with their indices, farthest first.
    """
    env = camera["env"]
    agent, level = world.agents[env], world.levels[env]
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    count = 0
    for entity in world.entities[env, : agent["entity_count"]]:
        if entity["is_present"] and entity["sprite"] != HIDDEN:
            own = _SHAPE_COUNT + entity["sprite"] - 1
            billboard = billboards[own if entity["sprite"] else entity["shape"]]
            dx, dy = (entity["x"] - agent["x"]) / CELL, (entity["y"] - agent["y"]) / CELL
            panel, side = panels[count], billboard["side"]
            panel["right"] = dx * sin - dy * cos - side / 2
            panel["ahead"] = dx * cos + dy * sin - uniforms["eye_ahead"]
            panel["span_right"], panel["span_ahead"], panel["hidden"] = side, 0, 0
            panel["top"], panel["tall"] = billboard["lift"] + side, side
            panel["texture"] = billboard["texture"]
            panel["label"] = classes.FIRST_SHAPE + entity["shape"]
            count += _is_in_view(uniforms, camera, panel)

    doors = level[HEADER + 2 * cell_count(level) :]
    for number in range(level[DOOR_COUNT]):
        cell, style = (
            doors[np.uint32(DOOR_WORDS * number)],
            doors[np.uint32(DOOR_WORDS * number + 1)],
        )
        if style != plan.PLAIN:
            along_x = 1.0 if kind_of(level, cell) == DOOR_H else 0.0
            along_y = 1 - along_x
            slid = world.openings[env, number] * SLIDE_PER_TICK
            dx = cell % level[WIDTH] + along_y / 2 - along_x * slid - agent["x"] / CELL
            dy = cell // level[WIDTH] + along_x / 2 - along_y * slid - agent["y"] / CELL
            panel = panels[count]
            panel["right"] = dx * sin - dy * cos
            panel["ahead"] = dx * cos + dy * sin - uniforms["eye_ahead"]
            panel["span_right"] = along_x * sin - along_y * cos
            panel["span_ahead"] = along_x * cos + along_y * sin
            panel["hidden"] = slid
            panel["top"] = panel["tall"] = uniforms["wall_height"]
            panel["texture"] = PLAIN_DOOR + style
            panel["label"] = classes.FENCE if style == plan.FENCE else classes.LOCKED_DOOR
            count += _is_in_view(uniforms, camera, panel)
    _sort_farthest_first(panels[:count], order)
    return count


@inner
def _is_in_view(uniforms: Record, camera: Record, panel: Record) -> bool:
    """Find the pixels that a panel may cover, and return whether there are any."""
    width, height = uniforms["frame_width"], uniforms["frame_height"]
    left = top = math.inf
    right = bottom = -math.inf
    all_outside, any_behind = 31, False  # a bit for each plane that bounds the view
    for corner in range(4):
        ahead = panel["ahead"] + (corner & 1) * panel["span_ahead"]
        up = panel["top"] - (corner >> 1) * panel["tall"] - uniforms["eye_height"]
        depth = ahead * camera["pitch_cos"] + up * camera["pitch_sin"]
        x = panel["right"] + (corner & 1) * panel["span_right"]
        y = ahead * camera["pitch_sin"] - up * camera["pitch_cos"]
        x = uniforms["fx"] * x + uniforms["cx"] * depth
        y = uniforms["fy"] * y + uniforms["cy"] * depth
        is_behind = depth < NEAR / 2
        outside = (x < 0) | (x > width * depth) << 1 | (y < 0) << 2 | (y > height * depth) << 3
        all_outside &= outside | is_behind << 4
        any_behind |= is_behind
        left, right = min(left, x / depth), max(right, x / depth)
        top, bottom = min(top, y / depth), max(bottom, y / depth)
    if all_outside:
        return False
    if any_behind:
        left, right, top, bottom = 0, width, 0, height
    panel["first_column"], panel["end_column"] = _centres_within(left, right, width)
    panel["first_row"], panel["end_row"] = _centres_within(top, bottom, height)
    return panel["first_column"] < panel["end_column"] and panel["first_row"] < panel["end_row"]


@inlined
def _centres_within(low: float, high: float, count: int) -> tuple[int, int]:
    return int(max(low + 0.5 - _SLACK, 0)), int(min(high + 0.5 + _SLACK, count))


@inlined
def _sort_farthest_first(panels: np.ndarray, order: np.ndarray) -> None:
    """A merge sort, since numba's own sorts allocate."""
    count = len(panels)
    keys, spare = order[:count], order[count : 2 * count]
    for index, panel in enumerate(panels):
        right, ahead = panel["right"] + panel["span_right"], panel["ahead"] + panel["span_ahead"]
        distance = math.hypot(panel["right"] + right, panel["ahead"] + ahead)
        keys[index] = -np.float32(distance).view(np.int32) << 32 | index  # Bits sort as floats do.
    run = 1
    while run < count:
        for start in range(0, count, 2 * run):
            middle, end = min(start + run, count), min(start + 2 * run, count)
            a, b = start, middle
            for at in range(start, end):
                takes_a = b == end or (a < middle and keys[a] < keys[b])
                spare[at] = keys[a if takes_a else b]
                a, b = a + takes_a, b + (not takes_a)
        keys, spare, run = spare, keys, 2 * run
    for index in range(count):
        order[index] = keys[index] & 0xFFFFFFFF
