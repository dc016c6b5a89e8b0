"""Rerouting arcs and removing states, by what that does to the error on a labeled sample."""

from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from nerode.base import Context, Ints, compiled, offsets_of
from nerode.core import Floats
from nerode.extraction.fidelity.weighted import WeightedSample
from nerode.extraction.learners.on_data.growth import GrowingAutomaton
from nerode.extraction.learners.removal import removable
from nerode.models import in_parallel

_ALTERNATIVES = 8
_WORDS_PER_ARC = 800  # A busy arc is judged on this many of the words that take it.
_SIGNIFICANCE = 1.5  # A gain must be this many standard errors, or it is the luck of a few words.
# Arcs in one batch are judged side by side, each with the others in place. So the busiest go one at
# a time, and a batch has one more for every so many that went before.
_SLOWNESS, _MOST_IN_A_BATCH, _ARCS_PER_CALL = 16, 256, 4
_MAIN_ARC = 0.1  # Of the traffic into a state.
_SYMBOLS_PER_ARC, _FEWEST_SYMBOLS = 2000, 1_000_000  # A small automaton needs less of the sample.
_PRIOR = 0.3  # The weight, in words, of the network's class on a state's own prefix.


class Pruning:
    """Starts from a grown automaton, and makes it closer or smaller.

    Moves are judged by the Brier score of each state's shares of the classes, which also rewards
    one that does not yet change a verdict.
    """

    def __init__(self, growth: GrowingAutomaton, sample: WeightedSample, context: Context) -> None:
        self._growth, self._whole, self._context = growth, sample, context
        self.table, self._states = growth.table.copy(), np.arange(len(growth.table))
        self._seconds, self._costs = self.table.ravel().copy(), np.zeros(self.table.size)

    @property
    def _sample(self) -> WeightedSample:
        return self._whole.head(max(_SYMBOLS_PER_ARC * self.table.size, _FEWEST_SYMBOLS))

    def shares(self) -> NDArray[np.float64]:
        """Returns each state's shares of the classes."""
        votes = self._sample.votes(self.table)
        votes[np.arange(len(votes)), self._growth.classes[self._states]] += (
            _PRIOR / self._sample.words
        )
        return votes / votes.sum(1, keepdims=True)

    def reroute(self) -> None:
        """Moves each arc to its best target, and notes what the second best would cost."""
        sample, shares = self._sample, self.shares()
        losses = ((shares**2).sum(1, keepdims=True) - 2 * shares @ sample.shares.T).astype(
            np.float32
        )
        options = self._growth.alternatives(self.table, self._states, _ALTERNATIVES)
        options = np.hstack([self.table.reshape(-1, 1), options])
        starts, counts = _words_by_arc(self.table, sample.symbols, _WORDS_PER_ARC)
        firsts = offsets_of(counts.clip(max=_WORDS_PER_ARC))
        self._seconds, self._costs = self.table.ravel().copy(), np.zeros(self.table.size)
        slots = sample.symbols, sample.labels, sample.weights
        order, bests = np.argsort(-counts, kind="stable"), self.table.ravel().copy()
        judge = partial(_reroute, self.table, losses, *slots, starts, firsts, options)
        judge = partial(judge, bests, self._seconds, self._costs)
        first = 0
        while len(arcs := order[first : first + min(first // _SLOWNESS + 1, _MOST_IN_A_BATCH)]):
            self._context.check()
            first += len(arcs)
            in_parallel(judge, np.array_split(arcs, min(len(arcs) // _ARCS_PER_CALL + 1, 8)))
            self.table.flat[arcs] = bests[arcs]
        self._costs *= (counts / _WORDS_PER_ARC).clip(min=1)

    def remove(self, count: int) -> None:
        """After `reroute`, hands the arcs of up to `count` states of least use to other states."""
        size, targets = len(self.table), self.table.ravel()
        traffic = self._sample.traffic(self.table)
        # A loop goes with its state.
        inward = (traffic > 0) & (targets != np.arange(len(targets)) // self.table.shape[1])
        costs = np.bincount(targets, self._costs.clip(min=0) * (traffic > 0), size)
        replacements = np.zeros(size, np.int32)
        busiest_last = np.argsort(traffic * inward, kind="stable")
        replacements[targets[busiest_last]] = self._seconds[busiest_last]
        visited = np.bincount(targets, traffic, size) > 0
        # A state's cost holds only while the second choices of its main arcs stay.
        relied_on: list[list[int]] = [[it] for it in replacements.tolist()]
        entering = traffic * inward
        for arc in np.flatnonzero(entering > _MAIN_ARC * np.bincount(targets, entering)[targets]):
            relied_on[targets[arc]].append(int(self._seconds[arc]))
        cheapest = np.lexsort((visited, costs))[: count + count // 3 + 8]
        order = (it for it in cheapest if it not in (0, replacements[it]))
        gone = np.zeros(size, bool)
        gone[list(islice(removable(order, relied_on, visited), max(count, 1)))] = True
        # The replacement of a state without visits may have gone too.
        for _ in range(size.bit_length()):
            replacements = np.where(gone[replacements], replacements[replacements], replacements)
        seconds = np.where(gone[self._seconds], replacements[targets], self._seconds)
        table = np.where(gone[targets], seconds, targets).reshape(self.table.shape)
        self.table = (np.cumsum(~gone) - 1).astype(np.int32)[table[~gone]]
        self._states = self._states[~gone]


def compile_kernels() -> None:
    """Compiles or loads the loops below, which would otherwise count against the time limit."""
    table, slots, values = np.zeros((1, 1), np.int32), np.zeros(1, np.int32), np.ones(1, np.float32)
    starts, counts = _words_by_arc(table, slots, 1)
    sample, found = (slots, slots, values), (slots, slots, np.zeros(1))
    _reroute(table, values[None], *sample, starts, counts, table, *found, counts[:0])


@compiled
def _words_by_arc(table: Ints, symbols: Ints, most: int) -> tuple[Ints, NDArray[np.int64]]:
    """Lists by arc the first slots of up to `most` words that take it, and counts all of them."""
    width, counts = table.shape[1], np.zeros(table.size, np.int64)
    firsts, starts = np.zeros(table.size + 1, np.int64), np.empty(0, np.int32)
    for filling in range(2):
        if filling:
            firsts[1:] = np.minimum(counts, most).cumsum()
            starts, counts[:] = np.empty(firsts[-1], np.int32), 0
        last, start, state = np.full(table.size, -1), 0, 0
        for slot in range(len(symbols)):
            if symbols[slot] < 0:
                start, state = slot, 0
                continue
            arc = state * width + symbols[slot]
            if last[arc] != start:
                if filling and counts[arc] < most:
                    starts[firsts[arc] + counts[arc]] = start
                last[arc] = start
                counts[arc] += 1
            state = table[state, symbols[slot]]
    return starts, counts


@compiled(nogil=True)
def _reroute(
    table: Ints,
    losses: Floats,
    symbols: Ints,
    labels: Ints,
    weights: Floats,
    starts: Ints,
    firsts: NDArray[np.int64],
    options: Ints,
    bests: Ints,
    seconds: Ints,
    costs: NDArray[np.float64],
    arcs: NDArray[np.intp],
) -> None:
    """Reads an arc's words with each of its options at once. The first is its present target."""
    flat, width, count = table.ravel(), table.shape[1], options.shape[1]
    states, word = np.zeros(count, np.int32), np.zeros(count, np.float32)
    for arc in arcs:
        targets, sums, squares = options[arc], np.zeros(count), np.zeros(count)
        for start in starts[firsts[arc] : firsts[arc + 1]]:
            state, apart, slot = 0, False, start + 1
            word[:] = 0
            while slot < len(symbols) and symbols[slot] >= 0:
                symbol = symbols[slot]
                if apart:
                    apart = False
                    for at in range(count):
                        taken = states[at] * width + symbol
                        states[at] = targets[at] if taken == arc else flat[taken]
                        apart |= states[at] != states[0]
                    state = states[0]
                elif state * width + symbol == arc:
                    states[:], apart = targets, True
                else:  # While all options are in one state, they lose the same.
                    state = flat[state * width + symbol]
                if apart and weights[slot] > 0:
                    for at in range(count):
                        word[at] += weights[slot] * losses[states[at], labels[slot]]
                slot += 1
            for at in range(count):
                sums[at] += word[at] - word[0]
                squares[at] += (word[at] - word[0]) ** 2
        best = np.argmin(sums + _SIGNIFICANCE * np.sqrt(squares))
        bests[arc], costs[arc] = targets[best], np.inf
        for at in range(count):
            if targets[at] != targets[best] and sums[at] - sums[best] < costs[arc]:
                seconds[arc], costs[arc] = targets[at], sums[at] - sums[best]
