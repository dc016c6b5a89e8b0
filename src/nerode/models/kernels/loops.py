"""The forward and backward time loops of recurrent layers.

Each call takes a share of a `Schedule`'s sorted sequences, a group of them at a time, and takes
time in blocks that fit the cache. Only what depends on the state is done step by step: the input's
projection and the gradients of inputs and weights are one product for a whole block.

The first layer multiplies its input by its weights, or looks that product up in a table, in which
case the input's size is given as 0. Each layer has two products: number `2 * layer` is of its
input, and the next is of its state.

A `stacked` loop steps several layers together, which a decoder needs: the last layer's h is the
query with which the first layer attends. That query is the product after those of the layers. In a
loop for one layer, all this is compiled away.

Tensors come as the addresses of contiguous float32 values, with 0 for one that is absent.
"""

from functools import cache, lru_cache

from numba import types
from numba.extending import register_jitable

from nerode.base import Indices
from nerode.models.kernels.simd.attention import attend, derive_attention, memory_from
from nerode.models.kernels.simd.cell import derive, record_rows, recorded_step
from nerode.models.kernels.simd.compile import Kernel, compile_kernel, integers, numbers
from nerode.models.kernels.simd.formula import TRACED
from nerode.models.kernels.simd.matmul import PANEL, accumulate, multiply
from nerode.models.kernels.simd.memory import (
    Matrix,
    Numbers,
    at,
    below,
    lay_out,
    matrix,
    placed,
)
from nerode.models.kernels.simd.packing import (
    add,
    clear,
    copy,
    copy_rows,
    pack,
    pack_transposed,
    packed_shape,
    scale,
)

# The most sequences stepped together, and the steps in a block: enough to reuse the weights, few
# enough to stay in cache.
GROUP = 64
_BLOCK = 128
# Rows longer than this lie too far apart to be prefetched, and their product runs a third slower.
# They are copied into a panel first, a few steps at a time so that it stays in the fastest cache.
_WIDE = 256
_STAGED_STEPS = 32

# The matrices in the forward loop's scratch memory. Each product's packed weights follow.
_GATHERED, _X, _U, _STATE, _PASSED, _UNREAD, _FORWARD_PANELS = range(7)
# Those of the backward loop, which are followed by six for each product.
_CARRY, _ZEROS, _ONES, _D_SCORES, _STAGED, _PRODUCTS = range(6)
_PANELS, _SUMS, _BIAS_SUMS, _INPUTS, _D_RESULTS, _D_INPUTS, _PER_PRODUCT = range(7)


def record_width(key: str, hidden: int, stacked: bool) -> int:
    """How many values are kept of a layer's step. A stacked loop adds its input or its query."""
    return (len(record_rows(key).values) + stacked) * hidden


@register_jitable
def _shape(product: int, layers: int, size: int, hidden: int, width: int) -> tuple[int, int]:
    """A product's depth and its number of columns."""
    return hidden if product else size, hidden if product == 2 * layers else width


@register_jitable
def _weight(product: int) -> int:
    """Where a product's weight is, among four for each layer in torch's order. Its bias is 2 on."""
    return 2 * product - (product & 1)


@register_jitable
def _slot(product: int, part: int) -> int:
    """Where one of a product's matrices is in the backward loop's layout."""
    return _PRODUCTS + _PER_PRODUCT * product + part


@register_jitable
def _running(starts: Indices, count: int, reverse: int, first: int, last: int) -> tuple[int, int]:
    """At the count-th time, the first step of sequences `first` to `last`, and how many run."""
    time = starts.shape[0] - 2 - count if reverse else count
    step, stop = starts[time] + first, starts[time] + last
    stop = stop if stop < starts[time + 1] else starts[time + 1]
    return step, stop - step if stop > step else 0


