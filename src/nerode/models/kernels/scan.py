"""The time loop of a memory whose columns do not affect each other, as in Mamba and DeltaNet.

Its step is a formula, which takes tensors of shape (batch, heads, rows, columns), or `Rows`.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nerode.base import Indices
from nerode.core import State, lengths_array
from nerode.models.kernels import threads
from nerode.models.kernels.autograd import compilable, plain_backward, plain_backward_needed
from nerode.models.kernels.plain import through_time
from nerode.models.kernels.simd.formula import trace
from nerode.models.kernels.simd.memory import empty, scratch
from nerode.models.kernels.simd.scan import Form, MemoryKernel, MemoryStep, loop, read_rows
from nerode.models.kernels.simd.vector import LANES

_Settings = tuple[MemoryKernel, Indices, int]

# With fewer steps in all, torch's operations take too little time to repay compiling.
_FEWEST_STEPS = 128
# A step is unrolled over the rows of all its terms, and past these takes many seconds to compile.
_MOST_ROWS = 210


def scan(
    step: MemoryStep, options: Hashable, memory: Tensor, terms: dict[str, Tensor], lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Runs `step` along a padded batch that is not empty, compiled if `scan_compiles`.

    Args:
        step: A function that lives as long as the process, since its code is cached under it.
        options: Its first argument.
        memory: The first one, of shape (batch, heads, rows, columns).
        terms: Each of shape (batch, time, heads, rows, columns), or without the first two axes
            for a weight. Rows and columns may be 1.
        lengths: Each sequence's, on the CPU.

    Returns:
        What is read at each step, zero on padding, and the memory after each sequence's last step.
    """
    batch, time = _steps_of(terms)
    if not scan_compiles(memory, terms):
        return _plain(step, options, memory, terms, lengths)
    _, _, rows, columns = memory.shape
    forms = tuple((name, Form(it.shape[-2], it.shape[-1] > 1)) for name, it in terms.items())
    kernel = MemoryKernel(step, options, Form(rows), forms, columns % LANES > 0)
    counts = lengths_array(lengths, batch, time)
    return _Scan.apply(kernel, counts, time, memory, *terms.values())


def scan_compiles(memory: Tensor, terms: dict[str, Tensor]) -> bool:
    """Whether `scan` takes the compiled loop. It reads shapes and settings, never a clock."""
    (batch, time), tensors = _steps_of(terms), (memory, *terms.values())
    rows = sum(it.shape[-2] for it in tensors)
    return compilable(tensors) and batch * time >= _FEWEST_STEPS and rows <= _MOST_ROWS


def _steps_of(terms: dict[str, Tensor]) -> tuple[int, ...]:
    return next(it.shape[:2] for it in terms.values() if it.ndim == 5)


def _plain(
    step: MemoryStep, options: Hashable, memory: Tensor, terms: dict[str, Tensor], lengths: Tensor
) -> tuple[Tensor, Tensor]:
    def advance(column: tuple[Tensor, ...], state: State) -> tuple[Tensor, State]:
        read, new = step(options, state[0], terms | dict(zip(by_time, column, strict=True)))
        return read, (new,)

    by_time = {name: it.unbind(1) for name, it in terms.items() if it.ndim == 5}
    columns = list(zip(*by_time.values(), strict=True))
    reads, (last,) = through_time(advance, columns, lengths, (memory,))
    return reads, last


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernel: MemoryKernel, lengths: Indices, time: int, memory: Tensor, *terms: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.settings = kernel, lengths, time
        ctx.save_for_backward(memory, *terms)
        batch, heads, _, columns = memory.shape
        reads = empty(memory, (batch, time, heads, read_rows(trace(kernel)), columns))
        if lengths.min() < time:
            reads.zero_()
        final = empty(memory, tuple(memory.shape))
        _run(ctx.settings, False, [memory[:, None], *terms, reads, final[:, None]])
        return reads, final

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (kernel, lengths, _), (memory, *terms) = ctx.settings, ctx.saved_tensors

        def plain(memory: Tensor, *terms: Tensor) -> tuple[Tensor, Tensor]:
            named = dict(zip(dict(kernel.terms), terms, strict=True))
            return _plain(kernel.step, kernel.options, memory, named, torch.tensor(lengths))

        if plain_backward_needed(grads):
            return None, None, None, *plain_backward(plain, (memory, *terms), grads)
        inputs, (batch, heads) = [memory[:, None], *terms], memory.shape[:2]
        # A weight gets a gradient from each sequence, so that threads never add to the same one.
        found = [
            memory.new_zeros(batch, it.shape[1] if it.ndim == 5 else 1, heads, *it.shape[-2:])
            for it in inputs
        ]
        _run(ctx.settings, True, [*inputs, grads[0], grads[1][:, None], *found])
        d_memory, *rest = (
            grad.sum_to_size(it.shape) for grad, it in zip(found, inputs, strict=True)
        )
        return None, None, None, d_memory[:, 0], *rest


def _run(settings: _Settings, backward: bool, tensors: Sequence[Tensor]) -> None:
    (kernel, lengths, time), (batch, _, heads, rows, columns) = settings, tensors[0].shape
    # Expanding also refuses a term whose shape does not fit, before its memory is read.
    views = [
        _adjacent(it).expand(batch, time, heads, -1, columns if it.shape[-1] > 1 else 1)
        for it in tensors
    ]
    table = np.array([(it.data_ptr(), *it.stride()[:4]) for it in views], np.int64)
    compiled = loop(trace(kernel).key, backward)

    def work(_: int, first: int, last: int) -> None:
        with scratch((time if backward else 1) * rows * LANES) as history:
            compiled(table, lengths, (first, last, heads, columns, history))

    threads.run_all(work, threads.even_shares(batch, time * tensors[0].numel()))


def _adjacent(tensor: Tensor) -> Tensor:
    """The loops read the columns, or the rows of a single column, as one run of memory."""
    axis = -1 if tensor.shape[-1] > 1 else -2
    tensor = tensor.resolve_neg()
    return tensor if tensor.stride(axis) == 1 or tensor.shape[axis] == 1 else tensor.contiguous()
