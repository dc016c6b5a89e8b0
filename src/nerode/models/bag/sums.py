"""The sums of an augmented bag of words, and their gradients, as compiled loops.

A filter is laid down only where its modifier occurs and only as far as it reaches, so the cost
grows with the number of modifiers in the text and not with the number in the model.
"""

from typing import NamedTuple

import numpy as np

from nerode.base import Indices, Ragged, compiled
from nerode.core import Floats

Occurrences = tuple[Indices, Indices, Floats]

# After this many timescales a filter is below the resolution of float32.
_REACH = 17.0
# Lets sums be vectorized, and still lets NaN and infinity through.
_REORDER = {"reassoc", "contract"}


class BagInputs(NamedTuple):
    """The arrays of a `Ragged` of ids, as a tuple, which compiled code can take.

    Attributes:
        presence: How much each token counts, as a word and as a modifier: 1 without dropout.
    """

    ids: Indices
    offsets: Indices
    presence: Floats

    @classmethod
    def of(cls, texts: Ragged, presence: Floats | None = None) -> "BagInputs":
        """By default, counts every token once."""
        presence = np.ones(len(texts.values), np.float32) if presence is None else presence
        return cls(texts.values.astype(np.int64), texts.offsets, presence)


class Terms(NamedTuple):
    """A model's numbers, without its bias.

    Attributes:
        valences: Each word's weight outside any context: shape (words,).
        weights: Each word's weight in each component: shape (words, components).
        strengths: Each filter's value on the nearest word: shape (filters, components).
        timescales: In words, of the same shape.
        filter_of: Each word's row in those two, or -1.
        edges: Whether their last two rows belong to the beginning and the end of the text.
    """

    valences: Floats
    weights: Floats
    strengths: Floats
    timescales: Floats
    filter_of: Indices
    edges: bool


@compiled(fastmath=_REORDER)
def sums(texts: BagInputs, terms: Terms) -> Floats:
    """Returns each text's logit, less the bias."""
    decays, starts = _decays(texts, terms)
    valences, weights = terms.valences, terms.weights
    totals = np.zeros(len(texts.offsets) - 1, np.float32)
    for text in range(len(totals)):
        span = slice(texts.offsets[text], texts.offsets[text + 1])
        ids, presence = texts.ids[span], texts.presence[span]
        context = _context(_occurrences(ids, presence, terms), len(ids), terms, decays, starts)
        total = 0.0
        for at in range(len(ids)):
            total += presence[at] * valences[ids[at]]
        for part in range(len(context)):
            for at in range(len(ids)):
                total += presence[at] * context[part, at] * weights[ids[at], part]
        totals[text] = total
    return totals


@compiled(fastmath=_REORDER)
def gradients(
    texts: BagInputs, terms: Terms, slopes: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Returns the gradient of `slopes @ sums(texts, terms)` for the first four of the terms."""
    decays, starts = _decays(texts, terms)
    table, parts = terms.weights, terms.weights.shape[1]
    valences, weights = np.zeros_like(terms.valences), np.zeros_like(table)
    strengths, moments = np.zeros_like(terms.strengths), np.zeros_like(terms.strengths)
    for text, slope in enumerate(slopes):
        span = slice(texts.offsets[text], texts.offsets[text + 1])
        ids, presence = texts.ids[span], texts.presence[span]
        rows, firsts, sizes = found = _occurrences(ids, presence, terms)
        length = len(ids)
        context = _context(found, length, terms, decays, starts)
        pushes = np.empty(2 * length, np.float32)
        for at in range(length):
            valences[ids[at]] += slope * presence[at]
        for part in range(parts):
            for at in range(length):
                share = slope * presence[at]
                weights[ids[at], part] += share * context[part, at]
                pushes[at] = pushes[2 * length - 1 - at] = share * table[ids[at], part]
            for index in range(len(rows)):
                row, first = rows[index], firsts[index]
                start, reach = _stretch(starts, row * parts + part, first, length)
                total = moment = np.float32(0)
                for distance in range(reach):
                    term = decays[start + distance] * pushes[np.uint64(first) + distance]
                    total += term
                    moment += term * np.float32(np.int32(distance))
                strengths[row, part] += sizes[index] * total
                moments[row, part] += sizes[index] * moment
    return valences, weights, strengths, moments * terms.strengths / terms.timescales**2


@compiled
def _decays(texts: BagInputs, terms: Terms) -> tuple[Floats, Indices]:
    """Tabulates every filter's exp(-distance / timescale) end to end, and where each starts."""
    longest = np.diff(texts.offsets).max() if len(texts.offsets) > 1 else 0
    timescales = terms.timescales.ravel()
    starts = np.zeros(len(timescales) + 1, np.int64)
    for index, timescale in enumerate(timescales):
        starts[index + 1] = starts[index] + int(min(_REACH * timescale + 1, longest))
    decays = np.empty(starts[-1], np.float32)
    for index, timescale in enumerate(timescales):
        value, ratio = 1.0, np.exp(-1.0 / np.float64(timescale))
        for at in range(starts[index], starts[index + 1]):
            decays[at] = value
            value *= ratio
    return decays, starts


@compiled
def _occurrences(ids: Indices, presence: Floats, terms: Terms) -> Occurrences:
    """Lists each filter at work in a text: its row, the first place that it meets, and its size.

    The places run through the text and then back again, so that the end's filter is like the rest.
    """
    length, filter_of, count = len(ids), terms.filter_of, 0
    rows, firsts = np.empty(length + 2, np.int64), np.empty(length + 2, np.int64)
    sizes = np.ones(length + 2, np.float32)
    if terms.edges:
        rows[0], rows[1] = len(terms.strengths) - 2, len(terms.strengths) - 1
        firsts[0], firsts[1], count = 0, length, 2
    for at in range(length - 1):
        row = filter_of[ids[at]]
        rows[count], firsts[count], sizes[count] = row, at + 1, presence[at]
        count += (row >= 0) & (presence[at] != 0)
    return rows[:count], firsts[:count], sizes[:count]


@compiled(inline="always")
def _stretch(starts: Indices, index: int, first: int, length: int) -> tuple[np.uint64, np.uint64]:
    """Returns where a filter's decays start, and how many of them fall on the text.

    Unsigned indices need no check for a negative value, which lets a loop be vectorized.
    """
    left = length - first if first < length else length
    return np.uint64(starts[index]), np.uint64(min(starts[index + 1] - starts[index], left))


@compiled(fastmath=_REORDER)
def _context(
    found: Occurrences, length: int, terms: Terms, decays: Floats, starts: Indices
) -> Floats:
    """Adds up the filters at each word of a text: the first `length` columns of each component."""
    (rows, firsts, sizes), strengths = found, terms.strengths
    parts = strengths.shape[1]
    context = np.zeros((parts, 2 * length), np.float32)
    for part in range(parts):
        met = context[part]
        for index in range(len(rows)):
            row, first = rows[index], firsts[index]
            start, reach = _stretch(starts, row * parts + part, first, length)
            strength = sizes[index] * strengths[row, part]
            for distance in range(reach):
                met[np.uint64(first) + distance] += strength * decays[start + distance]
        for at in range(length):
            met[at] += met[2 * length - 1 - at]
    return context
