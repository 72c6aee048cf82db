"""The colours of a tilted camera below the walls' tops, at the cost of one ray a column.

Which wall a ray meets depends on its azimuth alone, and the tilt only changes how wide a range of
azimuths each row shows. So the frame is first drawn as a fan, whose columns are azimuths and whose
rows are the frame's. Each row is then stretched to the frame's width.

A ray of the fan goes 1 ahead along the floor, `view.slopes[column]` to the right, and
`view.rows[row]["rise"]` up. `view.warp` holds each pixel's place in the fan, in 256ths.
"""

import math

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined
from mazelab.level.layout import HEADER, WIDTH, Level
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    absolute,
    bits,
    copy_to_stack,
    dim,
    gather,
    gather_stored,
    highest,
    load,
    lowest,
    permute,
    repeated,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import clamp
from mazelab.render.cpu.textures import column_at
from mazelab.render.cpu.traced import stage
from mazelab.render.cpu.traced.stage import TEXTURE_SIZE, Hits, Scratch, View
from mazelab.render.passes import COLOUR
from mazelab.render.renderer import SKY_DEPTH
from mazelab.sim.state import NONE, Record


@bindable
def draw_colour(
    packed: Packed, env: int, frame: np.ndarray, depths: np.ndarray, labels: np.ndarray
) -> int:
    world, view, scratch = unpack(packed)
    if not len(frame) or not stage.suits_fan(world.agents[env], view):
        return 0
    level, count = world.levels[env], stage.set_stage(world, env, view, scratch)
    if count == NONE:
        return 0
    uniforms, camera = copy_to_stack(view.uniforms[0]), copy_to_stack(scratch.camera[0])
    x, y = repeated(camera["x"]), repeated(camera["y"])
    for left in range(0, len(view.slopes), LANES):
        slopes = load(view.slopes, left)
        dx, dy = camera["cos"] + camera["sin"] * slopes, camera["sin"] - camera["cos"] * slopes
        hits = stage.walk(level, x, y, dx, dy, repeated(0.0), repeated(SKY_DEPTH))
        depth = clamp(hits.depth, 1e-3, SKY_DEPTH)
        top = _row_of(uniforms, (uniforms["wall_height"] - camera["z"]) / depth)
        bottom = _row_of(uniforms, -camera["z"] / depth)
        rows = lowest(to_int(top)), min(highest(to_int(bottom)) + 1, len(frame))
        _paint_walls(view, scratch, uniforms, camera, left, dx, dy, hits, rows)
        _paint_sky(view, scratch.fan, left, top)
        _paint_floor(level, view, scratch, camera, left, dx, dy, hits, bottom)
        for sphere in scratch.spheres[:count]:
            _paint_sphere(view, scratch.fan, uniforms, camera, sphere, left, dx, dy, depth)
    _stretch(view, scratch.fan, frame)
    return COLOUR


@inlined
def _row_of(uniforms: Record, rise: Lanes) -> Lanes:
    """Where rays that rise so steeply cross the frame, from 0 at its top edge to its height."""
    cos, sin, rise = uniforms["tilt_cos"], uniforms["tilt_sin"], clamp(rise, -4.0, 4.0)
    row = uniforms["cy"] + uniforms["fy"] * (sin - rise * cos) / (cos + rise * sin)
    return clamp(row, 0.0, 2 * uniforms["cy"])


@inlined
def _mix(under: Lanes, over: Lanes, share: Lanes) -> Lanes:
    """`share` is in 256ths. Both parts are rounded down, which a 1 in each channel makes up for."""
    return dim(under, 256 - share) + dim(over, share) + where((share & 255) != 0, 0x10101, 0)


@inlined
def _cover(fan: np.ndarray, at: int, colours: Lanes, share: Lanes) -> None:
    store(fan, at, _mix(load(fan, at), colours, to_int(clamp(share, 0.0, 1.0) * 256)))


@inlined
def _paint_walls(
    view: View,
    scratch: Scratch,
    uniforms: Record,
    camera: Record,
    left: int,
    dx: Lanes,
    dy: Lanes,
    hits: Hits,
    rows: tuple[int, int],
) -> None:
    """Walls fill the whole of these rows, and the sky and the floor are painted over them."""
    depth, crosses_x = hits.depth, hits.crosses_x
    wide = stage.copy_side(absolute(where(crosses_x, dx, dy)) * uniforms["fx"] / depth)
    high = stage.copy_side(uniforms["fy"] / depth)
    u = stage.fraction(where(crosses_x, camera["y"] + dy * depth, camera["x"] + dx * depth))
    column = stage.wall_at(hits.word) + column_at(TEXTURE_SIZE, wide, high, u)
    at_eye, per_rise = (uniforms["wall_height"] - camera["z"]) * high, depth * high
    for row in range(*rows):
        texel = to_int(clamp(at_eye - per_rise * view.rows[np.uint32(row)]["rise"], 0.0, SKY_DEPTH))
        store(scratch.places, row * LANES, column + (texel & to_int(high) - 1))
    light = stage.face_light(camera, crosses_x, dx, dy)
    for row in range(*rows):
        texels = gather_stored(view.texels, scratch.places, row * LANES)
        store(scratch.fan, row * len(view.slopes) + left, dim(texels, light))


