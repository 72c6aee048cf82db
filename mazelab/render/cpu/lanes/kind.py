"""The numba type, and what its operations need in order to write LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16

Lanes = Any  # for annotations: a value of `LanesType`
I8, I32, I64 = map(ir.IntType, (8, 32, 64))
_ELEMENTS = {types.int32: I32, types.float32: ir.FloatType(), types.boolean: ir.IntType(1)}


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(_ELEMENTS[kind.dtype], LANES))


INTS, FLOATS, MASK = map(LanesType, _ELEMENTS)


class RawInstruction(ir.Instruction):
    """An instruction that llvmlite's builder has no method for."""

    def __init__(self, builder: Any, kind: Any, name: str, *operands: Any, tail: str = "") -> None:
        super().__init__(builder.block, kind, name, operands)
        self._tail = tail
        builder._insert(self)

    def descr(self, out: list[str]) -> None:
        operands = ", ".join(f"{each.type} {each.get_reference()}" for each in self.operands)
        out.append(f"{self.opname} {operands}{self._tail}\n")


def constants(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(I32, len(values)), values)


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    if given == wanted:
        return value
    if given == INTS and wanted == FLOATS:
        return builder.sitofp(value, context.get_value_type(FLOATS))
    value = context.cast(builder, value, given, wanted.dtype)
    one = builder.insert_element(context.get_value_type(wanted)(ir.Undefined), value, I32(0))
    return builder.shuffle_vector(one, one, constants([0] * LANES))


def common_type(*kinds: Any) -> LanesType:
    elements = [getattr(kind, "dtype", kind) for kind in kinds]
    if any(isinstance(element, types.Float) for element in elements):
        return FLOATS
    return MASK if MASK in kinds else INTS


def call_llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def has_feature(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def is_arm(context: Any) -> bool:
    """Every 64-bit ARM has NEON, though not every system lists it."""
    return context.codegen().magic_tuple()[0].startswith(("aarch64", "arm64"))


def address(context: Any, builder: Any, kind: Any, values: Any, to: Any) -> Any:
    """A pointer into an array. `values` begins with the array and an index."""
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), to.as_pointer())
