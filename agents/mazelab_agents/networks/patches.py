"""The compact networks' first layer: a convolution whose stride is its size.

It learns as one matrix product, which is several times faster than a convolution on CPUs. It acts
as one kernel, since NumPy would take five passes, with a product too narrow for BLAS to be quick.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mazelab.jit import kernel
from mazelab_agents.networks import ops
from mazelab_agents.networks.layers import Dense, reversal
from mazelab_agents.networks.runtime import Tensor, aligned_empty, is_in_tensorflow, tf

_LANES = 16  # features at once. LLVM splits them where the processor's vectors are narrower.
_PATCHES = 4  # at once: enough sums to keep the multipliers busy, few enough to stay in registers


class Patches(Dense):
    """One dense layer for every patch of a frame. NumPy gives it frames, and TensorFlow `cut`'s."""

    def __init__(self, shape: tuple[int, ...], tall: int, wide: int, features: int) -> None:
        super().__init__(features, "relu")
        height, width, channels = shape
        self._patch = tall, wide, _ = min(tall, height), min(wide, width), channels
        self._tops, self.lefts = _spread_patches(height, tall), _spread_patches(width, wide)
        places = np.arange(math.prod(shape)).reshape(shape)
        self._corners = places[self._tops][:, self.lefts, 0].ravel()
        self._offsets = places[:tall, :wide].ravel()
        self.count = len(self._corners)
        # Single bytes would be slow to move, so `cut` moves the longest words that fit.
        word = math.gcd(8, wide * channels, width * channels, *self._corners)
        self._word = f"u{word}"
        self._words = (self._corners[:, None] + self._offsets).ravel()[::word] // word
        self._packed: tuple[Any, Any] = None, None
        self.build(len(self._offsets))

    def cut(self, frames: np.ndarray) -> np.ndarray:
        """(…, height, width, channels) frames to (…, patches, bytes)."""
        patches = aligned_empty((*frames.shape[:-3], self.count, len(self._offsets)), np.uint8)
        words = np.ravel(frames).view(self._word).reshape(math.prod(frames.shape[:-3]), -1)
        out = patches.reshape(len(words), -1).view(self._word)
        words.take(self._words, axis=1, out=out, mode="wrap")  # the quickest mode
        return patches

    def __call__(self, x: Tensor) -> Tensor:
        """A row for each frame: the features of its patches, side by side."""
        if is_in_tensorflow.get():
            pixels = tf.cast(tf.reshape(x, (-1, x.shape[-1])), tf.float32)
            weights, bias = self._for_pixels()
            features = tf.nn.relu(tf.nn.bias_add(pixels @ weights, bias))
            return tf.reshape(features, (-1, self.count * self.units))
        frames, packed = np.ascontiguousarray(x).reshape(len(x), -1), self._pack_weights()
        pixels = np.empty(frames.shape[1], np.float32)
        out = np.empty((len(x), self.count, len(packed), _LANES), np.float32)
        _encode_patches(frames, self._corners, self._offsets, packed, pixels, out)
        return out.reshape(len(x), self.count, -1)[..., : self.units].reshape(len(x), -1)

    def slopes(self, field_of_view: float, margin: int = 0) -> np.ndarray:
        """How far left the ray through each column of patches runs for a cell ahead.

        `margin` is the pixels that were cut from either side of the camera's frame.
        """
        inside = self.lefts[-1] + self._patch[1]
        widest = math.tan(math.radians(field_of_view / 2))
        return widest * (1 - (2 * (self.lefts + margin) + self._patch[1]) / (inside + 2 * margin))

    def tie_to_frames(self) -> np.ndarray:
        """Tie the weights to a mirrored frame's. Returns the order of that frame's features."""
        tall, wide, channels = self._patch
        self.tie(reversal(wide, tall, channels))
        return reversal(len(self.lefts) * self.units, len(self._tops))

    def _for_pixels(self) -> tuple[Tensor, Tensor]:
        """The weights and bias for raw bytes. Changing them is cheaper than changing the input."""
        weights = self.kernel.value / 64
        return weights, self.bias.value - 128 * ops.sum(weights, axis=0)

    def _pack_weights(self) -> np.ndarray:
        """The weights in blocks for the kernel, which are made again only after they change."""
        if self._packed[0] is not self.kernel.array:
            rows, blocks = np.vstack(self._for_pixels()), math.ceil(self.units / _LANES)
            packed = aligned_empty((blocks, len(rows), _LANES), np.float32)
            packed[:] = np.split(np.pad(rows, ((0, 0), (0, -self.units % _LANES))), blocks, axis=1)
            self._packed = self.kernel.array, packed
        return self._packed[1]


