"""A compiled `Stepper` for layers of one cell that has a kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import types
from numpy.typing import NDArray

from nerode.base import Indices
from nerode.core import Floats, Stepper, Symbols
from nerode.models.kernels.cell_kernel import CellKernel
from nerode.models.kernels.simd.cell import step
from nerode.models.kernels.simd.compile import Kernel, compile_kernel, floats, integers
from nerode.models.kernels.simd.formula import trace
from nerode.models.kernels.simd.matmul import multiply
from nerode.models.kernels.simd.memory import at, padded
from nerode.models.kernels.simd.packing import pack_transposed, packed_shape
from nerode.models.kernels.simd.vector import LANES

Array = NDArray[np.floating]

# Rows stepped together: enough to reuse the weights, few enough to stay in the fastest cache.
_TILE = 16
_NO_ROWS = np.empty((0, 0), np.float32)
_NO_IDS = np.empty((0, 0), np.int32)


@dataclass(frozen=True, eq=False)
class LayerWeights:
    """One layer in torch's layout: weights (gates * hidden, inputs), biases (gates * hidden,)."""

    weight_ih: Array
    weight_hh: Array
    bias_ih: Array | None = None
    bias_hh: Array | None = None


@dataclass(frozen=True, eq=False)
class LinearHead:
    """A readout of the last layer's h: weight (outputs, hidden) and bias (outputs,)."""

    weight: Array
    bias: Array | None = None


class CompiledStepper(Stepper):
    """Steps a copy of the given weights. A row's result does not depend on its batch.

    Args:
        kernel: The cell's equations.
        layers: The layers from the input up, of any widths.
        inputs: The first layer's input for each symbol, shape (symbols, input).
        start: The initial state: layer by layer, and part by part.
        readout: A linear head, or any function from (n, state) to (n, outputs).

    Raises:
        ValueError: If the shapes do not fit together.
    """

    thread_safe = True

    def __init__(
        self,
        kernel: CellKernel,
        layers: Sequence[LayerWeights],
        inputs: Array,
        start: Array,
        readout: LinearHead | Callable[[Floats], Floats],
    ) -> None:
        self._kernel = kernel
        self.start, self.symbols = np.array(start, np.float32), len(inputs)
        _check_shapes(kernel, layers, inputs.shape[1], self.start, readout)
        first = layers[0]
        table = inputs.astype(np.float64) @ first.weight_ih.T.astype(np.float64)
        table += 0 if first.bias_ih is None else first.bias_ih
        self._table = table.astype(np.float32, order="C")

        # Each layer has two products, and a linear head one more. Layer 0's first is the table.
        products = [(first.weight_hh, first.bias_hh)]
        for layer in layers[1:]:
            products += (layer.weight_ih, layer.bias_ih), (layer.weight_hh, layer.bias_hh)
        if isinstance(readout, LinearHead):
            products.append((readout.weight, readout.bias))
            self._callback, self.outputs = None, len(readout.weight)
        else:
            self._callback, self.outputs = readout, readout(self.start[None].copy()).shape[1]
        self._weights, self._product_starts = _pack_all(products)
        self._widths = np.array([layer.weight_hh.shape[1] for layer in layers], np.int64)
        fused = self.outputs if self._callback is None else 0
        self._room = LANES + padded(max(fused, *(len(layer.weight_hh) for layer in layers)))
        self._alphabet = np.arange(self.symbols, dtype=np.int32)[:, None]

    def step(self, states: Floats, ids: Symbols) -> Floats:
        return self._advance(states, np.asarray(ids)[:, None], 1, _NO_ROWS)

    def expand(self, states: Floats) -> Floats:
        if self.symbols == 1:
            return super().expand(states)
        return self._advance(states, self._alphabet, self.symbols, _NO_ROWS)

    def logits(self, states: Floats) -> Floats:
        if self._callback is not None:
            return self._callback(states)
        logits = np.empty((len(states), self.outputs), np.float32)
        self._call(states, _NO_IDS, 1, _NO_ROWS, logits)
        return logits

    def run(self, states: Floats, ids: Symbols) -> tuple[Floats, Floats]:
        if self._callback is not None or ids.size == 0:
            return super().run(states, ids)
        logits = np.empty((ids.size, self.outputs), np.float32)
        states = self._advance(states, ids, 1, logits)
        return logits.reshape(*ids.shape, self.outputs), states

    def _advance(self, states: Floats, ids: Symbols, children: int, logits: Floats) -> Floats:
        if children == 1 and len(ids) != len(states):
            raise ValueError(f"{len(states)} states came with symbols for {len(ids)}.")
        after = np.empty((len(states) * children, len(self.start)), np.float32)
        self._call(states, np.ascontiguousarray(ids, np.int32), children, after, logits)
        return after

    def _call(
        self, states: Floats, ids: Symbols, children: int, after: Floats, logits: Floats
    ) -> None:
        states = np.ascontiguousarray(states, np.float32)
        if states.shape[1:] != self.start.shape:
            raise ValueError(f"States have shape {states.shape}; expected (n, {len(self.start)}).")
        scratch = np.empty((2 * _TILE, self._room), np.float32)
        network = self._table, self._weights, self._product_starts, self._widths
        if not _loop(self._kernel)(*network, states, ids, children, after, logits, scratch):
            raise IndexError(f"Symbols must be numbered from 0 to {self.symbols - 1}.")


