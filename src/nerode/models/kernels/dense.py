"""A linear layer, the RMS norm and the cross-entropy, compiled for one thread of a CPU.

With a large vocabulary these are most of a training step, which takes over a third longer with
torch's own. Those are used on other devices and types, on several threads, and for small tensors.
"""

import math
from functools import cache, lru_cache
from typing import Any

import torch
from numba import types
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from nerode.base import Indices
from nerode.models.kernels.autograd import compilable, dense, plain_backward, plain_backward_needed
from nerode.models.kernels.simd.attention import divide, exponentiate
from nerode.models.kernels.simd.compile import Kernel, compile_kernel, integers, numbers
from nerode.models.kernels.simd.matmul import accumulate, multiply
from nerode.models.kernels.simd.memory import (
    Numbers,
    addresses,
    at,
    below,
    empty,
    lay_out,
    matrix,
    placed,
    scratch,
)
from nerode.models.kernels.simd.packing import (
    add,
    clear,
    copy,
    copy_rows,
    pack,
    pack_transposed,
    packed_shape,
)
from nerode.models.kernels.simd.vector import Row, Vector, summed

# A tile of the result: with its weights and their gradient, it stays in cache.
_ROWS, _COLUMNS = 128, 256
_FEWEST_ROWS = 64
_LEAST_WORK = 1_000_000
_NORM_WORK = 32  # Multiplications that take as long as torch's norm does for each value.


class Linear(nn.Linear):
    """A layer that calls `linear`, and is yet to be initialized."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias, device="meta")
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        if bias:
            self.bias = nn.Parameter(torch.empty(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class RMSNorm(nn.RMSNorm):
    """As torch's, over the last axis, with a weight and a given `eps`."""

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1:] == self.weight.shape and _repays(_NORM_WORK * x.numel(), x, self.weight):
            return _Norm.apply(x, self.weight, self.eps)
        return super().forward(x)


