"""The time loop of a stack or tape RNN, compiled for float32 on a CPU.

A move of either memory is a weighted sum of windows on one longer row: [value, stack, zeros], or
twice over the tape with the value written at its start. The controller is a list of linear layers:
from h and cell 0 to the new h, from that to the actions, and from that too a chain to the value.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate as running_sums
from typing import Any, NamedTuple

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor
from torch.nn import functional

from nerode.base import Indices
from nerode.models.kernels.autograd import dense, needs_graph, plain_backward, plain_backward_needed
from nerode.models.kernels.plain import through_time
from nerode.models.kernels.simd.attention import derive_softmax, derive_value, softmax
from nerode.models.kernels.simd.compile import Kernel, compile_kernel, integers, numbers
from nerode.models.kernels.simd.matmul import accumulate, multiply
from nerode.models.kernels.simd.memory import (
    Matrix,
    Numbers,
    address,
    addresses,
    at,
    below,
    empty,
    matrix,
    padded,
    scratch,
)
from nerode.models.kernels.simd.packing import add, clear, copy, pack, pack_transposed, packed_shape
from nerode.models.kernels.simd.vector import Row, Vector, derive_relu, elementwise, flush, summed

# The columns of the table of layers. A source or target is an offset in a step's record.
_WEIGHT, _BIAS, _INPUTS, _OUTPUTS, _SOURCE, _TARGET, _RELU, _PANELS = range(8)


class Moves(NamedTuple):
    """What the actions do to a memory.

    Attributes:
        circular: Whether it is a tape.
        starts: Where each action's window starts on the longer row. On a tape it counts round, and
            may be a (batch, 1) tensor.
    """

    circular: bool
    starts: Sequence[int | Tensor]

    def each(self, value: Tensor, memory: Tensor, axis: int) -> list[Tensor]:
        """What each action alone makes of the memory, or of its Jacobian, along this axis."""
        width, size = value.shape[axis], memory.shape[axis]
        if self.circular:
            written = torch.cat([value, memory.narrow(axis, width, size - width)], axis)
            return [_rotated(written, start, axis) for start in self.starts]
        longer = torch.cat([value, memory, torch.zeros_like(value)], axis)
        return [longer.narrow(axis, start, size) for start in self.starts]

    def mixed(self, action: Tensor, value: Tensor, memory: Tensor) -> Tensor:
        """The next memory, given the probability of each action."""
        first, *others = map(torch.mul, action.split(1, -1), self.each(value, memory, -1))
        return sum(others, first)

    def table(self, batch: int, size: int) -> Indices:
        """The starts for the compiled loops, shape (batch, actions), on a memory of this size."""
        starts = np.empty((batch, len(self.starts)), np.int64)
        for action, start in enumerate(self.starts):
            starts[:, action, None] = np.asarray(start)
        return starts % size if self.circular else starts


def _rotated(values: Tensor, start: Tensor | int, axis: int) -> Tensor:
    """Reads a circle from one start or, if the axis is the last, from one for each row."""
    if isinstance(start, int):
        return values.roll(-start, axis)
    size = values.shape[axis]
    return values.gather(axis, (torch.arange(size, device=values.device) + start) % size)


def memory_step(
    moves: Moves,
    total: Tensor,
    memory: Tensor,
    layers: Sequence[Any],
    tap: Callable[[str, Tensor], Tensor] = lambda site, values: values,
) -> tuple[Tensor, Tensor]:
    """Returns the new h and memory, from h before its ReLU and the layers that read h."""
    act, first, *writer = zip(layers[::2], layers[1::2], strict=True)
    h = tap("h", total.relu())
    action = tap("action", functional.linear(h, *act).softmax(-1))
    value = functional.linear(h, *first)
    for layer in writer:
        value = functional.linear(value.relu(), *layer)
    return h, moves.mixed(action, tap("value", value), memory)


class Batch(NamedTuple):
    """How a batch runs."""

    moves: Moves
    lengths: Indices
    reverse: bool


def run_memory(
    how: Batch, terms: Tensor, h: Tensor, memory: Tensor, layers: Sequence[Tensor | None]
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns every h, the last h and the last memory. The caller has checked every shape.

    Args:
        how: How the batch runs.
        terms: What each input adds to h before its ReLU, shape (batch, time, hidden).
        h: Shape (batch, hidden).
        memory: Shape (batch, cells * width).
        layers: The weight and then the bias of each of the controller's layers.
    """
    tensors = terms, h, memory, *layers
    return _Loop.apply(how, needs_graph(tensors), *tensors)


