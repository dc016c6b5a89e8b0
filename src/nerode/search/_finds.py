"""The words on which a network contradicts a language: collected, shrunk and confirmed."""

from collections.abc import Iterable, Sequence

import numpy as np

from nerode.data._language import Language
from nerode.search._guide import Guide
from nerode.search._oracle import Bools, IdWord, Oracle
from nerode.search._shrink import shortlex, shrink

MOST_LISTED = 10
_MOST_SUSPECTS = 64


class Finds:
    """What a search has against one language.

    Attributes:
        guide: Draws test words along the language's automaton, or its approximation.
        confirmed: The shortest shrunk words, each with the verdict of the user's own model and
            the search that came upon it.
        unconfirmed: How many words the user's own model got right, because the margin was within
            rounding of zero.
        checked_up_to: Every word up to this length has been compared.
    """

    def __init__(self, oracle: Oracle, language: Language) -> None:
        self._oracle, self.language = oracle, language
        self.guide = Guide(language.guide)
        self.confirmed: dict[IdWord, tuple[bool, str]] = {}
        self.unconfirmed = 0
        self.checked_up_to = -1
        self._suspects: dict[IdWord, str] = {}
        self._tried: set[IdWord] = set()

    @property
    def shortest(self) -> int | None:
        """The length of the shortest confirmed word."""
        return min(map(len, self.confirmed), default=None)

    def suspect(self, words: Iterable[IdWord], origin: str) -> None:
        """Queues words that seem to contradict the language."""
        queued = {word: origin for word in words if word not in self._tried} | self._suspects
        self._suspects = {word: queued[word] for word in sorted(queued, key=shortlex)}
        while len(self._suspects) > _MOST_SUSPECTS:
            self._suspects.popitem()

    def settle(self, most: int, rng: np.random.Generator) -> None:
        """Shrinks and confirms the shortest few suspects."""
        for _ in range(min(most, len(self._suspects))):
            word = next(iter(self._suspects))
            origin = self._suspects.pop(word)
            self._tried.add(word)
            stages = [word]
            try:
                stages.extend(shrink(word, self.fails, self.language.guide, rng))
            finally:  # A limit may cut the shrinking short, but must not lose the word.
                self._confirm(stages, origin)

    def fails(self, words: Sequence[IdWord]) -> Bools:
        """Says on which words the network contradicts the language."""
        margins = self._oracle.word_margins(words)
        return ((margins > 0) != self.language.label(words)) & ~np.isnan(margins)

    def _confirm(self, stages: list[IdWord], origin: str) -> None:
        """Keeps the most shrunken form of a word that the user's own model gets wrong too."""
        for word in reversed(stages[-3:]):
            if word in self.confirmed:
                return
            self._tried.add(word)
            verdict = bool(self._oracle.source_margins([word])[0] > 0)
            if verdict != self.language.label([word])[0]:
                found = self.confirmed | {word: (verdict, origin)}
                self.confirmed = {w: found[w] for w in sorted(found, key=shortlex)[:MOST_LISTED]}
                return
        self.unconfirmed += 1
