"""A level frame, a strip of 16 columns at a time. Walls are upright, so a column needs one ray."""

from typing import NamedTuple

import numpy as np

from mazelab.bound import Packed, unpack
from mazelab.jit import bindable, inlined
from mazelab.jit.memory import prefetch
from mazelab.level.layout import HEADER, WIDTH, Level, cell_at, cell_count
from mazelab.render.atlas import CEILING
from mazelab.render.cpu import spans, textures
from mazelab.render.cpu.lanes import (
    LANES,
    Lanes,
    bits,
    dim,
    gather,
    gather_stored,
    highest,
    load,
    load_rgb,
    lowest,
    permute,
    repeated,
    store,
    store_rgb,
    to_int,
    where,
)
from mazelab.render.cpu.rays import Hits, cast
from mazelab.render.cpu.spans import Meeting, Span, covers, rows_of, sample
from mazelab.render.cpu.strips import (
    aim_rows,
    blend,
    is_solid,
    overlaps,
    prefetch_some,
    prepare,
    write_labels,
)
from mazelab.render.cpu.view import SKY_OFFSETS, SLOPES, Scratch, View
from mazelab.render.panels import FULL_WALL, LOOSE, OTHER_WALL
from mazelab.render.passes import COLOUR, GEOMETRY
from mazelab.render.renderer import (
    CLASS_CEILING,
    CLASS_DOOR,
    CLASS_FLOOR,
    CLASS_PICTURE,
    CLASS_SKY,
    CLASS_WALL,
    SKY_DEPTH,
)
from mazelab.sim.state import Record, World


class _Strip(NamedTuple):
    """Sixteen columns whose walls have been sampled, and where their finished rows go."""

    wall: Span
    light: Lanes
    pixels: np.ndarray
    frame: np.ndarray
    left: int


