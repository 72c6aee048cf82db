"""Turn drawn frames into the `rgb` observation: grey, stacked, or with channels first."""

import numpy as np

from mazelab.env.options import Options
from mazelab.jit import inlined, kernel

# What the next frame of an env does to its stack.
REPLACE_NEWEST, APPEND, FILL = range(3)
_GREY = 13_926, 46_885, 4_725  # Gymnasium's weights, in 65,536ths


def rgb_shape(options: Options) -> tuple[int, ...]:
    channels = options.frame_stack * (1 if options.grayscale else 3)
    size = options.height, options.width
    return (channels, *size) if options.channels_first else (*size, channels)


class FrameStack:
    def __init__(self, options: Options, count: int) -> None:
        self._layout = options.frame_stack, options.grayscale, options.channels_first
        self.drawn = np.empty((count, options.height, options.width, 3), np.uint8)
        self.moves = np.full(count, FILL, np.uint8)
        self.kept = np.zeros((count * (options.frame_stack > 1), *rgb_shape(options)), np.uint8)

    def push(self, envs: np.ndarray, out: np.ndarray) -> None:
        """Add `drawn[k]` to the stack of `envs[k]`, and write that to `out[k]`."""
        drawn, out = self.drawn.reshape(len(self.drawn), -1), out.reshape(len(out), -1)
        _push(drawn, envs, self.moves, self.kept.reshape(-1, out.shape[1]), out, *self._layout)

    def capture(self, env: int) -> np.ndarray | None:
        return self.kept[env] if len(self.kept) else None

    def restore(self, env: int, stack: np.ndarray | None) -> None:
        """Without a stack, it starts again from the next frame."""
        self.moves[env] = FILL if stack is None else REPLACE_NEWEST
        if stack is not None:
            self.kept[env] = stack


@kernel
def _push(
    drawn: np.ndarray,
    envs: np.ndarray,
    moves: np.ndarray,
    kept: np.ndarray,
    out: np.ndarray,
    depth: int,
    is_grey: bool,
    is_planar: bool,
) -> None:
    channels = 1 if is_grey else 3
    frame_step = out.shape[1] // depth if is_planar else channels  # from one frame to the next
    for k, env in enumerate(envs):
        if depth > 1:
            # Sliding all the bytes ages every frame at once; the newest is overwritten next.
            _copy(kept[env, frame_step if moves[env] == APPEND else 0 :], out[k])
        for age in range(depth if moves[env] == FILL else 1):
            into = out[k, (depth - 1 - age) * frame_step :]
            if not is_grey:
                _write_colour(drawn[k], into, is_planar, 3 * depth)
            elif is_planar or depth == 1:
                _write_grey(drawn[k], into, 1)  # A constant stride lets the loop vectorise.
            else:
                _write_grey(drawn[k], into, depth)
        if depth > 1:
            _copy(out[k], kept[env])
        moves[env] = REPLACE_NEWEST


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def _write_grey(rgb: np.ndarray, out: np.ndarray, stride: int) -> None:
    for i in range(len(rgb) // 3):
        at = np.uint64(3 * i)  # Unsigned indices need no test for a negative one.
        red, green, blue = rgb[at], rgb[at + np.uint64(1)], rgb[at + np.uint64(2)]
        total = np.uint32(_GREY[0] * red + _GREY[1] * green + _GREY[2] * blue)
        out[np.uint64(i * stride)] = total >> 16


@inlined
def _write_colour(rgb: np.ndarray, out: np.ndarray, is_planar: bool, stride: int) -> None:
    pixels = len(rgb) // 3
    if is_planar:
        for channel in range(3):
            source, plane = rgb[channel:], out[channel * pixels :]
            for i in range(pixels):
                plane[i] = source[np.uint64(3 * i)]
    else:
        for i in range(pixels):
            for channel in range(3):
                out[np.uint64(i * stride + channel)] = rgb[np.uint64(3 * i + channel)]
