"""DeepMind Lab's observations: the name, shape and type of each, and how it is read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mazelab.env import inspector
from mazelab.lab.game import Game
from mazelab.level.plan import CELL
from mazelab.render.renderer import Frames

_NEAR_PLANE = 4 / CELL
_RETICLE_GREY = 200

Painter = Callable[[Game, Frames], np.ndarray]


class Observation(NamedTuple):
    read: Callable[[Game, Frames], Any]  # returns a new array, or the drawn frame itself
    dtype: type
    shape: tuple[int | str, ...]  # "H" and "W" stand for the frame's sides; 0 varies
    planes: tuple[str, ...] = ()  # what must be drawn for it


def _rgb(game: Game, frames: Frames) -> np.ndarray:
    return frames["rgb"][0]


def _bgr(game: Game, frames: Frames) -> np.ndarray:
    return frames["rgb"][0, :, :, ::-1].copy()


def _with_depth(colour: Painter) -> Painter:
    def paint(game: Game, frames: Frames) -> np.ndarray:
        z_buffer = np.rint(255 - 255 * _NEAR_PLANE / frames["depth"][0]).clip(0, 255)
        return np.dstack([colour(game, frames), z_buffer.astype(np.uint8)])

    return paint


def _with_reticle(game: Game, frames: Frames) -> np.ndarray:
    image = frames["rgb"][0].copy()
    row, column = image.shape[0] // 2, image.shape[1] // 2
    image[row - 2 : row + 1, column - 2 : column + 1] = _RETICLE_GREY
    return image


def _top_down(game: Game, frames: Frames) -> np.ndarray:
    options = game.settings.options
    return inspector.from_above(game.simulation, options.width, options.height)


def _interleaved(paint: Painter, channels: int, *planes: str) -> Observation:
    return Observation(paint, np.uint8, ("H", "W", channels), planes)


def _planar(image: Observation) -> Observation:
    def read(game: Game, frames: Frames) -> np.ndarray:
        return image.read(game, frames).transpose(2, 0, 1).copy()

    return image._replace(read=read, shape=(image.shape[2], "H", "W"))


def _numbers(read: Callable[[Game], list[float]], count: int = 3) -> Observation:
    return Observation(lambda game, _: np.array(read(game), np.float64), np.float64, (count,))


def _of_each_player(read: Callable[[Game], list[float]]) -> Observation:
    return Observation(lambda game, _: np.array([read(game)], np.float64), np.float64, (0, 3))


def _text(read: Callable[[Game], str]) -> Observation:
    return Observation(lambda game, _: read(game), str, ())


_RGB = _interleaved(_rgb, 3, "rgb")
_RGBD = _interleaved(_with_depth(_rgb), 4, "rgb", "depth")
_CAMERAS = {
    "PLAYER_VIEW": _interleaved(_with_reticle, 3, "rgb"),
    "PLAYER_VIEW_NO_RETICLE": _RGB,
    "TOP_DOWN": _interleaved(_top_down, 3),
}
OBSERVATIONS = {
    "RGB_INTERLEAVED": _RGB,
    "RGBD_INTERLEAVED": _RGBD,
    "RGB": _planar(_RGB),
    "RGBD": _planar(_RGBD),
    "BGR_INTERLEAVED": _interleaved(_bgr, 3, "rgb"),
    "BGRD_INTERLEAVED": _interleaved(_with_depth(_bgr), 4, "rgb", "depth"),
    "RGB_INTERLACED": _RGB,
    "RGBD_INTERLACED": _RGBD,
    **{f"DEBUG.CAMERA_INTERLEAVED.{name}": image for name, image in _CAMERAS.items()},
    **{f"DEBUG.CAMERA.{name}": _planar(image) for name, image in _CAMERAS.items()},
    "MAP_FRAME_NUMBER": _numbers(Game.frames_since_spawn, 1),
    "FRAMES_REMAINING_AT_60": _numbers(Game.ticks_left, 1),
    "VEL.TRANS": _numbers(Game.own_velocity),
    "VEL.ROT": _numbers(Game.angular_velocity),
    "DEBUG.POS.TRANS": _numbers(Game.position),
    "DEBUG.POS.ROT": _numbers(Game.angles),
    "DEBUG.PLAYERS.VELOCITY": _of_each_player(Game.world_velocity),
    "DEBUG.PLAYERS.EYE.POS": _of_each_player(Game.eye_position),
    "DEBUG.PLAYERS.EYE.ROT": _of_each_player(Game.angles),
    "DEBUG.MAZE.LAYOUT": _text(lambda game: game.layers[0]),
    "DEBUG.MAZE.VARIATION": _text(lambda game: game.layers[1]),
    "INSTR": _text(lambda _: ""),
}


def readers(names: list[str]) -> dict[str, Callable[[Game, Frames], Any]]:
    """Only the first to want the drawn frame gets it; others copy, since programs write to it."""
    found = {name: OBSERVATIONS[name].read for name in names}
    for name in [name for name, read in found.items() if read is _rgb][1:]:
        found[name] = lambda game, frames: _rgb(game, frames).copy()
    return found
