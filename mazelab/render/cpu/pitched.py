"""A frame that looks up or down, in true perspective, a band of 16 rows at a time.

A pixel's ray is (right, ahead, up) in the agent's frame, scaled so that its part along the camera's
axis is 1. Only `right` changes along a row. A wall's nearness, which is 1 / depth, is linear in the
ray, so each face covers one run of columns in each row. Those runs are found first. Then the floor,
the sky and the faces each say where their pixels' texels are, and one loop fetches them all.
"""

import math

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined, inner
from mazelab.jit.memory import prefetch
from mazelab.level.layout import HEADER, Level
from mazelab.render.atlas import CEILING, INSET, PICTURE_SHRINK
from mazelab.render.camera import eye_height
from mazelab.render.cpu import textures
from mazelab.render.cpu.faces import find_faces
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    absolute,
    bits,
    copy_to_stack,
    dim,
    flat,
    gather,
    gather_stored,
    highest,
    lane_numbers,
    load,
    load_rgb,
    log2,
    lowest,
    permute,
    repeated,
    square_root,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import clamp
from mazelab.render.cpu.spans import round_up
from mazelab.render.cpu.strips import aim_rows, blend, is_solid, prepare
from mazelab.render.cpu.view import SLOPES, Band, View
from mazelab.render.panels import LOOSE, OTHER_WALL, near_limit
from mazelab.render.passes import COLOUR, GEOMETRY
from mazelab.render.renderer import CLASS_CEILING, CLASS_FLOOR, CLASS_PICTURE, CLASS_SKY, SKY_DEPTH
from mazelab.sim.state import Record

_LABEL = 16  # the place of a pixel's class in its word of `Band.lights`

# atan(x) / x as a polynomial in x², to 1e-5 for |x| ≤ 1 (Abramowitz and Stegun, 4.4.49)
_ARCTANGENT = (0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351)


@bindable
def draw(packed: Packed, env: int, rgb: np.ndarray, depths: np.ndarray, labels: np.ndarray) -> int:
    world, view, scratch, band = unpack(packed)
    if not len(rgb) + len(depths) + len(labels) or not world.agents[env]["pitch"]:
        return 0
    order = scratch.order[: prepare(world, env, view, scratch)]
    uniforms, camera = copy_to_stack(view.uniforms[0]), copy_to_stack(scratch.camera[0])
    level, width = world.levels[env], view.columns.shape[1]
    aim_rows(uniforms, camera, band.rows)
    count, plain_floor = find_faces(uniforms, camera, level, world.openings[env], band)
    for top in range(0, len(band.rows), LANES):
        rows = band.rows[top : top + LANES]
        out = rgb[top:]
        _find_runs(uniforms, camera, band, count, top)
        _locate_background(view, uniforms, camera, level, band, rows, count, plain_floor, out)
        for number in range(count):
            _locate_face(
                view, uniforms, camera, band, rows, number, len(order) + len(depths) > 0, out
            )

        first, pixels = top * width, len(rows) * width
        for start in range(0, pixels if len(rgb) else 0, LANES):
            at = min(start, pixels - LANES)
            texels = gather_stored(view.texels, band.places, at)
            store_rgb(rgb, 3 * (first + at), dim(texels, load(band.lights, at)))
        for start in range(0, pixels if len(depths) else 0, LANES):
            at = min(start, pixels - LANES)
            store(depths, first + at, load(band.depths, at))
        for index in order:
            _paint_panel(view, camera, band, scratch.panels[index], top, rgb, depths)
        classes = flat(labels)[first:]
        for at in range(pixels if len(labels) else 0):
            classes[at] = band.lights[at] >> _LABEL
    return COLOUR | GEOMETRY


