"""Things with see-through parts: objects, barred doors and fences. RGBA, premultiplied."""

from collections.abc import Callable

import numpy as np

from mazelab.level.plan import DOOR_STYLES, FENCE, KEY_STYLES
from mazelab.render.looks.paint import Rgb, colour, grid, ramp, resized, rgb
from mazelab.scene import SHAPES

_LOCK_HUES = {"red": 0.0, "green": 0.33, "blue": 0.61, "yellow": 0.15, "violet": 0.8}
_WHITE, _BROWN = colour(0.1, 0.08, 0.98), colour(0.07, 0.7, 0.4)
_STEEL = colour(0.5, 0.25, 0.92)


class Canvas:
    """x runs from −1 to 1 rightwards, y from −1 to 1 upwards. Shapes are positive inside."""

    def __init__(self, size: int) -> None:
        u, v = grid(size)
        self.x, self.y = np.broadcast_arrays(2 * u - 1, 1 - 2 * v)
        self.image = np.zeros((size, size, 4), np.float32)

    def oval(self, x: float, y: float, wide: float, tall: float = 0) -> np.ndarray:
        tall = tall or wide
        return (1 - np.hypot((self.x - x) / wide, (self.y - y) / tall)) * min(wide, tall)

    def box(self, x: float, y: float, wide: float, tall: float) -> np.ndarray:
        return np.minimum(wide - np.abs(self.x - x), tall - np.abs(self.y - y))

    def fill(self, shape: np.ndarray, paint: np.ndarray, roundness: float = 0.25) -> None:
        """Paint a shape as if it bulged towards the viewer, lit from the top left."""
        depth = np.sqrt(np.clip(shape / roundness, 0, 1))
        light = (0.62 + 0.38 * depth) * (1 + 0.14 * (self.y - self.x))
        self.cover(shape, np.minimum(paint * light[..., None], 1))

    def cover(self, shape: np.ndarray, paint: np.ndarray) -> None:
        alpha = ramp(shape, 2 / len(self.image))[..., None]
        self.image *= 1 - alpha
        self.image[..., :3] += paint * alpha
        self.image[..., 3:] += alpha

    def drum(self, bottom: float, top: float, wide: float, paint: np.ndarray) -> None:
        side = self.box(0, (top + bottom) / 2, wide, (top - bottom) / 2)
        self.fill(np.maximum(side, self.oval(0, bottom, wide, 0.14)), paint, 0.1)
        self.fill(self.oval(0, top, wide, 0.14), 0.25 + 0.75 * paint, 0.03)


def _goal(c: Canvas) -> None:
    c.drum(-0.85, -0.72, 0.55, colour(0.6, 0.15, 0.3))
    for radius, paint in ((0.8, colour(0.01, 0.95, 1)), (0.52, _WHITE), (0.3, colour(0.07, 1, 1))):
        c.fill(c.oval(0, 0.15, radius), paint, 0.3 if radius > 0.6 else 0.03)


def _apple(c: Canvas) -> None:
    c.fill(c.box(0.03, 0.3, 0.04, 0.2), _BROWN, 0.03)
    c.fill(c.oval(0.27, 0.42, 0.22, 0.1), colour(0.3, 0.9, 0.7), 0.05)
    body = np.maximum(c.oval(-0.18, -0.35, 0.47, 0.58), c.oval(0.18, -0.35, 0.47, 0.58))
    c.fill(body, colour(0.99, 0.92, 0.88), 0.4)


def _key(c: Canvas, paint: np.ndarray) -> None:
    teeth = np.maximum(c.box(0.22, -0.72, 0.24, 0.09), c.box(0.18, -0.4, 0.2, 0.09))
    c.fill(np.maximum(c.box(0, -0.35, 0.11, 0.5), teeth), paint, 0.06)
    c.fill(0.14 - np.abs(c.oval(0, 0.45, 0.35)), paint, 0.08)


def _hat(c: Canvas) -> None:
    felt = colour(0.72, 0.55, 0.3)
    c.fill(c.oval(0, -0.68, 0.92, 0.24), felt, 0.08)
    c.drum(-0.6, 0.4, 0.5, felt)
    c.fill(c.box(0, -0.42, 0.5, 0.11), colour(0.13, 0.8, 0.95), 0.03)


def _can(c: Canvas) -> None:
    c.drum(-0.82, 0.5, 0.42, colour(0.58, 0.1, 0.8))
    c.fill(c.box(0, -0.22, 0.42, 0.4), colour(0.6, 0.9, 0.9), 0.08)


