"""Kernels whose arrays are given once, and which other kernels call through one number.

Passing some thirty arrays from Python takes longer than drawing a frame. A call by number also
lets each part of a step be compiled once, when it is first needed, and be cached by itself.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

Packed = Any  # for annotations: a bound kernel's first parameter, which `unpack` opens


class Bound:
    """`function` is `@bindable`. It takes `fixed` packed, then arguments like the `examples`.

    `fixed` is a tuple of arrays, whole numbers and such tuples. Kernels may
    `call(bound.handle, ...)` for as long as this object lives, and get an int back.
    """

    def __init__(self, function: Callable[..., int], fixed: tuple[Any, ...], *examples: Any):
        dispatcher: Any = function
        contents = list(_native_words(fixed))
        arguments = _PackedType(numba.typeof(fixed)), *map(numba.typeof, examples)
        if arguments not in dispatcher.overloads:
            dispatcher.compile(types.int64(*arguments))
        compiled = dispatcher.overloads[arguments]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        words = np.array([address, *contents], np.int64)
        self.handle: int = words.ctypes.data
        self.keeps: list[object] = [words, fixed]  # all that the handle points to


def _native_words(value: Any) -> Iterator[int]:
    """The value as numba lays it out in memory."""
    if isinstance(value, tuple):
        for part in value:
            yield from _native_words(part)
    elif isinstance(value, np.ndarray):
        owners = 0, 0  # Kernels count no references.
        yield from (*owners, value.size, value.itemsize, value.ctypes.data)
        yield from value.shape + value.strides
    elif isinstance(value, int) and not isinstance(value, bool):
        yield value
    else:
        raise TypeError(f"Only arrays, ints and tuples can be bound, not {value!r}.")


class _PackedType(types.Type):
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(name=f"packed({contents})")

    @property
    def key(self) -> Any:
        return self.contents


register_model(_PackedType)(models.OpaqueModel)


@intrinsic
def unpack(typing: Any, packed: Any) -> Any:
    """The `fixed` tuple of the kernel's `Bound`."""

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind = context.get_value_type(packed.contents)
        return builder.load(builder.bitcast(values[0], kind.as_pointer()))

    return packed.contents(packed), lower


@intrinsic
def call(typing: Any, handle: Any, *arguments: Any) -> Any:
    """Nothing checks that the arguments' types are those of the `Bound`'s examples."""
    if any(getattr(kind, "layout", "C") != "C" for kind in arguments):
        return None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kinds, pointer = (types.voidptr, *arguments), cgutils.voidptr_t
        function_type = context.call_conv.get_function_type(types.int64, kinds)
        words = builder.inttoptr(values[0], pointer.as_pointer())
        function = builder.bitcast(builder.load(words), function_type.as_pointer())
        packed = builder.bitcast(cgutils.gep(builder, words, 1), pointer)
        given = packed, *cgutils.unpack_tuple(builder, values[1])
        result, error = (cgutils.alloca_once(builder, k.pointee) for k in function_type.args[:2])
        flat = context.get_arg_packer(kinds).as_arguments(builder, given)
        code = builder.call(function, [result, error, *flat])
        # Kernels raise nothing but under NUMBA_BOUNDSCHECK, whose errors must not be lost here.
        status = context.call_conv._get_return_status(builder, code, builder.load(error))
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return builder.load(result)

    return types.int64(types.int64, types.StarArgTuple.from_types(arguments)), lower
