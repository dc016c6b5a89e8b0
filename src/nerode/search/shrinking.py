"""Making a failing word shorter while it still fails."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nerode.automata import DFA, state_path
from nerode.base import Bools
from nerode.search.words import IdWord, shortlex

_SYMBOLS_PER_ROUND = 1 << 12


def shrink(
    word: IdWord, fails: Callable[[Sequence[IdWord]], Bools], guide: DFA, rng: np.random.Generator
) -> Iterator[IdWord]:
    """Yields ever shorter failing words, so that a caller who runs out of time has the last.

    At the end no single symbol can be deleted, nor any of a sample of longer spans. The spans
    include the loops of `guide`, whose deletion keeps the expected verdict.
    """
    while word:
        batch = max(16, min(_SYMBOLS_PER_ROUND // len(word), len(word) ** 2))
        singles = [(begin, begin + 1) for begin in range(len(word))]
        spans = [*_long_spans(word, guide, batch, rng), *singles]
        cuts = list(dict.fromkeys(word[:begin] + word[end:] for begin, end in spans))
        for first in range(0, len(cuts), batch):
            tried = cuts[first : first + batch]
            failing = [cut for cut, failed in zip(tried, fails(tried), strict=True) if failed]
            if failing:
                word = min(failing, key=shortlex)
                yield word
                break
        else:
            return


def _long_spans(
    word: IdWord, guide: DFA, count: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Draws spans of every scale, loops first."""
    begins = rng.integers(len(word), size=8 * count)
    ends = np.minimum(begins + (len(word) + 1) ** rng.random(len(begins)), len(word)).astype(int)
    states = state_path(guide.transitions, word, guide.initial)
    spans = list(zip(begins.tolist(), ends.tolist(), strict=True))
    loops = dict.fromkeys((begin, end) for begin, end in spans if states[begin] == states[end])
    return [*list(loops)[: count // 2], *spans[: count // 2]]
