"""What is measured of a one-counter machine only: its language, and fidelity by depth."""

from collections.abc import Iterator

from nerode.data import Language
from nerode.extraction.result import AtDepth, Equivalence
from nerode.search import (
    CounterexampleSearch,
    CountingPattern,
    Target,
    agreement_by_class,
    symbol_steps,
)

_DEPTHS, _DEEP_WORDS = (4, 8, 16, 32, 64, 128, 256), 200


def compare(own: Language, reference: Language, *, skip_empty: bool) -> Equivalence:
    """The guides are exact only on short words, so they can show a difference but not none."""
    word = own.guide.shortest_difference(reference.guide, skip_empty=skip_empty)
    ids = [[own.alphabet.index(symbol) for symbol in word or ()]]
    if word is None or own.label(ids)[0] == reference.label(ids)[0]:
        return Equivalence(reference.name, None, None)
    return Equivalence(reference.name, False, word)


def by_depth(
    search: CounterexampleSearch, machine: Target, pattern: CountingPattern
) -> Iterator[AtDepth]:
    """Measures distinct words with over half of each depth in rises, and about as many falls."""
    rng, steps = search.rng, symbol_steps(search.oracle, pattern) or []
    idle = [symbol for symbol, step in enumerate(steps) if not step]
    for depth in _DEPTHS:
        drawn = []
        for n in rng.integers(depth // 2, depth, search.scaled(_DEEP_WORDS)) + 1:
            falls = int(pattern.slope * n) + rng.choice([0, 0, 0, -1, 1, int(rng.integers(-8, 9))])
            word = list(pattern.word(n, max(falls, 0)))
            for _ in range(rng.integers(4) if idle else 0):
                word.insert(rng.integers(len(word) + 1), int(rng.choice(idle)))
            drawn.append(tuple(word))
        words = [word for word in dict.fromkeys(drawn) if len(word) <= search.oracle.readable]
        margins, labels = search.test_words(words, "pumping"), machine.words(words)
        yield from (AtDepth(depth, row) for row in agreement_by_class(margins, labels, labels))
