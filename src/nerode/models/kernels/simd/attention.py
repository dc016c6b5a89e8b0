"""Attention, softmax and their derivatives on whole vector registers, for compiled loops."""

from typing import Any

from numba.extending import register_jitable

from nerode.models.kernels.simd.matmul import accumulate
from nerode.models.kernels.simd.memory import Matrix, Numbers, at, below, matrix
from nerode.models.kernels.simd.packing import clear
from nerode.models.kernels.simd.vector import Row, Vector, flush, split_exponential, summed

_NEGLIGIBLE_SCORE = -40  # This far below the best, a weight is under float32's precision.


@summed
def _score(_: Vector, query: Row, key: Row, vector: Row) -> Vector:
    return (query[0] + key[0]).tanh() * vector[0]


@summed
def exponentiate(best: Vector, scores: Row) -> Vector:
    """Replaces each score by exp(score - best)."""
    gap = scores[0] - best
    power, rest = split_exponential(gap.choose("<", _NEGLIGIBLE_SCORE, 0, gap))
    scores[0] = weights = gap.choose("<", _NEGLIGIBLE_SCORE, 0, power * rest + power)
    return weights


@summed
def divide(total: Vector, weights: Row) -> Vector:
    """Divides in place. What it returns means nothing."""
    weights[0] = weights[0] / total
    return total


@summed
def derive_value(weight: Vector, dx: Row, value: Row, d_value: Row) -> Vector:
    """For x += weight * value: adds to the gradient of the value, and gives the weight's."""
    d_value[0] = flush(d_value[0] + weight * dx[0])
    return dx[0] * value[0]


@summed
def _derive_score(
    d_score: Vector, query: Row, key: Row, vector: Row, d_query: Row, d_key: Row, d_vector: Row
) -> Vector:
    squashed = (query[0] + key[0]).tanh()
    d_sum = flush(d_score * vector[0] * (1 - squashed * squashed))
    d_query[0] += d_sum
    d_key[0] += d_sum
    d_vector[0] += d_score * squashed
    return d_score


@register_jitable
def softmax(count: int, scores: Any) -> None:
    """Replaces a few scores by their weights."""
    best = scores[0]
    for index in range(1, count):
        best = scores[index] if scores[index] > best else best
    divide(count, (scores,), exponentiate(count, (scores,), best))


@register_jitable
def derive_softmax(count: int, weights: Any, grads: Any) -> None:
    """Replaces the weights' gradients by the scores'. That of a weight of 0 is not read."""
    mean = 0.0
    for index in range(count):
        if weights[index] != 0:
            mean += weights[index] * grads[index]
    for index in range(count):
        grads[index] = weights[index] * (grads[index] - mean) if weights[index] != 0 else 0.0


@register_jitable
def attend(
    x: Matrix, weights: Any, query: Any, memory: tuple[Matrix, Matrix, Any], sizes: Numbers
) -> None:
    """Finds one step's attention weights, and adds the weighted values to x."""
    (keys, values, vector), (count, hidden, width) = memory, sizes
    for key in range(count):
        weights[key] = _score(hidden, (query, at(keys, key, 0), vector), 0)
    softmax(count, weights)
    accumulate(x, (weights, 1), values, (1, count, width))


@register_jitable
def derive_attention(
    step: tuple[Any, ...],
    memory: tuple[Matrix, Matrix, Any],
    d_memory: tuple[Matrix, Matrix, Any],
    sizes: Numbers,
) -> None:
    """From the gradient of x: that of the query, and this step's share of the memory's."""
    dx, weights, query, d_weights, d_query = step
    (keys, values, vector), (d_keys, d_values, d_vector) = memory, d_memory
    count, hidden, width = sizes
    for key in range(count):
        if weights[key] != 0:
            rows = dx, at(values, key, 0), at(d_values, key, 0)
            d_weights[key] = derive_value(width, rows, weights[key])
    derive_softmax(count, weights, d_weights)
    clear("", hidden, (d_query,))
    for key in range(count):
        if weights[key] != 0:
            others = query, at(keys, key, 0), vector, d_query, at(d_keys, key, 0), d_vector
            _derive_score(hidden, others, d_weights[key])


@register_jitable
def memory_from(addresses: Numbers, strides: Numbers, first: int) -> tuple[Matrix, Matrix, Any]:
    """The keys and values from row `first` on, and the vector that scores them."""
    keys, values = matrix(addresses[0], strides[0]), matrix(addresses[1], strides[1])
    return below(keys, first), below(values, first), matrix(addresses[2], 0)[0]
