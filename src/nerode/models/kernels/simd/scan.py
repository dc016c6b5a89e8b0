"""The time loops of `scan`, for one vector of a memory's columns, which stays in registers."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nerode.base import Indices
from nerode.models.kernels.simd.compile import Kernel, compile_kernel, integers, numbers
from nerode.models.kernels.simd.formula import TRACED, Traced, emit
from nerode.models.kernels.simd.memory import Numbers
from nerode.models.kernels.simd.rows import Rows
from nerode.models.kernels.simd.vector import (
    FLOATS,
    LANES,
    Row,
    Vector,
    broadcast,
    first_lanes,
    flush,
    totals,
)

MemoryStep = Callable[[Any, Any, dict[str, Any]], tuple[Any, Any]]
"""From options, a memory and named terms: what is read, and the next memory."""

_INDEX, _POINTER = ir.IntType(64), ir.FloatType().as_pointer()
_ZERO = _INDEX(0)
_FLUSH_EVERY = 8  # Steps. A gradient that fades faster is soon past the denormal numbers.


class Form(NamedTuple):
    """An operand's number of rows, and whether it has a value for each column, or one for all."""

    rows: int
    by_column: bool = True


class MemoryKernel(NamedTuple):
    """A step for operands of given forms. It is a `Formula`.

    Attributes:
        ragged: Whether the columns leave part of their last vector empty.
    """

    step: MemoryStep
    options: Any
    memory: Form
    terms: tuple[tuple[str, Form], ...]
    ragged: bool

    @property
    def forms(self) -> list[Form]:
        """Those of the memory and the terms."""
        return [self.memory, *(form for _, form in self.terms)]

    @property
    def input_rows(self) -> list[int]:
        """The rows of the memory and of each term."""
        return [form.rows for form in self.forms]

    @property
    def variant(self) -> tuple[list[Form], bool]:
        """All that the loops depend on and the traced step does not show."""
        return self.forms, self.ragged

    def apply(self, *inputs: Rows) -> tuple[Rows, Rows]:
        """Runs `step` for `trace`."""
        terms = dict(zip(dict(self.terms), inputs[1:], strict=True))
        return self.step(self.options, inputs[0], terms)


def read_rows(traced: Traced) -> int:
    """The number of rows that each step reads from the memory."""
    return len(traced.outputs[0].values)


@cache
def loop(key: str, backward: bool) -> Kernel:
    """Compiles a traced `MemoryKernel`, as `kernel(table, lengths, job)`.

    The table has a row for each operand: its address, then its strides by sequence, time, head and
    row. Forward, the operands are the inputs, the reads and the last memory. Backward, they are
    the inputs, then the gradients of the reads, of the last memory and, zeroed, of the inputs.
    """
    variant = f"{key}_{'backward' if backward else 'forward'}"

    def scan(table: Indices, lengths: Indices, job: Numbers) -> None:
        first, last, heads, columns, history = job
        for sequence in range(first, last):
            for head in range(heads):
                for column in range(0, columns, LANES):
                    place = sequence, head, column, columns - column, lengths[sequence], history
                    _through_time(variant, table, place)

    return compile_kernel(scan, variant, integers(2), integers(1), numbers(5))


@intrinsic(prefer_literal=True)
def _through_time(_: Any, variant: Any, table: Any, place: Any) -> Any:
    if not isinstance(variant, types.StringLiteral):
        return None
    key, direction = variant.literal_value.split("_")
    traced = TRACED[key]
    kernel, read = traced.formula, Form(read_rows(traced))

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        entries = context.make_array(table)(context, builder, arguments[1]).data
        *where, left, length, history = cgutils.unpack_tuple(builder, arguments[2])
        mask = first_lanes(builder, left) if kernel.ragged else None
        forms = [*kernel.forms, read, kernel.memory] + kernel.forms * (direction == "backward")
        operands = [
            _Operand(builder, cgutils.gep(builder, entries, 5 * index), where, form, mask)
            for index, form in enumerate(forms)
        ]
        if direction == "forward":
            _forward(builder, traced, operands, length)
        else:
            _backward(builder, traced, operands, length, builder.inttoptr(history, _POINTER))

    return types.void(variant, table, numbers(6)), generate