def _plain(
    how: Batch, terms: Tensor, h: Tensor, memory: Tensor, *layers: Any
) -> tuple[Tensor, ...]:
    """For higher derivatives."""
    width = len(layers[-2])

    def step(term: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        h, memory = state
        total = term + functional.linear(torch.cat([h, memory[:, :width]], 1), *layers[:2])
        state = memory_step(how.moves, total, memory, layers[2:])
        return state[0], state

    lengths = torch.tensor(how.lengths)
    outputs, state = through_time(step, terms.unbind(1), lengths, (h, memory), how.reverse)
    return outputs, *state


class _Loop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, how: Batch, trains: bool, *tensors: Any) -> tuple[Tensor, ...]:
        terms, h, memory, *layers = dense(tensors)
        (batch, times, _), table = terms.shape, _table(layers)
        # Without a backward pass, two slots take turns.
        slots = times + 1 if trains else 2
        records = empty(h, (slots, batch, _record_size(table)))
        memories = empty(h, (slots, *memory.shape))
        memories[0] = memory
        outputs, h = empty(h, tuple(terms.shape)), h.clone()
        _run(_forward_loop(), how, table, terms, records, memories, h, outputs)
        ctx.how = how
        ctx.save_for_backward(records, memories, *tensors)
        return outputs, h, memories[times % slots].clone()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        records, memories, *tensors = ctx.saved_tensors
        if plain_backward_needed(grads):
            return None, None, *plain_backward(partial(_plain, ctx.how), tensors, grads)
        layers, (d_outputs, dh, d_memory) = dense(tensors[3:]), dense(grads)
        table, d_terms = _table(layers), empty(dh, tuple(d_outputs.shape))
        dh, d_memory = dh.clone(), d_memory.clone()
        # A row for each place in a record: that unit's weights, and in `d_biases` its bias.
        size = _record_size(table)
        d_weights, d_biases = dh.new_zeros(size, _widest(table)), dh.new_zeros(size)
        found = dh, d_terms, d_memory, d_weights, d_biases
        _run(_backward_loop(), ctx.how, table, d_outputs, records, memories, *found)
        d_layers: list[Tensor | None] = []
        for _, bias, inputs, outputs, _, target, *_ in table.tolist():
            units = slice(target, target + outputs)
            d_layers += [d_weights[units, :inputs], d_biases[units] if bias else None]
        return None, None, d_terms, dh, d_memory, *d_layers


def _table(layers: Sequence[Any]) -> Indices:
    shapes = [weight.shape for weight in layers[::2]]
    offsets = [0, *running_sums(map(padded, [shapes[0][1], *(it[0] for it in shapes)]))]
    rows, panels = [], 0
    for index, (outputs, inputs) in enumerate(shapes):
        weight, bias = map(address, layers[2 * index : 2 * index + 2])
        source = offsets[1 if index == 2 else index]
        relu = index not in (1, len(shapes) - 1)
        rows.append((weight, bias, inputs, outputs, source, offsets[index + 1], relu, panels))
        panels += _panel_size(inputs, outputs)
    return np.array(rows, np.int64)


def _panel_size(inputs: int, outputs: int) -> int:
    return max(packed_shape(inputs, outputs)[1], packed_shape(outputs, inputs)[1])


def _record_size(table: Indices) -> int:
    return int(table[-1, _TARGET] + padded(table[-1, _OUTPUTS]))


def _widest(table: Indices) -> int:
    return padded(int(table[:, _INPUTS].max()))


