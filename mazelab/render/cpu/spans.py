"""Upright textured spans, 16 columns at a time: walls, pictures and panels are all drawn so.

A texel is never smaller than a pixel, so 16 rows of a column need at most 16 consecutive texels.
That turns texture lookup into one load and one permutation per column, and a transposition.
"""

from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined
from mazelab.render import panels as p
from mazelab.render.atlas import INSET, PICTURE_SHRINK
from mazelab.render.camera import EYE_HEIGHT, NEAR, PICTURE_SIDE
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    floor_power_of_two,
    highest,
    lane_numbers,
    load,
    lowest,
    permute,
    store,
    to_int,
    transpose,
    where,
)
from mazelab.render.cpu.rays import Hits, absolute, clamp
from mazelab.render.cpu.view import Scratch, View


class Span(NamedTuple):
    top: Lanes  # the first row
    bottom: Lanes  # one past the last; an empty span has top = height, bottom = 0
    texels_at: Lanes  # where its column of texels starts
    texel_count: Lanes
    texel_at_row_0: Lanes
    texels_per_row: Lanes


@inlined
def _span(
    view: View,
    is_seen: Lanes,
    depth: Lanes,
    u: Lanes,
    pixels_wide: Lanes,
    top: float,
    tall: float,
    texture_at: Lanes,
    size: int,
) -> Span:
    pixels_per_cell = np.float32(view.fy) / depth
    pixels_tall = pixels_per_cell * tall
    top_edge = (view.height / 2 - 0.5) - pixels_per_cell * (top - EYE_HEIGHT)
    wide = floor_power_of_two(clamp(pixels_wide, 1.0, size))
    high = floor_power_of_two(clamp(pixels_tall, 1.0, size))
    copy_at = (2 * size - 2 * wide) * (2 * size) + (2 * size - 2 * high) * wide
    per_row = high * (1 - 2 * INSET) / pixels_tall
    return Span(
        where(is_seen, _rounded_up(top_edge, view.height), view.height),
        where(is_seen, _rounded_up(top_edge + pixels_tall, view.height), 0),
        where(is_seen, texture_at + to_int(copy_at + to_int(u * wide) * high), 0),
        high,
        high * INSET - top_edge * per_row,
        per_row,
    )


@inlined
def _rounded_up(row: Lanes, height: int) -> Lanes:
    return height - to_int(clamp(height - row, 0.0, height))


@inlined
def wall_span(view: View, hits: Hits) -> Span:
    size = view.texture_size
    wide = hits.squareness * view.fx / hits.depth
    texture_at = hits.texture * (4 * size * size)
    return _span(view, hits.depth > 0, hits.depth, hits.u, wide, 1.0, 1.0, texture_at, size)


@inlined
def shows_picture(hits: Hits) -> Lanes:
    return (hits.picture > 0) & (absolute(hits.u - 0.5) < PICTURE_SIDE / 2 - 1e-4)


@inlined
def picture_span(view: View, hits: Hits) -> Span:
    size = view.texture_size // PICTURE_SHRINK
    u = (hits.u - 0.5) / PICTURE_SIDE + 0.5
    wide = hits.squareness * (view.fx * PICTURE_SIDE) / hits.depth
    at = view.pictures_at + (hits.picture - 1) * (4 * size * size)
    top = 0.5 + PICTURE_SIDE / 2
    return _span(view, shows_picture(hits), hits.depth, u, wide, top, PICTURE_SIDE, at, size)


@inlined
def meet_panel(panel: np.ndarray, slopes: Lanes, wall_depth: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Which rays meet a panel before their wall, at what depth, and where along it."""
    crossing = panel[p.SPAN_RIGHT] - slopes * panel[p.SPAN_AHEAD]
    u = (slopes * panel[p.AHEAD] - panel[p.RIGHT]) / crossing
    depth = panel[p.AHEAD] + u * panel[p.SPAN_AHEAD]
    return (u >= panel[p.FIRST]) & (u < 1) & (depth > NEAR) & (depth < wall_depth), depth, u


@inlined
def panel_span(view: View, panel: np.ndarray, slopes: Lanes, wall_depth: Lanes) -> Span:
    is_seen, depth, u = meet_panel(panel, slopes, wall_depth)
    size = view.texture_size
    wide = absolute(panel[p.SPAN_RIGHT] - slopes * panel[p.SPAN_AHEAD]) * view.fx / depth
    at = int(panel[p.TEXTURE]) * 4 * size * size
    return _span(view, is_seen, depth, u, wide, panel[p.TOP], panel[p.TALL], at, size)


@inlined
def rows_of(span: Span) -> range:
    return range(lowest(span.top), highest(span.bottom))


@inlined
def covers(span: Span, row: int) -> Lanes:
    return (span.top <= row) & (span.bottom > row)


@inlined
def sample(view: View, span: Span, scratch: Scratch, strip: np.ndarray) -> None:
    """Fill the span's rows of a strip with its texels. Where it has none, they are arbitrary."""
    store(scratch.floats, 0, span.texels_per_row)
    for row in range(lowest(span.top), highest(span.bottom), LANES):
        position = span.texel_at_row_0 + span.texels_per_row * row
        first = to_int(clamp(position, 0.0, span.texel_count - 1))
        store(scratch.ints, 0, span.texels_at + first)
        store(scratch.floats, LANES, position - first)
        for column in range(LANES):
            per_row, start = scratch.floats[column], scratch.floats[LANES + column]
            texels = load(view.texels, scratch.ints[column])
            texels = permute(texels, to_int(lane_numbers() * per_row + start))
            store(strip, (row + column) * LANES, texels)
        transpose(strip, row * LANES)
