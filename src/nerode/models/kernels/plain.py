"""The same layers in torch's own operations, for any device, dtype and kind of derivative."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from nerode.core import State, live_positions, masked_steps, where_live
from nerode.models.kernels.autograd import recording, transforming
from nerode.models.kernels.cell_kernel import CellKernel, Values
from nerode.models.kernels.schedule import Schedule

Column = TypeVar("Column")
Initial = tuple[Tensor | None, ...]
Weights = tuple[Any, Tensor, Tensor | None, Tensor | None]
"""A layer's input weights and recurrent weights, then their biases or None."""


def step(kernel: CellKernel, x: Tensor, u: Tensor, state: State, *tap: Any) -> State:
    """The next state, from the input's and the state's terms of the gates."""
    return kernel.step(gate_inputs(kernel, x, u), state, *tap)


def gate_inputs(kernel: CellKernel, x: Tensor, u: Tensor) -> Values:
    """What a kernel's `step` takes, from the input's and the state's terms of all the gates."""
    if kernel.split:
        return kernel.gate_inputs(x.chunk(kernel.gates, -1), u.chunk(kernel.gates, -1))
    return (x + u).chunk(kernel.gates, -1) if kernel.gates > 1 else (x + u,)


def run_padded(
    kernel: CellKernel,
    x: Tensor,
    lengths: Tensor | None,
    state: State,
    weights: Weights,
    reverse: bool,
) -> tuple[Tensor, State]:
    """Runs over (batch, time, input) with masks, so that no shape depends on the lengths."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    if x.shape[1] == 0:
        return state[0].new_zeros(x.shape[0], 0, state[0].shape[1]), state
    if lengths is not None:
        x = x.where(live_positions(lengths, x)[..., None], 0)

    def advance(projected: Tensor, state: State) -> tuple[Tensor, State]:
        new = step(kernel, projected, functional.linear(state[0], weight_hh, bias_hh), state)
        return new[0], new

    columns = functional.linear(x, weight_ih, bias_ih).unbind(1)
    return through_time(advance, columns, lengths, state, reverse)


def through_time(
    advance: Callable[[Column, State], tuple[Tensor, State]],
    columns: Sequence[Column],
    lengths: Tensor | None,
    state: State,
    reverse: bool = False,
) -> tuple[Tensor, State]:
    """Runs `masked_steps`, where `advance` turns each time's column into an output and a state.

    Returns:
        The outputs as (batch, time, ...), zero on padding, and the state after each last step.
    """
    outputs: dict[int, Tensor] = {}

    def one_step(time: int, state: State) -> State:
        outputs[time], state = advance(columns[time], state)
        return state

    times = shortest = len(columns)
    if lengths is not None:
        # A tracer must see the same operations whatever the lengths are.
        shortest = 0 if recording() or transforming() or not len(lengths) else int(lengths.min())
    state = masked_steps(one_step, state, times, lengths, reverse=reverse, shortest=shortest)
    y = torch.stack([outputs[time] for time in range(times)], 1)
    if lengths is not None and shortest < times:
        y = where_live(live_positions(lengths, y), y, y.new_zeros(()))
    return y, state


def run_rows(
    kernel: CellKernel,
    x: Tensor,
    schedule: Schedule,
    initial: Initial,
    weights: Weights,
    reverse: bool,
) -> tuple[Tensor, State]:
    """Computes what `run_compiled` does, for the derivatives that the compiled loops lack.

    Unlike `run_padded` it takes no step on padding, but needs the lengths as plain numbers.
    Padding a ragged batch for that loop takes up to half as long again.
    """
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    shape, hidden, batch = x.shape[:-1], weight_hh.shape[1], len(schedule.order)
    x = x.reshape(schedule.rows, -1)
    steps = functional.linear(schedule.gather(x), weight_ih, bias_ih).split(schedule.sizes.tolist())
    state = tuple(
        x.new_zeros(batch, hidden) if part is None else schedule.sort(part[0]) for part in initial
    )
    outputs = []
    for projected in reversed(steps) if reverse else steps:
        running = len(projected)
        old = tuple(part[:running] for part in state)
        new = step(kernel, projected, functional.linear(old[0], weight_hh, bias_hh), old)
        state = tuple(torch.cat((a, b[running:])) for a, b in zip(new, state, strict=True))
        outputs.append(new[0])
    joined = torch.cat(outputs[::-1] if reverse else outputs)
    final = tuple(schedule.unsort(part)[None] for part in state)
    return schedule.scatter(joined).view(*shape, hidden), final
