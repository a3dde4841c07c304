"""Portable 32-byte vectors for numba, which LLVM maps to AVX, NEON or plain instructions.

numba's own loops do not vectorise rows whose places come from a table. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

VECTOR_BYTES = 32

_INDEX = ir.IntType(32)

# Callers leave out an intrinsic's first argument, which numba's annotations do not know.
intrinsic: Any = extending.intrinsic


class _VectorType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        element = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.llvm = ir.VectorType(element, 8 * VECTOR_BYTES // dtype.bitwidth)
        super().__init__(name=f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector that starts `offset` bytes into the array."""
    vector = _VectorType(array.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], vector.llvm)
        return builder.load(address, align=4)

    return vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], vector.llvm)
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def peek(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]`, without numba's test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.intp), emit


@intrinsic
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array.flat[index] = value`, likewise."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        builder.store(values[2], builder.gep(data, [values[1]]))

    return types.void(array, types.intp, array.dtype), emit


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's precision, with `value` in every lane."""
    vector = _VectorType(array.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(vector.llvm(ir.Undefined), values[1], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.llvm.count)(None))

    return vector(array, array.dtype), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element, lanes = vector.llvm.element, vector.llvm.count
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(element, [element, vector.llvm]),
            f"llvm.vector.reduce.fadd.v{lanes}f{vector.dtype.bitwidth}",
        )
        return builder.call(reduce, [element(-0.0), values[0]], fastmath=("reassoc",))

    return vector.dtype(vector), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.intp(types.intp), emit


def _address(context: Any, builder: Any, array: Any, value: Any, offset: Any, llvm: Any) -> Any:
    data = context.make_array(array)(context, builder, value).data
    start = builder.bitcast(data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(start, [offset]), llvm.as_pointer())


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            # "contract" lets LLVM fuse a product and a sum into one multiply-add.
            return getattr(builder, instruction)(*values, flags=("contract",))

        return left(left, right), emit

    @overload(operation, jit_options={"forceinline": True})
    def on_vectors(left, right):  # type: ignore[no-untyped-def]  # numba matches the lambda's
        if isinstance(left, _VectorType) and left == right:
            return lambda left, right: apply(left, right)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
