"""Operators, comparisons and reductions."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin

from mazelab.jit.memory import I32, call_llvm
from mazelab.render.cpu.lanes.kind import (
    FLOATS,
    INTS,
    LANES,
    MASK,
    LanesType,
    RawInstruction,
    as_lanes,
    common_type,
    constants,
)


def _define(operation: Any, on_ints: str, on_floats: str = "") -> None:
    """Teach numba a binary operator, as the named method of LLVM's builder or as a comparison."""
    is_comparison = not on_ints.rstrip("_").isalpha()

    @infer_global(operation)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            if len(arguments) == 2 and any(isinstance(a, LanesType) for a in arguments):
                return signature(MASK if is_comparison else common_type(*arguments), *arguments)
            return None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind = common_type(*call.args)
        pairs = zip(values, call.args, strict=True)
        a, b = (as_lanes(context, builder, value, given, kind) for value, given in pairs)
        if is_comparison:
            return (builder.fcmp_ordered if kind == FLOATS else builder.icmp_signed)(on_ints, a, b)
        return getattr(builder, on_floats if kind == FLOATS else on_ints)(a, b)

    for pair in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(operation, *pair)(lower)


for _operation, *_names in (
    (operator.add, "add", "fadd"),
    (operator.sub, "sub", "fsub"),
    (operator.mul, "mul", "fmul"),
    (operator.truediv, "sdiv", "fdiv"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
    (operator.lshift, "shl"),
    (operator.rshift, "lshr"),
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
    (operator.ne, "!="),
):
    _define(_operation, *_names)


def _unary(given: Any, result: Any, build: Callable[[Any, Any, Any], Any]) -> tuple[Any, Any]:
    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return build(builder, values[0], context.get_value_type(result))

    return result(given), lower


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return INTS(), lambda *_: constants(range(LANES))


@intrinsic
def repeated(typing: Any, value: Any) -> Any:
    kind = common_type(value)
    return kind(value), lambda c, builder, _, values: as_lanes(c, builder, values[0], value, kind)


@intrinsic
def to_int(typing: Any, value: Any) -> Any:
    """Round towards zero. Out-of-range lanes hold some number, which the caller must mask."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        # Without `freeze`, such lanes would poison whatever uses them.
        return RawInstruction(builder, to, "freeze", builder.fptosi(lanes, to))

    return _unary(value, INTS, build)


@intrinsic
def floor_power_of_two(typing: Any, value: Any) -> Any:
    """The largest power of two that is no larger than a positive float."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        exponent = constants([0x7F800000] * LANES)
        return builder.bitcast(builder.and_(builder.bitcast(lanes, exponent.type), exponent), to)

    return _unary(value, FLOATS, build)


@intrinsic
def log2(typing: Any, value: Any) -> Any:
    """The exponent of a positive float, as a whole number."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        biased = builder.lshr(builder.bitcast(lanes, to), constants([23] * LANES))
        return builder.sub(biased, constants([127] * LANES))

    return _unary(value, INTS, build)


def _of_floats(name: str) -> Any:
    def apply(typing: Any, value: Any) -> Any:
        function = f"llvm.{name}.v{LANES}f32"
        return _unary(value, FLOATS, lambda b, lanes, to: call_llvm(b, function, to, lanes))

    return intrinsic(apply)


absolute, square_root = _of_floats("fabs"), _of_floats("sqrt")


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as a whole number, lane 0 in its lowest bit."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), to)

    return _unary(mask, types.int64, build)


def _reduction(name: str) -> Any:
    def reduce(typing: Any, value: Any) -> Any:
        function = f"llvm.vector.reduce.{name}.v{LANES}i32"
        return _unary(
            value, types.int64, lambda b, v, to: b.sext(call_llvm(b, function, I32, v), to)
        )

    return intrinsic(reduce)


lowest, highest = _reduction("smin"), _reduction("smax")


@intrinsic
def where(typing: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    kind = common_type(if_true, if_false)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        a = as_lanes(context, builder, values[1], if_true, kind)
        return builder.select(values[0], a, as_lanes(context, builder, values[2], if_false, kind))

    return kind(mask, if_true, if_false), lower


@intrinsic
def dim(typing: Any, texels: Any, light: Any) -> Any:
    """Scale each byte of each texel by `light` / 256, for a light of at most 256."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        shorts = ir.VectorType(ir.IntType(16), 2 * LANES)
        scale = builder.bitcast(as_lanes(context, builder, values[1], light, INTS), shorts)
        scale = builder.shuffle_vector(scale, scale, constants(i & ~1 for i in range(2 * LANES)))
        pairs = builder.bitcast(values[0], shorts)
        eight, low_byte = shorts([8] * 2 * LANES), shorts([255] * 2 * LANES)
        even = builder.lshr(builder.mul(builder.and_(pairs, low_byte), scale), eight)
        odd = builder.and_(builder.mul(builder.lshr(pairs, eight), scale), builder.not_(low_byte))
        return builder.bitcast(builder.or_(even, odd), values[0].type)

    return INTS(texels, light), lower
