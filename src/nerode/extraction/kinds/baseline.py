"""The n-gram baseline: ridge regression on n-grams, fitted to the network's answers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from nerode.base import Context
from nerode.data import RowGroups, type_ids
from nerode.extraction.answers import Answers
from nerode.extraction.kinds.groups import Groups
from nerode.extraction.kinds.inputs import FEWEST_TO_SPLIT
from nerode.extraction.result import FidelityScore, agreement_score
from nerode.search import IdWord, Verdicts

_FEW_SYMBOLS = 64
_MOST_ROWS, _MOST_ITERATIONS = 30_000, 60
_MOST_TO_SPLIT = 4000


class LinearBaseline:
    """Predicts a word's answer from its n-gram counts, or a tag from the n-grams that end there.

    It reads the same groups of words as the automaton. On the words themselves it would have far
    too few examples, and be easy to beat.

    Attributes:
        name: What it is, to follow "The baseline is".
    """

    def __init__(self, groups: Groups, *, classes: bool, tags: bool = False) -> None:
        self._groups, self._of_classes, self._tags = groups, classes, tags
        self._order = 3 if len(groups) <= _FEW_SYMBOLS else 2
        units = "symbols" if groups.shares is None else "groups"
        reads = "the last" if tags else "the counts of all runs of"
        self.name = f"a linear model of {reads} 1 to {self._order} {units}, fitted to the network"
        self._weights: NDArray[np.float64] | None = None

    def fit(self, sample: Answers, context: Context) -> None:
        """Learns from the sample that the automaton was learned from."""
        targets = sample.values[sample.judged(each_step=self._tags)][:_MOST_ROWS].astype(float)
        if not len(targets):
            return
        self._known = np.unique(self._grams(sample)[1])
        features = self._features(sample)[:_MOST_ROWS]
        self._classes = np.unique(targets)
        columns = (targets == it for it in self._classes) if self._of_classes else [targets]
        weights = []
        for column in columns:
            context.check()
            mean = np.mean(column)
            found = lsqr(features, column - mean, damp=1.0, iter_lim=_MOST_ITERATIONS)[0]
            weights.append(np.append(found, mean))
        self._weights = np.array(weights).T

    def predict(self, sample: Answers) -> NDArray[np.float64] | None:
        """Returns an answer for each judged slot, or None if it could not be fitted."""
        if self._weights is None:
            return None
        scores = self._features(sample) @ self._weights[:-1] + self._weights[-1]
        return self._classes[scores.argmax(1)] if self._of_classes else scores[:, 0]

    def _features(self, sample: Answers) -> sparse.csr_array:
        slots, codes = self._grams(sample)
        columns = np.searchsorted(self._known, codes).clip(max=len(self._known) - 1)
        seen = self._known[columns] == codes
        entries = np.ones(seen.sum()), (slots[seen], columns[seen])
        counts = sparse.csr_array(entries, shape=(sample.slots, len(self._known)))
        return counts[sample.judged(each_step=self._tags)]

    def _grams(self, sample: Answers) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Returns the slot that each n-gram counts for, and its code. Both edges are symbols."""
        base, digits = len(self._groups) + 2, self._groups.read(sample.symbols).astype(np.int64) + 2
        places = np.arange(len(digits))
        owners = places if self._tags else sample.ends[sample.rows]
        slots, codes, code = [], [], np.zeros_like(digits)
        for back in range(self._order):
            code = code * base + digits[places - np.minimum(back, sample.positions)]
            slots.append(owners)
            codes.append(code)
            if not self._tags and back + 1 < self._order:
                slots.append(sample.ends)
                codes.append(-code[sample.ends])
        return np.concatenate(slots), np.concatenate(codes)


def acceptor_baseline(
    verdicts: Mapping[IdWord, Verdicts], symbols: int, rng: np.random.Generator
) -> FidelityScore | None:
    """Fits the baseline to half of some fresh words, and scores it and the automaton on the rest.

    It asks the network nothing and has a generator of its own, so it cannot change a search.
    """
    if len(verdicts) < FEWEST_TO_SPLIT:
        return None
    _, drawn = RowGroups(type_ids(verdicts)).split(list(verdicts), [_MOST_TO_SPLIT], rng)
    fitted, held = drawn[::2], drawn[1::2]

    def answers(half: list[IdWord]) -> Answers:
        network = np.array([verdicts[word].network for word in half], np.float32)
        slots = Answers.of(half)
        return replace(slots, values=network.repeat(slots.lengths))

    baseline = LinearBaseline(Groups.ungrouped(symbols), classes=True)
    baseline.fit(answers(fitted), Context())
    network, automaton = np.array([verdicts[word] for word in held]).T
    inputs = f"distinct fresh strings of up to {max(map(len, held))} symbols"
    return agreement_score(inputs, automaton == network, baseline.predict(answers(held)) == network)
