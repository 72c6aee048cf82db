"""All that is not on the grid, as upright rectangles: objects, barred doors and free walls."""

import math

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level import plan
from mazelab.level.layout import DOOR_COUNT, DOOR_H, DOOR_WORDS, HEADER, WIDTH, cell_count, kind_of
from mazelab.level.plan import CELL
from mazelab.render.atlas import PLAIN_DOOR
from mazelab.render.camera import NEAR, eye_height, wall_texture
from mazelab.render.renderer import CLASS_FENCE, CLASS_LOCKED_DOOR, CLASS_WALL
from mazelab.scene import SHAPES
from mazelab.sim.movement.collision import DOOR_GAP
from mazelab.sim.state import HIDDEN, OPEN, Record, World

# A panel's role. Panels are painted from the last role to the first, and then from far to near.
# That order cannot tell which of two long panels hides the other, so all but LOOSE ones leave their
# depth in each pixel that they cover. A FULL_WALL is as high as the scene's walls.
LOOSE, FIXED, OTHER_WALL, FULL_WALL = range(4)

# The shaders declare the same fields in the same order.
PANEL = np.dtype(
    [
        # Its start and its length along the floor, to the agent's right and ahead of its eye.
        *((name, "f4") for name in ("right", "ahead", "span_right", "span_ahead")),
        ("hidden", "f4"),  # the share of its length that has slid into the wall
        *((name, "f4") for name in ("top", "tall")),
        *((name, "i4") for name in ("texture", "label", "role")),
        *((name, "f4") for name in ("repeats", "light")),  # of a wall's texture, and on its face
        # The pixels that it may cover, each range with its end left out.
        *((name, "i4") for name in ("first_column", "end_column", "first_row", "end_row")),
    ]
)

SLIDE_PER_TICK = DOOR_GAP / CELL / OPEN  # in cells
WALL_NEAR = 1e-3  # in place of NEAR, since a ball's eye comes nearer than that to a wall
_OVERLAP = 0.002  # Walls are drawn this much longer at each end, so that corners have no cracks.
_SHAPE_COUNT = len(SHAPES)
_SLACK = 0.01  # of a pixel, for rounding


def panel_limit(world: World) -> int:
    """The most panels that one env can show."""
    return world.entities.shape[1] + world.openings.shape[1]


@inlined
def near_limit(panel: Record) -> float:
    return WALL_NEAR if panel["role"] >= OTHER_WALL else NEAR


@inner
def list_panels(
    world: World,
    env: int,
    uniforms: Record,
    camera: Record,
    billboards: np.ndarray,
    panels: np.ndarray,
    order: np.ndarray,
) -> int:
    """Write the panels in a camera's view, and return how many.

    `order`, an int64 array twice as long, then starts with their indices in the order of painting.
    """
    agent, level = world.agents[env], world.levels[env]
    cos, sin = math.cos(agent["yaw"]), math.sin(agent["yaw"])
    count = 0
    for number in range(agent["entity_count"]):
        entity, panel = world.entities[env, number], panels[count]
        if not entity["is_present"] or entity["sprite"] == HIDDEN:
            continue
        billboard = billboards[
            _SHAPE_COUNT + entity["sprite"] - 1 if entity["sprite"] else entity["shape"]
        ]
        dx, dy = (entity["x"] - agent["x"]) / CELL, (entity["y"] - agent["y"]) / CELL
        span_x, span_y, side = entity["span_x"] / CELL, entity["span_y"] / CELL, billboard["side"]
        is_fixed = span_x != 0 or span_y != 0
        panel["right"] = dx * sin - dy * cos - (0 if is_fixed else side / 2)
        panel["ahead"] = dx * cos + dy * sin - uniforms["eye_ahead"]
        panel["span_right"] = span_x * sin - span_y * cos if is_fixed else side
        panel["span_ahead"], panel["hidden"] = span_x * cos + span_y * sin, 0
        panel["top"], panel["tall"] = billboard["lift"] + side, side
        panel["texture"], panel["role"] = billboard["texture"], FIXED if is_fixed else LOOSE
        panel["label"] = billboards[entity["shape"]]["label"]
        if number < agent["wall_count"]:
            _make_wall(uniforms, camera, entity, panel)
        count += _is_in_view(uniforms, camera, panel)

    doors = level[HEADER + 2 * cell_count(level) :]
    for number in range(0 if agent["has_only_plain_doors"] else level[DOOR_COUNT]):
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
            panel["hidden"], panel["role"] = slid, LOOSE
            panel["top"] = panel["tall"] = uniforms["wall_height"]
            panel["texture"] = PLAIN_DOOR + style
            panel["label"] = CLASS_FENCE if style == plan.FENCE else CLASS_LOCKED_DOOR
            count += _is_in_view(uniforms, camera, panel)
    _sort_for_painting(panels, count, order)
    return count


