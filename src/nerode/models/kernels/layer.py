"""The compiled time loops as one node of autograd's graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nerode.base import Indices
from nerode.core import State
from nerode.models.kernels import loops, plain, threads
from nerode.models.kernels.autograd import dense, needs_graph, plain_backward, plain_backward_needed
from nerode.models.kernels.cell_kernel import CellKernel
from nerode.models.kernels.dense import linear
from nerode.models.kernels.plain import Initial, Weights
from nerode.models.kernels.schedule import Schedule
from nerode.models.kernels.simd.compile import Kernel
from nerode.models.kernels.simd.formula import trace
from nerode.models.kernels.simd.matmul import TILE_ROWS
from nerode.models.kernels.simd.memory import address, addresses, empty, padded, scratch

# The multiply-adds that repay waking another thread.
_WORK_PER_THREAD = 4_000_000
# Few sequences at a time keep their keys in cache. Weights that overflow it anyway need many.
_ATTENDING_GROUP = 16
_CACHED_WEIGHTS = 150_000
_NO_SPANS = np.zeros((0, 2), np.int64)


class Attended(NamedTuple):
    """What a decoder attends to. `spaced_linear` makes the keys and the values.

    Attributes:
        keys: The encoder's term of the scores, a row for each of its tokens.
        values: Each of those tokens' term of the first layer's gates.
        vector: What turns tanh(query + key) into a score.
        query_weight: What turns the last layer's h into the query.
        spans: Each sequence's first row and its number of rows, at least one: shape (batch, 2).
            Sequences may have rows in common only where no gradient is needed.
    """

    keys: Tensor
    values: Tensor
    vector: Tensor
    query_weight: Tensor
    spans: Indices


def spaced_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A linear layer whose rows have the room that the compiled products need."""
    room = padded(len(weight)) - len(weight)
    bias = None if bias is None else functional.pad(bias, (0, room))
    return linear(x, functional.pad(weight, (0, 0, 0, room)), bias)


def run_compiled(
    kernel: CellKernel,
    x: Tensor,
    schedule: Schedule,
    initial: Initial,
    weights: Weights,
    reverse: bool,
    ids: Indices | None = None,
) -> tuple[Tensor, State]:
    """Runs one layer in float32 on the CPU. The caller has checked every shape and id.

    Args:
        kernel: The cell's equations.
        x: Inputs of shape (..., input), whose leading dimensions hold the schedule's rows. With
            `ids`, a table of inputs that are already multiplied by the input weights.
        schedule: Which rows to read when.
        initial: The state's parts, each of shape (1, batch, hidden) or None for zeros.
        weights: With `ids`, the input weights and their bias are None.
        reverse: Whether to read each sequence from its last step to its first.
        ids: For each of the schedule's rows, its row in the table.

    Returns:
        Outputs of shape (..., hidden), and the final state in the shape of the initial one.
    """
    return _Job(kernel, schedule, x, weights, reverse, ids).run(x, *initial, *weights)


def run_decoder(
    kernel: CellKernel,
    table: Tensor,
    ids: Indices,
    schedule: Schedule,
    initial: State,
    layers: Sequence[Weights],
    attended: Attended | None,
    masks: Tensor | None,
) -> tuple[Tensor, State, Tensor]:
    """As `run_compiled` with `ids`, for layers that take each step together.

    Args:
        initial: The state's parts, each of shape (layers, batch, hidden).
        attended: What the first layer attends to, with the last layer's h as the query.
        masks: Dropout between layers, shape (rows, (layers - 1) * hidden).

    Returns:
        The last layer's outputs, the final state, and the attention weights of each row.
    """
    keys, values, vector, query_weight, spans = attended or (None, None, None, None, _NO_SPANS)
    weights = *(one for layer in layers for one in layer), query_weight, None, None, None
    job = _Job(kernel, schedule, table, weights, False, ids)
    attention = job.attend(spans, table)
    return *job.run(table, *initial, *weights, keys, values, vector, masks), attention


