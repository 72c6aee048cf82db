"""Loads and stores, none of which checks its bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mazelab.jit.memory import I32, I64, address
from mazelab.render.cpu.lanes.kind import (
    INTS,
    LANES,
    LanesType,
    RawInstruction,
    has_feature,
)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    kind = LanesType(array.dtype)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        at = address(context, builder, array, values, context.get_value_type(kind))
        return builder.load(at, align=4)

    return kind(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        at = address(context, builder, array, values, values[2].type)
        # `volatile` stops LLVM from making AVX2's masked stores, which are slow on AMD.
        is_avx2 = has_feature(context, "avx2") and not has_feature(context, "avx512f")
        name = "store volatile" if is_avx2 else "store"
        RawInstruction(builder, ir.VoidType(), name, values[2], at, tail=", align 4")

    return types.void(array, types.intp, LanesType(array.dtype)), lower


def _gather_pairs(context: Any, builder: Any, kind: Any, array: Any, pairs: list[Any]) -> Any:
    """Plain loads are quicker than the processors' own gathers. `pairs` are indices, two an i64."""
    result = context.get_value_type(INTS)(ir.Undefined)
    for lane in range(LANES):
        index = builder.and_(builder.lshr(pairs[lane // 2], I64(lane % 2 * 32)), I64(0xFFFFFFFF))
        value = builder.load(address(context, builder, kind, (array, index), I32))
        result = builder.insert_element(result, value, I32(lane))
    return result


@intrinsic
def gather(typing: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`, for a contiguous int32 array."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        both = builder.bitcast(values[1], ir.VectorType(I64, LANES // 2))
        pairs = [builder.extract_element(both, I32(pair)) for pair in range(LANES // 2)]
        return _gather_pairs(context, builder, array, values[0], pairs)

    return INTS(array, INTS), lower


@intrinsic
def gather_stored(typing: Any, array: Any, indices: Any, start: Any) -> Any:
    """`gather(array, load(indices, start))`, and quicker if an earlier loop stored the indices."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        first = address(context, builder, indices, values[1:], I64)
        places = [builder.gep(first, [I32(pair)]) for pair in range(LANES // 2)]
        pairs = [builder.load(place, align=4) for place in places]
        return _gather_pairs(context, builder, array, values[0], pairs)

    return INTS(array, indices, types.intp), lower


@intrinsic
def new_block(typing: Any) -> Any:
    """16 × 16 int32 on the stack, which LLVM can keep in registers."""
    kind = types.Array(types.int32, 1, "C")

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        rows = cgutils.alloca_once(builder, ir.ArrayType(context.get_value_type(INTS), LANES))
        block = context.make_array(kind)(context, builder)
        block.data = builder.bitcast(rows, I32.as_pointer())
        block.shape = cgutils.pack_array(builder, [I64(LANES * LANES)])
        return block._getvalue()

    return kind(), lower


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """`array.reshape(-1)` for a contiguous array, which numba is slow to compile."""
    kind = types.Array(array.dtype, 1, "C")

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        given = context.make_array(array)(context, builder, values[0])
        view = context.make_array(kind)(context, builder)
        view.data, view.nitems, view.itemsize = given.data, given.nitems, given.itemsize
        view.shape = cgutils.pack_array(builder, [given.nitems])
        view.strides = cgutils.pack_array(builder, [given.itemsize])
        return view._getvalue()

    return (kind(array), lower) if array.layout == "C" else None


@intrinsic
def copy_to_stack(typing: Any, record: Any) -> Any:
    """A copy of a record on the stack. No store can change it, so loops need not load it again."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        copy = cgutils.alloca_once(builder, context.get_data_type(record))
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, values[0], I64(record.size), 1)
        return copy

    return record(record), lower