def _cake(c: Canvas) -> None:
    c.drum(-0.82, -0.3, 0.82, colour(0.93, 0.45, 1))
    c.drum(-0.28, 0.15, 0.52, _WHITE)
    c.fill(c.oval(0, 0.32, 0.16), colour(0, 0.95, 0.85), 0.1)


def _balloon(c: Canvas) -> None:
    c.fill(0.03 - np.abs(c.x - 0.06 * np.sin(9 * c.y)) - np.maximum(c.y, 0), _WHITE, 0.01)
    c.fill(c.oval(0, 0.32, 0.54, 0.65), colour(0.87, 0.9, 0.95), 0.4)


def _ball(c: Canvas) -> None:
    ball = c.oval(0, -0.25, 0.7)
    c.fill(ball, colour(0.48, 0.9, 0.85), 0.5)
    c.fill(np.minimum(ball, 0.1 - np.abs(c.y + 0.3 - 0.4 * c.x)), _WHITE, 0.03)


def _cube(c: Canvas) -> None:
    green, slant = colour(0.31, 0.9, 0.8), 0.4 * np.abs(c.x)
    sides = np.minimum(0.72 - np.abs(c.x), 0.45 - np.abs(c.y + 0.5 - slant))
    c.fill(sides, green, 0.04)
    c.fill(np.minimum(sides, c.x), 0.7 * green, 0.04)
    c.fill(0.29 - slant - np.abs(c.y - 0.24), 0.3 + 0.7 * green, 0.03)


def _cone(c: Canvas) -> None:
    cone = np.minimum(0.35 * (0.8 - c.y) - np.abs(c.x), c.y + 0.85)
    c.fill(c.box(0, -0.88, 0.75, 0.08), colour(0.06, 1, 0.7), 0.03)
    c.fill(cone, colour(0.07, 1, 1), 0.15)
    c.fill(np.minimum(cone, 0.13 - np.abs(c.y + 0.1)), _WHITE, 0.04)


def _ring(c: Canvas) -> None:
    c.fill(0.19 - np.abs(c.oval(0, -0.15, 0.6)), colour(0.21, 0.95, 0.92), 0.17)


def _star(c: Canvas) -> None:
    angle = np.abs((np.arctan2(c.x, c.y + 0.12) * 5 / (2 * np.pi) + 0.5) % 1 - 0.5) * 2 * np.pi / 5
    radius = np.hypot(c.x, c.y + 0.12)
    c.fill(
        0.36 - radius * (0.38 * np.cos(angle) + 0.92 * np.sin(angle)), colour(0.14, 0.95, 1), 0.1
    )


def _barrel(c: Canvas) -> None:
    barrel = np.minimum(c.oval(0, -0.25, 0.62, 1.15), 0.7 - np.abs(c.y + 0.25))
    c.fill(barrel, _BROWN * 1.4, 0.25)
    c.fill(np.minimum(barrel, 0.06 - np.abs(np.abs(c.y + 0.25) - 0.36)), colour(0, 0, 0.2), 0.02)


def _gem(c: Canvas) -> None:
    gem = 0.7 * np.minimum(np.minimum(0.8 * (c.y + 0.95), 0.9 - c.y) - np.abs(c.x), 0.5 - c.y)
    c.fill(gem, colour(0.76, 0.85, 0.95), 0.05)
    c.fill(np.minimum(gem, c.y - 0.08), colour(0.76, 0.45, 1), 0.03)


def _mushroom(c: Canvas) -> None:
    c.drum(-0.82, -0.1, 0.24, _WHITE)
    c.fill(np.minimum(c.oval(0, -0.15, 0.85, 0.75), c.y + 0.15), colour(0.97, 0.9, 0.6), 0.2)
    for x, y in ((-0.45, 0.1), (0, 0.36), (0.42, 0.08)):
        c.fill(c.oval(x, y, 0.12), _WHITE, 0.02)


def _dome(c: Canvas) -> None:
    """Half a ball, seen from a little above, so that its base is round."""
    x, y = c.x, c.y + 0.76
    facing = np.sqrt(np.maximum(1 - x**2 - np.maximum(y, 0) ** 2, 0))
    outline = np.where(y > 0, c.oval(0, -0.76, 1), c.oval(0, -0.76, 1, 0.24))
    c.cover(outline, colour(0, 0, 1) * (0.3 + 0.6 * facing)[..., None])


