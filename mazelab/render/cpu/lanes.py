"""A numba type for 16 numbers at once, so that the pixel loops are vector code by construction.

Python's operators work on lanes, and a scalar operand is repeated. They are LLVM vectors, which
become AVX-512, AVX2 or NEON as the processor allows, and scalar code otherwise.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16

Lanes = Any  # for annotations: a value of `_LanesType`
_I8, _I32, _I64 = map(ir.IntType, (8, 32, 64))
_ELEMENTS = {types.int32: _I32, types.float32: ir.FloatType(), types.boolean: ir.IntType(1)}


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(_ELEMENTS[kind.dtype], LANES))


_INTS, _FLOATS, _MASK = map(_LanesType, _ELEMENTS)


class _Spelled(ir.Instruction):
    """An instruction that llvmlite's builder has no method for."""

    def __init__(self, builder: Any, kind: Any, name: str, *operands: Any, tail: str = "") -> None:
        super().__init__(builder.block, kind, name, operands)
        self._tail = tail
        builder._insert(self)

    def descr(self, out: list[str]) -> None:
        operands = ", ".join(f"{each.type} {each.get_reference()}" for each in self.operands)
        out.append(f"{self.opname} {operands}{self._tail}\n")


def _indices(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(_I32, len(values)), values)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    if given == wanted:
        return value
    if given == _INTS and wanted == _FLOATS:
        return builder.sitofp(value, context.get_value_type(_FLOATS))
    value = context.cast(builder, value, given, wanted.dtype)
    one = builder.insert_element(context.get_value_type(wanted)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(one, one, _indices([0] * LANES))


def _common(*kinds: Any) -> _LanesType:
    elements = [getattr(kind, "dtype", kind) for kind in kinds]
    if any(isinstance(element, types.Float) for element in elements):
        return _FLOATS
    return _MASK if _MASK in kinds else _INTS


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _halves(builder: Any, lanes: Any) -> list[Any]:
    return [builder.shuffle_vector(lanes, lanes, _indices(range(i, i + 8))) for i in (0, 8)]


def _define(operation: Any, on_ints: str, on_floats: str = "") -> None:
    """Teach numba a binary operator, as the named method of LLVM's builder or as a comparison."""
    is_comparison = not on_ints.rstrip("_").isalpha()

    @infer_global(operation)
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            if len(arguments) == 2 and any(isinstance(a, _LanesType) for a in arguments):
                return signature(_MASK if is_comparison else _common(*arguments), *arguments)
            return None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind = _common(*call.args)
        pairs = zip(values, call.args, strict=True)
        a, b = (_as_lanes(context, builder, value, given, kind) for value, given in pairs)
        if is_comparison:
            return (builder.fcmp_ordered if kind == _FLOATS else builder.icmp_signed)(on_ints, a, b)
        return getattr(builder, on_floats if kind == _FLOATS else on_ints)(a, b)

    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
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


def _address(context: Any, builder: Any, kind: Any, values: Any, to: Any) -> Any:
    """A pointer into an array. `values` begins with the array and an index."""
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), to.as_pointer())


def _unary(given: Any, result: Any, build: Callable[[Any, Any, Any], Any]) -> tuple[Any, Any]:
    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return build(builder, values[0], context.get_value_type(result))

    return result(given), lower


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return _INTS(), lambda *_: _indices(range(LANES))


@intrinsic
def repeated(typing: Any, value: Any) -> Any:
    kind = _common(value)
    return kind(value), lambda c, builder, _, values: _as_lanes(c, builder, values[0], value, kind)


@intrinsic
def to_int(typing: Any, value: Any) -> Any:
    """Round towards zero. Out-of-range lanes hold some number, which the caller must mask."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        # Without `freeze`, such lanes would poison whatever uses them.
        return _Spelled(builder, to, "freeze", builder.fptosi(lanes, to))

    return _unary(value, _INTS, build)


@intrinsic
def floor_power_of_two(typing: Any, value: Any) -> Any:
    """The largest power of two that is no larger than a positive float."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        exponent = _indices([0x7F800000] * LANES)
        return builder.bitcast(builder.and_(builder.bitcast(lanes, exponent.type), exponent), to)

    return _unary(value, _FLOATS, build)


