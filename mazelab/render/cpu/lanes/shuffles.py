"""Move values between lanes. This is where processors differ most."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mazelab.jit.memory import I8, I32, I64, address, call_llvm
from mazelab.render.cpu.lanes.kind import (
    INTS,
    LANES,
    MASK,
    as_lanes,
    constants,
    has_feature,
    is_arm,
)


def _split(builder: Any, vector: Any, count: int) -> list[Any]:
    size = vector.type.count // count
    parts = (range(start, start + size) for start in range(0, vector.type.count, size))
    return [builder.shuffle_vector(vector, vector, constants(part)) for part in parts]


def _join(builder: Any, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    low, high = (
        _join(builder, parts[: len(parts) // 2]),
        _join(builder, parts[len(parts) // 2 :]),
    )
    return builder.shuffle_vector(low, high, constants(range(2 * low.type.count)))


def _permute_eight(builder: Any, values: Any, indices: Any) -> Any:
    return call_llvm(builder, "llvm.x86.avx2.permd", values.type, values, indices)


def _permute_by_halves(builder: Any, values: Any, indices: Any) -> Any:
    """AVX2 permutes 8 lanes, so look up both halves of the values and let bit 3 choose."""

    def from_half(half: Any) -> Any:
        return _join(builder, [_permute_eight(builder, half, at) for at in places])

    places = _split(builder, indices, 2)
    low, high = map(from_half, _split(builder, values, 2))
    signs = builder.shl(indices, constants([28] * LANES))
    return builder.select(builder.icmp_signed("<", signs, signs.type(None)), high, low)


def _permute_as_bytes(builder: Any, values: Any, indices: Any) -> Any:
    """NEON looks up 16 bytes at a time in a table of 64, which is four lanes of the result."""
    first_bytes = builder.mul(indices, constants([0x04040404] * LANES))
    places = builder.add(first_bytes, constants([0x03020100] * LANES))
    table, as_bytes = ir.VectorType(I8, 16), partial(builder.bitcast, typ=ir.VectorType(I8, 64))
    quarters = _split(builder, as_bytes(values), 4)
    found = [
        call_llvm(builder, "llvm.aarch64.neon.tbl4.v16i8", table, *quarters, at)
        for at in _split(builder, as_bytes(places), 4)
    ]
    return builder.bitcast(_join(builder, found), values.type)


def _permute(context: Any, builder: Any, values: Any, indices: Any) -> Any:
    # LLVM does not find these instructions by itself.
    if has_feature(context, "avx512f"):
        return call_llvm(builder, "llvm.x86.avx512.permvar.si.512", values.type, values, indices)
    if has_feature(context, "avx2"):
        return _permute_by_halves(builder, values, indices)
    indices = builder.and_(indices, constants([LANES - 1] * LANES))
    if is_arm(context):
        return _permute_as_bytes(builder, values, indices)
    result = values.type(ir.Undefined)
    for lane in map(I32, range(LANES)):
        value = builder.extract_element(values, builder.extract_element(indices, lane))
        result = builder.insert_element(result, value, lane)
    return result


@intrinsic
def permute(typing: Any, values: Any, indices: Any) -> Any:
    """`values[indices % 16]`: far cheaper than a gather, given AVX-512, AVX2 or NEON."""
    return INTS(INTS, INTS), lambda context, builder, _, given: _permute(context, builder, *given)


@intrinsic
def look_up_rising(typing: Any, array: Any, start: Any, indices: Any, middle: Any) -> Any:
    """`array[start + indices]`, for indices that begin at 0 or less and rise by at most 1 a lane.

    `middle` is `indices[8]`, held within 0…8. Lanes with a negative index are arbitrary.
    """

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        data, start, indices, middle = values

        def load_at(index: Any, kind: Any) -> Any:
            return builder.load(address(context, builder, array, (data, index), kind), align=4)

        if has_feature(context, "avx512f") or not has_feature(context, "avx2"):
            return _permute(context, builder, load_at(start, indices.type), indices)
        # Each half of the result lies within 8 elements, which AVX2 permutes in one instruction.
        low = _split(builder, indices, 2)[0]
        from_middle = builder.sub(indices, as_lanes(context, builder, middle, types.int32, INTS))
        high = _split(builder, from_middle, 2)[1]
        halves = (start, low), (builder.add(start, builder.sext(middle, I64)), high)
        found = [_permute_eight(builder, load_at(at, low.type), picks) for at, picks in halves]
        return _join(builder, found)

    return INTS(array, types.intp, INTS, types.int32), lower


@intrinsic
def store_transposed(typing: Any, array: Any, index: Any, block: Any) -> Any:
    """Store a block's columns as rows."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        vector = context.get_value_type(INTS)
        source = address(context, builder, block, (values[2], I64(0)), vector)
        target = address(context, builder, array, values, vector)
        rows = [builder.load(builder.gep(source, [I32(row)])) for row in range(LANES)]
        # Within each four lanes, interleave single lanes, then pairs. Then swap fours and eights.
        singles = [i & 12 | (i & 3) // 2 | (i & 1) * LANES for i in range(LANES)], 2
        pairs = [i & 13 | (i & 2) * 8 for i in range(LANES)], 2
        fours = [i & 11 | (i & 4) * 4 for i in range(LANES)], 4
        eights = [i & 7 | (i & 8) * 2 for i in range(LANES)], 8
        for bit, (low, shift) in zip((1, 2, 4, 8), (singles, pairs, fours, eights), strict=True):
            picks = constants(low), constants(i + shift for i in low)
            rows = [
                builder.shuffle_vector(rows[row & ~bit], rows[row | bit], picks[row & bit > 0])
                for row in range(LANES)
            ]
        for row, lanes in enumerate(rows):  # The first two rounds leave rows 1 and 2 swapped.
            place = row & 12 | (0, 2, 1, 3)[row & 3]
            builder.store(lanes, builder.gep(target, [I32(place)]), align=4)

    return types.void(array, types.intp, block), lower


@intrinsic
def store_rgb(typing: Any, frame: Any, offset: Any, texels: Any) -> Any:
    """Write 48 bytes at a byte offset: each lane's RGB without its alpha."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        rgba = builder.bitcast(values[2], ir.VectorType(I8, 4 * LANES))
        picks = [i for i in range(4 * LANES) if i % 4 < 3]
        if has_feature(context, "avx2") and not has_feature(context, "avx512f"):
            # Moving bytes between a register's halves is slow, so overlapping stores join them.
            start = address(context, builder, frame, values, I8)
            within = [0, 0, 0, 0, *picks[:12]]
            order = picks[:12] + [0] * 4 + [16 * q + i for q in (1, 2, 3) for i in within]
            quarters = _split(builder, builder.shuffle_vector(rgba, rgba, constants(order)), 4)
            first = builder.bitcast(quarters[0], ir.VectorType(I64, 2))
            word = builder.extract_element(builder.bitcast(first, ir.VectorType(I32, 4)), I32(2))
            parts = [(quarters[q], 12 * q - 4) for q in (3, 2, 1)]
            for part, offset in *parts, (word, 8), (builder.extract_element(first, I32(0)), 0):
                at = builder.bitcast(builder.gep(start, [I32(offset)]), part.type.as_pointer())
                builder.store(part, at, align=1)
            return
        if not has_feature(context, "avx512vbmi"):
            rgb = builder.shuffle_vector(rgba, rgba, constants(picks))
            builder.store(rgb, address(context, builder, frame, values, rgb.type), align=1)
            return
        # One shuffle and a masked store. LLVM would split both in two.
        words = builder.shuffle_vector(rgba, rgba, constants(picks + picks[:LANES]))
        words = builder.bitcast(words, values[2].type)
        mask = context.get_value_type(MASK)([int(lane < 12) for lane in range(LANES)])
        at = address(context, builder, frame, values, words.type)
        call_llvm(
            builder, f"llvm.masked.store.v{LANES}i32.p0", ir.VoidType(), words, at, I32(1), mask
        )

    return types.void(frame, types.intp, INTS), lower


@intrinsic
def load_rgb(typing: Any, frame: Any, offset: Any) -> Any:
    """Read what `store_rgb` wrote. Alpha is arbitrary."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        at = address(context, builder, frame, values, ir.VectorType(I8, 3 * LANES))
        rgb, picks = builder.load(at, align=1), (i // 4 * 3 + i % 4 % 3 for i in range(4 * LANES))
        rgba = builder.shuffle_vector(rgb, rgb, constants(picks))
        return builder.bitcast(rgba, context.get_value_type(INTS))

    return INTS(frame, types.intp), lower
