"""An observation table that tolerates a few odd answers."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from nerode.automata._dfa import DFA
from nerode.automata._paths import prefix_states
from nerode.search._oracle import Bools, IdWord, Oracle

Rows = NDArray[np.intp]

_TOLERANCE = 0.03
_UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Closure:
    """The automaton that a set of decisive suffixes gives, and the word behind each state."""

    suffixes: tuple[IdWord, ...]
    dfa: DFA
    access: list[IdWord]


class Table:
    """The network's verdicts on prefixes followed by suffixes, each asked once.

    A prefix joins the nearest state with which it agrees on every decisive suffix, and on all but
    a small share of the short suffixes. Failing that, it starts a state. The short suffixes find
    most states without a counterexample, and the tolerance keeps one slip from becoming a state.
    """

    def __init__(self, oracle: Oracle, short_suffixes: int) -> None:
        self._oracle = oracle
        symbols, self._depth = oracle.symbols, 0
        while self._depth < 8 and symbols ** (self._depth + 1) <= short_suffixes:
            self._depth += 1
        lengths = [n for n in range(self._depth + 1) for _ in product(range(symbols), repeat=n)]
        self._weights = (float(symbols) ** -np.array(lengths) / (self._depth + 1)).astype(
            np.float32
        )
        self._words: list[IdWord] = [()]
        self._cursors = oracle.start
        self._profiles = self._profile(oracle.start)
        self._first_child: dict[int, int] = {}
        self._columns: dict[IdWord, NDArray[np.int8]] = {}

    def close(self, suffixes: tuple[IdWord, ...], most_states: float) -> Closure | None:
        """Finds states breadth-first, so each has its shortest word. None if they are too many."""
        states, targets = [0], list[int]()
        decisive = self._decisive(np.zeros(1, np.intp), suffixes)
        done = 0
        while done < len(states):
            self._oracle.budget.check()
            children = self._children(states[done : done + 64])
            done += len(children) // self._oracle.symbols
            answers = self._decisive(children, suffixes)
            distances = self._distances(children, answers, np.array(states), decisive)
            nearest, least = distances.argmin(axis=1), distances.min(axis=1)
            while (strays := np.flatnonzero(least > _TOLERANCE)).size:
                if len(states) >= most_states:
                    return None
                new = strays[:1]
                apart = self._distances(children, answers, children[new], answers[new])[:, 0]
                nearest[apart < least], least = len(states), np.minimum(apart, least)
                states.append(int(children[new[0]]))
                decisive = np.concatenate([decisive, answers[new]])
            targets.extend(nearest.tolist())
        table = np.reshape(targets, (len(states), -1))
        dfa = DFA(self._oracle.model.alphabet, table, np.flatnonzero(self._profiles[states, 0]))
        return Closure(suffixes, dfa, [self._words[state] for state in states])

    def splitting_suffix(self, closure: Closure, word: IdWord) -> IdWord | None:
        """Finds the shortest ending of a counterexample that shows a wrong transition.

        This is the analysis of Rivest and Schapire, with all positions asked in one batch.
        None means that the automaton is right about the word.
        """
        states = prefix_states(closure.dfa, np.array([word], np.int32))[0]
        verdicts = self._oracle.verdicts([word, closure.access[states[-1]]])
        if verdicts[0] == verdicts[1]:
            return None
        spliced = [closure.access[state] + word[at:] for at, state in enumerate(states)]
        flips = np.flatnonzero(np.diff(self._oracle.verdicts(spliced)))
        return word[flips[-1] + 1 :]

    def _children(self, parents: list[int]) -> Rows:
        symbols = self._oracle.symbols
        new = [parent for parent in parents if parent not in self._first_child]
        if new:
            cursors = self._oracle.expand(self._cursors[new])
            profiles = self._profile(cursors)
            self._oracle.budget.check_room(self._cursors.nbytes + self._profiles.nbytes)
            self._cursors = np.concatenate([self._cursors, cursors])
            self._profiles = np.concatenate([self._profiles, profiles])
            for parent in new:
                self._first_child[parent] = len(self._words)
                self._words.extend((*self._words[parent], symbol) for symbol in range(symbols))
        firsts = np.array([self._first_child[parent] for parent in parents])
        return (firsts[:, None] + np.arange(symbols)).ravel()

    def _profile(self, cursors: NDArray) -> Bools:
        """Returns the verdicts on all short suffixes, the empty one first."""
        profiles = np.empty((len(cursors), len(self._weights)), np.bool_)
        at_once = max(1, 4096 // len(self._weights))
        for first in range(0, len(cursors), at_once):
            level = cursors[first : first + at_once]
            rows, parts = len(level), [self._oracle.margins(level)]
            for _ in range(self._depth):
                level = self._oracle.expand(level)
                parts.append(self._oracle.margins(level))
            profiles[first : first + rows] = np.hstack([p.reshape(rows, -1) for p in parts]) > 0
        return profiles

    def _decisive(self, rows: Rows, suffixes: tuple[IdWord, ...]) -> Bools:
        answers = np.empty((len(rows), len(suffixes) + 1), np.bool_)
        answers[:, -1] = self._profiles[rows, 0]
        for index, suffix in enumerate(suffixes):
            column = self._columns.get(suffix, np.empty(0, np.int8))
            if len(column) < len(self._words):
                more = np.full(2 * len(self._words) - len(column), _UNKNOWN, np.int8)
                column = self._columns[suffix] = np.concatenate([column, more])
            known = column[rows]
            if known.min() == _UNKNOWN:
                asked = rows[known == _UNKNOWN]
                column[asked] = self._oracle.after(self._cursors[asked], suffix) > 0
                known = column[rows]
            answers[:, index] = known
        return answers

    def _distances(self, rows: Rows, answers: Bools, states: Rows, decisive: Bools) -> NDArray:
        """The weighted share of short suffixes that differ, plus 1 for each decisive one."""
        weights = np.concatenate([self._weights, np.ones(answers.shape[1], np.float32)])
        left = np.hstack([self._profiles[rows], answers]).astype(np.float32)
        right = np.hstack([self._profiles[states], decisive]).astype(np.float32)
        unequal = (left * weights) @ (1 - right).T + ((1 - left) * weights) @ right.T
        return unequal.round(5)  # Ties must fall the same way under any matrix library.
