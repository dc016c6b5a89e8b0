"""What a formula can do with its operands, and the derivative of each operation.

A formula is one step of a time loop, written once. On tensors it is the plain form. On `Rows` it
leaves a graph of `Value`s, from which the forward and the backward loop are compiled.
"""

import itertools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor

from nerode.models.kernels.simd.vector import Vector, derive_relu

Rule = Callable[..., tuple["Rows", ...]]
"""From the result's gradient, the result and the operands: the gradient of each operand."""


@dataclass(frozen=True, eq=False)
class Value:
    """One vector in a formula. Without an operation it is an input.

    Attributes:
        operation: What computes it, given a `Vector` for each operand that is a `Value`.
        operands: Values and constants.
        rule: The operation's derivative, on single rows.
        serial: Greater than that of every earlier value.
    """

    operation: Callable[..., Vector] | None = None
    operands: tuple[Any, ...] = field(default=(), repr=False)
    rule: Rule | None = None
    serial: int = field(default_factory=itertools.count().__next__)

    @property
    def sources(self) -> list["Value"]:
        """The operands that are not constants."""
        return [it for it in self.operands if isinstance(it, Value)]


class Rows:
    """One vector from each row of a matrix. Like a tensor's, a single row is broadcast.

    It has the tensor methods that formulas need, and their axis can only be that of the rows.
    """

    def __init__(self, values: Iterable[Value]) -> None:
        self.values = list(values)

    def __add__(self, other: "Rows | float") -> "Rows":
        return _apply(operator.add, lambda dy, *_: (dy, dy), self, other)

    def __sub__(self, other: "Rows | float") -> "Rows":
        return _apply(operator.sub, lambda dy, *_: (dy, -dy), self, other)

    def __rsub__(self, other: float) -> "Rows":
        return _apply(operator.sub, lambda dy, *_: (dy, -dy), other, self)

    def __mul__(self, other: "Rows | float") -> "Rows":
        return _apply(operator.mul, lambda dy, y, a, b: (dy * b, dy * a), self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Rows":
        return self * -1

    def square(self) -> "Rows":
        return _apply(_square, lambda dy, y, x: (dy * (x + x),), self)

    def exp(self) -> "Rows":
        return _apply(Vector.exp, lambda dy, y, x: (dy * y,), self)

    def sigmoid(self) -> "Rows":
        return _apply(Vector.sigmoid, lambda dy, y, x: (dy * (y * (1 - y)),), self)

    def tanh(self) -> "Rows":
        return _apply(Vector.tanh, lambda dy, y, x: (dy * (1 - y * y),), self)

    def relu(self) -> "Rows":
        return _apply(Vector.relu, lambda dy, y, x: (_apply(derive_relu, None, y, dy),), self)

    def rsqrt(self) -> "Rows":
        return _apply(Vector.rsqrt, lambda dy, y, x: (dy * (-0.5 * y * y * y),), self)

    def flip(self, dim: int) -> "Rows":
        assert dim == -2
        return Rows(self.values[::-1])

    def sum(self, dim: int, keepdim: bool) -> "Rows":
        assert (dim, keepdim) == (-2, True)
        rows = self.each()
        # Four running sums, which need not wait for each other.
        first, *others = (sum(rows[4 + at :: 4], start) for at, start in enumerate(rows[:4]))
        return sum(others, first)

    def each(self) -> tuple["Rows", ...]:
        """Each row by itself."""
        return tuple(Rows([value]) for value in self.values)


Matrix = TypeVar("Matrix", Tensor, Rows)


def interpolate(start: Matrix, end: Matrix, weight: Matrix | float) -> Matrix:
    """In a formula: goes from `start` toward `end`, as a gate does, by `weight` of the way."""

    def rule(dy: Rows, y: Rows, start: Rows, end: Rows, weight: Rows | float) -> tuple[Rows, ...]:
        return dy * (1 - weight), dy * weight, dy * (end - start)

    if isinstance(start, Rows):
        return _apply(_interpolate, rule, start, end, weight)
    return _interpolate(start, end, weight)


def shifted(memory: Matrix, row: Matrix) -> Matrix:
    """In a formula: drops the first row, and adds one at the end."""
    if isinstance(memory, Rows):
        return Rows(memory.values[1:] + row.values)
    return torch.cat([memory[..., 1:, :], row], -2)


def _apply(operation: Callable[..., Vector], rule: Rule | None, *operands: Rows | float) -> Rows:
    count = max(len(it.values) for it in operands if isinstance(it, Rows))
    columns = [
        it.values * (count // len(it.values)) if isinstance(it, Rows) else [it] * count
        for it in operands
    ]
    return Rows(Value(operation, row, rule) for row in zip(*columns, strict=True))


def _interpolate(start: Any, end: Any, weight: Any) -> Any:
    return start + weight * (end - start)


def _square(x: Vector) -> Vector:
    return x * x