@register_jitable
def _move_state(
    parts: Numbers, state: Matrix, order: Indices, sizes: Numbers, storing: bool
) -> None:
    """Copies between (layers, batch, hidden) parts and a flat row for each sequence of a group.

    An absent part is read as zeros.
    """
    layers, hidden, first, last = sizes
    for layer in range(layers):
        for part in range(len(parts)):
            for row in range(last - first):
                inside = at(state, row, (layer * len(parts) + part) * hidden)
                outside = at(
                    matrix(parts[part], hidden), layer * len(order) + order[first + row], 0
                )
                if parts[part]:
                    copy("", hidden, (inside, outside) if storing else (outside, inside))
                elif not storing:
                    clear("", hidden, (inside,))


def _signature(stacked: bool, *own: int | None) -> list[types.Type]:
    """Both loops take tuples of addresses (None for the weights'), then the same description."""
    weights = integers(1) if stacked else numbers(4)
    tables = integers(1), integers(1), integers(1), integers(1), integers(2)
    return [
        *(weights if count is None else numbers(count) for count in own),
        numbers(6),
        numbers(8),
        *tables,
        types.int64,
        integers(2),
    ]


@lru_cache(maxsize=64)
def forward_layout(
    key: str, stacked: bool, layers: int, size: int, hidden: int
) -> tuple[Indices, int]:
    """The forward loop's scratch memory."""
    kernel = TRACED[key].formula
    width = kernel.gates * hidden
    block = (_BLOCK, size), (_BLOCK if size else GROUP, width)
    group = (GROUP, width), (GROUP, layers * kernel.states * hidden), (GROUP * stacked, hidden)
    shapes = (_shape(index, layers, size, hidden, width) for index in range(2 * layers + stacked))
    panels = (packed_shape(*shape) for shape in shapes)
    return lay_out(*block, *group, (1, record_width(key, hidden, stacked)), *panels)


@cache
def forward_loop(key: str, stacked: bool) -> Kernel:
    """Compiles the forward pass of one cell."""
    gates, parts = TRACED[key].formula.gates, TRACED[key].formula.states
    recorded = record_width(key, 1, stacked)

    def forward(
        given: Numbers,
        weights: Numbers,
        initial: Numbers,
        final: Numbers,
        job: Numbers,
        stack: Numbers,
        starts: Indices,
        places: Indices,
        sources: Indices,
        order: Indices,
        spans: Indices,
        room: int,
        layout: Indices,
    ) -> None:
        """`given` is the inputs, and then where to put the outputs and the records.

        `stack` is the keys, values and scoring vector, the strides of the first two, the attention
        weights and their stride, and the dropout masks between layers.
        """
        size, hidden, reverse, group, first, end = job
        layers, times = len(weights) // 4 - 1 if stacked else 1, len(starts) - 1
        width, state_size = gates * hidden, parts * hidden
        x, u = placed(room, layout, _X), placed(room, layout, _U)
        state, passed = placed(room, layout, _STATE), placed(room, layout, _PASSED)
        read, gathered = (size, placed(room, layout, _GATHERED)) if size else (width, x)
        inputs, outputs = matrix(given[0], read), matrix(given[1], hidden)
        unread = placed(room, layout, _UNREAD)[0], 0
        records = matrix(given[2], recorded * hidden) if given[2] else unread
        for product in range(2 * layers + stacked):
            weight, bias = weights[_weight(product)], weights[_weight(product) + 2]
            if weight:
                depth, columns = _shape(product, layers, size, hidden, width)
                panels = placed(room, layout, _FORWARD_PANELS + product)[0]
                pack_transposed(panels, weight, bias, depth, columns)

        while first < end:
            last = first + group if first + group < end else end
            _move_state(initial, state, order, (layers, hidden, first, last), False)
            # Rows of a table need no product, so they are fetched just before they are used.
            block, done = _BLOCK if size else last - first, 0
            while done < times:
                count, slot = done, 0
                while count < times and slot + last - first <= block:
                    step, rows = _running(starts, count, reverse, first, last)
                    for row in range(rows):
                        source = at(inputs, sources[step + row], 0)
                        copy("", read, (source, at(gathered, slot + row, 0)))
                    count, slot = count + 1, slot + rows
                if size:
                    panels = placed(room, layout, _FORWARD_PANELS)[0]
                    multiply(x, gathered, panels, (slot, size, width))

                slot = 0
                while done < count:
                    step, rows = _running(starts, done, reverse, first, last)
                    for layer in range(layers):
                        own = at(state, 0, layer * state_size), state[1]
                        if stacked and layer:
                            panels = placed(room, layout, _FORWARD_PANELS + 2 * layer)[0]
                            multiply(below(x, slot), passed, panels, (rows, hidden, width))
                        elif stacked and stack[0]:
                            top = at(state, 0, (layers - 1) * state_size), state[1]
                            panels = placed(room, layout, _FORWARD_PANELS + 2 * layers)[0]
                            multiply(passed, top, panels, (rows, hidden, hidden))
                        panels = placed(room, layout, _FORWARD_PANELS + 2 * layer + 1)[0]
                        multiply(u, own, panels, (rows, hidden, width))
                        for row in range(rows):
                            place, terms = places[step + row], below(x, slot + row)
                            record = below(records, (step + row) * layers + layer)
                            output = at(outputs, place, 0)
                            if stacked:
                                received = at(passed, row, 0)
                                kept = at(record, 0, (recorded - 1) * hidden)
                                copy("", hidden, (received, kept))
                                output = received if layer < layers - 1 else output
                                if stack[0] and not layer:
                                    sequence = order[first + row]
                                    attend(
                                        terms,
                                        at(matrix(stack[5], stack[6]), place, 0),
                                        received,
                                        memory_from(stack[:3], stack[3:5], spans[sequence, 0]),
                                        (spans[sequence, 1], hidden, width),
                                    )
                            pointers = terms[0], at(u, row, 0), at(own, row, 0), record[0], output
                            recorded_step(key, hidden, pointers)
                            if stacked and stack[7] and layer < layers - 1:
                                masks = matrix(stack[7], (layers - 1) * hidden)
                                scale("", hidden, (at(masks, place, layer * hidden), output))
                    done, slot = done + 1, slot + rows
            _move_state(final, state, order, (layers, hidden, first, last), True)
            first = last

    signature = _signature(stacked, 3, None, parts, parts)
    return compile_kernel(forward, f"{key}_{stacked}", *signature)


