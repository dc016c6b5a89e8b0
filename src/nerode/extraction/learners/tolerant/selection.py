"""Choosing between a smaller and a larger automaton.

Extra states can be worth their cost in two ways: they remove enough error on ordinary words, or
they are rarely visited but the network follows them reliably.
"""

import math
from collections.abc import Sequence

from nerode.automata import DFA
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.folding import folded
from nerode.extraction.fidelity.price import DFA_PRICE
from nerode.extraction.fidelity.samples import (
    LONGEST_JUDGED,
    common_samples,
    own_samples,
    reach,
    tour_sample,
    weighted_error,
)
from nerode.extraction.fidelity.weighted import WeightedSample
from nerode.search import CounterexampleSearch, Guide

_FOLDS_CONSIDERED = 3

# Of the tours through an extra state, the share that it must put right. A state that tells two
# classes apart scores about a half.
_WORTH_PER_STATE = 0.2
_WORTH_IF_EXACT = 0.04
# States that are right only more often than not describe noise, so their mistakes count extra.
_MISTAKE_PENALTY = 4
_NEGLIGIBLE_ERROR = 0.002

LONGEST_RULE = 13
"""A machine that is right on all words up to this length may have only noise against it."""


class Best:
    """The best automaton so far, with the samples on which candidates are compared with it.

    Attributes:
        dfa: The automaton.
        reach: A length a little beyond the words that pin it down.
        error: Its error on its own samples.
    """

    def __init__(self, search: CounterexampleSearch, dfa: DFA, alternatives: list[DFA]) -> None:
        self._search, self._alternatives = search, alternatives
        self._common = common_samples(search)
        self._accepted: set[tuple[object, ...]] = set()
        self._accept(dfa)

    def consider(self, candidate: DFA, *, fold: bool, most_added: float = math.inf) -> bool:
        """Compares a candidate, and with `fold` its smaller forms. Says whether one is better.

        One that adds more than `most_added` states is better only if it makes no mistake.
        """
        options = self._best_folds(candidate) if fold else [candidate]
        self._alternatives.extend([candidate, *options] if fold else options)
        for option in options:
            # The comparison is not transitive, so two automata could otherwise alternate forever.
            if _identity(option) not in self._accepted and self._loses_to(option, most_added):
                self._accept(option)
                return True
        return False

    def _loses_to(self, option: DFA, most_added: float) -> bool:
        ordinary = [*self._common, self._walks]
        tours = self._tours_of(option)
        if option.size < self.dfa.size:
            return not _larger_wins(option, self.dfa, ordinary, tours, self._tours)
        flawless = weighted_error(option, [*ordinary, self._tours, tours]) == 0
        if option.size - self.dfa.size > most_added and not flawless:
            return False
        if flawless and self.dfa.size > 1 and self.reach < LONGEST_RULE:
            # A drift leaves mistakes all round it. If none shows, this is a rule, however rare.
            longer = tour_sample(self._search, Guide(option), LONGEST_RULE)
            tours = longer if weighted_error(option, [longer]) == 0 else tours
        return _larger_wins(self.dfa, option, ordinary, self._tours, tours)

    def _tours_of(self, dfa: DFA) -> WeightedSample:
        """Draws a candidate's tours, no longer than the best automaton's reach.

        On longer ones, a chain of states that mimics a slow drift would win on words made to show
        it off. Such a chain takes many states at once, and so is held to a shorter length still.
        """
        longest = LONGEST_JUDGED if dfa.size <= self.dfa.size + 2 else LONGEST_JUDGED // 2
        unbounded = self.dfa.size == 1 or dfa.size < self.dfa.size
        longest = reach(dfa) if unbounded else min(longest, self.reach)
        return tour_sample(self._search, Guide(dfa), longest)

    def _best_folds(self, dfa: DFA) -> list[DFA]:
        """Returns the few cheapest among an automaton and its folds, then the automaton."""
        tours = self._tours if dfa is self.dfa else self._tours_of(dfa)
        samples = [*self._common, self._walks, self._tours, tours]
        whole = Draft.of(dfa)
        cheapest = [(DFA_PRICE.cost(dfa.size, weighted_error(whole, samples)), 0, whole)]
        for removed, draft in enumerate(folded(whole, samples, self._search.oracle.context), 1):
            cost = DFA_PRICE.cost(dfa.size - removed, weighted_error(draft, samples))
            cheapest = sorted([*cheapest, (cost, removed, draft)])[:_FOLDS_CONSIDERED]
        drafts = {removed: draft for _, removed, draft in cheapest} | {0: whole}
        return [draft.dfa(dfa.alphabet).minimize() for draft in drafts.values()]

    def _accept(self, dfa: DFA) -> None:
        self._walks, self._tours = own_samples(self._search, dfa)
        self._accepted.add(_identity(dfa))
        self.dfa, self.reach = dfa, reach(dfa)
        self.error = weighted_error(dfa, [*self._common, self._walks, self._tours])


def _larger_wins(
    small: DFA,
    large: DFA,
    ordinary: Sequence[WeightedSample],
    small_tours: WeightedSample,
    large_tours: WeightedSample,
) -> bool:
    """Says whether the extra states are worth their cost. A tie in size counts as one extra."""
    extra = max(large.size - small.size, 1)
    small_error, large_error = (
        weighted_error(dfa, [*ordinary, small_tours]) for dfa in (small, large)
    )
    if DFA_PRICE.cost(small.size + extra, large_error) < DFA_PRICE.cost(small.size, small_error):
        return True
    if extra <= 2 and small_error > max(_NEGLIGIBLE_ERROR, 5 * large_error):
        return True  # Noise has many causes, so a state or two cannot remove most of it.
    missed, mistaken = (weighted_error(dfa, [large_tours]) for dfa in (small, large))
    if large_error == mistaken == 0:
        # The network may be exactly regular. Then any state that matters at all is worth having.
        return small_error > _NEGLIGIBLE_ERROR or missed * large.size / extra >= _WORTH_IF_EXACT
    usual = min(mistaken, weighted_error(small, [small_tours]))
    put_right = missed - usual - _MISTAKE_PENALTY * (mistaken - usual)
    return (
        put_right * large.size / extra >= _WORTH_PER_STATE
        and large_error <= small_error + _NEGLIGIBLE_ERROR
    )


def _identity(dfa: DFA) -> tuple[object, ...]:
    return dfa.transitions, dfa.accepting