class _Operand:
    """A tensor's values for one sequence, head and vector of columns."""

    def __init__(
        self, builder: ir.IRBuilder, entry: ir.Value, where: list[ir.Value], form: Form, mask: Any
    ) -> None:
        self._builder, self._form, self._mask = builder, form, mask
        fields = (builder.load(cgutils.gep(builder, entry, field)) for field in range(5))
        address, by_sequence, self._by_time, by_head, self._by_row = fields
        sequence, head, column = where
        offset = builder.add(builder.mul(sequence, by_sequence), builder.mul(head, by_head))
        offset = builder.add(offset, column) if form.by_column else offset
        self._start = builder.gep(builder.inttoptr(address, _POINTER), [offset])

    def load(self, time: ir.Value = _ZERO) -> list[Vector]:
        builder, (rows, by_column) = self._builder, self._form
        if by_column:
            return list(self._row(time).first(rows))
        start = self._at(time)
        scalars = (builder.load(cgutils.gep(builder, start, row)) for row in range(rows))
        return [Vector(builder, broadcast(builder, scalar)) for scalar in scalars]

    def store(self, vectors: Sequence[Vector], time: ir.Value = _ZERO) -> None:
        self._row(time).fill(vectors)

    def add(self, vectors: Sequence[Vector], time: ir.Value) -> None:
        """Adds a gradient. A value that all columns share gets the sum of theirs."""
        builder = self._builder
        if self._form.by_column:
            self.store([a + b for a, b in zip(self.load(time), vectors, strict=True)], time)
            return
        for first in range(0, len(vectors), LANES):
            sums = totals(vectors[first : first + LANES])
            at = builder.bitcast(
                cgutils.gep(builder, self._at(time), first), sums.type.as_pointer()
            )
            builder.store(builder.fadd(builder.load(at, typ=sums.type, align=4), sums), at, align=4)

    def _at(self, time: ir.Value) -> ir.Value:
        return self._builder.gep(self._start, [self._builder.mul(time, self._by_time)])

    def _row(self, time: ir.Value) -> Row:
        return Row(self._builder, self._at(time), self._by_row, self._mask)


def _registers(builder: ir.IRBuilder, vectors: Sequence[Vector]) -> Row:
    """Holds vectors from one turn of a loop to the next."""
    room = cgutils.alloca_once(builder, ir.ArrayType(FLOATS, len(vectors)))
    row = Row(builder, builder.bitcast(room, _POINTER), _INDEX(LANES))
    row.fill(vectors)
    return row


def _forward(
    builder: ir.IRBuilder, traced: Traced, operands: list[_Operand], length: ir.Value
) -> None:
    initial, *terms, reads, final = operands
    rows, memory = traced.formula.memory.rows, _registers(builder, initial.load())
    with cgutils.for_range(builder, length) as turn:
        inputs = memory.first(rows), *(it.load(turn.index) for it in terms)
        read, new = emit(traced.outputs, traced.inputs, inputs)
        reads.store(read, turn.index)
        memory.fill(new)
    final.store(memory.first(rows))


def _backward(
    builder: ir.IRBuilder,
    traced: Traced,
    operands: list[_Operand],
    length: ir.Value,
    history: ir.Value,
) -> None:
    """Computes the memories again, since storing them all would take longer, and goes back."""
    rows, count = traced.formula.memory.rows, len(traced.inputs)
    (initial, *terms), (d_reads, d_final, d_initial, *d_terms) = operands[:count], operands[count:]

    def before(time: ir.Value) -> Row:
        start = builder.gep(history, [builder.mul(time, _INDEX(rows * LANES))])
        return Row(builder, start, _INDEX(LANES))

    memory = _registers(builder, initial.load())
    with cgutils.for_range(builder, length) as turn:
        before(turn.index).fill(old := memory.first(rows))
        inputs = old, *(it.load(turn.index) for it in terms)
        memory.fill(*emit(traced.outputs[1:], traced.inputs, inputs))
    carry = _registers(builder, d_final.load())
    with cgutils.for_range(builder, length) as turn:
        time = builder.sub(builder.sub(length, turn.index), _INDEX(1))
        inputs = before(time).first(rows), *(it.load(time) for it in terms)
        vectors = *inputs, d_reads.load(time), carry.first(rows)
        d_memory, *found = emit(traced.d_inputs, [*traced.inputs, *traced.d_outputs], vectors)
        for operand, grad in zip(d_terms, found, strict=True):
            operand.add(grad, time)
        carry.fill(d_memory)
        with builder.if_then(cgutils.is_null(builder, builder.urem(time, _INDEX(_FLUSH_EVERY)))):
            carry.fill(map(flush, carry.first(rows)))
    d_initial.store(carry.first(rows))
