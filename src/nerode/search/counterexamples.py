"""The words on which a network contradicts a target: collected, shrunk and confirmed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nerode.base import Bools
from nerode.data import Language
from nerode.search.floor import Floor
from nerode.search.guide import Guide
from nerode.search.metrics import Metric
from nerode.search.oracle import Oracle
from nerode.search.shrinking import shrink
from nerode.search.targets import LanguageTarget, Target
from nerode.search.words import IdWord, shortlex

MOST_LISTED = 10
_MOST_SUSPECTS = 64

Answer = bool | int | float | str | dict[str, float]
"""A verdict, a label, a real value, or the probabilities of some symbols."""


@dataclass(frozen=True)
class Disagreement:
    """A word on which the network contradicts an automaton or a language.

    Attributes:
        symbols: The word, shrunk unless it is real text.
        network: The answer of the user's own model. For an acceptor, whether it accepts.
        found_by: `exhaustive`, `pumping`, `walk`, `margin`, `sampling` or `data`.
        automaton: The answer of the extracted automaton or, in an error, the expected one.
    """

    symbols: tuple[str, ...]
    network: Answer
    found_by: str = ""
    automaton: Answer | None = None


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Base of a record that says what a search tested. The defaults mean that there was none.

    Attributes:
        checked_up_to: Every word up to this length had an answer, and was compared.
        longest_tested: The length of the longest word tested.
        prefixes_tested: A lower bound on the distinct words tested, prefixes included.
        floor: The work that finding nothing requires, beside the work done.
    """

    checked_up_to: int | None = None
    longest_tested: int = 0
    prefixes_tested: int = 0
    floor: Floor | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class ErrorSearch(Coverage):
    """Base of a record of one search for a network's errors against a language or a machine.

    Attributes:
        errors: The shortest found, shortest first.
    """

    errors: tuple[Disagreement, ...] = ()

    @property
    def searched_too_little(self) -> bool:
        """Whether it found no error, but did less than the required work."""
        return not self.errors and self.floor is not None and not self.floor.reached


def shortest_length(found: Sequence[Disagreement]) -> int | None:
    """Returns the length of the first of some disagreements, which is the shortest."""
    return len(found[0].symbols) if found else None


def shortest_of(*searches: Sequence[Disagreement]) -> tuple[Disagreement, ...]:
    """Joins what several searches listed. The first to list a word keeps it."""
    found: dict[tuple[str, ...], Disagreement] = {}
    for one in chain(*searches):
        found.setdefault(one.symbols, one)
    return tuple(found[word] for word in sorted(found, key=len)[:MOST_LISTED])


def is_proved_shortest(word: Sequence[str], checked_up_to: int | None) -> bool:
    """Says whether every word that is shorter than this one was checked."""
    return len(word) <= (0 if checked_up_to is None else checked_up_to + 1)


class Confirmed(NamedTuple):
    """The output of the user's own model on a counterexample, and the search that found it."""

    output: Any
    found_by: str


