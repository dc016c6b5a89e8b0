"""The time loop of a cell whose gates do not see the state, such as a QRNN.

With no recurrent product it takes one sequence at a time. The backward pass computes the gates
again, which is faster than storing them. The same step as a `scan` formula takes 1.1 to 1.2 times
as long forward, and 1.3 to 1.5 times with the backward pass (10 to 64 units, 32 sequences of 50).
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from nerode.base import Indices
from nerode.models.kernels import threads
from nerode.models.kernels.autograd import dense, plain_backward, plain_backward_needed
from nerode.models.kernels.cell_kernel import CellKernel
from nerode.models.kernels.simd.compile import Kernel, compile_kernel, integers, numbers
from nerode.models.kernels.simd.formula import TRACED, emit, trace
from nerode.models.kernels.simd.memory import Numbers, addresses, at, empty, matrix
from nerode.models.kernels.simd.packing import clear
from nerode.models.kernels.simd.rows import Rows
from nerode.models.kernels.simd.vector import Row, elementwise, flush

Pool = Callable[[Tensor, Tensor | None, Tensor, bool], tuple[Tensor, Tensor]]


def pool_compiled(
    kernel: CellKernel, pool: Pool, gates: Tensor, lengths: Indices, initial: Tensor, reverse: bool
) -> tuple[Tensor, Tensor]:
    """Computes `pool` in float32 on the CPU. The caller has checked every shape."""
    return _Pooling.apply((trace(kernel).key, pool, lengths, reverse), gates, initial)


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Any, gates: Tensor, initial: Tensor) -> tuple[Tensor, Tensor]:
        ctx.settings = settings
        outputs, past = (empty(gates, (*gates.shape[:2], initial.shape[1])) for _ in range(2))
        c = initial.clone(memory_format=torch.contiguous_format)
        _share_out(_forward_loop(settings[0]), settings, [*dense([gates]), c, past, outputs])
        ctx.save_for_backward(gates, initial, past)
        return outputs, c

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (key, pool, lengths, reverse), (gates, initial, past) = ctx.settings, ctx.saved_tensors

        def plain(gates: Tensor, initial: Tensor) -> tuple[Tensor, Tensor]:
            return pool(gates, torch.from_numpy(lengths), initial, reverse)

        if plain_backward_needed(grads):
            return None, *plain_backward(plain, (gates, initial), grads)
        d_gates, dc = (
            empty(gates, gates.shape),
            grads[1].clone(memory_format=torch.contiguous_format),
        )
        tensors = dense([gates, dc, past, grads[0], d_gates])
        _share_out(_backward_loop(key), ctx.settings, tensors)
        return None, d_gates, dc


def _share_out(loop: Kernel, settings: Any, tensors: list[Tensor]) -> None:
    (*_, lengths, reverse), (batch, times, hidden) = settings, tensors[2].shape
    given = addresses(tensors)
    threads.run_all(
        lambda _, first, last: loop(given, (times, hidden, int(reverse), first, last), lengths),
        threads.even_shares(batch, tensors[0].numel()),
    )


def _inputs(key: str) -> list[Rows]:
    """The gates and the old c. There is no old h to read."""
    gates, old = TRACED[key].inputs
    return [gates, old.each()[1]]


@elementwise
def _step(key: str, gates: Row, c: Row, past: Row, output: Row) -> None:
    traced = TRACED[key]
    past[0] = old = c[0]
    (new,) = emit(traced.outputs, _inputs(key), [gates.first(traced.formula.gates), [old]])
    output[0], c[0] = map(flush, new)


@elementwise
def _derive(key: str, gates: Row, carry: Row, past: Row, d_output: Row, d_gates: Row) -> None:
    traced = TRACED[key]
    vectors = gates.first(traced.formula.gates), [past[0]], [d_output[0], carry[0]]
    grads, (_, dc) = emit(traced.d_inputs, [*_inputs(key), *traced.d_outputs], vectors)
    carry[0] = flush(dc)
    d_gates.fill(map(flush, grads))


@cache
def _forward_loop(key: str) -> Kernel:
    blocks = TRACED[key].formula.gates

    def pool_forward(given: Numbers, job: Numbers, lengths: Indices) -> None:
        times, hidden, reverse, first, last = job
        gates, c = matrix(given[0], blocks * hidden), matrix(given[1], hidden)
        past, outputs = matrix(given[2], hidden), matrix(given[3], hidden)
        for sequence in range(first, last):
            length, top = lengths[sequence], sequence * times
            for count in range(length):
                row = top + (length - 1 - count if reverse else count)
                rows = at(gates, row, 0), at(c, sequence, 0), at(past, row, 0), at(outputs, row, 0)
                _step(key, hidden, rows)
            clear("", (times - length) * hidden, (at(outputs, top + length, 0),))

    return compile_kernel(pool_forward, key, numbers(4), numbers(5), integers(1))


@cache
def _backward_loop(key: str) -> Kernel:
    blocks = TRACED[key].formula.gates

    def pool_backward(given: Numbers, job: Numbers, lengths: Indices) -> None:
        times, hidden, reverse, first, last = job
        gates, carry = matrix(given[0], blocks * hidden), matrix(given[1], hidden)
        past, d_outputs = matrix(given[2], hidden), matrix(given[3], hidden)
        d_gates = matrix(given[4], blocks * hidden)
        for sequence in range(first, last):
            length, top = lengths[sequence], sequence * times
            for count in range(length):
                row = top + (count if reverse else length - 1 - count)
                given = at(gates, row, 0), at(carry, sequence, 0), at(past, row, 0)
                _derive(key, hidden, (*given, at(d_outputs, row, 0), at(d_gates, row, 0)))
            clear("", (times - length) * blocks * hidden, (at(d_gates, top + length, 0),))

    return compile_kernel(pool_backward, key, numbers(5), numbers(5), integers(1))
