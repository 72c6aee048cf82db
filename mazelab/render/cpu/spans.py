"""Upright textured spans, 16 columns at a time: walls, pictures and panels are all drawn so.

A texel is never smaller than a pixel, so 16 rows of a column need at most 16 consecutive texels.
That turns texture lookup into one load and one permutation per column, and a transposition.
"""

from typing import NamedTuple

import numpy as np

from mazelab.jit import inlined
from mazelab.render.atlas import INSET, PICTURE_SHRINK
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
    prefetch,
    store,
    store_transposed,
    to_int,
    where,
)
from mazelab.render.cpu.rays import Hits, clamp
from mazelab.render.cpu.view import Scratch, View
from mazelab.render.uniforms import NEAR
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
    top: float,
    tall: float,
    texture_at: Lanes,
    size: int,
) -> Span:
    height = uniforms["frame_height"]
    pixels_per_cell = uniforms["fy"] / depth
    pixels_tall = pixels_per_cell * tall
    top_edge = (uniforms["cy"] - 0.5) - pixels_per_cell * (top - uniforms["eye_height"])
    wide, high = textures.side_for(pixels_wide, size), textures.side_for(pixels_tall, size)
    per_row = high * (1 - 2 * INSET) / pixels_tall
    return Span(
        where(is_seen, _rounded_up(top_edge, height), height),
        where(is_seen, _rounded_up(top_edge + pixels_tall, height), 0),
        where(is_seen, texture_at + textures.column_at(size, wide, high, u), 0),
        high,
        high * INSET - top_edge * per_row,
        per_row,
    )


@inlined
def _rounded_up(row: Lanes, height: int) -> Lanes:
    return height - to_int(clamp(height - row, 0.0, height))


@inlined
def wall_span(uniforms: Record, camera: Record, hits: Hits) -> Span:
    size, tall = uniforms["texture_size"], uniforms["wall_height"]
    wide = hits.squareness * uniforms["fx"] / hits.depth
    at = textures.wall_at(uniforms, camera, hits.theme, hits.is_door)
    return _span(uniforms, hits.depth > 0, hits.depth, hits.u, wide, tall, tall, at, size)


@inlined
def picture_span(uniforms: Record, hits: Hits) -> Span:
    size, side = uniforms["texture_size"] // PICTURE_SHRINK, uniforms["picture_side"]
    is_seen = textures.shows_picture(uniforms, hits.picture, hits.u)
    u = (hits.u - 0.5) / side + 0.5
    wide = hits.squareness * (uniforms["fx"] * side) / hits.depth
    at, top = textures.picture_at(uniforms, hits.picture), (uniforms["wall_height"] + side) / 2
    return _span(uniforms, is_seen, hits.depth, u, wide, top, side, at, size)


@inlined
def meet_panel(panel: Record, slopes: Lanes, wall_depth: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Which rays meet a panel before their wall, at what depth, and where along it."""
    crossing = panel["span_right"] - slopes * panel["span_ahead"]
    u = (slopes * panel["ahead"] - panel["right"]) / crossing
    depth = panel["ahead"] + u * panel["span_ahead"]
    return (u >= panel["hidden"]) & (u < 1) & (depth > NEAR) & (depth < wall_depth), depth, u


@inlined
def panel_span(uniforms: Record, panel: Record, slopes: Lanes, wall_depth: Lanes) -> Span:
    is_seen, depth, u = meet_panel(panel, slopes, wall_depth)
    wide = absolute(panel["span_right"] - slopes * panel["span_ahead"]) * uniforms["fx"] / depth
    at, size = textures.texture_at(uniforms, panel["texture"]), uniforms["texture_size"]
    return _span(uniforms, is_seen, depth, u, wide, panel["top"], panel["tall"], at, size)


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
