"""The small matrix products inside a time loop, where a BLAS call would cost more than the work.

Weights are packed once into panels a few vectors wide. A tile of the result stays in registers
while a panel streams past.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from nerode.models._kernels._simd import FLOATS, LANES, Row, Vector, broadcast

TILE_ROWS = 4
# Sums, weights and one input must fit in the registers: 32 with AVX-512, 16 with AVX2.
_PANEL_VECTORS = 4 if LANES == 16 else 3
_PANEL = _PANEL_VECTORS * LANES
_CACHE_LINE = 64


def padded(columns: int) -> int:
    """The width that `multiply` writes for a product with this many columns."""
    return -(-columns // LANES) * LANES


def aligned(*shape: int) -> NDArray[np.float32]:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


def pack(matrix: NDArray[np.floating], bias: NDArray[np.floating] | None) -> NDArray[np.float32]:
    """Lays out a (depth, columns) matrix for `multiply`: panels, each with its bias first."""
    depth, columns = matrix.shape
    panels = aligned(-(-columns // _PANEL), depth + 1, _PANEL)
    panels[-1] = 0
    for panel, start in zip(panels, range(0, columns, _PANEL), strict=True):
        part = matrix[:, start : start + _PANEL]
        panel[0, : part.shape[1]] = 0 if bias is None else bias[start : start + _PANEL]
        panel[1:, : part.shape[1]] = part
    return panels.reshape(-1, _PANEL)


@intrinsic
def multiply(_: Any, target: Any, source: Any, weights: Any, shape: Any) -> Any:
    """In Numba code, computes `target = source @ matrix + bias`.

    Each row's result is the same to the last bit, whatever other rows are beside it.

    Args:
        target: A pointer and a row stride. Rows need room for `padded(columns)` values.
        source: A pointer and a row stride.
        weights: A pointer to the result of `pack`.
        shape: Rows, depth and columns.
    """

    def emit(_: Any, builder: ir.IRBuilder, __: Any, arguments: list[ir.Value]) -> None:
        _Product(builder, *arguments).emit()

    return types.void(target, source, weights, types.UniTuple(types.int64, 3)), emit


class _Product:
    """Emits the loops of one product."""

    def __init__(
        self,
        builder: ir.IRBuilder,
        target: ir.Value,
        source: ir.Value,
        weights: ir.Value,
        shape: ir.Value,
    ) -> None:
        self.builder, self.weights = builder, weights
        self.target, self.target_stride = cgutils.unpack_tuple(builder, target)
        self.source, self.source_stride = cgutils.unpack_tuple(builder, source)
        self.rows, self.depth, self.columns = cgutils.unpack_tuple(builder, shape)

    def emit(self) -> None:
        builder, number = self.builder, self.rows.type
        tiled = builder.sub(self.rows, builder.urem(self.rows, number(TILE_ROWS)))
        spans = (number(0), tiled, TILE_ROWS), (tiled, self.rows, 1)
        with cgutils.for_range_slice(builder, number(0), self.columns, number(_PANEL)) as panels:
            column = panels[0]
            left = builder.sub(self.columns, column)
            left = builder.select(
                builder.icmp_signed("<", left, number(_PANEL)), left, number(_PANEL)
            )
            needed = builder.udiv(builder.add(left, number(LANES - 1)), number(LANES))
            for vectors in range(1, _PANEL_VECTORS + 1):
                with builder.if_then(builder.icmp_signed("==", needed, number(vectors))):
                    for first, last, height in spans:
                        with cgutils.for_range_slice(builder, first, last, number(height)) as tiles:
                            self._tile(tiles[0], column, height, vectors)

    def _tile(self, first: ir.Value, column: ir.Value, height: int, vectors: int) -> None:
        builder, number = self.builder, self.rows.type
        rows = [builder.add(first, number(row)) for row in range(height)]
        sources = [self._offset(self.source, row, self.source_stride) for row in rows]
        panel = self._offset(self.weights, column, builder.add(self.depth, number(1)))
        bias = Row(builder, panel, number(LANES))
        sums = [[cgutils.alloca_once(builder, FLOATS) for _ in range(vectors)] for _ in rows]
        for row_sums in sums:
            for index, total in enumerate(row_sums):
                builder.store(bias[index].value, total)

        with cgutils.for_range(builder, self.depth) as loop:
            start = self._offset(panel, builder.add(loop.index, number(1)), number(_PANEL))
            weights = [Row(builder, start, number(LANES))[index] for index in range(vectors)]
            for source, row_sums in zip(sources, sums, strict=True):
                value = builder.load(builder.gep(source, [loop.index]))
                x = Vector(builder, broadcast(builder, value))
                for weight, total in zip(weights, row_sums, strict=True):
                    builder.store((x * weight + Vector(builder, builder.load(total))).value, total)

        for row, row_sums in zip(rows, sums, strict=True):
            start = builder.gep(self._offset(self.target, row, self.target_stride), [column])
            for index, total in enumerate(row_sums):
                Row(builder, start, number(LANES))[index] = Vector(builder, builder.load(total))

    def _offset(self, pointer: ir.Value, count: ir.Value, stride: ir.Value) -> ir.Value:
        return self.builder.gep(pointer, [self.builder.mul(count, stride)])