class Counterexamples:
    """What a search has found against one target, and how much it has compared with it.

    Attributes:
        guide: Draws test words along the target's automaton, or its approximation.
        metric: Decides what contradicts the target. By default it is the oracle's.
        skips_empty: Whether the empty word is left out, as the model or the target has no output.
        confirmed: The shortest words, shortest first.
        unconfirmed: How many words the user's own model got right, because its answer was within
            rounding of the boundary.
        checked_up_to: Every word up to this length has been compared.
        compared: How many words have been, counting prefixes and repeats.
        pumped: How many of the floor's repeating words have been.
        queries_spent: What shrinking has cost so far.
    """

    def __init__(
        self, oracle: Oracle, target: Target | Language, metric: Metric | None = None
    ) -> None:
        self._oracle, self.metric = oracle, metric or oracle.metric
        self.target = (
            LanguageTarget(target, oracle.context) if isinstance(target, Language) else target
        )
        self.guide = Guide(self.target.guide)
        self.skips_empty = self.target.skips_empty or oracle.skips_empty
        self.confirmed: dict[IdWord, Confirmed] = {}
        self.checked_up_to = -1
        self.unconfirmed = self.compared = self.pumped = self.queries_spent = 0
        self._suspects: dict[IdWord, str] = {}
        self._tried: set[IdWord] = {()} if self.skips_empty else set()

    @property
    def shortest(self) -> int | None:
        """The length of the shortest confirmed word."""
        return min(map(len, self.confirmed), default=None)

    @property
    def has_shorter_suspect(self) -> bool:
        """Whether a suspect is shorter than every confirmed word."""
        shortest = np.inf if self.shortest is None else self.shortest
        return any(len(word) < shortest for word in self._suspects)

    def listed(
        self, write: Callable[[Any, Any], tuple[Answer, Answer]] = lambda *both: both
    ) -> tuple[Disagreement, ...]:
        """Returns the confirmed words. `write` names the network's output and the expected one."""
        alphabet, listed = self._oracle.model.alphabet, []
        for word, (output, found_by) in self.confirmed.items():
            network, expected = write(output, self.target.words([word])[0].tolist())
            symbols = tuple(alphabet[symbol] for symbol in word)
            listed.append(Disagreement(symbols, network, found_by, expected))
        return tuple(listed)

    def adopt(self, other: "Counterexamples") -> None:
        """Takes over the words confirmed against another target that contradict this one too."""
        for word, confirmed in other.confirmed.items():
            if word not in self._tried and self._contradicts(word, confirmed.output):
                self._list(word, confirmed)
                self.suspect([word], confirmed.found_by)

    def suspect(self, words: Iterable[IdWord], origin: str) -> None:
        """Queues words that seem to contradict the target."""
        queued = {word: origin for word in words if word not in self._tried} | self._suspects
        self._suspects = {word: queued[word] for word in sorted(queued, key=shortlex)}
        while len(self._suspects) > _MOST_SUSPECTS:
            self._suspects.popitem()

    def add(self, words: Iterable[IdWord], origin: str) -> None:
        """Confirms and lists the shortest few of some words as they are, without shrinking."""
        for word in sorted(set(words) - self._tried, key=shortlex)[:MOST_LISTED]:
            full = len(self.confirmed) == MOST_LISTED
            if not full or len(word) < len(next(reversed(self.confirmed))):
                self._confirm([word], origin)

    def shrink_next(self, most: int, rng: np.random.Generator) -> None:
        """Shrinks and confirms the shortest few suspects."""
        for _ in range(min(most, len(self._suspects))):
            word = next(iter(self._suspects))
            origin = self._suspects.pop(word)
            self._tried.add(word)
            stages, before = [word], self._oracle.context.queries
            try:
                stages.extend(shrink(word, self.fails, self.target.guide, rng))
            finally:  # A limit may cut the shrinking short, but must not lose the word.
                self._confirm(stages, origin)
            self.queries_spent += self._oracle.context.queries - before

    def fails(self, words: Sequence[IdWord]) -> Bools:
        """Says on which words the network contradicts the target."""
        wrong = self.metric.differs(self._oracle.word_answers(words), self.target.words(words))
        if self.skips_empty:
            wrong[[not word for word in words]] = False
        return wrong

    def _confirm(self, stages: list[IdWord], origin: str) -> None:
        """Keeps the most shrunken form of a word that the user's own model gets wrong too."""
        for word in reversed(stages[-3:]):
            if word in self.confirmed:
                return
            self._tried.add(word)
            answers = self._oracle.source_answers([word])
            output = self.metric.outputs(answers)[0].tolist()
            if self.metric.answered(answers)[0] and self._contradicts(word, output):
                self._list(word, Confirmed(output, origin))
                return
        self.unconfirmed += 1

    def _contradicts(self, word: IdWord, output: Any) -> bool:
        return bool(self.metric.differs(np.array([output]), self.target.words([word]))[0])

    def _list(self, word: IdWord, confirmed: Confirmed) -> None:
        found = {word: confirmed} | self.confirmed
        self.confirmed = {kept: found[kept] for kept in sorted(found, key=shortlex)[:MOST_LISTED]}