@inlined
def _make_wall(uniforms: Record, camera: Record, wall: Record, panel: Record) -> None:
    span_x, span_y = wall["span_x"] / CELL, wall["span_y"] / CELL
    square = span_x * span_x + span_y * span_y
    length = math.sqrt(square)
    extra = _OVERLAP / length
    panel["right"] -= extra * panel["span_right"]
    panel["ahead"] -= extra * panel["span_ahead"]
    panel["span_right"] *= 1 + 2 * extra
    panel["span_ahead"] *= 1 + 2 * extra
    panel["top"] = panel["tall"] = wall["height"] or uniforms["wall_height"]
    panel["role"] = OTHER_WALL if wall["height"] else FULL_WALL
    panel["label"], panel["repeats"] = CLASS_WALL, max(int(length + 0.5), 1)
    panel["texture"] = wall_texture(uniforms, camera, wall["theme"])

    # A slanted wall's light is a mean of those of the two faces of a cell that it lies between.
    side = panel["ahead"] * panel["span_right"] - panel["right"] * panel["span_ahead"]
    across_x = camera["face_light"][0 if span_y * side < 0 else 2]
    across_y = camera["face_light"][1 if span_x * side > 0 else 3]
    panel["light"] = across_y + (across_x - across_y) * (span_y * span_y / square)


@inner
def _is_in_view(uniforms: Record, camera: Record, panel: Record) -> bool:
    """Find the pixels that a panel may cover, and return whether there are any."""
    width, height = uniforms["frame_width"], uniforms["frame_height"]
    left = top = math.inf
    right = bottom = -math.inf
    all_outside, any_behind = 31, False  # a bit for each plane that bounds the view
    for corner in range(4):
        ahead = panel["ahead"] + (corner & 1) * panel["span_ahead"]
        up = panel["top"] - (corner >> 1) * panel["tall"] - eye_height(uniforms, camera)
        depth = ahead * camera["pitch_cos"] + up * camera["pitch_sin"]
        x = panel["right"] + (corner & 1) * panel["span_right"]
        y = ahead * camera["pitch_sin"] - up * camera["pitch_cos"]
        x = uniforms["fx"] * x + uniforms["cx"] * depth
        y = uniforms["fy"] * y + uniforms["cy"] * depth
        is_behind = depth < near_limit(panel) / 2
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
def _sort_for_painting(panels: np.ndarray, count: int, order: np.ndarray) -> None:
    """A merge sort, since numba's own sorts allocate."""
    keys, spare = 0, count  # where in `order` they start
    for index in range(count):
        panel = panels[index]
        right, ahead = panel["right"] + panel["span_right"], panel["ahead"] + panel["span_ahead"]
        distance = math.hypot(panel["right"] + right, panel["ahead"] + ahead)
        rank = np.float32(distance).view(np.int32)  # The bits sort as the floats do.
        order[index] = -(panel["role"] << 31 | rank) << 24 | index
    run = 1
    while run < count:
        for start in range(0, count, 2 * run):
            middle, end = min(start + run, count), min(start + 2 * run, count)
            a, b = start, middle
            for at in range(start, end):
                takes_a = b == end or (a < middle and order[keys + a] < order[keys + b])
                order[spare + at] = order[keys + (a if takes_a else b)]
                a, b = a + takes_a, b + (not takes_a)
        keys, spare, run = spare, keys, 2 * run
    for index in range(count):
        order[index] = order[keys + index] & 0xFFFFFF