def _run(loop: Kernel, how: Batch, table: Indices, *tensors: Tensor) -> None:
    (batch, times, _), (slots, _, record), (_, _, size) = (it.shape for it in tensors[:3])
    widest, last = _widest(table), table[-1].tolist()
    panels = last[_PANELS] + _panel_size(last[_INPUTS], last[_OUTPUTS])
    rows = panels + batch * (record + widest)
    with scratch(rows + 6 * size) as room:
        memory = size, last[_OUTPUTS], int(how.moves.circular), room + 4 * rows
        job = times, int(how.reverse), slots, record, widest, room, room + 4 * panels
        loop(addresses(tensors), job, memory, table, how.moves.table(batch, size), how.lengths)


def _compile(loop: Kernel, count: int) -> Kernel:
    arrays = integers(2), integers(2), integers(1)
    return compile_kernel(loop, "memory", numbers(count), numbers(7), numbers(4), *arrays)


@elementwise
def _relu(_: str, x: Row) -> None:
    x[0] = x[0].relu()


@elementwise
def _derive_relu(_: str, y: Row, dy: Row) -> None:
    dy[0] = derive_relu(y[0], flush(dy[0]))


@summed
def _add_weighted(weight: Vector, source: Row, target: Row) -> Vector:
    target[0] = flush(target[0] + weight * source[0])
    return weight


@register_jitable
def _lay_out(old: Any, value: Any, memory: Numbers) -> Matrix:
    """Makes the longer row in the scratch memory."""
    size, width, circular, room = memory
    longer = matrix(room, 0)
    copy("", size, (old, at(longer, 0, 0 if circular else width)))
    copy("", width, (value, longer[0]))
    if circular:
        copy("", size, (longer[0], at(longer, 0, size)))
    else:
        clear("", width, (at(longer, 0, width + size),))
    return longer


@register_jitable
def _from(rows: Matrix, column: int) -> Matrix:
    return at(rows, 0, column), rows[1]


@cache
def _forward_loop() -> Kernel:
    def forward(
        given: Numbers,
        job: Numbers,
        memory: Numbers,
        table: Indices,
        windows: Indices,
        lengths: Indices,
    ) -> None:
        """From the terms, the first memory and h: the records, memories, last h and outputs."""
        (times, reverse, slots, record, _, room, _), (batch, actions) = job, windows.shape
        size, width, hidden, panels = memory[0], memory[1], table[0, _OUTPUTS], matrix(room, 0)
        terms, memories = matrix(given[0], hidden), matrix(given[2], size)
        h, outputs = matrix(given[3], hidden), matrix(given[4], hidden)
        for it in table:
            packed = at(panels, 0, it[_PANELS])
            pack_transposed(packed, it[_WEIGHT], it[_BIAS], it[_INPUTS], it[_OUTPUTS])
        for count in range(times):
            time, top = times - 1 - count if reverse else count, count % slots * batch
            step, old = below(matrix(given[1], record), top), below(memories, top)
            new = below(memories, (count + 1) % slots * batch)
            for row in range(batch):
                clear("", table[0, _TARGET], (at(step, row, 0),))
                copy("", hidden, (at(h, row, 0), at(step, row, 0)))
                copy("", width, (at(old, row, 0), at(step, row, hidden)))
            for it in table:
                source, target = _from(step, it[_SOURCE]), _from(step, it[_TARGET])
                shape = batch, it[_INPUTS], it[_OUTPUTS]
                multiply(target, source, at(panels, 0, it[_PANELS]), shape)
                for row in range(batch if it[_RELU] else 0):
                    if it[_SOURCE] == 0 and time < lengths[row]:
                        add("", hidden, (at(terms, row * times + time, 0), at(target, row, 0)))
                    _relu("", it[_OUTPUTS], (at(target, row, 0),))
            for row in range(batch):
                output, moved = at(outputs, row * times + time, 0), at(new, row, 0)
                if time >= lengths[row]:
                    clear("", hidden, (output,))
                    copy("", size, (at(old, row, 0), moved))
                    continue
                copy("", hidden, (at(step, row, table[0, _TARGET]), output))
                copy("", hidden, (output, at(h, row, 0)))
                weights = at(step, row, table[1, _TARGET])
                softmax(actions, weights)
                longer = _lay_out(at(old, row, 0), at(step, row, table[-1, _TARGET]), memory)
                clear("", size, (moved,))
                for action in range(actions):
                    window = at(longer, 0, windows[row, action])
                    _add_weighted(size, (window, moved), weights[action])

    return _compile(forward, 5)


