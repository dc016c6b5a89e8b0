"""The inputs on which a Moore or weighted automaton is learned and tested."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from nerode.automata import Moore, access_words
from nerode.core import enough_for
from nerode.data import RowGroups, type_ids
from nerode.search import IdWord, Oracle

LONGEST = 30
"""Generated words have 1 to this many symbols, unless a length is asked for."""

HELD_OUT = "held-out inputs"

FEWEST_TO_SPLIT = 40
"""With this many distinct words of the user's, a part is held out."""

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 2000
_MOST_PREFIXES, _LONGEST_TAIL = 105_000, 8
_TESTS_BY_LENGTH = {5: 500, 20: 500, 100: 200}


class InputWords:
    """The user's own words, a quarter of them set aside, and words drawn at random.

    Attributes:
        own: The distinct words that may be learned from, shuffled.
        held_out: The others. Empty if there are too few to split.
        prose: Whether the symbols are the words of a large vocabulary.
        longest: No generated word is longer.
        shares: How often each symbol is drawn.
    """

    def __init__(
        self, examples: Sequence[IdWord], oracle: Oracle, rng: np.random.Generator, *, prose: bool
    ) -> None:
        symbols, self.longest = oracle.symbols, oracle.longest
        self._rng, self._symbols, self.prose = rng, symbols, prose
        distinct = list(dict.fromkeys(examples))
        count = _held_out_count(len(distinct))
        self.own, held_out = RowGroups(type_ids(distinct)).split(distinct, [count], rng)
        self.held_out = capped(held_out)
        # Vocabularies list their commonest words first, so Zipf's law stands in for missing data.
        counts = 1 / np.arange(10, 10 + symbols) if prose else np.ones(symbols)
        if prose:
            seen = np.fromiter(chain.from_iterable(self.own), np.intp)
            counts = 100 * counts + np.bincount(seen, minlength=symbols)
        self.shares = counts / counts.sum()

    def generated(self, number: int, length: int | None = None) -> list[IdWord]:
        """Draws words of independent symbols."""
        most = min(LONGEST, self.longest)
        lengths = self._rng.integers(1, most + 1, number) if length is None else [length] * number
        ids = iter(self._rng.choice(self._symbols, sum(lengths), p=self.shares).tolist())
        return [tuple(islice(ids, one)) for one in lengths]

    def for_learning(self, number: int) -> list[IdWord]:
        """Draws words like those that the automaton will be tested on, but no held-out one."""
        if not self.own:
            return self.generated(number)
        real = number if self.prose and self.held_out else number // 2
        words = (
            self.own[:real] + self._crossovers(real - len(self.own)) + self.generated(number - real)
        )
        banned = set(self.held_out)
        shuffled = (words[index] for index in self._rng.permutation(len(words)))
        return capped([word for word in shuffled if word not in banned])

    def _crossovers(self, number: int) -> list[IdWord]:
        """Joins the start of one of the user's words to the end of another, cut anywhere.

        This only pads a sample that is too small. Unlike a `Resampler`, it does not model the
        words' distribution, for which they may be too few.
        """
        pairs = self._rng.integers(len(self.own), size=(max(number, 0), 2)).tolist()
        heads, tails = ([self.own[pair[side]] for pair in pairs] for side in (0, 1))
        cuts = self._rng.random(len(pairs))
        return [
            head[: round(cut * len(head))] + tail[round(cut * len(tail)) :]
            for head, tail, cut in zip(heads, tails, cuts, strict=True)
        ]


def _held_out_count(words: int) -> int:
    return min(int(_HELD_OUT_SHARE * words), _MOST_HELD_OUT) if words >= FEWEST_TO_SPLIT else 0


def fresh_sets(inputs: InputWords) -> dict[str, list[IdWord]]:
    """Names the sets on which fidelity is measured, the one that matters most first."""
    sets = {HELD_OUT: inputs.held_out} if inputs.held_out else {}
    if sets and inputs.prose:
        return sets
    sets[f"random strings of 1 to {min(LONGEST, inputs.longest)} symbols"] = inputs.generated(2000)
    for length, number in _TESTS_BY_LENGTH.items():
        if length <= inputs.longest:
            sets[f"random strings of {length} symbols"] = inputs.generated(number, length)
    return sets


def through_arcs(machine: Moore, rng: np.random.Generator, number: int) -> list[IdWord]:
    """Draws words that reach a state by its shortest path, take an arc and go on at random.

    Unlike `Guide.boundary_cases`, which samples, it takes each arc in turn.
    """
    access, table = access_words(machine), machine.table
    symbols = table.shape[1]
    arcs = np.resize(rng.permutation(table.size), number).tolist()
    longest = np.where(np.arange(number) % 4, _LONGEST_TAIL, LONGEST)
    tails = zip(rng.integers(symbols, size=(number, LONGEST)), rng.integers(longest), strict=True)
    return capped(
        [
            (*access[arc // symbols], arc % symbols, *tail[:length].tolist())
            for arc, (tail, length) in zip(arcs, tails, strict=True)
        ]
    )


def capped(words: Sequence[IdWord], prefixes: int = _MOST_PREFIXES) -> list[IdWord]:
    """Keeps the first words, until they have this many prefixes, counting the empty ones."""
    return list(words[: enough_for([len(word) + 1 for word in words], prefixes)])
