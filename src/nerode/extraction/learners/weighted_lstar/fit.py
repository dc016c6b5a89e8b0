"""An automaton on a sample, and the three moves that bring it closer to the network.

Splitting a state, re-routing an arc and merging a state each return new arcs, laid out as in
`arcs`. A state's distribution is the mean of the network's over its prefixes.

It scores whole distributions by cross-entropy, where `on_data.Pruning` scores one class a slot.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nerode.base import Context
from nerode.core import Symbols
from nerode.extraction.answers import Answers
from nerode.extraction.kinds.pdfa.estimate import Sums, cross_entropy, estimate, logarithm, sum_rows
from nerode.extraction.learners.removal import removable
from nerode.extraction.learners.weighted_lstar.arcs import (
    arrivals,
    keeping,
    rerouting_costs,
    table_of,
)

_CANDIDATES = 8
_SPLIT_TRIES, _SPLIT_STEPS = 2, 4
_ARCS_PER_BATCH, _ARCS_PER_CHECK = 2048, 8

# In nats. A smaller gain comes from the luck of a few prefixes.
_LEAST_REROUTING_GAIN = 0.5


@dataclass(frozen=True)
class LeastGain:
    """What a state must save, in nats: over the whole sample, and for each of its own prefixes."""

    overall: float
    each: float


class Fit:
    """Where a sample's prefixes go in an automaton, and what the network predicts there.

    Attributes:
        used: The arcs that some prefix takes. The arrays about arcs follow this order.
        loss: The mean cross-entropy, which is the KL divergence plus a constant.
    """

    def __init__(self, arcs: Symbols, symbols: int, sample: Answers, context: Context) -> None:
        context.check()
        self.arcs, self.symbols, self.sample, self._context = arcs, symbols, sample, context
        self.size = (len(arcs) - 1) // symbols
        taken = arrivals(arcs, symbols, sample.symbols)
        counts = np.bincount(taken, minlength=len(arcs))
        self.used = np.flatnonzero(counts)
        self._counts, self._targets = counts[self.used], arcs[self.used]
        self._arrival = ((counts > 0).cumsum() - 1)[taken]
        self._arc_sums = sum_rows(self._arrival, sample.values, len(self.used)).astype(np.float32)
        self.sums = sum_rows(self._targets, self._arc_sums, self.size)
        self.visits = np.bincount(self._targets, self._counts, self.size)
        self.loss = float(cross_entropy(self.sums).sum()) / sample.slots

    def mean_gap(self) -> float:
        """Returns the largest difference in a probability, averaged over the prefixes."""
        own = estimate(self.sums).astype(np.float32)[self._targets[self._arrival]]
        return float(abs(own - self.sample.values).max(1).mean())

    def split(self, most: int, least: LeastGain, rng: np.random.Generator) -> Symbols:
        """Divides the incoming arcs of the states that gain most by it between two copies."""
        gains, moves = np.zeros(self.size), np.zeros(len(self.used), bool)
        for _ in range(_SPLIT_TRIES):
            tried, sides = self._two_means(rng)
            moves = np.where((tried > gains)[self._targets], sides, moves)
            gains = np.maximum(tried, gains)
        moved = np.bincount(self._targets, self._counts * moves, self.size)
        # Arcs that no prefix takes stay behind, so the commoner half stays too.
        moves ^= (2 * moved > self.visits)[self._targets]
        chosen = self._gains_enough(gains, np.minimum(moved, self.visits - moved), least).nonzero()[
            0
        ]
        chosen = chosen[np.argsort(-gains[chosen], kind="stable")[:most]]
        copies = np.arange(self.size)
        copies[chosen] = self.size + np.arange(len(chosen))
        arcs = self.arcs.copy()
        arcs[self.used[moves]] = copies[self._targets[moves]]
        return np.concatenate([arcs, table_of(arcs, self.symbols)[chosen].ravel()])

    def reroute(self) -> Symbols:
        """Points each arc at the state that best predicts what follows it."""
        return self._alternatives(move=True)[0]

    def merge(self, keep: int, least: LeastGain) -> Symbols:
        """Hands the arcs of states that are not worth having, or past `keep`, to the next best."""
        if self.size == 1:
            return self.arcs
        arcs, others, arc_costs = self._alternatives(move=False)
        costs = np.bincount(self._targets, arc_costs, self.size)
        replacements = np.full(self.size, self.visits.argmax())
        commonest_last = self._counts.argsort(kind="stable")
        replacements[self._targets[commonest_last]] = others[commonest_last]
        worthy = self._gains_enough(costs, self.visits, least)
        gone, heirs = np.zeros(self.size, bool), replacements[:, None].tolist()
        # Without visits too, a state needs its heir, since arcs that no prefix takes go there.
        for state in removable(np.lexsort((costs, worthy)), heirs, np.ones(self.size, bool)):
            if worthy[state] and self.size - gone.sum() <= keep:
                break
            gone[state] = True
        leaving = gone[self._targets]
        arcs[self.used[leaving]] = others[leaving]
        successors = np.where(gone, replacements, np.arange(self.size))
        return keeping(successors[arcs], self.symbols, np.flatnonzero(~gone))

    def completed(self) -> Symbols:
        """Routes the arcs that no prefix takes as the taken arcs on their symbol would go."""
        on = np.where(self.used == 0, self.symbols, (self.used - 1) % self.symbols)
        # Each arc counts once, since an unseen context is more like a rare one than a common one.
        means = self._arc_sums / self._counts[:, None]
        after = sum_rows(on, means, self.symbols + 1)[:-1] + 1e-3 * means.mean(0)
        best = (after @ logarithm(estimate(self.sums)).T + self._unvisited()).argmax(1)
        arcs = np.concatenate([[0], np.tile(best, self.size)]).astype(np.int32)
        arcs[self.used] = self._targets
        return arcs

    def _gains_enough(
        self, gains: NDArray[np.number], visits: NDArray[np.number], least: LeastGain
    ) -> NDArray[np.bool_]:
        return (gains > least.overall * self.sample.slots) & (gains > least.each * visits)

    def _unvisited(self) -> NDArray[np.float32]:
        return np.where(self.visits > 0, 0, -1e30).astype(np.float32)

    def _two_means(self, rng: np.random.Generator) -> tuple[Sums, NDArray[np.bool_]]:
        """Clusters every state's incoming arcs in two. Returns the gains, and each arc's side."""
        sums, targets = self._arc_sums, self._targets
        logs = logarithm(estimate(self.sums))
        own = logarithm(sums / self._counts[:, None])
        misfit = np.einsum("ij,ij->i", sums, own - logs[targets])
        worst_last = (misfit / rng.exponential(size=len(sums))).argsort()
        seeds = np.zeros(self.size, int)
        seeds[targets[worst_last]] = worst_last
        contrast = logarithm(estimate(sums[seeds] + 0.1 * np.exp(logs))) - logs
        for _ in range(_SPLIT_STEPS):
            self._context.check()
            sides = np.einsum("ij,ij->i", sums, contrast[targets]) > 0
            halves = sum_rows(2 * targets + sides, sums, 2 * self.size)
            logs = logarithm(estimate(halves))
            contrast = logs[1::2] - logs[::2]
        return cross_entropy(self.sums) - cross_entropy(halves).reshape(-1, 2).sum(1), sides

    def _alternatives(self, *, move: bool) -> tuple[Symbols, Symbols, Sums]:
        """Finds each used arc's best other target and its cost, and moves it there if that pays."""
        arcs, logs = self.arcs.copy(), logarithm(estimate(self.sums))
        others, arc_costs = self._targets.copy(), np.zeros(len(self.used))
        if (count := min(_CANDIDATES, self.size - 1)) == 0:
            return arcs, others, arc_costs
        places = self._arrival.argsort(kind="stable").astype(np.int32)
        ends, costs = self._counts.cumsum().tolist(), np.zeros((2, count))
        last, shares = self.sample.symbols, self.sample.values
        for first in range(0, len(self.used), _ARCS_PER_BATCH):
            batch = slice(first, first + _ARCS_PER_BATCH)
            fits = self._arc_sums[batch] @ logs.T + self._unvisited()
            fits[np.arange(len(fits)), self._targets[batch]] = -np.inf
            candidates = np.argpartition(-fits, count - 1)[:, :count].astype(np.int32)
            for at, states in enumerate(candidates, first):
                if at % _ARCS_PER_CHECK == 0:
                    self._context.check()
                own, current = places[ends[at - 1] if at else 0 : ends[at]], int(self._targets[at])
                rerouting_costs(arcs, self.symbols, last, shares, logs, own, current, states, costs)
                best = costs[0].argmin()
                others[at], arc_costs[at] = states[best], costs[0, best]
                if move and costs[0, best] + 2 * costs[1, best] < -_LEAST_REROUTING_GAIN:
                    arcs[self.used[at]] = states[best]
        return arcs, others, arc_costs