@bindable
def draw_colour(
    packed: Packed, env: int, frame: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> int:
    world, view, scratch = unpack(packed)
    if not len(frame) or world.agents[env]["pitch"]:
        return 0
    _prefetch_state(world, min(env + 1, len(world.agents) - 1))
    walls, panels, tests_depth = _prepare(world, env, view, scratch)
    uniforms, camera, level = view.uniforms[0], scratch.camera[0], world.levels[env]
    width, places = frame.shape[1], scratch.places
    for start in range(0, width, LANES):
        left = min(start, width - LANES)  # The last strip overlaps the one before.
        slopes = load(view.columns[SLOPES], left)
        dx, dy = _directions(camera, slopes)
        hits = cast(level, world.openings[env], camera["x"], camera["y"], dx, dy)
        hits, wall, light = _find_walls(view, scratch, walls, left, hits)
        strip = _Strip(wall, light, scratch.strip, frame, left)
        if uniforms["outgrows_cache"]:
            spans.prefetch_texels(view, wall, scratch)
        _locate_floor(view, scratch, level, dx, dy, hits, lowest(wall.bottom))
        for row in range(lowest(wall.bottom), len(frame) if uniforms["outgrows_cache"] else 0):
            prefetch_some(view.texels, places, row)
        _sample_walls(view, hits, wall, scratch)
        if uniforms["has_ceiling"]:
            _paint_ceiling(view, scratch, dx, dy, strip)
        else:
            _paint_sky(view, camera, strip)
        for row in range(highest(wall.top), lowest(wall.bottom)):
            _put(strip, row, dim(load(strip.pixels, row * LANES), light))
        _paint_floor(view, scratch, strip)
        if tests_depth:
            _set_limits(scratch, hits, wall)
        for index in panels:
            panel = scratch.panels[index]
            if overlaps(panel, left):
                meeting = _meet(uniforms, panel, slopes, hits)
                if bits(meeting.is_met):
                    _paint_panel(view, scratch, panel, meeting, tests_depth, strip)
    return COLOUR


@inlined
def _prefetch_state(world: World, env: int) -> None:
    """Ask for the cells and pictures around an agent, and its doors and entities, a frame ahead."""
    agent, level = world.agents[env], world.levels[env]
    cells = cell_count(level)
    here = HEADER + cell_at(level, agent["x"], agent["y"])
    for line in range(-4, 5):
        prefetch(level, here + line * LANES)
        prefetch(level, here + line * LANES + cells)
    prefetch(world.openings[env], 0)
    prefetch(world.openings[env], LANES)
    prefetch(world.entities[env], 0)


@inlined
def _prepare(
    world: World, env: int, view: View, scratch: Scratch
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The numbers of the full walls in view and of the other panels, and whether hiding those
    takes a depth for each pixel. Otherwise one for each column will do.
    """
    count, walls, tests_depth = prepare(world, env, view, scratch), 0, False
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    if camera["eye_lift"] != scratch.rows_lift[0]:
        aim_rows(uniforms, camera, scratch.rows)
        scratch.rows_lift[0] = camera["eye_lift"]
    for index in range(count):
        panel = scratch.panels[index]
        if panel["role"] == FULL_WALL:
            walls += 1
        elif panel["role"] != LOOSE or _rises_above_walls(uniforms, panel):
            tests_depth = True
    return scratch.order[:walls], scratch.order[walls:count], tests_depth


@inlined
def _rises_above_walls(uniforms: Record, panel: Record) -> bool:
    return panel["top"] > np.float32(uniforms["wall_height"])


@inlined
def _directions(camera: Record, slopes: Lanes) -> tuple[Lanes, Lanes]:
    return camera["cos"] + camera["sin"] * slopes, camera["sin"] - camera["cos"] * slopes


@inlined
def _find_walls(
    view: View, scratch: Scratch, free_walls: np.ndarray, left: int, hits: Hits
) -> tuple[Hits, Span, Lanes]:
    """Stop the rays at any free wall that comes first. Also gives the walls' span and light."""
    uniforms, camera = view.uniforms[0], scratch.camera[0]
    depth, u, squareness, facing, is_door, opening, theme, picture, first, second, beyond = hits
    at = textures.wall_at(uniforms, camera, theme, is_door)
    light = textures.face_light(camera, facing)
    for index in free_walls:
        wall = scratch.panels[index]
        if overlaps(wall, left):
            meeting = spans.meet_panel(wall, load(view.columns[SLOPES], left), depth)
            is_met = meeting.is_met
            depth, u = where(is_met, meeting.depth, depth), where(is_met, meeting.u, u)
            squareness = where(is_met, meeting.squareness, squareness)
            at = where(is_met, textures.texture_at(uniforms, wall["texture"]), at)
            light, picture = where(is_met, wall["light"], light), where(is_met, 0, picture)
            is_door = is_door ^ (is_door & is_met)
    hits = Hits(
        depth, u, squareness, facing, is_door, opening, theme, picture, first, second, beyond
    )
    return hits, spans.wall_span(uniforms, camera, hits, at), textures.fade(uniforms, light, depth)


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
        picture = spans.picture_span(uniforms, scratch.camera[0], hits)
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
        wall = dim(load(strip.pixels, row * LANES), strip.light)
        _put(strip, row, where(strip.wall.top > row, sky, wall))


@inlined
def _paint_ceiling(view: View, scratch: Scratch, dx: Lanes, dy: Lanes, strip: _Strip) -> None:
    camera, texture = scratch.camera[0], textures.texture_at(view.uniforms[0], CEILING)
    for row in range(highest(strip.wall.top)):
        ceiling, is_ceiling = scratch.rows[np.uint32(row)], strip.wall.top > row
        x, y = camera["x"] + dx * ceiling["distance"], camera["y"] + dy * ceiling["distance"]
        texels = gather(view.texels, texture + textures.floor_texel(ceiling, x, y))
        texels = where(is_ceiling, texels, load(strip.pixels, row * LANES))
        _put(strip, row, dim(texels, where(is_ceiling, ceiling["light"], strip.light)))


@inlined
def _locate_floor(
    view: View, scratch: Scratch, level: Level, dx: Lanes, dy: Lanes, hits: Hits, first_row: int
) -> None:
    """Find the floor's texels. Fetching them in a loop of its own keeps many loads in flight."""
    uniforms, camera, places = view.uniforms[0], scratch.camera[0], scratch.places
    x, y = camera["x"], camera["y"]
    two_themes = np.float32(lowest(to_int(hits.second_change * 256))) / np.float32(256)
    own_word = repeated(level[HEADER + int(y) * level[WIDTH] + int(x)])
    own = textures.floor_at(uniforms, camera, own_word)
    beyond = textures.floor_at(uniforms, camera, hits.word_beyond)
    for row in range(first_row, len(scratch.rows)):
        floor = scratch.rows[np.uint32(row)]
        distance = where(hits.depth < floor["distance"], hits.depth, floor["distance"])
        on_x, on_y = x + dx * distance, y + dy * distance
        if floor["distance"] < two_themes:  # Most rows, and it saves a gather.
            texture = where(distance < hits.first_change, own, beyond)
        else:
            words = gather(level, HEADER + to_int(on_y) * level[WIDTH] + to_int(on_x))
            texture = textures.floor_at(uniforms, camera, words)
        store(places, row * LANES, texture + textures.floor_texel(floor, on_x, on_y))


@inlined
def _paint_floor(view: View, scratch: Scratch, strip: _Strip) -> None:
    places = scratch.places
    for row in range(lowest(strip.wall.bottom), len(scratch.rows)):
        is_floor, at = strip.wall.bottom <= row, row * LANES
        texels = where(is_floor, gather_stored(view.texels, places, at), load(strip.pixels, at))
        light = where(is_floor, scratch.rows[np.uint32(row)]["light"], strip.light)
        _put(strip, row, dim(texels, light))


@inlined
def _set_limits(scratch: Scratch, hits: Hits, wall: Span) -> None:
    for row in range(len(scratch.rows)):
        above = scratch.rows[row]["distance"]
        store(scratch.limits, row * LANES, where(wall.top > row, above, hits.depth))


@inlined
def _meet(uniforms: Record, panel: Record, slopes: Lanes, hits: Hits) -> Meeting:
    limit = repeated(SKY_DEPTH) if _rises_above_walls(uniforms, panel) else hits.depth
    return spans.meet_panel(panel, slopes, limit)


@inlined
def _visible_texels(
    scratch: Scratch, panel: Record, span: Span, depth: Lanes, row: int, tests_depth: bool
) -> Lanes:
    """A row of a panel that has been sampled, clear where it is hidden."""
    at = row * LANES
    texels = where(covers(span, row), load(scratch.layer, at), 0)
    if tests_depth:
        limit = load(scratch.limits, at)
        texels = where(depth < limit, texels, 0)
        if panel["role"] != LOOSE:
            store(scratch.limits, at, where(is_solid(texels), depth, limit))
    return texels


@inlined
def _paint_panel(
    view: View, scratch: Scratch, panel: Record, meeting: Meeting, tests_depth: bool, strip: _Strip
) -> None:
    span = spans.panel_span(view.uniforms[0], scratch.camera[0], panel, meeting)
    sample(view, span, scratch, scratch.layer)
    for row in rows_of(span):
        over = _visible_texels(scratch, panel, span, meeting.depth, row, tests_depth)
        if panel["role"] == OTHER_WALL:
            over = textures.light_wall(view.uniforms[0], panel, over, meeting.depth)
        at = 3 * (row * strip.frame.shape[1] + strip.left)
        store_rgb(strip.frame, at, blend(over, load_rgb(strip.frame, at)))


@bindable
def draw_geometry(
    packed: Packed, env: int, frame: np.ndarray, depth: np.ndarray, labels: np.ndarray
) -> int:
    world, view, scratch = unpack(packed)
    if not len(depth) + len(labels) or world.agents[env]["pitch"]:
        return 0
    walls, panels, tests_depth = _prepare(world, env, view, scratch)
    uniforms, camera, strip = view.uniforms[0], scratch.camera[0], scratch.strip
    width, above = view.columns.shape[1], CLASS_CEILING if uniforms["has_ceiling"] else CLASS_SKY
    for start in range(0, width, LANES):
        left = min(start, width - LANES)
        slopes = load(view.columns[SLOPES], left)
        dx, dy = _directions(camera, slopes)
        hits = cast(world.levels[env], world.openings[env], camera["x"], camera["y"], dx, dy)
        hits, wall, _ = _find_walls(view, scratch, walls, left, hits)
        picture = spans.picture_span(uniforms, camera, hits)
        upright = where(hits.is_door, CLASS_DOOR, CLASS_WALL)
        for row in range(len(scratch.rows)):
            label = where(covers(picture, row), CLASS_PICTURE, upright)
            label = where(wall.top > row, above, where(wall.bottom <= row, CLASS_FLOOR, label))
            store(strip, row * LANES, label)
            if len(depth):
                distance = where(covers(wall, row), hits.depth, scratch.rows[row]["distance"])
                store(depth, row * width + left, distance)

        if tests_depth:
            _set_limits(scratch, hits, wall)
        for index in panels:
            panel = scratch.panels[index]
            if overlaps(panel, left):
                meeting = _meet(uniforms, panel, slopes, hits)
                span = spans.panel_span(uniforms, camera, panel, meeting)
                sample(view, span, scratch, scratch.layer)
                for row in rows_of(span):
                    at, pixel = row * LANES, row * width + left
                    texels = _visible_texels(scratch, panel, span, meeting.depth, row, tests_depth)
                    is_hit = is_solid(texels)
                    store(strip, at, where(is_hit, panel["label"], load(strip, at)))
                    if len(depth):
                        store(depth, pixel, where(is_hit, meeting.depth, load(depth, pixel)))
        write_labels(strip, left, labels)
    return GEOMETRY
