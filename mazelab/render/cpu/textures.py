"""Where in the atlas a surface's texels are, and how brightly it is lit."""

from typing import Any

from mazelab.jit import inlined
from mazelab.level.layout import FLOOR_SHIFT, THEME_MASK
from mazelab.render.atlas import FIRST_WALL, PICTURE_SHRINK, PLAIN_DOOR
from mazelab.render.cpu.lanes import Lanes, absolute, dim, floor_power_of_two, to_int, where
from mazelab.render.cpu.rays import clamp
from mazelab.sim.state import Record


@inlined
def texture_at(uniforms: Record, number: Lanes) -> Lanes:
    return number * (4 * uniforms["texture_size"] * uniforms["texture_size"])


@inlined
def wall_at(uniforms: Record, camera: Record, theme: Lanes, is_door: Lanes) -> Lanes:
    wall = _choose_texture(theme, camera["wall_step"], camera["wall_start"], uniforms["wall_count"])
    return texture_at(uniforms, where(is_door, PLAIN_DOOR, FIRST_WALL + wall))


@inlined
def floor_at(uniforms: Record, camera: Record, cell_words: Lanes) -> Lanes:
    theme = cell_words >> FLOOR_SHIFT & THEME_MASK
    floor = _choose_texture(
        theme, camera["floor_step"], camera["floor_start"], uniforms["floor_count"]
    )
    return texture_at(uniforms, uniforms["first_floor"] + floor)


@inlined
def floor_texel(row: Record, x: Lanes, y: Lanes) -> Lanes:
    """Within its texture, for points that one row of pixels shows."""
    across, along = to_int(x * row["side"]) & row["last"], to_int(y * row["side"]) & row["last"]
    return (across << row["shift"] | along) + row["copy_at"]


@inlined
def _choose_texture(theme: Lanes, step: int, start: int, count: int) -> Lanes:
    return (theme * step + start >> 16) * count >> 16


@inlined
def picture_at(uniforms: Record, picture: Lanes) -> Lanes:
    size = uniforms["texture_size"] // PICTURE_SHRINK
    return uniforms["pictures_at"] + (picture - 1) * (4 * size * size)


@inlined
def shows_picture(uniforms: Record, picture: Lanes, u: Lanes) -> Lanes:
    return (picture > 0) & (absolute(u - 0.5) < uniforms["picture_side"] / 2 - 1e-4)


@inlined
def side_for(pixels: Lanes, size: Any) -> Lanes:
    """The side of the largest copy of a texture whose texels are no smaller than pixels."""
    return floor_power_of_two(clamp(pixels, 1.0, size))


@inlined
def column_at(size: Any, wide: Lanes, high: Lanes, u: Lanes) -> Lanes:
    """Where a column of texels starts within a rip map."""
    copy_at = (2 * size - 2 * wide) * (2 * size) + (2 * size - 2 * high) * wide
    return to_int(copy_at + to_int(u * wide) * high)


@inlined
def repeat(wall: Record, u: Lanes) -> Lanes:
    """The place along a free wall's texture, from that along the wall."""
    u = u * wall["repeats"]
    return clamp(u - to_int(u), 0.0, 0.9999)


@inlined
def face_light(camera: Record, facing: Lanes) -> Lanes:
    lights = camera["face_light"]
    east, north, west, south = lights[0], lights[1], lights[2], lights[3]
    return where(facing < 2, where(facing == 0, east, north), where(facing == 2, west, south))


@inlined
def fade(uniforms: Record, light: Lanes, depth: Lanes) -> Lanes:
    return to_int(light / (1 + uniforms["fade"] * depth))


@inlined
def light_wall(uniforms: Record, wall: Record, texels: Lanes, depth: Lanes) -> Lanes:
    """A free wall's texels in its light, as opaque as they were."""
    lit = dim(texels, fade(uniforms, wall["light"], depth))
    return lit & 0xFFFFFF | texels & ~0xFFFFFF
