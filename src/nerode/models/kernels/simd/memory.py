"""Matrices as kernels see them: a pointer to float32 values and a row stride.

Kernels take tensors by address and lay out their own scratch memory. Making and unwrapping a
dozen arrays would take longer than the whole pass of a small network.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray
from torch import Tensor

from nerode.base import Indices

Matrix = tuple[Any, int]
Numbers = tuple[int, ...]

_POINTER = types.CPointer(types.float32)
_MATRIX = types.Tuple([_POINTER, types.int64])
LINE = 16  # The float32 values in a cache line.

# Fresh pages cost more than the work done in them, so scratch memory up to 64 MB is used again.
_KEPT_VALUES = 2**24
_spare: list[tuple[NDArray[np.float32], int]] = []
# From 4 MB on, NumPy asks the system for huge pages, which are far cheaper to touch first.
_HUGE_VALUES = 2**20


def padded(columns: int) -> int:
    """A row stride with room for whole vectors.

    It is an odd number of cache lines, because rows a power of two apart evict each other.
    """
    return (-(-columns // LINE) | 1) * LINE


def lay_out(*shapes: tuple[int, int]) -> tuple[Indices, int]:
    """Places matrices one after another: each one's offset in bytes and stride, and the total."""
    layout, total = [], 0
    for rows, columns in shapes:
        layout.append((4 * total, padded(columns)))
        total += rows * padded(columns)
    return np.array(layout, np.int64), total


class scratch:
    """Lends the address of `size` aligned values that no other thread is using.

    It is a class because a generator's overhead shows in the pass of a small network.
    """

    def __init__(self, size: int) -> None:
        try:
            self._memory, self._start = _spare.pop()
        except IndexError:
            self._memory = np.empty(0, np.float32)
        if len(self._memory) < size:
            # Zeros, because arbitrary bits in the padding would be slow denormal numbers.
            self._memory = _aligned(np.zeros(size + LINE, np.float32))
            self._start = self._memory.ctypes.data

    def __enter__(self) -> int:
        return self._start

    def __exit__(self, *_: object) -> None:
        if len(self._memory) <= _KEPT_VALUES:
            _spare.append((self._memory, self._start))


def empty(like: Tensor, shape: tuple[int, ...]) -> Tensor:
    """An uninitialized float32 tensor that starts on a cache line."""
    size = math.prod(shape)
    if size < _HUGE_VALUES:
        return like.new_empty(shape)
    return torch.from_numpy(_aligned(np.empty(size + LINE, np.float32)).reshape(shape))


def _aligned(memory: NDArray[np.float32]) -> NDArray[np.float32]:
    skip = -memory.ctypes.data // 4 % LINE
    return memory[skip : skip - LINE]


def address(tensor: Tensor | None) -> int:
    """Where a contiguous tensor starts, or 0 for none. The caller keeps the tensor alive."""
    return 0 if tensor is None else tensor.data_ptr()


def addresses(tensors: Iterable[Tensor | None]) -> Numbers:
    """The `address` of each."""
    return tuple([0 if tensor is None else tensor.data_ptr() for tensor in tensors])


@intrinsic
def matrix(_: Any, start: Any, stride: Any) -> Any:
    """In Numba code, the matrix at an address."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(_POINTER))
        return context.make_tuple(builder, _MATRIX, [pointer, arguments[1]])

    return _MATRIX(types.int64, types.int64), emit


@intrinsic
def placed(_: Any, start: Any, layout: Any, index: Any) -> Any:
    """In Numba code, one of the matrices of `lay_out` in the scratch memory at `start`."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        table = context.make_array(layout)(context, builder, arguments[1]).data
        entry = builder.gep(table, [builder.add(arguments[2], arguments[2])])
        offset, stride = (builder.load(cgutils.gep(builder, entry, field)) for field in (0, 1))
        place = builder.add(arguments[0], offset)
        pointer = builder.inttoptr(place, context.get_value_type(_POINTER))
        return context.make_tuple(builder, _MATRIX, [pointer, stride])

    return _MATRIX(types.int64, layout, types.int64), emit


@intrinsic
def at(_: Any, source: Any, row: Any, column: Any) -> Any:
    """In Numba code, a pointer to `source[row, column]`, in a matrix or a 2-D array."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value:
        start, stride = _parts(context, builder, source, arguments[0])
        return builder.gep(start, [builder.add(builder.mul(arguments[1], stride), arguments[2])])

    return _POINTER(source, types.int64, types.int64), emit


@register_jitable
def below(source: Matrix, row: int) -> Matrix:
    """In Numba code, the rows of a matrix from this one on."""
    return at(source, row, 0), source[1]


def _parts(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> list[ir.Value]:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return [array.data, builder.extract_value(array.shape, 1)]
    return cgutils.unpack_tuple(builder, value)
