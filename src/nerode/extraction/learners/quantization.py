"""A-priori quantization (Omlin and Giles 1996), with two intervals for each unit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nerode.automata import DFA
from nerode.base import LimitReached
from nerode.core import Floats, Recurrent, require
from nerode.extraction.kinds.dfa import DFARun
from nerode.extraction.learner import Hypothesis, Learner
from nerode.extraction.learners.vectors import finite, squared_distances
from nerode.extraction.result import Extraction
from nerode.search import Cursors

_PROBE_WORDS, _PROBE_LENGTH = 32, 16
_STEPS_PER_BATCH = 1024
_MOST_COMPARED = 256  # The automaton is completed after a limit has struck, so that must be quick.


class QuantizationLearner(Learner):
    """Explores the cells breadth-first, and yields one automaton: at the end, or at a limit."""

    needs_state = True
    _cells: "_Cells | None" = None

    def hypotheses(self) -> Iterator[Hypothesis]:
        self._cells = cells = _Cells(self.run, _cuts(self.run))
        try:
            cells.explore()
        except LimitReached:
            yield Hypothesis(cells.automaton())
            raise
        yield Hypothesis(cells.automaton())

    def annotate(self, result: Extraction) -> Extraction:
        return replace(result, cells=len(self._cells)) if self._cells else result


def _cuts(run: DFARun) -> Floats:
    """Returns the middle of each unit's range.

    A part of the state that takes negative values has a range around zero, whose width does not
    matter. One that never does, on some random words, ranges from zero to its largest value.
    """
    oracle = run.oracle
    seen = [np.repeat(oracle.start, _PROBE_WORDS, axis=0)]
    for ids in run.rng.integers(oracle.symbols, size=(_PROBE_LENGTH, _PROBE_WORDS), dtype=np.int32):
        seen.append(oracle.step(seen[-1], ids))
    states = finite(np.concatenate(seen))
    cuts = np.zeros(states.shape[1], np.float32)
    for part in require(oracle.model, Recurrent, "Quantization").layout.values():
        if (states[:, part] >= 0).all():
            cuts[part] = states[:, part].max(initial=0) / 2
    return cuts


class _Cells:
    """The cells met so far, in order. The first vector in each supplies its verdict and arcs."""

    def __init__(self, run: DFARun, cuts: Floats) -> None:
        self._run, self._cuts = run, cuts
        self._numbers: dict[bytes, int] = {}
        self._vectors: list[Floats] = []
        self._accepts: list[bool] = []
        self._table: list[list[int]] = []
        self._enter(run.oracle.start)

    def __len__(self) -> int:
        return len(self._vectors)

    def explore(self) -> None:
        """Gives each cell its arcs, until no new cell turns up."""
        oracle = self._run.oracle
        batch = max(1, _STEPS_PER_BATCH // oracle.symbols)
        while (done := len(self._table)) < len(self._vectors):
            successors = oracle.expand(np.array(self._vectors[done : done + batch]))
            for first in range(0, len(successors), oracle.symbols):
                self._run.context.check()
                self._table.append(self._enter(successors[first : first + oracle.symbols]))

    def automaton(self) -> DFA:
        """Returns the automaton. A cell without arcs copies those of the nearest one like it."""
        table = self._table or [[0] * self._run.oracle.symbols]
        vectors, accepts = finite(np.array(self._vectors)), np.array(self._accepts)
        explored, unexplored = slice(min(len(table), _MOST_COMPARED)), slice(len(table), None)
        distances = squared_distances(vectors[unexplored], vectors[explored])
        distances[accepts[unexplored, None] != accepts[explored]] = np.inf
        copied = [table[cell] for cell in distances.argmin(axis=1)]
        return DFA(self._run.alphabet, table + copied, np.flatnonzero(accepts))

    def _enter(self, vectors: Cursors) -> list[int]:
        """Returns the number of each vector's cell, and records the cells that are new."""
        keys = [row.tobytes() for row in np.packbits(vectors > self._cuts, axis=1)]
        margins = self._run.oracle.answers(vectors)
        for key, vector, margin in zip(keys, vectors, margins.tolist(), strict=True):
            if key not in self._numbers:
                self._run.context.check_states(len(self._vectors) + 1)
                self._numbers[key] = len(self._vectors)
                self._vectors.append(vector.copy())  # A view would keep its whole batch alive.
                self._accepts.append(margin > 0)
        return [self._numbers[key] for key in keys]
