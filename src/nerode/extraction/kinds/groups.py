"""Sorting a large vocabulary into a few groups of words that act alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from nerode.automata import Lexicon
from nerode.base import Ints, Vocabulary, stream
from nerode.core import Floats, symbolic
from nerode.extraction.kinds.inputs import InputWords
from nerode.extraction.run import ExtractionRun
from nerode.search import IdWord, Oracle, to_margins

_PROBE_BY, _SORT_BY = 0.4, 0.5
_USUAL_GROUPS, _MOST_GROUPS = 7, 24
_FEWEST_CONTEXTS, _MOST_CONTEXTS, _WORDS_IN_CONTEXT = 12, 60, 300_000
_LONGEST_PREFIX, _WORDS_PER_CALL, _WORDS_FITTED, _MOST_CLASSES = 10, 4096, 2000, 32
_TIGHT, _ELBOW = 0.03, 2.5


@dataclass(frozen=True, eq=False)
class Groups:
    """The symbol of the automaton that each word of the model is read as.

    Attributes:
        of: Each word's group, numbered from 0.
        typical: The word nearest the middle of each group.
        shares: How common each word is, or None if every word is its own symbol.
        effects: How far each word moves the network's value, or its share for each class, beyond
            what an average word does.
    """

    of: Ints
    typical: Ints
    shares: np.ndarray | None
    effects: Floats

    @staticmethod
    def ungrouped(symbols: int) -> "Groups":
        """Makes every word its own symbol."""
        words = np.arange(symbols, dtype=np.int32)
        return Groups(words, words, None, np.zeros((symbols, 1), np.float32))

    def __len__(self) -> int:
        return len(self.typical)

    def read(self, symbols: Ints) -> Ints:
        """Turns the slots of some answers into groups, and keeps the marks between words."""
        return np.where(symbols < 0, symbols, self.of[symbols])

    def merged(self, into: Ints) -> "Groups":
        """Joins the groups that have the same new number."""
        firsts = np.unique(into, return_index=True)[1]
        return replace(self, of=into[self.of], typical=self.typical[firsts])

    def named(
        self, vocabulary: Vocabulary, labels: Sequence[object] = ()
    ) -> tuple[tuple[str, ...], Lexicon | None]:
        """Returns the alphabet. A group is named by its commonest word and effect: `bad[-1.2]`."""
        if self.shares is None:
            return vocabulary.symbols, None
        order = np.argsort(-self.shares, kind="stable")
        members = [vocabulary.decode(order[self.of[order] == at]) for at in range(len(self))]
        firsts = [next(filter(str.isalpha, words), words[0]) for words in members]
        notes = _notes(self.of, self.shares, self.effects, labels)
        names = tuple(f"{word}[{note}]" for word, note in zip(firsts, notes, strict=True))
        unknown = vocabulary.unknown and names[self.of[vocabulary.ids[vocabulary.unknown]]]
        return names, Lexicon(vocabulary.tokenizer, unknown, tuple(members))


def find_groups(run: ExtractionRun[Any], inputs: InputWords, *, classes: bool) -> Groups:
    """Clusters the words by their effect in shared contexts.

    Args:
        run: The extraction.
        inputs: Where the contexts come from.
        classes: Whether all logits count, and not only the value that the oracle reads.
    """
    oracle, plain = run.oracle, Groups.ungrouped(run.oracle.symbols)
    found = Groups(0 * plain.of, plain.typical[:1], inputs.shares, plain.effects)
    effects: list[Floats] = []
    with run.context.stage(_PROBE_BY):
        for prefix, suffix in _contexts(run, inputs, effects):
            values = _in_context(oracle, prefix, suffix, classes=classes)
            effects.append((values - inputs.shares @ values).astype(np.float32))
    if effects:
        usual = max(_USUAL_GROUPS, run.model.outputs if classes else 0)
        with run.context.stage(_SORT_BY):
            for found in _clusterings(run, effects, inputs.shares, usual):  # noqa: B007
                run.context.check()
    return found


def _notes(of: Ints, shares: np.ndarray, effects: Floats, labels: Sequence[object]) -> list[object]:
    """Returns each group's mean effect on one value or, of many classes, the one it favors."""
    totals = np.array([np.bincount(of, shares * column) for column in effects.T])
    if len(totals) > 1:
        return [labels[at] if len(labels) == len(totals) else "*" for at in totals.argmax(0)]
    means = totals[0] / np.bincount(of, shares)
    digits = 1 - int(np.floor(np.log10(max(np.abs(means).max(), 1e-3))))
    return [f"{round(mean, digits) + 0.0:+g}" for mean in means.tolist()]


