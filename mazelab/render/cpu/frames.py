"""The kernels that draw whole frames, a strip of 16 columns at a time."""

import numpy as np

from mazelab.jit import inlined, inner, kernel
from mazelab.level.layout import FLOOR_SHIFT, HEADER, THEME_MASK, WIDTH, Level
from mazelab.render import classes
from mazelab.render.atlas import FIRST_FLOOR, PLAIN_DOOR
from mazelab.render.camera import FACE_LIGHT, FADE, SKY_DEPTH
from mazelab.render.cpu import spans
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    bits,
    dimmed,
    fetch_add,
    gather,
    highest,
    load,
    lowest,
    permute,
    prefetch,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import Hits, cast
from mazelab.render.cpu.spans import Span, covers, rows_of, sample
from mazelab.render.cpu.view import Scratch, View
from mazelab.render.eye import eye_of, sky_turn
from mazelab.render.panels import CLASS, list_panels
from mazelab.sim.state import World

# Threads share the frames out through an array of counters.
_COLOUR_TAKEN, _COLOUR_DRAWN, _GEOMETRY_TAKEN = range(3)
COUNTERS = 3
_SPINS = 20_000  # about as long as a thread takes to fall asleep and wake again


@kernel
def draw_colour(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    counters: np.ndarray,
    lingers: bool,
    rgb: np.ndarray,
) -> bool:
    """Draw `envs[k]` into `rgb[k]`. One that `lingers` returns whether every frame is finished."""
    total, last = len(envs), 0
    while last < total:
        share = max((total - last) // 16, 1)  # Ever smaller, so that threads end together.
        first = fetch_add(counters, _COLOUR_TAKEN, share)
        last = min(first + share, total)
        for k in range(first, last):
            _colour_frame(world, envs[k], view, scratch, rgb[k])
        fetch_add(counters, _COLOUR_DRAWN, max(last - first, 0))
    for _ in range(_SPINS if lingers else 0):
        if fetch_add(counters, _COLOUR_DRAWN, 0) == total:
            return True
    return False


@kernel
def draw_geometry(
    world: World,
    envs: np.ndarray,
    view: View,
    scratch: Scratch,
    counters: np.ndarray,
    depth: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Like `draw_colour`, for depth and segmentation."""
    k = fetch_add(counters, _GEOMETRY_TAKEN, 1)
    while k < len(envs):
        panels = scratch.panels[: list_panels(world, envs[k], scratch.panels)]
        for start in range(0, view.width, LANES):
            left = min(start, view.width - LANES)
            _geometry_strip(world, envs[k], view, scratch, panels, left, depth[k])
            for row in range(view.height):
                for lane in range(LANES):
                    labels[k, row, left + lane] = scratch.strip[row * LANES + lane]
        k = fetch_add(counters, _GEOMETRY_TAKEN, 1)


@inner
def _colour_frame(world: World, env: int, view: View, scratch: Scratch, frame: np.ndarray) -> None:
    agent, level, strip = world.agents[env], world.levels[env], scratch.strip
    x, y, cos, sin = eye_of(agent)
    sky_start = sky_turn(agent) * view.sky_width
    panels = scratch.panels[: list_panels(world, env, scratch.panels)]

    for start in range(0, view.width, LANES):
        left = min(start, view.width - LANES)  # The last strip overlaps the one before.
        slopes = load(view.slopes, left)
        dx, dy = cos + sin * slopes, sin - cos * slopes
        hits = cast(level, world.openings[env], x, y, dx, dy)
        wall = spans.wall_span(view, hits)
        _paint_walls(view, hits, wall, scratch)
        _paint_sky(view, to_int(load(view.sky_offsets, left) + sky_start), wall, strip)
        _paint_floor(view, level, x, y, dx, dy, hits, wall, strip)
        for panel in panels:
            if bits(spans.meet_panel(panel, slopes, hits.depth)[0]):
                _paint_panel(view, spans.panel_span(view, panel, slopes, hits.depth), scratch)
        for row in range(view.height):
            # The next frame's memory is far from the cache; fetching it now hides the wait.
            prefetch(frame, frame.size + 3 * (left * view.height + row * LANES))
            store_rgb(frame, 3 * (row * view.width + left), load(strip, row * LANES))


@inlined
def _paint_walls(view: View, hits: Hits, wall: Span, scratch: Scratch) -> None:
    strip, layer = scratch.strip, scratch.layer
    sample(view, wall, scratch, strip)
    if bits(spans.shows_picture(hits)):
        picture = spans.picture_span(view, hits)
        sample(view, picture, scratch, layer)
        for row in rows_of(picture):
            at = row * LANES
            store(strip, at, where(covers(picture, row), load(layer, at), load(strip, at)))

    east, north, west, south = FACE_LIGHT
    facing = hits.facing
    face = where(facing < 2, where(facing == 0, east, north), where(facing == 2, west, south))
    light = to_int(face / (1 + FADE * hits.depth))
    for row in rows_of(wall):
        store(strip, row * LANES, dimmed(load(strip, row * LANES), light))


@inlined
def _paint_sky(view: View, columns: Lanes, wall: Span, strip: np.ndarray) -> None:
    first = lowest(columns)
    for row in range(highest(wall.top)):
        texels = load(view.texels, view.sky_at + row * view.sky_stride + first)
        sky = permute(texels, columns - first)
        store(strip, row * LANES, where(wall.top > row, sky, load(strip, row * LANES)))


@inlined
def _paint_floor(
    view: View,
    level: Level,
    x: float,
    y: float,
    dx: Lanes,
    dy: Lanes,
    hits: Hits,
    wall: Span,
    strip: np.ndarray,
) -> None:
    texture_words = 4 * view.texture_size**2
    two_themes = np.float32(lowest(to_int(hits.second_change * 256))) / 256
    own_word = level[HEADER + int(y) * level[WIDTH] + int(x)]
    for row in range(lowest(wall.bottom), view.height):
        floor = view.floor_rows[row]
        distance = where(hits.depth < floor["distance"], hits.depth, floor["distance"])
        on_x, on_y = x + dx * distance, y + dy * distance
        size = floor["size"]
        at = (to_int(on_x * size) & size - 1) * size + (to_int(on_y * size) & size - 1)
        at = at + (FIRST_FLOOR * texture_words + floor["copy_at"])
        if floor["distance"] < two_themes:  # Most rows, and it saves a gather.
            words = where(distance < hits.first_change, own_word, hits.word_beyond)
        else:
            words = gather(level, HEADER + to_int(on_y) * level[WIDTH] + to_int(on_x))
        at = at + (words >> FLOOR_SHIFT & THEME_MASK) * texture_words
        texels = dimmed(gather(view.texels, at), floor["light"])
        store(strip, row * LANES, where(wall.bottom <= row, texels, load(strip, row * LANES)))


@inlined
def _paint_panel(view: View, span: Span, scratch: Scratch) -> None:
    strip = scratch.strip
    sample(view, span, scratch, scratch.layer)
    for row in rows_of(span):
        over = where(covers(span, row), load(scratch.layer, row * LANES), 0)
        alpha = over >> 24
        under = dimmed(load(strip, row * LANES), 256 - alpha - (alpha >> 7))
        store(strip, row * LANES, over + under)


@inner
def _geometry_strip(
    world: World,
    env: int,
    view: View,
    scratch: Scratch,
    panels: np.ndarray,
    left: int,
    depth: np.ndarray,
) -> None:
    """Write depth into the frame, and classes into `scratch.strip`."""
    x, y, cos, sin = eye_of(world.agents[env])
    slopes, labels = load(view.slopes, left), scratch.strip
    hits = cast(
        world.levels[env], world.openings[env], x, y, cos + sin * slopes, sin - cos * slopes
    )
    wall, picture = spans.wall_span(view, hits), spans.picture_span(view, hits)
    upright = where(hits.texture == PLAIN_DOOR, classes.DOOR, classes.WALL)
    for row in range(view.height):
        is_sky, is_floor = wall.top > row, wall.bottom <= row
        label = where(covers(picture, row), classes.PICTURE, upright)
        label = where(is_sky, classes.SKY, where(is_floor, classes.FLOOR, label))
        distance = where(is_floor, view.floor_rows[row]["distance"], hits.depth)
        store(labels, row * LANES, label)
        store(depth, row * view.width + left, where(is_sky, SKY_DEPTH, distance))

    for panel in panels:
        span = spans.panel_span(view, panel, slopes, hits.depth)
        distance = spans.meet_panel(panel, slopes, hits.depth)[1]
        sample(view, span, scratch, scratch.layer)
        for row in rows_of(span):
            at, pixel = row * LANES, row * view.width + left
            is_solid = covers(span, row) & (load(scratch.layer, at) >> 24 >= 128)
            store(labels, at, where(is_solid, int(panel[CLASS]), load(labels, at)))
            store(depth, pixel, where(is_solid, distance, load(depth, pixel)))