@inlined
def _find_runs(uniforms: Record, camera: Record, band: Band, count: int, top: int) -> None:
    """Find each face's columns in the band's rows, a row to a lane. After the faces' runs comes
    one that holds all the columns which show no wall.
    """
    width, eye = uniforms["frame_width"], eye_height(uniforms, camera)
    down = (lane_numbers() + (top + 0.5 - uniforms["cy"])) / uniforms["fy"]
    ahead = camera["pitch_cos"] + down * camera["pitch_sin"]
    up = camera["pitch_sin"] - down * camera["pitch_cos"]
    # A wall that is less near than this is passed above or below.
    least = where(up > 0, up / (uniforms["wall_height"] - eye), up / -eye)
    least = where(least > 1 / SKY_DEPTH, least, 1 / SKY_DEPTH)
    row_ends = where(lane_numbers() + top < len(band.rows), width, 0)
    open_start, open_end = repeated(width), repeated(0)
    for number in range(count):
        face, after = band.faces[number], band.faces[number + 1]
        start, end = repeated(0), row_ends
        edge = ahead * face["edge_right"]
        start, end = _clip(uniforms, start, end, face["edge_ahead"], edge)
        edge = ahead * -after["edge_right"]
        start, end = _clip(uniforms, start, end, -after["edge_ahead"], edge)
        needed = least - ahead * face["nearness_ahead"]
        first, last = _clip(uniforms, start, end, face["nearness_right"], needed)
        store(band.runs, 2 * number * LANES, first)
        store(band.runs, (2 * number + 1) * LANES, last)
        has_wall = first < last
        face["first_row"] = lowest(where(has_wall, lane_numbers(), LANES))
        face["end_row"] = highest(where(has_wall, lane_numbers() + 1, 0))

        start = where(has_wall & (first == start), last, start)
        end = where(has_wall & (last == end), first, end)
        open_start = where((start < end) & (start < open_start), start, open_start)
        open_end = where((start < end) & (end > open_end), end, open_end)
    store(band.runs, 2 * count * LANES, open_start)
    store(band.runs, (2 * count + 1) * LANES, open_end)


@inlined
def _clip(
    uniforms: Record, start: Lanes, end: Lanes, factor: np.float32, least: Lanes
) -> tuple[Lanes, Lanes]:
    """The part of each run of columns in which factor × right ≥ least."""
    column = least * (uniforms["fx"] / (factor or 1e-9)) + (uniforms["cx"] - 0.5)
    column = round_up(column, uniforms["frame_width"])
    if factor >= 0:
        return where(column > start, column, start), end
    return start, where(column < end, column, end)


@inlined
def _run(band: Band, number: int, row: int) -> tuple[int, int]:
    at = np.uint32(2 * number * LANES + row)
    return band.runs[at], band.runs[at + np.uint32(LANES)]


@inlined
def _locate_background(
    view: View,
    uniforms: Record,
    camera: Record,
    level: Level,
    band: Band,
    rows: np.ndarray,
    run: int,
    plain_floor: float,
    out: np.ndarray,
) -> None:
    """The floor, the ceiling and the sky. What spills past a run is a wall's or a later row's."""
    width, slopes = view.columns.shape[1], band.slopes
    own = level[HEADER + int(camera["y"]) * camera["level_width"] + int(camera["x"])]
    own_floor = textures.floor_at(uniforms, camera, repeated(own))
    nearby = _nearby_floors(uniforms, camera, level)
    for number in range(len(rows)):
        row, (start, end) = copy_to_stack(rows[number]), _run(band, run, number)
        distance, is_floor = row["distance"], row["up"] < 0
        if is_floor or uniforms["has_ceiling"]:
            texture = own_floor if is_floor else repeated(textures.texture_at(uniforms, CEILING))
            farthest = distance * max(abs(row["ahead"]), -slopes[0])
            light = row["light"] | (CLASS_FLOOR if is_floor else CLASS_CEILING) << _LABEL
            for left in range(start, end, LANES):
                right = load(slopes, left)
                x = camera["x"] + (camera["cos"] * row["ahead"] + camera["sin"] * right) * distance
                y = camera["y"] + (camera["sin"] * row["ahead"] - camera["cos"] * right) * distance
                if is_floor and farthest > plain_floor:
                    texture = _floor(uniforms, camera, level, nearby, x, y)
                at = number * width + left
                store(band.places, at, texture + textures.floor_texel(row, x, y))
                store(band.lights, at, repeated(light))
                _prefetch_for_fetch(view, band, out, at, number)
                store(band.depths, at, repeated(distance))
        else:
            for left in range(start, end, LANES):
                at = number * width + left
                store(band.places, at, _sky(uniforms, camera, load(slopes, left), row))
                store(band.lights, at, repeated(256 | CLASS_SKY << _LABEL))
                _prefetch_for_fetch(view, band, out, at, number)
                store(band.depths, at, repeated(distance))


@inlined
def _prefetch_for_fetch(view: View, band: Band, out: np.ndarray, at: int, row: int) -> None:
    """Locating texels is all arithmetic, so it can hide the waits for them and for the frame.

    Neighbouring pixels share cache lines, so a quarter of each row's, in turn, will do.
    """
    prefetch(out, 3 * at)
    above = max(at - view.columns.shape[1], 0)  # This row's stores may still be under way.
    for lane in range(0, LANES, 4):
        prefetch(view.texels, band.places[np.uint32(above + lane + (row & 3))])


@inlined
def _nearby_floors(uniforms: Record, camera: Record, level: Level) -> Lanes:
    """The textures of the 4 × 4 cells around the eye."""
    x = clamp(camera["x"] - 1.5 + (lane_numbers() & 3), 0.0, camera["level_width"] - 1)
    y = clamp(camera["y"] - 1.5 + (lane_numbers() >> 2), 0.0, camera["level_height"] - 1)
    words = gather(level, HEADER + to_int(y) * camera["level_width"] + to_int(x))
    return textures.floor_at(uniforms, camera, words)


