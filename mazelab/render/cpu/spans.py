"""Upright textured spans, 16 columns at a time: walls, pictures and panels are all drawn so.

A texel is never smaller than a pixel, so 16 rows of a column need at most 16 consecutive texels.
That turns texture lookup into one load and one permutation per column, and a transposition.
"""

from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined
from mazelab.jit.memory import prefetch
from mazelab.render.atlas import INSET, PICTURE_SHRINK
from mazelab.render.camera import eye_height
from mazelab.render.cpu import textures
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    absolute,
    highest,
    lane_numbers,
    look_up_rising,
    lowest,
    new_block,
    repeated,
    store,
    store_transposed,
    to_int,
    where,
)
from mazelab.render.cpu.rays import Hits, clamp
from mazelab.render.cpu.view import Scratch, View
from mazelab.render.panels import OTHER_WALL, near_limit
from mazelab.sim.state import Record


class Span(NamedTuple):
    top: Lanes  # the first row
    bottom: Lanes  # one past the last; an empty span has top = height, bottom = 0
    texels_at: Lanes  # where its column of texels starts
    texel_count: Lanes
    texel_at_row_0: Lanes
    texels_per_row: Lanes


@inlined
def _span(
    uniforms: Record,
    is_seen: Lanes,
    depth: Lanes,
    u: Lanes,
    pixels_wide: Lanes,
    top: float,  # above the eye
    tall: float,
    texture_at: Lanes,
    size: np.int32,
) -> Span:
    height = uniforms["frame_height"]
    pixels_per_cell = uniforms["fy"] / depth
    pixels_tall = pixels_per_cell * tall
    top_edge = (uniforms["cy"] - 0.5) - pixels_per_cell * top
    wide, high = textures.side_for(pixels_wide, size), textures.side_for(pixels_tall, size)
    per_row = high * (1 - 2 * INSET) / pixels_tall
    return Span(
        where(is_seen, round_up(top_edge, height), height),
        where(is_seen, round_up(top_edge + pixels_tall, height), 0),
        where(is_seen, texture_at + textures.column_at(size, wide, high, u), 0),
        high,
        high * INSET - top_edge * per_row,
        per_row,
    )


@inlined
def round_up(value: Lanes, most: int) -> Lanes:
    """To a whole number from 0 to `most`."""
    return most - to_int(clamp(most - value, 0.0, most))


@inlined
def wall_span(uniforms: Record, camera: Record, hits: Hits, texture_at: Lanes) -> Span:
    size, tall = uniforms["texture_size"], uniforms["wall_height"]
    wide, top = hits.squareness * uniforms["fx"] / hits.depth, tall - eye_height(uniforms, camera)
    return _span(uniforms, hits.depth > 0, hits.depth, hits.u, wide, top, tall, texture_at, size)


@inlined
def picture_span(uniforms: Record, camera: Record, hits: Hits) -> Span:
    size, side = np.int32(uniforms["texture_size"] // PICTURE_SHRINK), uniforms["picture_side"]
    is_seen = textures.shows_picture(uniforms, hits.picture, hits.u)
    u = (hits.u - 0.5) / side + 0.5
    wide = hits.squareness * (uniforms["fx"] * side) / hits.depth
    top = (uniforms["wall_height"] + side) / 2 - eye_height(uniforms, camera)
    at = textures.picture_at(uniforms, hits.picture)
    return _span(uniforms, is_seen, hits.depth, u, wide, top, side, at, size)


class Meeting(NamedTuple):
    """Where rays meet a panel."""

    is_met: Lanes
    depth: Lanes
    u: Lanes  # 0…1 along its texture
    squareness: Lanes  # the ray's direction along its normal, times its texture's length


@inlined
def meet_panel(panel: Record, slopes: Lanes, limit: Lanes) -> Meeting:
    crossing = panel["span_right"] - slopes * panel["span_ahead"]
    u = (slopes * panel["ahead"] - panel["right"]) / crossing
    depth = panel["ahead"] + u * panel["span_ahead"]
    is_met = (u >= panel["hidden"]) & (u < 1) & (depth > near_limit(panel)) & (depth < limit)
    if panel["role"] >= OTHER_WALL:
        u, crossing = textures.repeat(panel, u), crossing / panel["repeats"]
    return Meeting(is_met, depth, u, absolute(crossing))


@inlined
def panel_span(uniforms: Record, camera: Record, panel: Record, meeting: Meeting) -> Span:
    is_met, depth, u, squareness = meeting
    wide, top = squareness * uniforms["fx"] / depth, panel["top"] - eye_height(uniforms, camera)
    at = repeated(textures.texture_at(uniforms, panel["texture"]))
    size, tall = uniforms["texture_size"], np.float64(panel["tall"])
    return _span(uniforms, is_met, depth, u, wide, top, tall, at, size)


@inlined
def rows_of(span: Span) -> range:
    return range(lowest(span.top), highest(span.bottom))


@inlined
def covers(span: Span, row: int) -> Lanes:
    return (span.top <= row) & (span.bottom > row)


@inlined
def prefetch_texels(view: View, span: Span, scratch: Scratch) -> None:
    store(scratch.ints, 0, span.texels_at)
    for line in range(0, highest(to_int(span.texel_count)), LANES):
        for column in range(LANES):
            prefetch(view.texels, scratch.ints[column] + line)


@inlined
def sample(view: View, span: Span, scratch: Scratch, strip: np.ndarray) -> None:
    """Fill the span's rows of a strip with its texels. Where it has none, they are arbitrary."""
    block, middles = new_block(), new_block()
    store(scratch.floats, 0, span.texels_per_row)
    for row in range(lowest(span.top), highest(span.bottom), LANES):
        position = span.texel_at_row_0 + span.texels_per_row * row
        first = to_int(clamp(position, 0.0, span.texel_count - 1))
        store(scratch.ints, 0, span.texels_at + first)
        store(scratch.floats, LANES, position - first)
        middle = span.texels_per_row * (LANES // 2) + (position - first)
        store(middles, 0, to_int(clamp(middle, 0.0, LANES // 2)))
        for column in range(LANES):
            per_row, start = scratch.floats[column], scratch.floats[LANES + column]
            steps = to_int(lane_numbers() * per_row + start)
            texels = look_up_rising(view.texels, scratch.ints[column], steps, middles[column])
            store(block, column * LANES, texels)
        store_transposed(strip, row * LANES, block)
