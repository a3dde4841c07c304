"""Portable vectors for numba, which LLVM maps to AVX, NEON or plain instructions.

numba's own loops do not vectorise rows whose places come from a table. An array of numbers is read
in vectors of 32 bytes, and `vector_zeros` can make one of 64. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike

from qnfl_qiskit.engine.jit import HELPER_OPTIONS

VECTOR_BYTES, WIDE_BYTES = 32, 64

_INDEX = ir.IntType(32)

# Callers leave out an intrinsic's first argument, which numba's annotations do not know.
intrinsic: Any = extending.intrinsic


@cache
def widest_bytes() -> int:
    """The size of this processor's vectors."""
    return WIDE_BYTES if binding.get_host_cpu_features().get("avx512f") else VECTOR_BYTES


def aligned_zeros(shape: tuple[int, ...], precision: DTypeLike) -> np.ndarray:
    """An array in which no vector straddles two cache lines."""
    size = math.prod(shape) * np.dtype(precision).itemsize
    raw = np.zeros(size + WIDE_BYTES, np.uint8)
    skip = -raw.ctypes.data % WIDE_BYTES
    return raw[skip : skip + size].view(precision).reshape(shape)


def vector_zeros(shape: tuple[int, ...], precision: DTypeLike, width: int) -> np.ndarray:
    """Vectors of `width` bytes. Wide ones are records, so that numba compiles for their width."""
    lanes = width // np.dtype(precision).itemsize
    zeros = aligned_zeros((*shape, lanes), precision)
    return zeros.view([("lanes", precision, lanes)]) if width == WIDE_BYTES else zeros


class _VectorType(types.Type):
    def __init__(self, array: types.Array) -> None:
        self.dtype = _number_type(array)
        self.size = VECTOR_BYTES if self.dtype == array.dtype else WIDE_BYTES
        element = ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType()
        self.llvm = ir.VectorType(element, 8 * self.size // self.dtype.bitwidth)
        super().__init__(name=f"Vector({self.dtype}, {self.size})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector that starts `offset` bytes into the array."""
    vector = _VectorType(array)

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
def vector_bytes(_: Any, array: Any) -> Any:
    """The size of the array's vectors, as a constant."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.get_constant(types.intp, _VectorType(array).size)

    return types.intp(array), emit


@intrinsic
def lane_count(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.get_constant(types.intp, _VectorType(array).llvm.count)

    return types.intp(array), emit


@intrinsic
def peek(_: Any, array: Any, index: Any) -> Any:
    """The array's number at a flat index, without numba's test for a negative one."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_number(context, builder, array, *values))

    return _number_type(array)(array, types.intp), emit


@intrinsic
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set it, likewise."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _number(context, builder, array, *values[:2]))

    return types.void(array, types.intp, _number_type(array)), emit


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's precision, with `value` in every lane."""
    vector = _VectorType(array)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(vector.llvm(ir.Undefined), values[1], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.llvm.count)(None))

    return vector(array, vector.dtype), emit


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


def _number_type(array: Any) -> Any:
    is_wide = isinstance(array.dtype, types.Record)
    return array.dtype.typeof("lanes").dtype if is_wide else array.dtype


def _number(context: Any, builder: Any, array: Any, value: Any, index: Any) -> Any:
    data = context.make_array(array)(context, builder, value).data
    start = builder.bitcast(data, context.get_data_type(_number_type(array)).as_pointer())
    return builder.gep(start, [index])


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

    @overload(operation, jit_options=HELPER_OPTIONS | {"forceinline": True})
    def on_vectors(left, right):  # type: ignore[no-untyped-def]  # numba matches the lambda's
        if isinstance(left, _VectorType) and left == right:
            return lambda left, right: apply(left, right)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