@lru_cache(maxsize=64)
def backward_layout(
    key: str, stacked: bool, layers: int, size: int, hidden: int, most_keys: int
) -> tuple[Indices, int]:
    """The backward loop's scratch memory."""
    kernel = TRACED[key].formula
    shapes = [(GROUP, layers * kernel.states * hidden), (1, hidden), (1, 1), (1, most_keys)]
    shapes.append((1, _STAGED_STEPS * PANEL))
    for product in range(2 * layers + stacked):
        depth, columns = _shape(product, layers, size, hidden, kernel.gates * hidden)
        shapes += packed_shape(columns, depth), (columns, depth), (1, columns)
        shapes += (_BLOCK, depth), (_BLOCK, columns), (GROUP, depth)
    layout, total = lay_out(*shapes)
    for layer in () if kernel.split else range(layers):  # Both terms have the same gradient.
        layout[_slot(2 * layer + 1, _D_RESULTS)] = layout[_slot(2 * layer, _D_RESULTS)]
    if stacked:  # The query is a product of the last layer's h.
        layout[_slot(2 * layers, _INPUTS)] = layout[_slot(2 * layers - 1, _INPUTS)]
    return layout, total


@cache
def backward_loop(key: str, stacked: bool) -> Kernel:
    """Compiles the backward pass of one cell."""
    gates, parts = TRACED[key].formula.gates, TRACED[key].formula.states
    recorded = record_width(key, 1, stacked)

    def backward(
        given: Numbers,
        weights: Numbers,
        d_weights: Numbers,
        d_final: Numbers,
        d_initial: Numbers,
        d_memory: Numbers,
        job: Numbers,
        stack: Numbers,
        starts: Indices,
        places: Indices,
        sources: Indices,
        order: Indices,
        spans: Indices,
        room: int,
        layout: Indices,
    ) -> None:
        """`given` is the inputs, the outputs' gradient, the records and the inputs' gradient.

        The gradients of a table and of what is attended to are added to what is there.
        """
        size, hidden, reverse, group, first, end = job
        layers, times = len(weights) // 4 - 1 if stacked else 1, len(starts) - 1
        width, state_size, query = gates * hidden, parts * hidden, 2 * layers
        carry = placed(room, layout, _CARRY)
        zeros = placed(room, layout, _ZEROS)[0], 0
        clear("", hidden, (zeros[0],))
        placed(room, layout, _ONES)[0][0] = 1
        inputs, d_inputs = matrix(given[0], size), matrix(given[3], size if size else width)
        d_outputs = matrix(given[1], hidden) if given[1] else zeros
        records = matrix(given[2], recorded * hidden)
        for product in range(2 * layers + stacked):
            depth, columns = _shape(product, layers, size, hidden, width)
            if weights[_weight(product)] and (product or given[3]):
                panels = placed(room, layout, _slot(product, _PANELS))[0]
                pack(panels, weights[_weight(product)], columns, depth)
            if d_weights[_weight(product)]:
                totals = placed(room, layout, _slot(product, _SUMS))
                clear("", columns * totals[1], (totals[0],))
                totals = placed(room, layout, _slot(product, _BIAS_SUMS))
                clear("", totals[1], (totals[0],))

        while first < end:
            last = first + group if first + group < end else end
            _move_state(d_final, carry, order, (layers, hidden, first, last), False)
            for layer in range(layers):
                through = placed(room, layout, _slot(2 * layer + 1, _D_INPUTS))
                copy_rows(zeros, through, last - first, hidden)
            done = 0
            while done < times:
                count, slot = done, 0
                while count < times and slot + last - first <= _BLOCK:
                    step, rows = _running(starts, count, 1 - reverse, first, last)
                    for layer in range(layers - 1, -1, -1):
                        upward, recurrent = 2 * layer, 2 * layer + 1
                        x = below(placed(room, layout, _slot(upward, _INPUTS)), slot)
                        dx = below(placed(room, layout, _slot(upward, _D_RESULTS)), slot)
                        h = below(placed(room, layout, _slot(recurrent, _INPUTS)), slot)
                        du = below(placed(room, layout, _slot(recurrent, _D_RESULTS)), slot)
                        through = placed(room, layout, _slot(recurrent, _D_INPUTS))
                        for row in range(rows):
                            place = places[step + row]
                            record = below(records, (step + row) * layers + layer)
                            d_output = at(d_outputs, place, 0)
                            if stacked and layer < layers - 1:
                                above = placed(room, layout, _slot(upward + 2, _D_INPUTS))
                                d_output = at(above, row, 0)
                                if stack[7]:
                                    masks = matrix(stack[7], (layers - 1) * hidden)
                                    scale("", hidden, (at(masks, place, layer * hidden), d_output))
                            pointers = (
                                record[0],
                                d_output,
                                at(through, row, 0),
                                at(carry, row, layer * state_size),
                                at(h, row, 0),
                                at(dx, row, 0),
                                at(du, row, 0),
                            )
                            derive(key, hidden, pointers)
                            received = at(record, 0, (recorded - 1) * hidden)
                            if stacked and layer:
                                copy("", hidden, (received, at(x, row, 0)))
                            else:
                                copy("", size, (at(inputs, sources[step + row], 0), at(x, row, 0)))
                            if stacked and stack[0] and not layer:
                                sequence = order[first + row]
                                d_queries = placed(room, layout, _slot(query, _D_RESULTS))
                                derive_attention(
                                    (
                                        at(dx, row, 0),
                                        at(matrix(stack[5], stack[6]), place, 0),
                                        received,
                                        placed(room, layout, _D_SCORES)[0],
                                        at(d_queries, slot + row, 0),
                                    ),
                                    memory_from(stack[:3], stack[3:5], spans[sequence, 0]),
                                    memory_from(d_memory, stack[3:5], spans[sequence, 0]),
                                    (spans[sequence, 1], hidden, width),
                                )
                        _multiply_back(room, layout, recurrent, slot, (rows, width, hidden))
                        if stacked and layer:
                            _multiply_back(room, layout, upward, slot, (rows, width, hidden))
                    if stacked and stack[0]:
                        _multiply_back(room, layout, query, slot, (rows, hidden, hidden))
                        d_top = placed(room, layout, _slot(query, _D_INPUTS))
                        through = placed(room, layout, _slot(query - 1, _D_INPUTS))
                        for row in range(rows):
                            add("", hidden, (at(d_top, row, 0), at(through, row, 0)))
                    count, slot = count + 1, slot + rows

                for product in range(2 * layers + stacked):
                    if d_weights[_weight(product)]:
                        depth, columns = _shape(product, layers, size, hidden, width)
                        _sum_block(room, layout, product, (columns, slot, depth))
                if given[3]:
                    x = placed(room, layout, _slot(0, _INPUTS))
                    dx = placed(room, layout, _slot(0, _D_RESULTS))
                    panels = placed(room, layout, _slot(0, _PANELS))[0]
                    multiply(x, dx, panels, (slot, width, size))
                    slot = 0
                    while done < count:
                        step, rows = _running(starts, done, 1 - reverse, first, last)
                        for row in range(rows):
                            target = at(d_inputs, sources[step + row], 0)
                            if size:
                                copy("", size, (at(x, slot + row, 0), target))
                            else:
                                add("", width, (at(dx, slot + row, 0), target))
                        done, slot = done + 1, slot + rows
                done = count
            for layer in range(layers):
                through = placed(room, layout, _slot(2 * layer + 1, _D_INPUTS))
                for row in range(last - first):
                    add("", hidden, (at(through, row, 0), at(carry, row, layer * state_size)))
            _move_state(d_initial, carry, order, (layers, hidden, first, last), True)
            first = last

        for product in range(2 * layers + stacked):
            depth, columns = _shape(product, layers, size, hidden, width)
            d_weight, d_bias = d_weights[_weight(product)], d_weights[_weight(product) + 2]
            if d_weight:
                totals = placed(room, layout, _slot(product, _SUMS))
                copy_rows(totals, matrix(d_weight, depth), columns, depth)
            if d_bias:
                totals = placed(room, layout, _slot(product, _BIAS_SUMS))
                copy("", columns, (totals[0], matrix(d_bias, 0)[0]))

    signature = _signature(stacked, 4, None, None, parts, parts, 3)
    return compile_kernel(backward, f"{key}_{stacked}", *signature)


