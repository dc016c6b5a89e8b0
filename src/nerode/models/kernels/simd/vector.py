"""Arithmetic on whole vector registers, for use inside Numba kernels.

LLVM's automatic vectorizer gives up on `exp` and is at its worst on rows of 10 to 100 values.
So formulas here are plain Python on `Vector` objects, run once at compile time to emit the code.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nerode.models.kernels.simd.compile import processor_features

LANES = 16 if "avx512f" in processor_features() else 8 if "avx" in processor_features() else 4
FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_ALIGNMENT = ir.Constant(ir.IntType(32), 4)

# Denormal numbers cost some processors a hundred cycles each. Values are cut well above them,
# so that their products with weights stay normal too.
_NEGLIGIBLE = 1e-30


class Vector:
    """`LANES` float32 values. Each operation emits an instruction."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: "Operand") -> "Vector":
        return self._emit(self.builder.fadd, other)

    def __sub__(self, other: "Operand") -> "Vector":
        return self._emit(self.builder.fsub, other)

    def __mul__(self, other: "Operand") -> "Vector":
        return self._emit(self.builder.fmul, other)

    def __truediv__(self, other: "Operand") -> "Vector":
        return self._emit(self.builder.fdiv, other)

    def __rsub__(self, other: float) -> "Vector":
        return self._like(other) - self

    def __rtruediv__(self, other: float) -> "Vector":
        return self._like(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __abs__(self) -> "Vector":
        return Vector(self.builder, _call(self.builder, "fabs", FLOATS, self.value))

    def __neg__(self) -> "Vector":
        return self * -1

    def sigmoid(self) -> "Vector":
        """The logistic function, which reaches exactly 0 and 1."""
        limit = -math.log(_NEGLIGIBLE)
        scale, rest = split_exponential(-_clamp(self, limit))
        return self.choose("<", -limit, 0, 1 / (scale * rest + (scale + 1)))

    def tanh(self) -> "Vector":
        """The hyperbolic tangent, which keeps its relative precision near 0."""
        scale, rest = split_exponential(_clamp(self, 10) * 2)
        expm1 = scale * rest + (scale - 1)
        return expm1 / (expm1 + 2)

    def exp(self) -> "Vector":
        """The exponential of values up to 69. It reaches exactly 0."""
        limit = -math.log(_NEGLIGIBLE)
        scale, rest = split_exponential(_clamp(self, limit))
        return self.choose("<", -limit, 0, scale * rest + scale)

    def rsqrt(self) -> "Vector":
        """One over the square root."""
        return 1 / Vector(self.builder, _call(self.builder, "sqrt", FLOATS, self.value))

    def relu(self) -> "Vector":
        """The positive part. NaN stays NaN."""
        return self.choose("<", 0, 0, self)

    def choose(self, relation: str, bound: float, then: "Operand", other: "Operand") -> "Vector":
        """Takes `then` where `self relation bound` holds; `other` elsewhere, and for NaN."""
        holds = self.builder.fcmp_ordered(relation, self.value, self._like(bound).value)
        chosen = self.builder.select(holds, self._like(then).value, self._like(other).value)
        return Vector(self.builder, chosen)

    def _like(self, other: "Operand") -> "Vector":
        return as_vector(self.builder, other)

    def _emit(self, instruction: Callable[..., ir.Value], other: "Operand") -> "Vector":
        # Fused multiply-adds are the only liberty: the rest of fast-math would lose NaNs.
        result = instruction(self.value, self._like(other).value, flags=("contract",))
        return Vector(self.builder, result)


Operand = Vector | float


def as_vector(builder: ir.IRBuilder, values: Operand) -> Vector:
    """Repeats a constant in every lane. A vector stays as it is."""
    if isinstance(values, Vector):
        return values
    return Vector(builder, FLOATS([float(values)] * LANES))


def flush(x: Vector) -> Vector:
    """Replaces negligible values by zero."""
    return abs(x).choose("<", _NEGLIGIBLE, 0, x)


def derive_relu(y: Vector, dy: Vector) -> Vector:
    """From a ReLU's result and its gradient: the gradient of its input."""
    return y.choose("<=", 0, 0, dy)


def _clamp(x: Vector, limit: float) -> Vector:
    x = x.choose(">", limit, limit, x)
    return x.choose("<", -limit, -limit, x)


def split_exponential(x: Vector) -> tuple[Vector, Vector]:
    """Returns a power of two and a rest such that exp(x) = power * (1 + rest), for |x| < 87."""
    # Adding 1.5 * 2^23 rounds to a whole number, left in the low bits; 127 is the exponent's bias.
    shift = 1.5 * 2**23 + 127
    shifted = x * math.log2(math.e) + shift
    whole = shifted - shift
    log2_head = 355 / 512  # So short that its product with `whole` is exact.
    small = x - whole * log2_head - whole * (math.log(2) - log2_head)
    # The Taylor series up to the 7th power, in pairs of terms that need not wait for each other.
    square = small * small
    low, middle, high = (
        small * (1 / math.factorial(k + 1)) + 1 / math.factorial(k) for k in (2, 4, 6)
    )
    rest = small + square * (low + square * (middle + square * high))
    builder = x.builder
    bits = builder.shl(builder.bitcast(shifted.value, _INTEGERS), _INTEGERS([23] * LANES))
    return Vector(builder, builder.bitcast(bits, FLOATS)), rest


class Row:
    """A row of blocks of equal width, such as a cell's gates. `row[k]` is a vector of block k."""

    def __init__(
        self, builder: ir.IRBuilder, start: ir.Value, width: ir.Value, mask: ir.Value | None = None
    ) -> None:
        self._builder, self._start, self._width, self._mask = builder, start, width, mask

    def __getitem__(self, block: int) -> Vector:
        builder, address = self._builder, self._address(block)
        if self._mask is None:
            return Vector(builder, builder.load(address, typ=FLOATS, align=4))
        arguments = address, _ALIGNMENT, self._mask, FLOATS(None)
        return Vector(builder, _call(builder, "masked.load", FLOATS, *arguments))

    def __setitem__(self, block: int, values: Operand) -> None:
        builder, address = self._builder, self._address(block)
        vector = as_vector(builder, values)
        if self._mask is None:
            builder.store(vector.value, address, align=4)
        else:
            arguments = vector.value, address, _ALIGNMENT, self._mask
            _call(builder, "masked.store", ir.VoidType(), *arguments)

    def first(self, count: int) -> tuple[Vector, ...]:
        """Reads the first blocks."""
        return tuple(self[block] for block in range(count))

    def fill(self, values: Iterable[Operand]) -> None:
        """Writes the first blocks."""
        for block, value in enumerate(values):
            self[block] = value

    def _address(self, block: int) -> ir.Value:
        offset = self._builder.mul(self._width, self._width.type(block))
        return self._builder.bitcast(self._builder.gep(self._start, [offset]), FLOATS.as_pointer())


def elementwise(formula: Callable[..., None]) -> Any:
    """Turns `formula(variant, *rows)` into `kernel(variant, width, pointers)` for Numba code.

    The kernel applies the formula along `width` units of the rows that start at the pointers,
    and touches nothing past their ends. `variant` must be a string known at compile time.
    """

    def typer(_: Any, variant: Any, width: Any, pointers: Any) -> Any:
        if not isinstance(variant, types.StringLiteral):
            return None

        def emit(_: Any, builder: ir.IRBuilder, __: Any, arguments: list[ir.Value]) -> None:
            def apply(rows: list[Row], _: ir.Value | None) -> None:
                formula(variant.literal_value, *rows)

            _along(builder, arguments[1], arguments[2], apply)

        return types.void(variant, types.int64, pointers), emit

    return intrinsic(prefer_literal=True)(typer)


def summed(formula: Callable[..., Vector]) -> Any:
    """As `elementwise`, for `kernel(width, pointers, scalar)`, which sums what `formula` gives."""

    def typer(_: Any, width: Any, pointers: Any, scalar: Any) -> Any:
        def emit(_: Any, builder: ir.IRBuilder, __: Any, arguments: list[ir.Value]) -> ir.Value:
            factor = Vector(builder, broadcast(builder, arguments[2]))
            total = cgutils.alloca_once_value(builder, FLOATS(None))

            def apply(rows: list[Row], mask: ir.Value | None) -> None:
                term = formula(factor, *rows)
                if mask is not None:
                    term = Vector(builder, builder.select(mask, term.value, FLOATS(None)))
                builder.store((term + Vector(builder, builder.load(total))).value, total)

            _along(builder, arguments[0], arguments[1], apply)
            sums, half = builder.load(total), LANES // 2
            while half:
                swapped = _INTEGERS([lane ^ half for lane in range(LANES)])
                sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, swapped))
                half //= 2
            return builder.extract_element(sums, ir.IntType(32)(0))

        return types.float32(types.int64, pointers, types.float32), emit

    return intrinsic(typer)


