"""The patch layer straight from frames, as one kernel.

In NumPy it takes five passes, and its product is too narrow for BLAS to be quick.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mazelab.jit import kernel

LANES = 16  # features at once. LLVM splits them where the processor's vectors are narrower.
_PATCHES = 4  # at once: enough sums to keep the multipliers busy, few enough to stay in registers


@kernel
def encode_patches(
    frames: np.ndarray,  # (N, bytes)
    corners: np.ndarray,  # (patches,): where each patch begins in a frame
    offsets: np.ndarray,  # (patch bytes,): of a patch's bytes, from there
    weights: np.ndarray,  # (blocks, patch bytes + 1, LANES), with the bias in the last row
    pixels: np.ndarray,  # (bytes,) floats to work in
    out: np.ndarray,  # (N, patches, blocks, LANES)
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
        vector = ir.VectorType(ir.FloatType(), LANES)
        zero, lane_0 = vector(None), ir.VectorType(ir.IntType(32), LANES)(None)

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
