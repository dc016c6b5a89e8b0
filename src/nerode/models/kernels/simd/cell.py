"""A cell's formula as steps along rows of memory, for use inside Numba kernels."""

from functools import cache

from nerode.models.kernels.simd.formula import TRACED, emit
from nerode.models.kernels.simd.rows import Rows
from nerode.models.kernels.simd.vector import Row, Vector, elementwise, flush


@cache
def record_rows(key: str) -> Rows:
    """What is kept of each step for the backward pass. The old h is first, for the weights."""
    traced = TRACED[key]
    _, old = traced.inputs
    return Rows(dict.fromkeys([old.values[0], *traced.needed.values]))


def _advance(key: str, x: Row, u: Row, state: Row) -> tuple[list[Vector], list[Vector]]:
    """Returns the new state, and the step's record."""
    traced = TRACED[key]
    old = state.first(traced.formula.states)
    inputs = traced.formula.gate_inputs(x, u), old
    new, kept = emit([*traced.outputs, record_rows(key)], traced.inputs, inputs)
    return list(map(flush, new)), kept


@elementwise
def step(key: str, x: Row, u: Row, old: Row, new: Row) -> None:
    """From the input's and the state's terms of the gates, and the old state: the new state."""
    new.fill(_advance(key, x, u, old)[0])


@elementwise
def recorded_step(key: str, x: Row, u: Row, state: Row, record: Row, output: Row) -> None:
    """As `step`, in place, and with a record for `derive`."""
    new, kept = _advance(key, x, u, state)
    record.fill(kept)
    state.fill(new)
    output[0] = new[0]


@elementwise
def derive(
    key: str, record: Row, d_output: Row, through: Row, carry: Row, h: Row, dx: Row, du: Row
) -> None:
    """Takes a step back: writes the old h and the gradients of both terms of the gates.

    The state's gradient comes in two parts that add up: `through` came through the recurrent
    weights, and `carry` any other way. Unless the cell is split, `du` must be `dx`.
    """
    traced, kernel = TRACED[key], TRACED[key].formula
    kept = record.first(len(record_rows(key).values))
    dh, *others = carry.first(kernel.states)
    d_new = dh + (d_output[0] + through[0]), *others
    d_gates, d_old = emit(traced.d_inputs, [record_rows(key), *traced.d_outputs], [kept, d_new])
    d_gates = list(map(flush, d_gates))
    dx.fill(d_gates[: kernel.gates])
    if kernel.split:
        du.fill((*d_gates[:-2], d_gates[-1]))
    carry.fill(map(flush, d_old))
    h[0] = kept[0]