def linear(x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    rows = math.prod(x.shape[:-1])
    fits = x.shape[-1] == weights.shape[1] and rows >= _FEWEST_ROWS
    if not (fits and _repays(rows * weights.numel(), x, weights, bias)):
        return functional.linear(x, weights, bias)
    return _Linear.apply(x.reshape(rows, -1), weights, bias).unflatten(0, x.shape[:-1])


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean loss of what a network's `forward` returns. Its gradient takes the same pass."""
    if logits.requires_grad and _repays(logits.numel(), logits):
        return _CrossEntropy.apply(logits, labels)
    return functional.cross_entropy(logits, labels)


def _repays(work: int, *tensors: Tensor | None) -> bool:
    return work >= _LEAST_WORK and torch.get_num_threads() == 1 and compilable(tensors)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Any) -> Tensor:
        ctx.save_for_backward(*tensors)
        x, weights, bias = dense(tensors)
        result = empty(x, (len(x), len(weights)))
        _run(_forward_loop(), x, weights, bias, result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        if plain_backward_needed([grad]):
            return tuple(plain_backward(lambda *it: [functional.linear(*it)], saved, [grad]))
        x, weights = dense(saved[:2])
        found = empty(x, tuple(x.shape)), torch.empty_like(weights), x.new_zeros(len(weights))
        _run(_backward_loop(), x, weights, *dense([grad]), *found)
        needs = ctx.needs_input_grad
        return tuple(one if need else None for one, need in zip(found, needs, strict=True))


def _run(loop: Kernel, x: Tensor, weights: Tensor, *others: Tensor | None) -> None:
    layout, needed = _layout(x.shape[1])
    with scratch(needed) as room:
        loop(addresses((x, weights, *others)), (*x.shape, len(weights)), room, layout)


@lru_cache(maxsize=64)
def _layout(depth: int) -> tuple[Indices, int]:
    panels = max(packed_shape(depth, _COLUMNS), packed_shape(_COLUMNS, depth))
    return lay_out(panels, (_ROWS, _COLUMNS), (_ROWS, depth), (_COLUMNS, depth))


def _compile(loop: Kernel, count: int) -> Kernel:
    return compile_kernel(loop, "linear", numbers(count), numbers(3), types.int64, integers(2))


@cache
def _forward_loop() -> Kernel:
    def forward(given: Numbers, sizes: Numbers, room: int, layout: Indices) -> None:
        """From x, the weights and the bias: the result."""
        rows, depth, columns = sizes
        panels, tile = placed(room, layout, 0)[0], placed(room, layout, 1)
        for left in range(0, columns, _COLUMNS):
            width = min(_COLUMNS, columns - left)
            bias = given[2] + 4 * left if given[2] else 0
            pack_transposed(panels, given[1] + 4 * left * depth, bias, depth, width)
            result = matrix(given[3] + 4 * left, columns)
            for top in range(0, rows, _ROWS):
                height = min(_ROWS, rows - top)
                multiply(tile, below(matrix(given[0], depth), top), panels, (height, depth, width))
                copy_rows(tile, below(result, top), height, width)

    return _compile(forward, 4)


@cache
def _backward_loop() -> Kernel:
    def backward(given: Numbers, sizes: Numbers, room: int, layout: Indices) -> None:
        """From x, the weights and the result's gradient: theirs, and the bias's added to zeros."""
        rows, depth, columns = sizes
        x, d_x = matrix(given[0], depth), matrix(given[3], depth)
        panels, tile = placed(room, layout, 0)[0], placed(room, layout, 1)
        block, sums = placed(room, layout, 2), placed(room, layout, 3)
        for left in range(0, columns, _COLUMNS):
            width = min(_COLUMNS, columns - left)
            pack(panels, given[1] + 4 * left * depth, width, depth)
            clear("", width * sums[1], (sums[0],))
            grad, d_bias = matrix(given[2] + 4 * left, columns), matrix(given[5] + 4 * left, 0)[0]
            for top in range(0, rows, _ROWS):
                height = min(_ROWS, rows - top)
                copy_rows(below(grad, top), tile, height, width)
                copy_rows(below(x, top), block, height, depth)
                accumulate(sums, tile, block, (width, height, depth))
                multiply(block, tile, panels, (height, width, depth))
                for row in range(height):
                    add("", width, (at(tile, row, 0), d_bias))
                    if left:
                        add("", depth, (at(block, row, 0), at(d_x, top + row, 0)))
                    else:
                        copy("", depth, (at(block, row, 0), at(d_x, top + row, 0)))
            copy_rows(sums, below(matrix(given[4], depth), left), width, depth)

    return _compile(backward, 6)


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        result, scales = empty(x, tuple(x.shape)), x.new_empty(x.shape[:-1])
        tensors = dense([x, weight, scales, result])
        _norm_loop()(addresses(tensors), (scales.numel(), len(weight)), epsilon)
        ctx.save_for_backward(x, weight, scales)
        ctx.epsilon = epsilon
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, scales = ctx.saved_tensors

        def plain(x: Tensor, weight: Tensor) -> list[Tensor]:
            return [functional.rms_norm(x, weight.shape, weight, ctx.epsilon)]

        if plain_backward_needed([grad]):
            return *plain_backward(plain, (x, weight), [grad]), None
        found = empty(x, tuple(x.shape)), weight.new_zeros(weight.shape)
        tensors = dense([x, weight, scales, grad, *found])
        _norm_backward_loop()(addresses(tensors), (scales.numel(), len(weight)))
        return *found, None


@summed
def _squares(_: Vector, x: Row) -> Vector:
    return x[0] * x[0]


@summed
def _scale(scale: Vector, x: Row, weight: Row, result: Row) -> Vector:
    result[0] = x[0] * scale * weight[0]
    return scale


@summed
def _derive_scale(scale: Vector, x: Row, weight: Row, grad: Row, dx: Row, d_weight: Row) -> Vector:
    """Takes the scale for a constant, and returns the product of x and its gradient."""
    scaled = grad[0] * scale
    d_weight[0] += scaled * x[0]
    dx[0] = found = scaled * weight[0]
    return found * x[0]


@summed
def _subtract(factor: Vector, x: Row, target: Row) -> Vector:
    target[0] -= factor * x[0]
    return factor


@cache
def _norm_loop() -> Kernel:
    def norm(given: Numbers, sizes: Numbers, epsilon: float) -> None:
        """From x and the weight: each row's scale, and the result."""
        rows, width = sizes
        weight, scales = matrix(given[1], 0)[0], matrix(given[2], 0)[0]
        for row in range(rows):
            x, result = at(matrix(given[0], width), row, 0), at(matrix(given[3], width), row, 0)
            scales[row] = 1 / math.sqrt(_squares(width, (x,), 0) / width + epsilon)
            _scale(width, (x, weight, result), scales[row])

    return compile_kernel(norm, "rms", numbers(4), numbers(2), types.float64)


@cache
def _norm_backward_loop() -> Kernel:
    def norm_backward(given: Numbers, sizes: Numbers) -> None:
        """From x, the weight, the scales and the result's gradient: those of x and the weight."""
        rows, width = sizes
        weight, scales = matrix(given[1], 0)[0], matrix(given[2], 0)[0]
        for row in range(rows):
            x, grad = at(matrix(given[0], width), row, 0), at(matrix(given[3], width), row, 0)
            dx, scale = at(matrix(given[4], width), row, 0), scales[row]
            along = _derive_scale(width, (x, weight, grad, dx, matrix(given[5], 0)[0]), scale)
            _subtract(width, (x, dx), along * scale * scale / width)

    return compile_kernel(norm_backward, "rms", numbers(6), numbers(2))


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor) -> Tensor:
        (logits,) = dense([logits])
        rows, best = torch.arange(len(logits)), logits.amax(1)
        grad, totals = empty(logits, tuple(logits.shape)), torch.empty_like(best)
        _softmax_loop()(addresses((logits, best, grad, totals)), tuple(logits.shape))
        grad[rows, labels] -= 1 / len(rows)
        ctx.save_for_backward(grad)
        return (totals.log() + (best - logits[rows, labels])).mean()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None]:
        (grad,) = ctx.saved_tensors
        return grad if scale == 1 else grad * scale, None


@cache
def _softmax_loop() -> Kernel:
    def softmax(given: Numbers, sizes: Numbers) -> None:
        """From logits and each row's largest: the softmax over the number of rows, and its sums."""
        rows, columns = sizes
        best, totals = matrix(given[1], 0)[0], matrix(given[3], 0)[0]
        for row in range(rows):
            shares = at(matrix(given[2], columns), row, 0)
            copy("", columns, (at(matrix(given[0], columns), row, 0), shares))
            totals[row] = exponentiate(columns, (shares,), best[row])
            divide(columns, (shares,), totals[row] * rows)

    return compile_kernel(softmax, "mean", numbers(4), numbers(2))