@register_jitable
def _sum_block(room: int, layout: Indices, product: int, shape: Numbers) -> None:
    """Adds a block of steps to the gradients of a product's weight and bias."""
    columns, steps, depth = shape
    x = placed(room, layout, _slot(product, _INPUTS))
    dx = placed(room, layout, _slot(product, _D_RESULTS))
    ones, totals = (placed(room, layout, _ONES)[0], 0), placed(room, layout, _slot(product, _SUMS))
    accumulate(placed(room, layout, _slot(product, _BIAS_SUMS)), ones, dx, (1, steps, columns))
    if depth <= _WIDE:
        accumulate(totals, dx, x, shape)
        return
    staged = placed(room, layout, _STAGED)[0], PANEL
    for left in range(0, depth, PANEL):
        width = PANEL if left + PANEL < depth else depth - left
        for top in range(0, steps, _STAGED_STEPS):
            rows = _STAGED_STEPS if top + _STAGED_STEPS < steps else steps - top
            copy_rows((at(x, top, left), x[1]), staged, rows, width)
            target = at(totals, 0, left), totals[1]
            accumulate(target, below(dx, top), staged, (columns, rows, width))


@register_jitable
def _multiply_back(room: int, layout: Indices, product: int, slot: int, shape: Numbers) -> None:
    """From the gradient of a product's results at one time: that of its inputs."""
    d_results = below(placed(room, layout, _slot(product, _D_RESULTS)), slot)
    panels = placed(room, layout, _slot(product, _PANELS))[0]
    multiply(placed(room, layout, _slot(product, _D_INPUTS)), d_results, panels, shape)