class _Job:
    """One pass over a batch, shared out among threads.

    Its tensors are the inputs, the initial state's parts, the weights, and for stacked layers the
    keys, the values, the scoring vector and the dropout masks.
    """

    spans, most_keys, group = _NO_SPANS, 0, loops.GROUP
    attention: Tensor | None = None

    def __init__(
        self,
        kernel: CellKernel,
        schedule: Schedule,
        x: Tensor,
        weights: Sequence[Any],
        reverse: bool,
        ids: Indices | None,
    ) -> None:
        self.kernel, self.schedule, self.reverse = kernel, schedule, reverse
        self.key, self.stacked = trace(kernel).key, len(weights) > 4
        self.layers, self.hidden = len(weights) // 4 - self.stacked, weights[1].shape[1]
        self.size = x.shape[-1] if ids is None else 0
        self.sources = schedule.places if ids is None else ids[schedule.places]
        self.parts = slice(1, 1 + kernel.states)
        self.weights = slice(self.parts.stop, self.parts.stop + len(weights))
        depth = self.size + (2 * self.layers - 1) * self.hidden
        self.weight_count = depth * kernel.gates * self.hidden
        work = len(schedule.places) * self.weight_count // _WORK_PER_THREAD
        count = min(threads.available(), work) if work > 1 else 1
        whole_tiles = len(schedule.order) >= count * TILE_ROWS
        self.shares = schedule.shares(count, TILE_ROWS if whole_tiles else 1)

    def attend(self, spans: Indices, like: Tensor) -> Tensor:
        """Sets each sequence's keys, and returns where the attention weights will be."""
        self.spans, self.most_keys = spans, int(spans[:, 1].max(initial=0))
        if self.most_keys and self.weight_count <= _CACHED_WEIGHTS:
            self.group = _ATTENDING_GROUP
        self.attention = like.new_zeros(self.schedule.rows, self.most_keys)
        return self.attention

    def run(self, *tensors: Any) -> tuple[Tensor, State]:
        """Returns the outputs and the final state, as a part of the graph if one is needed."""
        if needs_graph(tensors):
            results = _Layer.apply(self, *tensors)
        else:
            results = self.forward(tensors, None)
        return results[0], results[1:]

    def forward(self, tensors: Sequence[Any], records: Tensor | None) -> tuple[Tensor, ...]:
        """Returns the outputs and the final state's parts, and fills the records if given."""
        tensors = dense(tensors)
        x, given = tensors[0], addresses(tensors)
        outputs = self._rows(x, x.shape[:-1] if self.size else (self.schedule.rows,), self.hidden)
        final = [self._new_part(x) for _ in range(self.kernel.states)]
        own = (
            (given[0], outputs.data_ptr(), address(records)),
            self._listed(given[self.weights]),
            given[self.parts],
            addresses(final),
        )
        layout = loops.forward_layout(self.key, self.stacked, self.layers, self.size, self.hidden)
        loop = loops.forward_loop(self.key, self.stacked)
        self._share_out(loop, layout, [own] * len(self.shares), tensors)
        return outputs, *final

    def backward(
        self, tensors: Sequence[Any], records: Tensor, grads: Sequence[Any], needs: Sequence[bool]
    ) -> list[Tensor | None]:
        """From the gradients of `forward`'s results: at least those that `needs` lists."""
        tensors, grads = dense(tensors), dense(grads)
        x, given, d_results = tensors[0], addresses(tensors), addresses(grads)
        found: list[Any] = [None] * len(tensors)
        found[self.parts] = [self._new_part(x) if need else None for need in needs[self.parts]]
        if needs[0] and self.size:
            found[0] = self._rows(x, x.shape[:-1], self.size)
        keys = self.weights.stop
        # Each thread has its own sums, of all that is not a sequence's alone.
        zeroed = [0] if needs[0] and not self.size else []
        if self.most_keys:
            found[keys : keys + 2] = map(_zeros, tensors[keys : keys + 2])
            zeroed.append(keys + 2)
        summed = range(self.weights.start, keys) if any(needs[self.weights]) else ()
        shares, arguments = [found, *(found.copy() for _ in self.shares[1:])], []
        for own in shares:
            for index in zeroed:
                own[index] = _zeros(tensors[index])
            for index in summed:
                own[index] = None if tensors[index] is None else torch.empty_like(tensors[index])
            targets = addresses(own)
            arguments.append(
                (
                    (given[0], d_results[0], records.data_ptr(), targets[0]),
                    self._listed(given[self.weights]),
                    self._listed(targets[self.weights]),
                    d_results[1:],
                    targets[self.parts],
                    targets[keys : keys + 3] or (0, 0, 0),
                )
            )
        sizes = self.layers, self.size, self.hidden, self.most_keys
        layout = loops.backward_layout(self.key, self.stacked, *sizes)
        self._share_out(loops.backward_loop(self.key, self.stacked), layout, arguments, tensors)
        # In a fixed order, so that the rounding does not depend on which thread finished first.
        for own in shares[1:]:
            for total, more in zip(found, own, strict=True):
                if more is not total:
                    np.add(total.numpy(), more.numpy(), out=total.numpy())
        return found

    def plain(self, *tensors: Any) -> tuple[Tensor, ...]:
        """As `forward` in torch's operations, for a layer that multiplies its own input."""
        if not self.size:
            raise RuntimeError(
                "A compiled encoder-decoder has no second or batched derivatives. "
                "Use its encoder or decoder(text), or convert it to float64."
            )
        state, weights = tensors[self.parts], cast(Weights, tensors[self.weights])
        outputs, final = plain.run_rows(
            self.kernel, tensors[0], self.schedule, state, weights, self.reverse
        )
        return outputs, *final

    def _share_out(
        self,
        loop: Kernel,
        layout: tuple[Indices, int],
        arguments: Sequence[tuple[Any, ...]],
        tensors: Sequence[Any],
    ) -> None:
        """Runs a loop on each share, with that share's own first arguments."""
        schedule = self.schedule
        stack: tuple[int, ...] = (0,) * 8
        if self.stacked:
            *memory, masks = tensors[self.weights.stop :]
            strides = (0 if rows is None else rows.shape[1] for rows in memory[:2])
            attention = address(self.attention), self.most_keys
            stack = *addresses(memory), *strides, *attention, address(masks)
        tables = schedule.starts, schedule.places, self.sources, schedule.order, self.spans

        def work(share: int, first: int, last: int) -> None:
            job = self.size, self.hidden, int(self.reverse), self.group, first, last
            with scratch(layout[1]) as room:
                loop(*arguments[share], job, stack, *tables, room, layout[0])

        threads.run_all(work, self.shares)

    def _listed(self, weights: tuple[int, ...]) -> Any:
        """Stacked layers come in any number, which a tuple's type would have to fix."""
        return np.array(weights, np.int64) if self.stacked else weights

    def _new_part(self, like: Tensor) -> Tensor:
        return like.new_empty(self.layers, len(self.schedule.order), self.hidden)

    def _rows(self, like: Tensor, shape: Sequence[int], width: int) -> Tensor:
        """Room for `width` values at each of the schedule's rows, with zeros on padding."""
        rows = empty(like, (*shape, width))
        if self.schedule.rows > len(self.schedule.places):
            rows.numpy().fill(0)  # In NumPy, as torch would wake its threads, even after a fork.
        return rows


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: _Job, *tensors: Any) -> tuple[Tensor, ...]:
        width = loops.record_width(job.key, job.hidden, job.stacked)
        records = empty(tensors[0], (len(job.sources) * job.layers, width))
        ctx.job = job
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(records, *tensors)
        return job.forward(tensors, records)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        records, *tensors = ctx.saved_tensors
        if plain_backward_needed(grads):
            return None, *plain_backward(ctx.job.plain, tensors, grads)
        needs = ctx.needs_input_grad[1:]
        found = ctx.job.backward(tensors, records, grads, needs)
        return None, *[grad if need else None for grad, need in zip(found, needs, strict=True)]


def _zeros(like: Tensor) -> Tensor:
    return empty(like, like.shape).zero_()
