"""Clusters of hidden states as the states of an automaton."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import kmeans_plusplus

from nerode.automata import DFA
from nerode.base import Indices
from nerode.core import Floats
from nerode.extraction.kinds.dfa import DFARun
from nerode.extraction.learner import Hypothesis, Learner
from nerode.extraction.learners.prefix_tree import PrefixTree, growing_samples
from nerode.extraction.learners.vectors import squared_distances

_CLUSTERS = 20
_MOST_ITERATIONS = 100
_MOST_SEEDING_POINTS = 2048  # Seeding cannot be interrupted, so it must be short.


class KMeansLearner(Learner):
    """Yields the automaton of each sample in turn."""

    needs_state = True

    def hypotheses(self) -> Iterator[Hypothesis]:
        run = self.run
        for sample in growing_samples(run):
            yield Hypothesis(_by_majority(run.alphabet, sample, _cluster(run, sample.vectors)))


def _cluster(run: DFARun, vectors: Floats) -> Indices:
    """Runs Lloyd's iterations here, because a library's loop would not stop at a limit."""
    seeding = vectors[run.rng.permutation(len(vectors))[:_MOST_SEEDING_POINTS]]
    count = min(_CLUSTERS, len(seeding))
    centers, _ = kmeans_plusplus(seeding, count, random_state=int(run.rng.integers(2**32)))
    clusters = np.full(len(vectors), -1)
    for _ in range(_MOST_ITERATIONS):
        run.context.check()
        nearest = squared_distances(vectors, centers).argmin(axis=1)
        if np.array_equal(nearest, clusters):
            break
        clusters = nearest
        members = (clusters == np.arange(count)[:, None]).astype(np.float32)
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members @ vectors, sizes, out=centers, where=sizes > 0)
    return clusters


def _by_majority(alphabet: tuple[str, ...], sample: PrefixTree, clusters: Indices) -> DFA:
    """Votes on each verdict and arc. An arc that no word took leads to a dead state."""
    dead = _CLUSTERS
    votes = np.zeros((dead + 1, len(alphabet), dead + 1), np.int32)
    np.add.at(votes, (clusters[sample.parents], sample.symbols, clusters[1:]), 1)
    table = np.where(votes.any(axis=2), votes.argmax(axis=2), dead)
    balance = np.bincount(clusters, np.where(sample.accepted, 1, -1))
    return DFA(alphabet, table, np.flatnonzero(balance > 0), int(clusters[0]))