def _sprite(c: Canvas) -> None:
    """A blank card, for where no picture is given."""
    c.fill(c.box(0, 0, 0.9, 0.9), _WHITE, 0.03)


def _lemon(c: Canvas) -> None:
    peel = np.maximum(c.oval(0, -0.42, 0.68, 0.52), c.oval(0, -0.42, 0.84, 0.2))
    c.fill(peel, colour(0.16, 0.85, 0.95), 0.35)


def _barbell(c: Canvas) -> None:
    c.fill(c.box(0, 0, 0.6, 0.11), 0.7 * _STEEL, 0.08)
    c.fill(np.maximum(c.oval(-0.62, 0, 0.34, 0.5), c.oval(0.62, 0, 0.34, 0.5)), _STEEL, 0.25)


def _coil(c: Canvas) -> None:
    for height in (-0.62, -0.21, 0.21, 0.62):
        loop = np.hypot(c.x / 0.6, (c.y - height - 0.16 * c.x) / 0.22)
        c.fill(0.08 - 0.25 * np.abs(loop - 1), _STEEL, 0.06)


def _crossbar(c: Canvas) -> None:
    c.fill(np.maximum(c.box(0, 0, 0.13, 0.95), c.box(0, 0, 0.9, 0.13)), _STEEL, 0.08)


def _cylinder(c: Canvas) -> None:
    c.drum(-0.8, 0.78, 0.5, _STEEL)


def _double_prism(c: Canvas) -> None:
    """Two prisms that meet at their tips."""
    prisms = np.minimum(0.7 * (0.08 + 0.75 * np.abs(c.y) - np.abs(c.x)), 0.92 - np.abs(c.y))
    c.fill(prisms, _STEEL, 0.04)
    c.fill(np.minimum(prisms, c.x - 0.2 * np.abs(c.y)), 0.7 * _STEEL, 0.04)


def _glowing_ball(c: Canvas) -> None:
    c.fill(c.oval(0, 0, 0.5), _STEEL, 0.2)
    rays = np.minimum(np.minimum(np.abs(c.x), np.abs(c.y)), 0.7 * np.abs(np.abs(c.x) - np.abs(c.y)))
    c.cover(np.minimum(0.06 - rays, 0.17 - np.abs(c.oval(0, 0, 0.78))), _STEEL)


def _pot(c: Canvas) -> None:
    body = np.minimum(0.62 + 0.22 * c.y - np.abs(c.x), 0.65 - np.abs(c.y + 0.25))
    c.fill(body, _STEEL, 0.25)
    c.drum(0.35, 0.6, 0.88, _STEEL)
    c.cover(c.oval(0, 0.6, 0.72, 0.09), 0.3 * _STEEL)


def _jack(c: Canvas) -> None:
    for angle in (np.pi / 2, np.pi / 6, -np.pi / 6):
        along = c.x * float(np.cos(angle)) + c.y * float(np.sin(angle))
        aside = c.y * float(np.cos(angle)) - c.x * float(np.sin(angle))
        rod = np.minimum(0.07 - np.abs(aside), 0.75 - np.abs(along))
        c.fill(np.maximum(rod, 0.2 - np.hypot(np.abs(along) - 0.76, aside)), _STEEL, 0.1)


def _dais(c: Canvas, paint: np.ndarray) -> None:
    """A low disc with a lit top, seen from a little above."""
    c.fill(np.maximum(c.oval(0, -0.78, 0.98, 0.22), c.box(0, -0.7, 0.98, 0.08)), 0.6 * paint, 0.05)
    c.fill(c.oval(0, -0.62, 0.98, 0.22), paint, 0.04)
    c.cover(c.oval(0, -0.62, 0.7, 0.14), _WHITE)


def _pad(c: Canvas) -> None:
    _dais(c, colour(0.8, 0.75, 0.85))


def _pedestal(c: Canvas) -> None:
    _dais(c, colour(0.49, 0.55, 0.8))