@inlined
def _floor(
    uniforms: Record, camera: Record, level: Level, nearby: Lanes, x: Lanes, y: Lanes
) -> Lanes:
    """The floor's texture at some points. Most are near enough to need no gather."""
    column = to_int(x) - (int(camera["x"] + 0.5) - 2)
    row = to_int(y) - (int(camera["y"] + 0.5) - 2)
    if not bits((column | row) >> 2 != 0):
        return permute(nearby, column | row << 2)
    column = to_int(clamp(x, 0.0, camera["level_width"] - 1))
    row = to_int(clamp(y, 0.0, camera["level_height"] - 1))
    words = gather(level, HEADER + row * camera["level_width"] + column)
    return textures.floor_at(uniforms, camera, words)


@inlined
def _sky(uniforms: Record, camera: Record, right: Lanes, row: Record) -> Lanes:
    ahead, sideways = abs(row["ahead"]) + np.float32(1e-9), absolute(right)
    is_lengthwise = sideways < ahead
    tangent = where(is_lengthwise, sideways, ahead) / where(sideways > ahead, sideways, ahead)
    square, (a, b, c, d, e) = tangent * tangent, _ARCTANGENT
    angle = tangent * (a + square * (b + square * (c + square * (d + square * e))))
    angle = where(is_lengthwise, angle, math.pi / 2 - angle)
    angle = math.pi - angle if row["ahead"] < 0 else angle
    turn = uniforms["sky_turn"]
    middle = uniforms["half_view"] * turn + camera["sky_start"]
    column = middle + angle * where(right < 0, -turn / math.tau, turn / math.tau)
    column = where(column < 0, column + turn, where(column < turn, column, column - turn))

    # Above a level frame's top edge, the rows of the sky's cap crowd together. The two cases share
    # one division.
    run = square_root(camera["sky_roundness"] * right * right + ahead * ahead)
    excess, cap_rows = row["up"] - run * uniforms["top_slope"], uniforms["sky_cap_rows"]
    down = where(excess > 0, run * cap_rows, run * cap_rows - excess * uniforms["fy"])
    down = down / where(excess > 0, run + excess, run)
    down = to_int(clamp(down, 0.0, uniforms["sky_rows"] - 1))
    first = camera["sky_at"] - cap_rows * uniforms["sky_stride"]
    return first + down * uniforms["sky_stride"] + to_int(column)