def _along(
    builder: ir.IRBuilder,
    units: ir.Value,
    pointers: ir.Value,
    apply: Callable[[list[Row], ir.Value | None], None],
) -> None:
    """Emits `apply(rows, mask)` for each whole vector of the rows, and masked for the rest."""
    starts = cgutils.unpack_tuple(builder, pointers)

    def emit(unit: ir.Value, mask: ir.Value | None) -> None:
        apply([Row(builder, builder.gep(start, [unit]), units, mask) for start in starts], mask)

    left = builder.and_(units, units.type(LANES - 1))
    whole = builder.sub(units, left)
    with cgutils.for_range_slice(builder, units.type(0), whole, units.type(LANES)) as (unit, _):
        emit(unit, None)
    with builder.if_then(builder.icmp_signed(">", left, left.type(0))):
        emit(whole, first_lanes(builder, left))


def first_lanes(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    """The mask of the first `count` lanes."""
    counts = broadcast(builder, builder.trunc(count, ir.IntType(32)))
    return builder.icmp_signed("<", _INTEGERS(list(range(LANES))), counts)


def totals(vectors: Sequence[Vector]) -> ir.Value:
    """The sum over the lanes of each of up to `LANES` vectors, as one vector of that length."""
    builder, level = vectors[0].builder, [it.value for it in vectors]
    lanes = range(2 * LANES)
    for done in range(LANES.bit_length() - 1):
        # Shuffles within blocks of four lanes are the cheap ones, so those come first.
        order = sorted(lanes, key=lambda lane: lane % LANES // 4) if done < 2 else lanes
        bit = 1 if done < 2 else 4
        even, odd = (_INTEGERS([it for it in order if it & bit == side]) for side in (0, bit))
        pairs = zip_longest(level[::2], level[1::2], fillvalue=FLOATS(None))
        level = [
            builder.fadd(builder.shuffle_vector(a, b, even), builder.shuffle_vector(a, b, odd))
            for a, b in pairs
        ]
    wanted = ir.VectorType(ir.IntType(32), len(vectors))(list(range(len(vectors))))
    return builder.shuffle_vector(level[0], level[0], wanted)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    """Repeats a scalar in every lane."""
    empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _INTEGERS(None))


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    overload = f"v{LANES}f32.p0" if name.startswith("masked") else f"v{LANES}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{overload}")
    return builder.call(function, arguments)
