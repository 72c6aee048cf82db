"""The numba type, and what its operations need in order to write LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from mazelab.jit.memory import I32

LANES = 16

Lanes = Any  # for annotations: a value of `LanesType`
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


def has_feature(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def is_arm(context: Any) -> bool:
    """Every 64-bit ARM has NEON, though not every system lists it."""
    return context.codegen().magic_tuple()[0].startswith(("aarch64", "arm64"))
