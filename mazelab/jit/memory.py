"""Prefetching and atomic counting, which numba lacks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I8, I32, I64 = map(ir.IntType, (8, 32, 64))


def call_llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def address(context: Any, builder: Any, kind: Any, values: Any, to: Any) -> Any:
    """A pointer into an array. `values` begins with the array and an index."""
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), to.as_pointer())


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for an element's cache line ahead of its use. Any index is safe."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        at = address(context, builder, array, values, I8)
        to_read, into_level_2, as_data = I32(0), I32(2), I32(1)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), at, to_read, into_level_2, as_data)

    return types.void(array, types.intp), lower


@intrinsic
def fetch_add(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 that other threads use too, and return what it was."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        at = address(context, builder, counters, values, I64)
        return builder.atomic_rmw("add", at, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), lower
