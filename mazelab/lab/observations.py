"""DeepMind Lab's observations: the name, shape and type of each, and how it is read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mazelab.env import inspector
from mazelab.lab.player import Player
from mazelab.level.plan import CELL
from mazelab.render.renderer import Frames

_NEAR_PLANE = 4 / CELL
_RETICLE_GREY = 200

Painter = Callable[[Player, Frames], np.ndarray]


class Observation(NamedTuple):
    read: Callable[[Player, Frames], Any]  # returns a new array, or the drawn frame itself
    dtype: type
    shape: tuple[int | str, ...]  # "H" and "W" stand for the frame's sides; 0 varies
    planes: tuple[str, ...] = ()  # what must be drawn for it


def _rgb(player: Player, frames: Frames) -> np.ndarray:
    return frames["rgb"][0]


def _bgr(player: Player, frames: Frames) -> np.ndarray:
    return frames["rgb"][0, :, :, ::-1].copy()


def _with_depth(colour: Painter) -> Painter:
    def paint(player: Player, frames: Frames) -> np.ndarray:
        z_buffer = np.rint(255 - 255 * _NEAR_PLANE / frames["depth"][0]).clip(0, 255)
        return np.dstack([colour(player, frames), z_buffer.astype(np.uint8)])

    return paint


def _with_reticle(player: Player, frames: Frames) -> np.ndarray:
    image = frames["rgb"][0].copy()
    row, column = image.shape[0] // 2, image.shape[1] // 2
    image[row - 2 : row + 1, column - 2 : column + 1] = _RETICLE_GREY
    return image


def _top_down(player: Player, frames: Frames) -> np.ndarray:
    options = player.settings.options
    return inspector.top_down(player.batch, 0, options.width, options.height)


def _interleaved(paint: Painter, channels: int, *planes: str) -> Observation:
    return Observation(paint, np.uint8, ("H", "W", channels), planes)


def _planar(image: Observation) -> Observation:
    def read(player: Player, frames: Frames) -> np.ndarray:
        return image.read(player, frames).transpose(2, 0, 1).copy()

    return image._replace(read=read, shape=(image.shape[2], "H", "W"))


def _numbers(read: Callable[[Player], list[float]], count: int = 3) -> Observation:
    return Observation(lambda player, _: np.array(read(player), np.float64), np.float64, (count,))


def _of_each_player(read: Callable[[Player], list[float]]) -> Observation:
    return Observation(lambda player, _: np.array([read(player)], np.float64), np.float64, (0, 3))


def _byte(value: int, length: int = 0) -> Observation:
    return Observation(lambda *_: np.array([value], np.uint8), np.uint8, (length,))


def _text(read: Callable[[Player], str]) -> Observation:
    return Observation(lambda player, _: read(player), str, ())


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
    "MAP_FRAME_NUMBER": _numbers(Player.frames_since_spawn, 1),
    "FRAMES_REMAINING_AT_60": _numbers(Player.ticks_left, 1),
    "VEL.TRANS": _numbers(Player.own_velocity),
    "VEL.ROT": _numbers(Player.angular_velocity),
    "DEBUG.POS.TRANS": _numbers(Player.position),
    "DEBUG.POS.ROT": _numbers(Player.angles),
    "DEBUG.PLAYERS.VELOCITY": _of_each_player(Player.world_velocity),
    "DEBUG.PLAYERS.EYE.POS": _of_each_player(Player.eye_position),
    "DEBUG.PLAYERS.EYE.ROT": _of_each_player(Player.angles),
    "DEBUG.PLAYER_ID": _byte(1, length=1),
    "DEBUG.PLAYERS.ID": _byte(1),
    "DEBUG.PLAYERS.IS_BOT": _byte(0),
    "DEBUG.PLAYERS.NAME": _text(
        lambda player: player.settings.config.get("playerName", "AlphaLab")
    ),
    "DEBUG.MAZE.LAYOUT": _text(lambda player: player.layers[0]),
    "DEBUG.MAZE.VARIATION": _text(lambda player: player.layers[1]),
    "INSTR": _text(lambda _: ""),
}


def readers(names: list[str]) -> dict[str, Callable[[Player, Frames], Any]]:
    """Only the first to want the drawn frame gets it; others copy, since programs write to it."""
    found = {name: OBSERVATIONS[name].read for name in names}
    for name in [name for name, read in found.items() if read is _rgb][1:]:
        found[name] = lambda player, frames: _rgb(player, frames).copy()
    return found