# By symbol: its outline, from how far right or left of the middle a point is and how far up; then
# the ground's own colour.
_SIGNS: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], Rgb]] = {
    "plus": (
        lambda x, y: np.minimum(0.17 - np.minimum(x, abs(y)), 0.55 - np.maximum(x, abs(y))),
        (150, 195, 20),
    ),
    "triangle": (lambda x, y: np.minimum(0.28 - 0.5 * y - 0.87 * x, y + 0.42), (135, 20, 20)),
    "square": (lambda x, y: 0.42 - np.maximum(x, abs(y)), (70, 15, 190)),
    "diamond": (lambda x, y: 0.42 - 0.7 * (x + abs(y)), (20, 180, 165)),
    "disc": (lambda x, y: 0.5 - np.hypot(x, y), (200, 150, 15)),
    "hexagon": (lambda x, y: 0.46 - np.maximum(abs(y), 0.87 * x + 0.5 * abs(y)), (15, 85, 215)),
    "arch": (
        lambda x, y: np.minimum(0.45 - np.hypot(x, np.maximum(y, 0)), y + 0.48),
        (205, 20, 20),
    ),
    "cross": (
        lambda x, y: np.minimum(0.15 - 0.7 * abs(x - abs(y)), 0.62 - 0.7 * (x + abs(y))),
        (135, 20, 175),
    ),
}


def _sign(c: Canvas, symbol: str) -> None:
    outline, ground = _SIGNS[symbol]
    c.image[:] = np.append(0.35 * rgb(*ground), 1)
    c.cover(c.box(0, 0, 0.9, 0.9), rgb(*ground))
    c.cover(outline(np.abs(c.x), c.y), rgb(215, 235, 238))


_PAINTERS: dict[str, Callable[[Canvas], None]] = {
    painter.__name__[1:].replace("_", " "): painter
    for painter in (
        *(_goal, _apple, _hat, _can, _cake, _balloon, _ball),
        *(_cube, _cone, _ring, _star, _barrel, _gem, _mushroom, _dome, _sprite),
        *(_lemon, _barbell, _coil, _crossbar, _cylinder, _double_prism, _glowing_ball),
        *(_pot, _jack, _pad, _pedestal),
    )
}


def lock_colour(style: int) -> np.ndarray:
    return colour(_LOCK_HUES[DOOR_STYLES[style]], 0.9, 0.98)


def paint_shape(shape: int, size: int) -> np.ndarray:
    canvas = Canvas(size)
    if SHAPES[shape] in _PAINTERS:
        _PAINTERS[SHAPES[shape]](canvas)
    elif SHAPES[shape].endswith(" sign"):
        _sign(canvas, SHAPES[shape].removesuffix(" sign"))
    else:
        _key(canvas, lock_colour(KEY_STYLES[shape]))
    return canvas.image


def recolour(image: np.ndarray, paint: Rgb, keeps_pale: bool = False) -> np.ndarray:
    """The same outline and shading in another colour."""
    if keeps_pale:
        is_pale = image[..., :3].min(axis=2, keepdims=True) > 0.45
        ground = image * ~is_pale
        return np.where(is_pale, image, recolour(ground, paint)) if ground.any() else image
    value, alpha = image[..., :3].max(axis=2, keepdims=True), image[..., 3:]
    shading = 0.82 * value / np.quantile(value[alpha >= alpha.max() / 2], 0.75)
    return np.dstack([rgb(*paint) * np.minimum(shading, alpha), alpha]).astype(np.float32)


def cut_out(picture: np.ndarray, size: int) -> np.ndarray:
    """A picture's RGBA bytes as large as fit, standing on the middle of the lower edge."""
    image = picture / np.float32(255)
    image[..., :3] *= image[..., 3:]
    height, width = (max(size * side // max(image.shape[:2]), 1) for side in image.shape[:2])
    square, left = np.zeros((size, size, 4), np.float32), (size - width) // 2
    square[-height:, left : left + width] = resized(image, width, height)
    return square


def barrier(style: int, size: int) -> np.ndarray:
    """A fence of glass in a thin frame, or a door of thick bars in its lock's colour."""
    c = Canvas(size)
    rim = np.maximum(np.abs(c.x), np.abs(c.y))
    if style == FENCE:
        c.image[:] = 0.14 * np.append(colour(0.52, 0.3, 0.95), 1)
        c.fill(np.maximum(rim - 0.96, -0.8 - c.y), colour(0.6, 0.12, 0.75), 0.03)
    else:
        bars = 0.06 - np.abs((c.x + 1) % 0.4 - 0.2)
        shape = np.maximum(np.maximum(bars, rim - 0.86), 0.08 - np.abs(c.y))
        c.fill(shape, lock_colour(style), 0.05)
    return c.image