def _contexts(
    run: ExtractionRun[Any], inputs: InputWords, effects: list[Floats]
) -> Iterator[tuple[IdWord, IdWord]]:
    """Yields what comes before and after each word. What follows shows a word such as "not"."""
    rng, symbols = run.rng, len(symbolic(run.model).symbols)
    number = int(np.clip(_WORDS_IN_CONTEXT // symbols, _FEWEST_CONTEXTS, _MOST_CONTEXTS))
    yield (), ()
    for index, word in enumerate(inputs.for_learning(number - 1)):
        strength = inputs.shares * (sum((it**2).sum(1, dtype=float) for it in effects) + 1e-12)
        strong = int(rng.choice(symbols, p=strength / strength.sum()))
        gap = inputs.generated(1, int(rng.integers(1, 3)))[0]
        yield word[: rng.integers(_LONGEST_PREFIX)], ((strong,), (), (*gap, strong))[index % 3]


def _in_context(oracle: Oracle, prefix: IdWord, suffix: IdWord, *, classes: bool) -> Floats:
    """Returns a row for each word of the vocabulary."""
    start, parts = oracle.cursors_after([prefix]), []
    for first in range(0, oracle.symbols, _WORDS_PER_CALL):
        words = np.arange(first, min(first + _WORDS_PER_CALL, oracle.symbols), dtype=np.int32)
        cursors = oracle.step(np.repeat(start, len(words), axis=0), words)
        logits = np.nan_to_num(oracle.logits(oracle.advance(cursors, suffix)), posinf=0, neginf=0)
        if not classes or logits.shape[1] <= 2:
            parts.append((to_margins if classes else oracle.metric.read)(logits)[:, None])
        else:
            parts.append(_projected(softmax(logits, axis=1)))
    return np.concatenate(parts)


def class_codes(classes: int, width: int) -> Floats:
    """Returns a random vector for each class, the same ones each time."""
    return stream(0, "class codes").standard_normal((classes, width), np.float32)


def _projected(shares: Floats) -> Floats:
    """Projects very many classes onto fewer directions."""
    if shares.shape[1] <= _MOST_CLASSES:
        return shares
    return shares @ class_codes(shares.shape[1], _MOST_CLASSES)


def _clusterings(
    run: ExtractionRun[Any], in_contexts: list[Floats], shares: np.ndarray, usual: int
) -> Iterator[Groups]:
    """Yields a clustering of the usual size, then a better one if the words have natural groups."""
    from sklearn.cluster import KMeans  # Slow to import, and most alphabets need no groups.

    effects = np.hstack(in_contexts)
    alone = np.mean([in_contexts[0], *in_contexts[2::3]], axis=0)  # Those with nothing after.
    # The root keeps "the" from taking a group for itself, and rare words from being ignored.
    fitted = np.argsort(-shares, kind="stable")[:_WORDS_FITTED]
    scale = np.abs(effects).max() or 1.0
    points, which = np.unique((effects[fitted] / scale).round(4), axis=0, return_inverse=True)
    weights = np.bincount(which.ravel(), np.sqrt(shares[fitted]))
    seed = int(run.rng.integers(2**31))

    def cluster(size: int) -> KMeans:
        with threadpool_limits(1):
            return KMeans(size, n_init=4, random_state=seed).fit(points, sample_weight=weights)

    def groups(means: KMeans) -> Groups:
        distances = means.transform(effects / scale)
        used, of = np.unique(distances.argmin(1), return_inverse=True)
        # In the order of their effect alone, so that tables run from one extreme to the other.
        mean = np.bincount(of, shares * alone[:, 0]) / np.bincount(of, shares)
        order = np.argsort(mean, kind="stable")
        typical = distances[:, used[order]].argmin(0)
        return Groups(
            np.argsort(order)[of].astype(np.int32), typical.astype(np.int32), shares, alone
        )

    yield groups(cluster(min(run.settings.groups or min(usual, _MOST_GROUPS), len(points))))
    if run.settings.groups is None and len(points) > 1:
        tried = []
        for size in range(1, min(_MOST_GROUPS // 2 + usual // 2, _MOST_GROUPS, len(points)) + 1):
            run.context.check()
            tried.append(cluster(size))
        for fewer, means in reversed(list(pairwise(tried))):
            if means.inertia_ <= min(_TIGHT * tried[0].inertia_, fewer.inertia_ / _ELBOW):
                yield groups(means)
                return