@inlined
def _locate_face(
    view: View,
    uniforms: Record,
    camera: Record,
    band: Band,
    rows: np.ndarray,
    number: int,
    needs_depth: bool,
    out: np.ndarray,
) -> None:
    if band.faces[number]["first_row"] == LANES:
        return
    face, size = copy_to_stack(band.faces[number]), uniforms["texture_size"]
    tall, side = np.float32(uniforms["wall_height"]), np.float32(uniforms["picture_side"])
    # `v` runs down the wall's texture, from INSET to 1 − INSET.
    v_per_cell = np.float32((1 - 2 * INSET) / tall)
    eye_v = np.float32(1 - INSET - eye_height(uniforms, camera) * v_per_cell)
    fx, fy = np.float32(uniforms["fx"]) * face["gap"], np.float32(uniforms["fy"]) * tall
    for row_number in range(face["first_row"], face["end_row"]):
        row, (start, end) = rows[np.uint32(row_number)], _run(band, number, row_number)
        ahead, up = row["ahead"], row["up"] * v_per_cell
        # Looking steeply along a wall shortens it.
        slant = fy * face["gap"] / max(abs(row["up"] * camera["pitch_sin"]), np.float32(1e-9))
        for left in range(start, end, LANES):
            right = load(band.slopes, left)
            nearness = right * face["nearness_right"] + ahead * face["nearness_ahead"]
            depth, square = 1.0 / nearness, nearness * nearness
            along = (right * face["along_right"] + ahead * face["along_ahead"]) * depth
            along = along + face["along_eye"]
            v = clamp(eye_v - depth * up, 0.0, 1 - INSET)
            wide, high, shortened = square * fx, nearness * fy, square * slant
            high = where(shortened < high, shortened, high)
            places = face["texture_at"] + _wall_texel(size, wide, high, along, v)
            # This is `textures.fade`, in a form that need not wait for the depth.
            light = to_int(nearness / (nearness + uniforms["fade"]) * face["light"])
            light = light | face["label"] << _LABEL
            if face["picture"]:
                u = (along - to_int(along) - 0.5) * (1 / side)
                v = (v - 0.5) * (1 / (v_per_cell * side)) + 0.5
                is_picture = (absolute(u) < 0.5 - 1e-4 / side) & (v >= 0) & (v < 1)
                small = np.int32(size // PICTURE_SHRINK)
                within = _texel(small, wide * side, high * (side / tall), u + 0.5, v)
                within = within + textures.picture_at(uniforms, face["picture"])
                places = where(is_picture, within, places)
                light = where(is_picture, light & 0xFFFF | CLASS_PICTURE << _LABEL, light)
            at, is_inside = row_number * view.columns.shape[1] + left, lane_numbers() < end - left
            store(band.places, at, where(is_inside, places, load(band.places, at)))
            store(band.lights, at, where(is_inside, light, load(band.lights, at)))
            _prefetch_for_fetch(view, band, out, at, row_number)
            if needs_depth:
                store(band.depths, at, where(is_inside, depth, load(band.depths, at)))


@inlined
def _wall_texel(
    size: np.int32, pixels_wide: Lanes, pixels_high: Lanes, along: Lanes, v: Lanes
) -> Lanes:
    """Like `_texel` in fewer operations, for a texture that repeats and a `v` that is inset."""
    wide, high = textures.side_for(pixels_wide, size), textures.side_for(pixels_high, size)
    count = to_int(wide)
    # Both sides are powers of two, so masks and shifts do for remainders and products.
    column = (to_int(along * wide) & count - 1) - 2 * count
    before = count << log2(repeated(np.float32(2 * size)))
    return (column << log2(high)) - before + to_int(v * high) + 4 * size * size


@inlined
def _texel(size: np.int32, pixels_wide: Lanes, pixels_high: Lanes, u: Lanes, v: Lanes) -> Lanes:
    wide, high = textures.side_for(pixels_wide, size), textures.side_for(pixels_high, size)
    return textures.column_at(size, wide, high, u) + to_int((INSET + v * (1 - 2 * INSET)) * high)


@inner
def _paint_panel(
    view: View,
    camera: Record,
    band: Band,
    panel: Record,
    top: int,
    rgb: np.ndarray,
    depths: np.ndarray,
) -> None:
    uniforms, width = view.uniforms[0], view.columns.shape[1]
    gap = panel["ahead"] * panel["span_right"] - panel["right"] * panel["span_ahead"]
    length = math.sqrt(panel["span_right"] ** 2 + panel["span_ahead"] ** 2)
    is_wall, above_eye = panel["role"] >= OTHER_WALL, panel["top"] - eye_height(uniforms, camera)
    repeats = panel["repeats"] if is_wall else 1.0
    for number in range(max(panel["first_row"], top), min(panel["end_row"], top + LANES)):
        row = band.rows[number]
        for start in range(panel["first_column"], panel["end_column"], LANES):
            left = min(start, width - LANES)
            right, pixel = load(view.columns[SLOPES], left), number * width + left
            at = pixel - top * width
            crossing = panel["span_right"] * row["ahead"] - right * panel["span_ahead"]
            u = (right * panel["ahead"] - row["ahead"] * panel["right"]) / crossing
            depth, limit = gap / crossing, load(band.depths, at)
            v = (above_eye - depth * row["up"]) / panel["tall"]
            is_hit = (u >= panel["hidden"]) & (u < 1) & (v >= 0) & (v < 1) & (depth < limit)
            is_hit = is_hit & (depth > near_limit(panel)) & (lane_numbers() >= start - left)
            if not bits(is_hit):
                continue
            squareness, steepness = (
                absolute(crossing) / length,
                abs(row["up"] * camera["pitch_sin"]),
            )
            slant = where(squareness > steepness, squareness, steepness)
            wide = squareness / depth * (uniforms["fx"] * length / repeats)
            high = squareness / (slant * depth) * (uniforms["fy"] * panel["tall"])
            u = textures.repeat(panel, u) if is_wall else u
            texel = _texel(uniforms["texture_size"], wide, high, u, v)
            texel = where(is_hit, textures.texture_at(uniforms, panel["texture"]) + texel, 0)
            over = where(is_hit, gather(view.texels, texel), 0)
            over = textures.light_wall(uniforms, panel, over, depth) if is_wall else over

            is_hit, label = is_solid(over), panel["label"] << _LABEL
            store(band.lights, at, where(is_hit, label, load(band.lights, at)))
            if panel["role"] != LOOSE:
                store(band.depths, at, where(is_hit, depth, limit))
            if len(rgb):
                store_rgb(rgb, 3 * pixel, blend(over, load_rgb(rgb, 3 * pixel)))
            if len(depths):
                store(depths, pixel, where(is_hit, depth, load(depths, pixel)))
