"""A level frame, a strip of 16 columns at a time. Walls are upright, so a column needs one ray."""

from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined, inner
from mazelab.level.layout import HEADER, WIDTH, Level
from mazelab.render import classes
from mazelab.render.cpu import spans, textures
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    bits,
    dimmed,
    gather,
    gather_stored,
    highest,
    load,
    load_rgb,
    lowest,
    permute,
    prefetch,
    repeated,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import Hits, cast
from mazelab.render.cpu.spans import Span, covers, rows_of, sample
from mazelab.render.cpu.strips import (
    blended,
    is_solid,
    overlaps,
    prefetch_some,
    prepare,
    write_labels,
)
from mazelab.render.cpu.view import SKY_OFFSETS, SLOPES, Scratch, View
from mazelab.render.uniforms import SKY_DEPTH
from mazelab.sim.state import Record, World

_CACHED_TEXELS = 1 << 21  # Prefetching from a smaller atlas costs more than it saves.


class _Strip(NamedTuple):
    """Sixteen columns whose walls have been sampled, and where their finished rows go."""

    wall: Span
    light: Lanes
    pixels: np.ndarray
    frame: np.ndarray
    left: int


@inner
def draw_colour(world: World, env: int, view: View, scratch: Scratch, frame: np.ndarray) -> None:
    order = scratch.order[: prepare(world, env, view, scratch)]
    uniforms, camera, level = view.uniforms[0], scratch.camera[0], world.levels[env]
    width, places = frame.shape[1], scratch.places
    outgrows_cache = len(view.texels) > _CACHED_TEXELS
    for start in range(0, width, LANES):
        left = min(start, width - LANES)  # The last strip overlaps the one before.
        slopes = load(view.columns[SLOPES], left)
        dx, dy = _directions(camera, slopes)
        hits = cast(level, world.openings[env], camera["x"], camera["y"], dx, dy)
        wall = spans.wall_span(uniforms, camera, hits)
        light = textures.wall_light(uniforms, camera, hits.facing, hits.depth)
        strip = _Strip(wall, light, scratch.strip, frame, left)
        if outgrows_cache:
            spans.prefetch_texels(view, wall, scratch)
        _locate_floor(view, camera, level, dx, dy, hits, lowest(wall.bottom), places)
        for row in range(lowest(wall.bottom), len(frame) if outgrows_cache else 0):
            prefetch_some(view.texels, places, row)
        _sample_walls(view, hits, wall, scratch)
        _paint_sky(view, camera, strip)
        for row in range(highest(wall.top), lowest(wall.bottom)):
            _put(strip, row, dimmed(load(strip.pixels, row * LANES), light))
        _paint_floor(view, places, strip)
        for index in order:
            panel = scratch.panels[index]
            if overlaps(panel, left) and bits(spans.meet_panel(panel, slopes, hits.depth)[0]):
                span = spans.panel_span(uniforms, panel, slopes, hits.depth)
                _paint_panel(view, span, scratch, strip)


@inlined
def _directions(camera: Record, slopes: Lanes) -> tuple[Lanes, Lanes]:
    return camera["cos"] + camera["sin"] * slopes, camera["sin"] - camera["cos"] * slopes


@inlined
def _put(strip: _Strip, row: int, colours: Lanes) -> None:
    """Writing rows as they are finished lets the work overlap the waits for memory."""
    frame = strip.frame
    store_rgb(frame, 3 * (row * frame.shape[1] + strip.left), colours)
    # The next frame's memory is far from the cache; fetching it now hides the wait.
    prefetch(frame, frame.size + 3 * (strip.left * frame.shape[0] + row * LANES))


@inlined
def _sample_walls(view: View, hits: Hits, wall: Span, scratch: Scratch) -> None:
    uniforms, strip, layer = view.uniforms[0], scratch.strip, scratch.layer
    sample(view, wall, scratch, strip)
    if bits(textures.shows_picture(uniforms, hits.picture, hits.u)):
        picture = spans.picture_span(uniforms, hits)
        sample(view, picture, scratch, layer)
        for row in rows_of(picture):
            at = row * LANES
            store(strip, at, where(covers(picture, row), load(layer, at), load(strip, at)))