@register_jitable
def _derive_move(rows: tuple[Any, ...], memory: Numbers, windows: Indices) -> None:
    """Turns the new memory's gradient into the old one's, and finds the value's and the scores'."""
    (old, value, weights, grad, d_value, d_scores), (size, width, circular, room) = rows, memory
    longer, d_longer = _lay_out(old, value, memory), (at(matrix(room, 0), 0, 3 * size), 0)
    clear("", 2 * size if circular else size + 2 * width, (d_longer[0],))
    for action in range(len(windows)):
        pointers = grad, at(longer, 0, windows[action]), at(d_longer, 0, windows[action])
        d_scores[action] = derive_value(size, pointers, weights[action])
    derive_softmax(len(windows), weights, d_scores)
    if circular:
        add("", size, (at(d_longer, 0, size), d_longer[0]))
    copy("", width, (d_longer[0], d_value))
    clear("", width, (d_longer[0],))
    copy("", size, (at(d_longer, 0, 0 if circular else width), grad))


@cache
def _backward_loop() -> Kernel:
    def backward(
        given: Numbers,
        job: Numbers,
        memory: Numbers,
        table: Indices,
        windows: Indices,
        lengths: Indices,
    ) -> None:
        """From the gradients of the results: those of h, the terms, the memory and the layers."""
        (times, reverse, _, record, widest, room, rest), batch = job, len(lengths)
        size, width, hidden, panels = memory[0], memory[1], table[0, _OUTPUTS], matrix(room, 0)
        d_outputs, dh = matrix(given[0], hidden), matrix(given[3], hidden)
        d_terms, d_memory = matrix(given[4], hidden), matrix(given[5], size)
        d_weights, d_biases = matrix(given[6], widest), matrix(given[7], 0)
        d_step, product = matrix(rest, record), matrix(rest + 4 * batch * record, widest)
        at_h, at_action, at_value = table[0, _TARGET], table[1, _TARGET], table[-1, _TARGET]
        for it in table:
            pack(at(panels, 0, it[_PANELS]), it[_WEIGHT], it[_OUTPUTS], it[_INPUTS])
        for count in range(times - 1, -1, -1):
            time = times - 1 - count if reverse else count
            step = below(matrix(given[1], record), count * batch)
            old = below(matrix(given[2], size), count * batch)
            clear("", batch * record, (d_step[0],))
            for row in range(batch):
                if time < lengths[row]:
                    copy("", hidden, (at(dh, row, 0), at(d_step, row, at_h)))
                    add("", hidden, (at(d_outputs, row * times + time, 0), at(d_step, row, at_h)))
                    kept = at(old, row, 0), at(step, row, at_value), at(step, row, at_action)
                    found = at(d_step, row, at_value), at(d_step, row, at_action)
                    _derive_move((*kept, at(d_memory, row, 0), *found), memory, windows[row])
            for layer in range(len(table) - 1, -1, -1):
                inputs, outputs = table[layer, _INPUTS], table[layer, _OUTPUTS]
                source, target = table[layer, _SOURCE], table[layer, _TARGET]
                grad, packed = _from(d_step, target), at(panels, 0, table[layer, _PANELS])
                for row in range(batch):
                    if table[layer, _RELU]:
                        _derive_relu("", outputs, (at(step, row, target), at(grad, row, 0)))
                    add("", outputs, (at(grad, row, 0), at(d_biases, 0, target)))
                sums = below(d_weights, target)
                accumulate(sums, grad, _from(step, source), (outputs, batch, inputs))
                multiply(product, grad, packed, (batch, outputs, inputs))
                for row in range(batch):
                    add("", inputs, (at(product, row, 0), at(d_step, row, source)))
            for row in range(batch):
                copy("", hidden, (at(d_step, row, at_h), at(d_terms, row * times + time, 0)))
                if time < lengths[row]:
                    copy("", hidden, (at(d_step, row, 0), at(dh, row, 0)))
                    add("", width, (at(d_step, row, hidden), at(d_memory, row, 0)))

    return _compile(backward, 8)