@inlined
def _paint_sky(view: View, fan: np.ndarray, left: int, top: Lanes) -> None:
    stride, clear_rows = len(view.slopes), lowest(to_int(top))
    for row in range(clear_rows):
        store(fan, row * stride + left, load(view.fan_sky, row * stride + left))
    for row in range(clear_rows, min(highest(to_int(top)) + 1, len(view.rows))):
        _cover(fan, row * stride + left, load(view.fan_sky, row * stride + left), top - row)


@inlined
def _paint_floor(
    level: Level,
    view: View,
    scratch: Scratch,
    camera: Record,
    left: int,
    dx: Lanes,
    dy: Lanes,
    hits: Hits,
    bottom: Lanes,
) -> None:
    first_row, last_edge, stride = lowest(to_int(bottom)), highest(to_int(bottom)), len(view.slopes)
    own = stage.floor_at(
        repeated(level[HEADER + int(camera["y"]) * level[WIDTH] + int(camera["x"])])
    )
    reach = hits.depth * 0.999
    for row in range(first_row, len(view.rows)):
        floor = view.rows[np.uint32(row)]
        distance = where(reach < floor["floor_distance"], reach, floor["floor_distance"])
        x, y, texture = camera["x"] + dx * distance, camera["y"] + dy * distance, own
        if bits(distance > hits.floor_change):  # Most rows need no look at the map.
            texture = stage.floor_at(gather(level, HEADER + to_int(y) * level[WIDTH] + to_int(x)))
        side, last = floor["floor_side"], (1 << floor["floor_shift"]) - 1
        texel = (to_int(x * side) & last) << floor["floor_shift"] | to_int(y * side) & last
        store(scratch.places, row * LANES, texture + floor["floor_at"] + texel)
    light = stage.light(repeated(-camera["pitch_sin"]))
    for row in range(first_row, len(view.rows)):
        colours = dim(gather_stored(view.texels, scratch.places, row * LANES), light)
        if row > last_edge:
            store(scratch.fan, row * stride + left, colours)
        else:
            _cover(scratch.fan, row * stride + left, colours, (row + 1) - bottom)


@inlined
def _paint_sphere(
    view: View,
    fan: np.ndarray,
    uniforms: Record,
    camera: Record,
    sphere: Record,
    left: int,
    dx: Lanes,
    dy: Lanes,
    wall_depth: Lanes,
) -> None:
    x, y, z = sphere["x"], sphere["y"], sphere["z"]
    ahead = x * camera["cos"] + y * camera["sin"]
    reach = sphere["radius"] + math.sqrt(x * x + y * y) / uniforms["fx"]  # with its blurred edge
    aside = dx * y - dy * x
    may_meet = (aside * aside < (dx * dx + dy * dy) * (reach * reach)) & (
        wall_depth > ahead - reach
    )
    if ahead < -reach or not bits(may_meet):
        return
    near, far = max(ahead - reach, 1e-3), ahead + reach
    high, low = z + reach, max(z - reach, -camera["z"])
    first = lowest(to_int(_row_of(uniforms, repeated(high / (near if high > 0 else far)))))
    last = lowest(to_int(_row_of(uniforms, repeated(low / (near if low < 0 else far)))))
    for row in range(first, min(last + 1, len(view.rows))):
        rise = view.rows[np.uint32(row)]["rise"]
        inside, depth, light = stage.meet_sphere(camera, sphere, dx, dy, repeated(rise))
        above_floor = camera["z"] + depth * rise
        pixels = where(inside < above_floor, inside, above_floor) * uniforms["fy"] / depth
        share = where((depth > 0) & (depth < wall_depth), pixels + 0.5, 0.0)
        _cover(fan, row * len(view.slopes) + left, dim(repeated(sphere["colour"]), light), share)


@inlined
def _stretch(view: View, fan: np.ndarray, frame: np.ndarray) -> None:
    """Rays are no closer together than pixels, so 16 pixels lie among 17 rays."""
    height, width = frame.shape[:2]
    for start in range(0, width, LANES):
        for row in range(height):  # One long loop is quicker than many short ones.
            at = row * width + min(start, width - LANES)
            first, places = view.warp[np.uint32(at)] >> 8, load(view.warp, at)
            picks = (places >> 8) - first
            before, after = permute(load(fan, first), picks), permute(load(fan, first + 1), picks)
            store_rgb(frame, 3 * at, _mix(before, after, places & 255))