@inlined
def _paint_sky(view: View, camera: Record, strip: _Strip) -> None:
    columns = to_int(load(view.columns[SKY_OFFSETS], strip.left) + camera["sky_start"])
    first = lowest(columns)
    at, stride = camera["sky_at"] + first, view.uniforms[0]["sky_stride"]
    for row in range(lowest(strip.wall.top)):
        _put(strip, row, permute(load(view.texels, at + row * stride), columns - first))
    for row in range(lowest(strip.wall.top), highest(strip.wall.top)):
        sky = permute(load(view.texels, at + row * stride), columns - first)
        wall = dimmed(load(strip.pixels, row * LANES), strip.light)
        _put(strip, row, where(strip.wall.top > row, sky, wall))


@inlined
def _locate_floor(
    view: View,
    camera: Record,
    level: Level,
    dx: Lanes,
    dy: Lanes,
    hits: Hits,
    first_row: int,
    places: np.ndarray,
) -> None:
    """Find the floor's texels. Fetching them in a loop of its own keeps many loads in flight."""
    uniforms, x, y = view.uniforms[0], camera["x"], camera["y"]
    two_themes = np.float32(lowest(to_int(hits.second_change * 256))) / np.float32(256)
    own_word = repeated(level[HEADER + int(y) * level[WIDTH] + int(x)])
    own = textures.floor_at(uniforms, camera, own_word)
    beyond = textures.floor_at(uniforms, camera, hits.word_beyond)
    for row in range(first_row, len(view.floor_rows)):
        floor = view.floor_rows[np.uint32(row)]
        distance = where(hits.depth < floor["distance"], hits.depth, floor["distance"])
        on_x, on_y = x + dx * distance, y + dy * distance
        if floor["distance"] < two_themes:  # Most rows, and it saves a gather.
            texture = where(distance < hits.first_change, own, beyond)
        else:
            words = gather(level, HEADER + to_int(on_y) * level[WIDTH] + to_int(on_x))
            texture = textures.floor_at(uniforms, camera, words)
        store(places, row * LANES, texture + textures.floor_texel(floor, on_x, on_y))


@inlined
def _paint_floor(view: View, places: np.ndarray, strip: _Strip) -> None:
    for row in range(lowest(strip.wall.bottom), len(view.floor_rows)):
        is_floor, at = strip.wall.bottom <= row, row * LANES
        texels = where(is_floor, gather_stored(view.texels, places, at), load(strip.pixels, at))
        light = where(is_floor, view.floor_rows[np.uint32(row)]["light"], strip.light)
        _put(strip, row, dimmed(texels, light))


@inlined
def _paint_panel(view: View, span: Span, scratch: Scratch, strip: _Strip) -> None:
    sample(view, span, scratch, scratch.layer)
    for row in rows_of(span):
        over = where(covers(span, row), load(scratch.layer, row * LANES), 0)
        at = 3 * (row * strip.frame.shape[1] + strip.left)
        store_rgb(strip.frame, at, blended(over, load_rgb(strip.frame, at)))


@inner
def draw_geometry(
    world: World, env: int, view: View, scratch: Scratch, depth: np.ndarray, labels: np.ndarray
) -> None:
    order = scratch.order[: prepare(world, env, view, scratch)]
    uniforms, camera, strip = view.uniforms[0], scratch.camera[0], scratch.strip
    height, width = depth.shape
    for start in range(0, width, LANES):
        left = min(start, width - LANES)
        slopes = load(view.columns[SLOPES], left)
        dx, dy = _directions(camera, slopes)
        hits = cast(world.levels[env], world.openings[env], camera["x"], camera["y"], dx, dy)
        wall, picture = spans.wall_span(uniforms, camera, hits), spans.picture_span(uniforms, hits)
        upright = where(hits.is_door, classes.DOOR, classes.WALL)
        for row in range(height):
            is_sky, is_floor = wall.top > row, wall.bottom <= row
            label = where(covers(picture, row), classes.PICTURE, upright)
            label = where(is_sky, classes.SKY, where(is_floor, classes.FLOOR, label))
            distance = where(is_floor, view.floor_rows[row]["distance"], hits.depth)
            store(strip, row * LANES, label)
            store(depth, row * width + left, where(is_sky, SKY_DEPTH, distance))

        for index in order:
            panel = scratch.panels[index]
            if overlaps(panel, left):
                span = spans.panel_span(uniforms, panel, slopes, hits.depth)
                distance = spans.meet_panel(panel, slopes, hits.depth)[1]
                sample(view, span, scratch, scratch.layer)
                for row in rows_of(span):
                    at, pixel = row * LANES, row * width + left
                    is_hit = covers(span, row) & is_solid(load(scratch.layer, at))
                    store(strip, at, where(is_hit, panel["label"], load(strip, at)))
                    store(depth, pixel, where(is_hit, distance, load(depth, pixel)))
        write_labels(strip, left, labels)