def _check_shapes(
    kernel: CellKernel, layers: Sequence[LayerWeights], below: int, start: Floats, readout: object
) -> None:
    """The kernel reads raw memory, so a wrong shape must never reach it."""
    expected: list[tuple[str, Array | None, tuple[int, ...]]] = []
    state = 0
    for index, layer in enumerate(layers):
        hidden = layer.weight_hh.shape[1]
        shapes = kernel.weight_shapes(below, hidden).items()
        expected += [(f"{name} of layer {index}", getattr(layer, name), it) for name, it in shapes]
        below, state = hidden, state + kernel.states * hidden
    expected.append(("start", start, (state,)))
    if isinstance(readout, LinearHead):
        expected.append(("The head's weight", readout.weight, (len(readout.weight), below)))
        expected.append(("The head's bias", readout.bias, (len(readout.weight),)))
    for name, array, shape in expected:
        if array is not None and array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}; this cell needs {shape}.")


def _pack_all(products: Sequence[tuple[Array, Array | None]]) -> tuple[Floats, Indices]:
    """Packs weights and biases into one row, and says where each product starts in it."""
    sizes = [packed_shape(*weight.T.shape)[1] for weight, _ in products]
    packed = np.empty((1, sum(sizes) + LANES), np.float32)
    starts = np.cumsum([-packed.ctypes.data // 4 % LANES, *sizes], dtype=np.int64)
    for start, (weight, bias) in zip(starts, products, strict=False):
        bias = np.zeros(len(weight)) if bias is None else bias
        arrays = (np.ascontiguousarray(array, np.float32) for array in (weight, bias))
        _pack_kernel()(packed, start, *arrays)
    return packed, starts


@cache
def _pack_kernel() -> Kernel:
    def pack(packed: Floats, start: int, weight: Floats, bias: Floats) -> None:
        addresses = np.int64(weight.ctypes.data), np.int64(bias.ctypes.data)
        pack_transposed(at(packed, 0, start), *addresses, weight.shape[1], weight.shape[0])

    return compile_kernel(pack, "weights", floats(2), types.int64, floats(2), floats(1))


@cache
def _loop(kernel: CellKernel) -> Kernel:
    key, gates, blocks = trace(kernel).key, kernel.gates, kernel.states

    def advance(
        table: Floats,
        weights: Floats,
        product_starts: Indices,
        widths: Indices,
        states: Floats,
        ids: Symbols,
        children: int,
        after: Floats,
        logits: Floats,
        scratch: Floats,
    ) -> bool:
        """Steps `states` into `after` by each column of `ids`, filling `logits` if it has rows.

        With several children for each state, `ids` holds the symbol of each. With no symbols,
        the states are only read out. Returns whether all symbols were in the table.
        """
        size, room, length = states.shape[1], scratch.shape[1], ids.shape[1]
        layers, outputs = widths.shape[0], logits.shape[1]
        top = widths[layers - 1]
        skip = -np.int64(scratch.ctypes.data) // 4 % LANES  # Aligns the rows' vectors.
        x, u = (at(scratch, 0, skip), room), (at(scratch, _TILE, skip), room)
        for first in range(0, states.shape[0], _TILE):
            rows = states.shape[0] - first if first + _TILE > states.shape[0] else _TILE
            old = states
            for position in range(length if length else 1):
                offset = below = 0
                for layer in range(layers if length else 0):
                    hidden = widths[layer]
                    # Children share their parent's recurrent product, in every layer.
                    recurrent = at(weights, 0, product_starts[2 * layer])
                    shape = rows, hidden, gates * hidden
                    multiply(u, (at(old, first, offset), size), recurrent, shape)
                    for child in range(children):
                        if layer:
                            source = at(after, first * children + child, offset - blocks * below)
                            upward = at(weights, 0, product_starts[2 * layer - 1])
                            shape = rows, below, gates * hidden
                            multiply(x, (source, size * children), upward, shape)
                        for row in range(rows):
                            symbol = ids[child if children > 1 else first + row, position]
                            if symbol < 0 or symbol >= table.shape[0]:
                                return False
                            pointers = (
                                at(scratch, row, skip) if layer else at(table, symbol, 0),
                                at(scratch, _TILE + row, skip),
                                at(old, first + row, offset),
                                at(after, (first + row) * children + child, offset),
                            )
                            step(key, hidden, pointers)
                    offset, below = offset + blocks * hidden, hidden
                if length:
                    old = after
                if logits.shape[0]:
                    head = at(weights, 0, product_starts[2 * layers - 1])
                    source = at(old, first, size - blocks * top)
                    multiply(x, (source, size), head, (rows, top, outputs))
                    for row in range(rows):
                        line = (first + row) * length + position if length else first + row
                        target = at(logits, line, 0)
                        for output in range(outputs):
                            target[output] = scratch[row, skip + output]
        return True

    matrix, numbers, symbols = floats(2), integers(1), integers(2, types.int32)
    network = matrix, matrix, numbers, numbers
    return compile_kernel(
        advance, key, *network, matrix, symbols, types.int64, matrix, matrix, matrix
    )
