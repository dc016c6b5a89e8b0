"""The default method: learn from counterexamples, but keep only the states that earn their place.

A trained network is almost never exactly regular, so a learner that honours every counterexample
grows without end. Here a counterexample only proposes a challenger. The challenger, or a folded
form of it, replaces the incumbent if it removes enough error to pay for its states.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from nerode.automata._dfa import DFA
from nerode.extraction._evidence import (
    LONGEST_JUDGED,
    Sample,
    common_samples,
    dfa_error,
    error,
    own_samples,
    reach,
    tour_sample,
)
from nerode.extraction._fold import folded
from nerode.extraction._run import Run
from nerode.extraction._table import Closure, Table
from nerode.search._guide import Guide
from nerode.search._hunt import LONGEST, Hunter
from nerode.search._oracle import IdWord
from nerode.storage._limits import Limit, LimitReached

_TRIES_A_ROUND = 6
_PATIENCE = 6
_GROWTH_STREAK = 4


def cost(states: int, error_rate: float) -> float:
    """Weighs size against error. The automaton with the lowest cost is the answer.

    The linear term buys states while there is much error left. The logarithm lets a few states
    pay for themselves by removing nearly all of a small error.
    """
    return 1.5 * math.sqrt(states) + 100 * error_rate + math.log(error_rate + 3e-4)


class TolerantLearner:
    """Holds the incumbent automaton in `run`, and challenges it.

    Attributes:
        rivals: Automata of other sizes that were met on the way.
    """

    def __init__(self, run: Run, hunter: Hunter) -> None:
        self._run, self._hunter = run, hunter
        self.rivals: list[DFA] = []
        self._common: list[Sample] = []
        self._own: list[Sample] = []
        self._reach = 0
        self._closure: Closure | None = None
        self._contested: set[tuple[object, ...]] = set()
        self._win_lengths: list[int] = []
        self._capped = False

    @property
    def incumbent(self) -> DFA:
        """The best automaton so far."""
        return self._run.held[-1]

    def is_growing(self, shortest_departure: int | None) -> bool:
        """Whether ever longer words kept adding states, and the last automaton fails as early."""
        streak = self._win_lengths[-_GROWTH_STREAK:]
        return (
            len(streak) == _GROWTH_STREAK
            and streak == sorted(set(streak))
            and shortest_departure is not None
            and shortest_departure <= self._reach
        )

    def learn(self) -> None:
        """Builds a first automaton from short suffixes, then improves it."""
        for short_suffixes in (self._hunter.scaled(64), 0):
            self._table = Table(self._run.oracle, short_suffixes)
            self._closure = self._table.close((), self._run.budget.max_states)
            if self._closure:
                break
            self._capped = True
        else:
            raise LimitReached(Limit.STATES)
        first = self._run.hold(self._closure.dfa)
        self._hunter.short_words.finish_within(self._hunter.scaled(1 << 15))
        self._common = common_samples(self._hunter)
        self._take_stock()
        self._contest(first, None)
        self._improve(())

    def reconsider(self, departures: Sequence[IdWord]) -> None:
        """Goes on from words that a longer search has found."""
        self._improve(departures)

    def _improve(self, known: Sequence[IdWord]) -> None:
        """Challenges the incumbent until several rounds in a row have failed to replace it."""
        frontier, idle_rounds = self._closure, 0
        while frontier and idle_rounds < _PATIENCE:
            words = [*known, *self._hunter.counterexamples(frontier.dfa.minimize())]
            first = None
            for closure, word in self._challengers(frontier, words):
                first = first or closure
                if self._contest(closure.dfa.minimize(), word):
                    self._closure = frontier = closure
                    idle_rounds, self._capped = 0, False
                    break
            else:
                # Some gains take several counterexamples, so go on from the first regardless.
                frontier, idle_rounds = first, idle_rounds + 1
        if self._capped and dfa_error(self.incumbent, self._common + self._own) > 0.01:
            raise LimitReached(Limit.STATES)

    def _challengers(
        self, frontier: Closure, words: Sequence[IdWord]
    ) -> Iterator[tuple[Closure, IdWord]]:
        """Yields a closure for each of the first few words that point at different faults."""
        faults: set[IdWord] = set()
        for word in words:
            suffix = self._table.splitting_suffix(frontier, word[:LONGEST])
            if suffix is None or suffix in faults:
                continue
            faults.add(suffix)
            if closure := self._honour(frontier, word[:LONGEST]):
                yield closure, word
            if len(faults) == _TRIES_A_ROUND:
                return

    def _honour(self, closure: Closure, word: IdWord) -> Closure | None:
        """Adds suffixes until the automaton is right about a word, or has grown too much."""
        limit = self._run.budget.max_states
        # A poor incumbent may be far too small. A good one is not worth outgrowing by much.
        poor = dfa_error(self.incumbent, self._common + self._own) > 0.05
        most_states = limit if poor else min(limit, 3 * self.incumbent.size + len(word) + 16)
        grown = None
        while (suffix := self._table.splitting_suffix(closure, word)) is not None:
            if suffix in closure.suffixes:  # Rounding gave one word two verdicts.
                break
            larger = self._table.close((*closure.suffixes, suffix), most_states)
            if larger is None:
                self._capped |= most_states == limit
                break
            closure = grown = larger
        return grown

    def _contest(self, challenger: DFA, word: IdWord | None) -> bool:
        """Lets a challenger and its folds compete with the incumbent. Says whether one won."""
        identity = (challenger.transitions, challenger.accepting)
        if identity in self._contested:
            return False
        self._contested.add(identity)
        # The challenger's own words count only within the incumbent's reach. Past it, a chain of
        # states that mimics a slow drift would win on the strength of words made to show it off.
        longest = min(self._reach, LONGEST_JUDGED) if self.incumbent.size > 1 else reach(challenger)
        samples = [*self._common, *self._own, tour_sample(self._hunter, Guide(challenger), longest)]
        entrants = [challenger, *self._best_folds(challenger, samples)]
        self.rivals.extend(entrants)
        costs = [cost(dfa.size, dfa_error(dfa, samples)) for dfa in entrants]
        best = entrants[int(np.argmin(costs))]
        to_beat = cost(self.incumbent.size, dfa_error(self.incumbent, samples))
        if min(costs) >= to_beat - 1e-9:
            return False
        if word is not None and best.size > self.incumbent.size:
            self._win_lengths.append(len(word))
        self._run.hold(best, word)
        self._take_stock()
        return True

    def _best_folds(self, dfa: DFA, samples: Sequence[Sample]) -> list[DFA]:
        """Returns the few folds that cost least."""
        tables = list(folded(dfa, samples, self._run.budget))
        costs = []
        for removed, table in enumerate(tables, 1):
            self._run.budget.check()
            costs.append(cost(dfa.size - removed, error(table, dfa.accepts_state, samples)))
        best = np.argsort(costs, kind="stable")[:3]
        return [DFA(dfa.alphabet, tables[index], dfa.accepting).minimize() for index in best]

    def _take_stock(self) -> None:
        self._reach = reach(self.incumbent)
        self._own = own_samples(self._hunter, self.incumbent)
