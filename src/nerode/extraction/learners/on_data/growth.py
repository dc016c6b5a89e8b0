"""Growing an automaton where the user's strings go.

Each state and each arc has a prefix, and a profile of the network's answers on shared suffixes. An
arc leads to the state with the nearest profile. A string's error is at most the sum of these
approximations along its path, so the next states are the arcs that cut traffic times distance most.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nerode.base import Indices, Ints
from nerode.core import Floats
from nerode.extraction.kinds.groups import class_codes
from nerode.extraction.learners.vectors import squared_distances
from nerode.models import in_parallel
from nerode.search import VERDICTS, Cursors, IdWord, Oracle, WhiteBox

_SUFFIXES, _LONGEST_SUFFIX, _WHOLE_SUFFIXES = 20, 30, 48
_SHARPNESS = 2.0
_ARCS_PER_CALL = 256
_ROWS_PER_CALL, _CALLS_AT_ONCE = 512, 8
_UNKNOWN = -1


class Profiles:
    """Describes prefixes by vectors whose squared distance estimates how often they disagree."""

    def __init__(
        self, oracle: Oracle, words: Sequence[IdWord], classes: int, rng: np.random.Generator
    ) -> None:
        self._oracle = oracle
        self._codes = class_codes(classes, 4)
        lengths = np.array([len(word) for word in words])
        picks = rng.choice(len(words), _WHOLE_SUFFIXES, p=(lengths + 1) / (lengths + 1).sum())
        if isinstance(oracle, WhiteBox):  # Every prefix of a suffix is answered too.
            length = int(np.clip(np.percentile(lengths, 90), 1, _LONGEST_SUFFIX))
            text = np.array([symbol for word in words[:2000] for symbol in word] or [0], np.int32)
            firsts = rng.integers(len(text), size=(_SUFFIXES, 1))
            self._ids = text.take(firsts + np.arange(length), mode="wrap")
            # How many symbols follow a prefix. The last third stands for all longer suffixes.
            left = np.bincount(lengths, minlength=length + 2)[::-1].cumsum()[::-1].astype(float)
            shares, third = left[: length + 1].copy(), length // 3 + 1
            shares[-third:] += left[length + 1 :].sum() / third
            weights = np.tile(shares, _SUFFIXES)
        else:
            cuts = rng.permutation(len(picks)) + rng.random(len(picks))
            cuts = (cuts / len(picks) * (lengths[picks] + 1)).astype(int)
            self._suffixes = [(), *(words[at][cut:] for at, cut in zip(picks, cuts, strict=True))]
            weights = np.ones(len(self._suffixes))
        self._roots = np.sqrt(weights / weights.sum()).astype(np.float32)
        self._scale = 1.0
        if oracle.metric is VERDICTS:
            margins = np.abs(np.nan_to_num(oracle.word_answers(words[:200])))
            self._scale = _SHARPNESS / max(float(np.median(margins)), 1e-6)

    def of(self, cursors: Cursors) -> Floats:
        """Returns a row for each cursor."""
        oracle = self._oracle
        if isinstance(oracle, WhiteBox):
            ids = np.tile(self._ids, (len(cursors), 1))
            answers = oracle.run(np.repeat(cursors, len(self._ids), axis=0), ids)
        else:
            answers = oracle.after_each(cursors, self._suffixes)
        answers = np.nan_to_num(answers).reshape(len(cursors), -1)
        if oracle.metric is VERDICTS:  # A margin also says how near a verdict is to changing.
            return np.tanh(answers * np.float32(self._scale)) * self._roots
        return (self._codes[answers.astype(int)] * self._roots[:, None]).reshape(len(cursors), -1)


class GrowingAutomaton:
    """An automaton that gains states. Arcs that no string takes are not asked about.

    Attributes:
        table: The transitions.
        classes: The network's class on each state's own prefix.
    """

    def __init__(self, oracle: Oracle, profiles: Profiles) -> None:
        self._oracle, self._profiles = oracle, profiles
        self._cursors, self._rows = oracle.start, profiles.of(oracle.start)
        self._arcs = np.array([_UNKNOWN])  # The arc of each row. The first is the empty prefix.
        self._states = np.zeros(1, np.intp)  # The row of each state.
        self._distances = np.zeros(1, np.float32)
        self.table: Ints = np.zeros((1, oracle.symbols), np.int32)
        self.classes = self._classes_of(self._states)

    def ask(self, traffic: NDArray[np.float64]) -> int:
        """Routes the arcs that have traffic for the first time, and says how many there were."""
        fresh = traffic > 0
        fresh[self._arcs[1:]] = False
        arcs = np.flatnonzero(fresh)
        if not len(arcs):
            return 0
        sources, ids = np.divmod(arcs, self._oracle.symbols)
        cursors = self._oracle.step(self._cursors[self._states[sources]], ids.astype(np.int32))
        self._oracle.context.check_room(2 * self._rows.nbytes + len(arcs) * self._rows[0].nbytes)
        parts = range(0, len(arcs), _ARCS_PER_CALL)
        rows = np.concatenate(
            [self._profiles.of(cursors[at : at + _ARCS_PER_CALL]) for at in parts]
        )
        nearest, distances = self._nearest(rows, self._states, 1)
        self.table.flat[arcs] = nearest[:, 0]
        self._cursors = np.concatenate([self._cursors, cursors])
        self._rows, self._arcs = np.concatenate([self._rows, rows]), np.append(self._arcs, arcs)
        self._distances = np.append(self._distances, distances[:, 0])
        return len(arcs)

    def add_states(self, traffic: NDArray[np.float64], most: int) -> int:
        """Makes states of up to `most` arcs, and says how many."""
        weights = np.append(0, traffic[self._arcs[1:]]).astype(np.float32)
        losses = weights * self._distances
        order = np.argsort(-losses, kind="stable")[: np.count_nonzero(losses > 0)]
        options, judges = order[: min(3 * most + 16, 2000)], order[: 8 * most + 1000]
        apart = squared_distances(self._rows[options], self._rows[judges])
        least, weights, chosen = self._distances[judges], weights[judges], list[int]()
        gains = (least - apart).clip(min=0) @ weights
        bar = np.sort(gains)[-min(most, len(gains))] / 2 if len(gains) else 0
        for at in np.argsort(-gains, kind="stable"):
            self._oracle.context.check()
            if len(chosen) < most and (least - apart[at]).clip(min=0) @ weights > bar:
                chosen.append(options[at])
                least = np.minimum(least, apart[at])
        if not chosen:
            return 0
        new = np.array(chosen)
        classes, (nearest, distances) = self._classes_of(new), self._nearest(self._rows, new, 1)
        # Until it is asked about, an arc of a new state goes where that of its old one does.
        copies = self.table[self.table.flat[self._arcs[new]]]
        closer = distances[:, 0] < self._distances
        self.table.flat[self._arcs[closer]] = len(self.table) + nearest[closer, 0]
        self._distances[closer] = distances[closer, 0]
        self.table = np.concatenate([self.table, copies])
        self._states, self.classes = np.append(self._states, new), np.append(self.classes, classes)
        return len(new)

    def alternatives(self, table: Ints, states: Indices, count: int) -> Ints:
        """For each arc of a table over some of the states, lists the likeliest targets."""
        symbols, own = self._oracle.symbols, self._states[states]
        row_of = np.full(self.table.size, _UNKNOWN)
        row_of[self._arcs[1:]] = np.arange(1, len(self._arcs))
        rows = row_of.reshape(-1, symbols)[states].ravel()
        rows, places = np.unique(np.where(rows < 0, own[table.ravel()], rows), return_inverse=True)
        return self._nearest(self._rows[rows], own, min(count, len(states)))[0][places]

    def _classes_of(self, rows: Indices) -> Ints:
        outputs = self._oracle.metric.outputs(self._oracle.answers(self._cursors[rows]))
        return outputs.astype(np.int32).clip(min=0)

    def _nearest(self, rows: Floats, others: Indices, count: int) -> tuple[Ints, Floats]:
        targets = self._rows[others]

        def search(first: int) -> tuple[Ints, Floats]:
            apart = squared_distances(rows[first : first + _ROWS_PER_CALL], targets)
            if count == 1:
                found = apart.argmin(axis=1)[:, None]
            else:
                found = apart.argpartition(count - 1, axis=1)[:, :count]
            return found.astype(np.int32), np.take_along_axis(apart, found, 1)

        firsts, parts = range(0, len(rows), _ROWS_PER_CALL), []
        for at in range(0, len(firsts), _CALLS_AT_ONCE):
            self._oracle.context.check()
            parts += in_parallel(search, firsts[at : at + _CALLS_AT_ONCE])
        found, least = map(np.concatenate, zip(*parts, strict=True))
        return found, least