def _spread_patches(side: int, patch: int) -> np.ndarray:
    """Where patches begin. They overlap if they do not fit exactly, and are always symmetric."""
    count, last = math.ceil(side / patch), side - patch
    count += count % 2 and last % 2  # A middle patch could not be centred.
    starts = np.arange(count) * last // max(count - 1, 1)
    return np.where(np.arange(count) < count / 2, starts, last - starts[::-1])


@kernel
def _encode_patches(
    frames: np.ndarray,  # (N, bytes)
    corners: np.ndarray,  # (patches,): where each patch begins in a frame
    offsets: np.ndarray,  # (patch bytes,): of a patch's bytes, from there
    weights: np.ndarray,  # (blocks, patch bytes + 1, _LANES), with the bias in the last row
    pixels: np.ndarray,  # (bytes,) floats to work in
    out: np.ndarray,  # (N, patches, blocks, _LANES)
) -> None:
    for n in range(len(frames)):
        frame = frames[n]
        for i in range(len(pixels)):
            pixels[i] = frame[i]
        for first in range(0, len(corners), _PATCHES):
            for block in range(len(weights)):
                _rectified_sums(pixels, corners, offsets, weights[block], out[n, :, block], first)


@intrinsic
def _rectified_sums(typing: Any, *given: Any) -> Any:
    """One block of features for the patches from `first` on. The last repeats to fill them up."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> None:
        *values, first = cgutils.unpack_tuple(builder, packed[0])
        pixels, corners, offsets, weights, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(given, values, strict=False)
        )
        vector = ir.VectorType(ir.FloatType(), _LANES)
        zero, lane_0 = vector(None), ir.VectorType(ir.IntType(32), _LANES)(None)

        def row(array: Any, number: ir.Value) -> ir.Value:
            step = builder.mul(number, builder.extract_value(array.strides, 0))
            return cgutils.pointer_add(builder, array.data, step, vector.as_pointer())

        def item(data: ir.Value, number: ir.Value) -> ir.Value:
            return builder.load(builder.gep(data, [number]))

        last, patches = builder.sub(corners.nitems, first.type(1)), []
        for more in range(_PATCHES):
            patch = builder.add(first, first.type(more))
            patches.append(builder.select(builder.icmp_signed("<", patch, last), patch, last))
        starts = [builder.gep(pixels.data, [item(corners.data, patch)]) for patch in patches]
        bias = builder.load(row(weights, offsets.nitems), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in patches]

        with cgutils.for_range(builder, offsets.nitems) as loop:
            offset = item(offsets.data, loop.index)
            factors = builder.load(row(weights, loop.index), align=4)
            for start, total in zip(starts, sums, strict=True):
                pixel = builder.insert_element(zero, item(start, offset), ir.IntType(32)(0))
                pixel = builder.shuffle_vector(pixel, zero, lane_0)
                product = builder.fmul(pixel, factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)

        for patch, total in zip(patches, map(builder.load, sums), strict=True):
            rectified = builder.select(builder.fcmp_ordered("<", total, zero), zero, total)
            builder.store(rectified, row(out, patch), align=4)

    return types.void(types.StarArgTuple.from_types(given)), build
