"""The best small Moore machines, grown a state at a time, for networks that follow none exactly."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from nerode.base import Context, Ints
from nerode.extraction.draft import Draft
from nerode.extraction.fidelity.weighted import WeightedSample

_WORTH_PER_ARC, _WORTH_PER_GROUP = 0.001, 0.003
_CANDIDATES, _SWEEPS = 2, 3
_MOST_SLOTS = 1_500_000_000
"""Bounds the work, which takes no queries, without looking at the clock."""


class LocalSearch:
    """Climbs on the agreement with a sample, by changing one arc at a time.

    It tries every target for every arc, and makes no query. So it suits small machines, and groups
    of words, which have no prefixes that `Pruning` could ask the network about. Unlike `folded`, it
    needs no larger machine to start from.
    """

    def __init__(self, sample: WeightedSample, symbols: int, context: Context) -> None:
        self._sample, self._symbols, self._context = sample, symbols, context
        self._trials_left = _MOST_SLOTS // max(sample.slots, 20_000)

    def machines(self, most_states: int) -> Iterator[Draft]:
        """Yields one machine of each size, after that which remembers only the last symbol."""
        table = np.zeros((1, self._symbols), np.int32)
        yield self._sample.labeled(table)
        last = np.tile(np.arange(1, self._symbols + 1, dtype=np.int32), (self._symbols + 1, 1))
        yield self._sample.labeled(last)
        while len(table) < most_states and self._trials_left > 0:
            candidates = sorted(self._splits(table), key=self._error)[:_CANDIDATES]
            table = min(map(self._climbed, candidates), key=self._error)
            yield self._sample.labeled(table)

    def improved(self, draft: Draft) -> Draft:
        """Climbs from a machine that was found in another way."""
        return self._sample.labeled(self._climbed(draft.table))

    def simplified(self, draft: Draft) -> Draft:
        """Lets one symbol act as another, where that costs little."""
        table, error = draft.table, self._error(draft.table)
        for source, target in permutations(range(self._symbols), 2):
            trial, alike = table.copy(), (table == table[:, [target]]).all(axis=0)
            trial[:, alike] = table[:, [source]]
            if not alike[source] and (new := self._error(trial)) < error + _WORTH_PER_GROUP:
                table, error = trial, min(new, error + _WORTH_PER_GROUP / 2)
        return self._sample.labeled(table)

    def _splits(self, table: Ints) -> Iterator[Ints]:
        """Sends one arc to a copy of its target, which either keeps its loops or leaves by them."""
        size = len(table)
        for (state, symbol), target in np.ndenumerate(table):
            for row in (table[target], np.where(table[target] == target, size, table[target])):
                grown = np.vstack([table, row]).astype(np.int32)
                grown[state, symbol] = size
                yield grown

    def _climbed(self, table: Ints) -> Ints:
        table, error = table.copy(), self._error(table)
        for _ in range(_SWEEPS):
            before = error
            for arc in np.ndindex(table.shape):
                if self._trials_left <= 0:
                    return table
                # A loop wins a near tie, as it needs no arrow in the picture.
                kept, errors = table[arc], []
                for target in range(len(table)):
                    table[arc] = target
                    errors.append(error if target == kept else self._error(table))
                moves = np.arange(len(table)) != arc[0]
                table[arc] = np.argmin(errors + _WORTH_PER_ARC * moves)
                error = errors[table[arc]]
            if error > before - _WORTH_PER_ARC:
                break
        return table

    def _error(self, table: Ints) -> float:
        self._context.check()
        self._trials_left -= 1
        return self._sample.least_error(table)
