"""Size against fidelity, and the choice of a size, for DFAs and Moore machines alike."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from nerode.base import Context
from nerode.core import evenly_spaced
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.folding import LARGEST_FOLDED, folded
from nerode.extraction.fidelity.price import Price
from nerode.extraction.fidelity.samples import weighted_error
from nerode.extraction.fidelity.weighted import WeightedSample

_MOST_POINTS = 24

Curve = dict[Draft, float]
"""The fidelity of one automaton of each size, smallest first."""


class Front:
    """The automata that have less error than all smaller ones.

    Attributes:
        errors: Theirs, smallest automaton first. Of two equals, the earlier stays.
    """

    def __init__(self, judged: Iterable[tuple[Draft, float]] = ()) -> None:
        self.errors: dict[Draft, float] = {}
        self.add(*judged)

    def add(self, *judged: tuple[Draft, float]) -> None:
        """Takes automata with their errors, all on one sample."""
        ranked = sorted([*self.errors.items(), *judged], key=lambda it: (it[0].size, it[1]))
        self.errors, least = {}, np.inf
        for draft, error in ranked:
            if error < least:
                self.errors[draft] = least = error

    def best(self, most_states: int, price: Price | None = None) -> Draft:
        """Returns, within a size, the closest automaton or, at a price, the cheapest."""
        allowed = [it for it in self.errors if it.size <= most_states]
        if price is None:
            return allowed[-1]
        return min(allowed, key=lambda it: price.cost(it.size, self.errors[it]))


def size_curve(
    last: Draft,
    found: Iterable[Draft],
    samples: Sequence[WeightedSample],
    wanted: int | None,
    context: Context,
) -> tuple[Draft, Curve]:
    """Measures a learner's last automaton, its folds and those `found` on the way.

    One of `found` must be within `wanted` states.

    Returns:
        The learner's last automaton, unless `wanted` rules it out or allows a closer one, and the
        curve.
    """
    weight = np.mean([sample.weights.sum(dtype=float) for sample in samples])
    folds = [*folded(last, samples, context)] if last.size <= LARGEST_FOLDED else []
    smaller = (Draft.minimal(it.table, it.classes) for it in evenly_spaced(folds, 2 * _MOST_POINTS))
    fidelities: Curve = {}
    for it in chain(found, smaller, [last]):
        context.check()
        if it is last or it.size != last.size:
            fidelities[it] = max(1 - weighted_error(it, samples) / weight, 0) if weight else 0.0
    rounded, chosen = _rounded(fidelities), last
    if wanted is not None:
        closest = _front_of(rounded).best(wanted)
        chosen = last if last.size <= wanted and rounded[last] == rounded[closest] else closest
    return chosen, plotted(rounded, last, chosen)


def plotted(fidelities: Mapping[Draft, float], *marked: Draft) -> Curve:
    """Picks a curve's points: those marked, the `Front`, and the largest, where it levels off."""
    rounded = _rounded(fidelities)
    largest = max(rounded, key=lambda it: (it.size, rounded[it]))
    shown = largest, *evenly_spaced(list(_front_of(rounded).errors), _MOST_POINTS), *marked
    by_size = {it.size: it for it in shown}
    return {it: rounded[it] for _, it in sorted(by_size.items())}


def _rounded(fidelities: Mapping[Draft, float]) -> Curve:
    return {it: round(float(value), 6) for it, value in fidelities.items()}


def _front_of(fidelities: Mapping[Draft, float]) -> Front:
    return Front((it, 1 - value) for it, value in fidelities.items())
