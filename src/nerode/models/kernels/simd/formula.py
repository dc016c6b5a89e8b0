"""Tracing a formula, differentiating it, and emitting either pass as vector code."""

import hashlib
from collections.abc import Container, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

from nerode.models.kernels.simd.rows import Rows, Value
from nerode.models.kernels.simd.vector import Vector, as_vector

_ZERO = Value()  # The gradient of an input that no output depends on.


class Formula(Protocol):
    """One step of a time loop, together with all that the loop takes for granted of it."""

    @property
    def input_rows(self) -> Sequence[int]:
        """The number of rows of each input."""

    @property
    def variant(self) -> object:
        """Whatever else the loop's code depends on, in plain values."""

    def apply(self, *inputs: Rows) -> Sequence[Rows]:
        """Returns the step's outputs."""


class Traced(NamedTuple):
    """A formula's graph, forward from `inputs` and backward from `d_outputs`.

    Attributes:
        key: A hash of the graph. Compiled code is cached under it, so a change to the formula, or
            to anything that it calls, compiles it again.
        needed: The values of the forward pass that the backward pass reads.
    """

    formula: Any
    key: str
    inputs: Sequence[Rows]
    outputs: Sequence[Rows]
    d_outputs: Sequence[Rows]
    d_inputs: Sequence[Rows]
    needed: Rows


# Numba can cache a loop that closes over a string, but not one that closes over a function.
TRACED: dict[str, Traced] = {}


@cache
def trace(formula: Formula) -> Traced:
    """Runs a formula once, differentiates it, and lists it in `TRACED`."""
    inputs = [_unknown(count) for count in formula.input_rows]
    outputs = formula.apply(*inputs)
    forward = _history([*inputs, *outputs])
    d_outputs = [_unknown(len(it.values)) for it in outputs]
    found = _gradients(forward, outputs, d_outputs)
    d_inputs = [Rows(found.get(value, _ZERO) for value in it.values) for it in inputs]
    read = {source for value in _history(d_inputs, set(forward)) for source in value.sources}
    needed = Rows(value for value in forward if value in read)
    described = f"{formula.variant} {_describe(forward, [*inputs, *outputs])}"
    key = hashlib.sha256(described.encode()).hexdigest()[:16]
    return TRACED.setdefault(
        key, Traced(formula, key, inputs, outputs, d_outputs, d_inputs, needed)
    )


def emit(
    wanted: Sequence[Rows], given: Sequence[Rows], vectors: Sequence[Sequence[Vector]]
) -> list[list[Vector]]:
    """Emits what computes the `wanted` values of a graph, if the `given` ones are these vectors."""
    known: dict[Value, Vector] = {}
    for rows, row_vectors in zip(given, vectors, strict=True):
        known.update(zip(rows.values, row_vectors, strict=True))
    known[_ZERO] = as_vector(vectors[0][0].builder, 0)
    for value in _history(wanted, known):
        assert value.operation is not None, "The formula reads an input that this loop lacks."
        operands = (known[it] if isinstance(it, Value) else it for it in value.operands)
        known[value] = value.operation(*operands)
    return [[known[value] for value in rows.values] for rows in wanted]


def _unknown(count: int) -> Rows:
    return Rows(Value() for _ in range(count))


def _history(results: Iterable[Rows], known: Container[Value] = ()) -> list[Value]:
    """The results and what they are computed from, back to the known values, earliest first."""
    waiting, found = [value for rows in results for value in rows.values], set[Value]()
    while waiting:
        if (value := waiting.pop()) not in found and value not in known:
            found.add(value)
            waiting += value.sources
    return sorted(found, key=lambda value: value.serial)


def _gradients(
    forward: Sequence[Value], outputs: Sequence[Rows], d_outputs: Sequence[Rows]
) -> dict[Value, Value]:
    """The reverse pass: the gradient of each value that an output depends on."""
    found: dict[Value, Rows] = {}

    def add(operands: Iterable[Any], grads: Iterable[Rows]) -> None:
        for operand, grad in zip(operands, grads, strict=True):
            if isinstance(operand, Value):
                found[operand] = found[operand] + grad if operand in found else grad

    for output, d_output in zip(outputs, d_outputs, strict=True):
        add(output.values, d_output.each())
    for value in reversed(forward):
        if value.rule is not None:
            operands = (Rows([it]) if isinstance(it, Value) else it for it in value.operands)
            add(value.operands, value.rule(found[value], Rows([value]), *operands))
    return {value: grad.values[0] for value, grad in found.items()}


def _describe(values: Sequence[Value], ends: Sequence[Rows]) -> str:
    """A graph as text that is the same in every process."""
    names = {value: f"v{index}" for index, value in enumerate(values)}
    steps = [
        (it.operation and it.operation.__name__, [names.get(one, one) for one in it.operands])
        for it in values
    ]
    return f"{steps} {[[names[value] for value in rows.values] for rows in ends]}"