@intrinsic
def square_root(typing: Any, value: Any) -> Any:
    function = f"llvm.sqrt.v{LANES}f32"
    return _unary(value, _FLOATS, lambda builder, lanes, to: _call(builder, function, to, lanes))


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as a whole number, lane 0 in its lowest bit."""

    def build(builder: Any, lanes: Any, to: Any) -> Any:
        return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), to)

    return _unary(mask, types.int64, build)


def _reduction(name: str) -> Any:
    def reduce(typing: Any, value: Any) -> Any:
        function = f"llvm.vector.reduce.{name}.v{LANES}i32"
        return _unary(value, types.int32, lambda b, lanes, to: _call(b, function, to, lanes))

    return intrinsic(reduce)


lowest, highest = _reduction("smin"), _reduction("smax")


@intrinsic
def where(typing: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    kind = _common(if_true, if_false)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        a = _as_lanes(context, builder, values[1], if_true, kind)
        return builder.select(values[0], a, _as_lanes(context, builder, values[2], if_false, kind))

    return kind(mask, if_true, if_false), lower


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    kind = _LanesType(array.dtype)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        at = _address(context, builder, array, values, context.get_value_type(kind))
        return builder.load(at, align=4)

    return kind(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        at = _address(context, builder, array, values, values[2].type)
        # `volatile` stops LLVM from making AVX2's masked stores, which are slow on AMD.
        is_avx2 = _has(context, "avx2") and not _has(context, "avx512f")
        name = "store volatile" if is_avx2 else "store"
        _Spelled(builder, ir.VoidType(), name, values[2], at, tail=", align 4")

    return types.void(array, types.intp, _LanesType(array.dtype)), lower


def _gathered(context: Any, builder: Any, kind: Any, array: Any, pairs: list[Any]) -> Any:
    """Plain loads are quicker than the processors' own gathers. `pairs` are indices, two an i64."""
    result = context.get_value_type(_INTS)(ir.Undefined)
    for lane in range(LANES):
        index = builder.and_(builder.lshr(pairs[lane // 2], _I64(lane % 2 * 32)), _I64(0xFFFFFFFF))
        value = builder.load(_address(context, builder, kind, (array, index), _I32))
        result = builder.insert_element(result, value, _I32(lane))
    return result


@intrinsic
def gather(typing: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`, for a contiguous int32 array."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        both = builder.bitcast(values[1], ir.VectorType(_I64, LANES // 2))
        pairs = [builder.extract_element(both, _I32(pair)) for pair in range(LANES // 2)]
        return _gathered(context, builder, array, values[0], pairs)

    return _INTS(array, _INTS), lower


@intrinsic
def gather_stored(typing: Any, array: Any, indices: Any, start: Any) -> Any:
    """`gather(array, load(indices, start))`, and quicker if an earlier loop stored the indices."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        first = _address(context, builder, indices, values[1:], _I64)
        places = [builder.gep(first, [_I32(pair)]) for pair in range(LANES // 2)]
        pairs = [builder.load(place, align=4) for place in places]
        return _gathered(context, builder, array, values[0], pairs)

    return _INTS(array, indices, types.intp), lower


def _permute_by_halves(builder: Any, values: Any, indices: Any) -> Any:
    """AVX2 permutes 8 lanes, so look up both halves of the values and let bit 3 choose."""

    def from_half(half: Any) -> Any:
        parts = [_call(builder, "llvm.x86.avx2.permd", half.type, half, at) for at in places]
        return builder.shuffle_vector(*parts, _indices(range(LANES)))

    places = _halves(builder, indices)
    low, high = map(from_half, _halves(builder, values))
    signs = builder.shl(indices, _indices([28] * LANES))
    return builder.select(builder.icmp_signed("<", signs, signs.type(None)), high, low)


@intrinsic
def permute(typing: Any, values: Any, indices: Any) -> Any:
    """`values[indices % 16]`: far cheaper than a gather, given AVX-512 or AVX2."""

    def lower(context: Any, builder: Any, call: Any, given: Any) -> Any:
        # LLVM does not find these instructions by itself.
        if _has(context, "avx512f"):
            return _call(builder, "llvm.x86.avx512.permvar.si.512", given[0].type, *given)
        if _has(context, "avx2"):
            return _permute_by_halves(builder, *given)
        indices = builder.and_(given[1], _indices([LANES - 1] * LANES))
        result = given[0].type(ir.Undefined)
        for lane in map(_I32, range(LANES)):
            value = builder.extract_element(given[0], builder.extract_element(indices, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return _INTS(_INTS, _INTS), lower


@intrinsic
def new_block(typing: Any) -> Any:
    """16 × 16 int32 on the stack, which LLVM can keep in registers."""
    kind = types.Array(types.int32, 1, "C")

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        rows = cgutils.alloca_once(builder, ir.ArrayType(context.get_value_type(_INTS), LANES))
        block = context.make_array(kind)(context, builder)
        block.data = builder.bitcast(rows, _I32.as_pointer())
        return block._getvalue()

    return kind(), lower


@intrinsic
def store_transposed(typing: Any, array: Any, index: Any, block: Any) -> Any:
    """Store a block's columns as rows."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        vector = context.get_value_type(_INTS)
        source = _address(context, builder, block, (values[2], _I64(0)), vector)
        target = _address(context, builder, array, values, vector)
        rows = [builder.load(builder.gep(source, [_I32(row)])) for row in range(LANES)]
        # Within each four lanes, interleave single lanes, then pairs. Then swap fours and eights.
        singles = [i & 12 | (i & 3) // 2 | (i & 1) * LANES for i in range(LANES)], 2
        pairs = [i & 13 | (i & 2) * 8 for i in range(LANES)], 2
        fours = [i & 11 | (i & 4) * 4 for i in range(LANES)], 4
        eights = [i & 7 | (i & 8) * 2 for i in range(LANES)], 8
        for bit, (low, shift) in zip((1, 2, 4, 8), (singles, pairs, fours, eights), strict=True):
            picks = _indices(low), _indices(i + shift for i in low)
            rows = [
                builder.shuffle_vector(rows[row & ~bit], rows[row | bit], picks[row & bit > 0])
                for row in range(LANES)
            ]
        for row, lanes in enumerate(rows):  # The first two rounds leave rows 1 and 2 swapped.
            place = row & 12 | (0, 2, 1, 3)[row & 3]
            builder.store(lanes, builder.gep(target, [_I32(place)]), align=4)

    return types.void(array, types.intp, block), lower


@intrinsic
def held(typing: Any, record: Any) -> Any:
    """A copy of a record on the stack. No store can change it, so loops need not load it again."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        copy = cgutils.alloca_once(builder, context.get_data_type(record))
        copy.align = 8
        cgutils.raw_memcpy(builder, copy, values[0], _I64(record.size), 1)
        return copy

    return record(record), lower


@intrinsic
def dimmed(typing: Any, texels: Any, light: Any) -> Any:
    """Scale each byte of each texel by `light` / 256, for a light of at most 256."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        shorts = ir.VectorType(ir.IntType(16), 2 * LANES)
        scale = builder.bitcast(_as_lanes(context, builder, values[1], light, _INTS), shorts)
        scale = builder.shuffle_vector(scale, scale, _indices(i & ~1 for i in range(2 * LANES)))
        pairs = builder.bitcast(values[0], shorts)
        eight, low_byte = shorts([8] * 2 * LANES), shorts([255] * 2 * LANES)
        even = builder.lshr(builder.mul(builder.and_(pairs, low_byte), scale), eight)
        odd = builder.and_(builder.mul(builder.lshr(pairs, eight), scale), builder.not_(low_byte))
        return builder.bitcast(builder.or_(even, odd), values[0].type)

    return _INTS(texels, light), lower


@intrinsic
def store_rgb(typing: Any, frame: Any, offset: Any, texels: Any) -> Any:
    """Write 48 bytes at a byte offset: each lane's RGB without its alpha."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        rgba = builder.bitcast(values[2], ir.VectorType(_I8, 4 * LANES))
        rgb = builder.shuffle_vector(rgba, rgba, _indices(i for i in range(4 * LANES) if i % 4 < 3))
        builder.store(rgb, _address(context, builder, frame, values, rgb.type), align=1)

    return types.void(frame, types.intp, _INTS), lower


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for an element's cache line ahead of its use. Any index is safe."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> None:
        at = _address(context, builder, array, values, _I8)
        to_read, into_level_2, as_data = _I32(0), _I32(2), _I32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), at, to_read, into_level_2, as_data)

    return types.void(array, types.intp), lower


@intrinsic
def fetch_add(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 that other threads use too, and return what it was."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        at = _address(context, builder, counters, values, _I64)
        return builder.atomic_rmw("add", at, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), lower
