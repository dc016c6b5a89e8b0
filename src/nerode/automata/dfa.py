"""The deterministic finite automaton: a Moore machine whose two outputs are accept and reject."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nerode.automata.algorithms.minimize import minimal_table
from nerode.automata.algorithms.product import product_table
from nerode.automata.algorithms.regex import compile_regex
from nerode.automata.algorithms.sampling import UniformWords
from nerode.automata.alphabet import positions
from nerode.automata.arrays import checked_index
from nerode.automata.finite_output import FiniteOutput
from nerode.automata.machine import Diagram, Lister
from nerode.base import Bools, Ints

_MOST_LISTED = 3  # Past this many symbols, an arc may name the others instead.


@dataclass(frozen=True, eq=False, init=False, repr=False)
class DFA(FiniteOutput):
    """An immutable, complete automaton whose states are numbered from 0.

    `&`, `|`, `^`, `-`, `~` and `==` act on languages. Symbols are matched by name, and a result
    keeps the left operand's alphabet order.

    Attributes:
        alphabet: The symbols. A symbol's id is its index here.
        transitions: The next state, as `transitions[state][id]`.
        accepting: The accepting states.
        initial: The start state.
        table: `transitions` as a read-only int32 array.
        accepts_state: A read-only array that says whether each state accepts.
    """

    kind = "dfa"
    _noun, _output_title = "DFA", "accepts"

    alphabet: tuple[str, ...]
    transitions: tuple[tuple[int, ...], ...]
    accepting: frozenset[int]
    initial: int
    table: Ints = field(init=False)
    accepts_state: Bools = field(init=False)

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        accepting: Iterable[int],
        initial: int = 0,
    ) -> None:
        super().__init__(alphabet, transitions, initial)
        listed = accepting.tolist() if isinstance(accepting, np.ndarray) else accepting
        size = len(self.table)
        states = [checked_index(state, size, "accepting") for state in listed]
        accepts_state = np.zeros(size, bool)
        accepts_state.put(states, True)
        accepts_state.setflags(write=False)
        vars(self).update(accepting=frozenset(states), accepts_state=accepts_state)

    @staticmethod
    def from_regex(pattern: str, alphabet: Iterable[str] | None = None) -> "DFA":
        """Returns the minimal automaton of the words that `re.fullmatch` accepts.

        Args:
            pattern: A Python regular expression, without backreferences or lookarounds.
            alphabet: Single characters. By default, those that the pattern names, sorted.
        """
        return DFA(*compile_regex(pattern, alphabet)).minimize()

    def accepts(self, word: str | Iterable[str]) -> bool:
        """Runs a sequence of symbols, or text.

        Text is cut into characters where every symbol is one, and otherwise at white space.
        """
        return self._path(self.ids(word))[-1] in self.accepting

    def minimize(self) -> "DFA":
        """Returns the smallest automaton for this language, numbered breadth-first from 0."""
        return self._minimized(self.table, self.accepts_state, self.initial)

    def sample(
        self,
        length: int,
        count: int,
        *,
        accepted: bool | None = True,
        rng: np.random.Generator | int = 0,
    ) -> list[tuple[str, ...]]:
        """Draws words of one length uniformly, with replacement.

        Args:
            length: The number of symbols in each word.
            count: How many words to draw.
            accepted: True for accepted words, False for rejected ones, None for any.
            rng: A generator, or a seed.

        Returns:
            `count` words, or none if the class has no word of this length.
        """
        wanted = np.ones(self.size, bool) if accepted is None else self.accepts_state == accepted
        ids = UniformWords(self, wanted).draw(length, count, np.random.default_rng(rng))
        tokens = self._tokens
        return [tuple(tokens[index] for index in word) for word in ids.tolist()]

    def predict(self, word: str | Sequence[str]) -> dict[str, Any]:
        """Labels an accepted word 1."""
        return {"label": int(self.accepts(word)), "logits": None}

    def diagram(self, listed: Lister, *, rounded: bool = True) -> Diagram:
        """Joins two states by one arc for all their symbols, and leaves out a dead state."""
        dead, arcs = self._dead_state(), {}
        states = {state: [str(state)] for state in range(self.size) if state != dead}
        for state in states:
            groups = {target: it for (target, _), it in self._grouped_arcs(state).items()}
            # "All others" must not take in the symbols of an arc that is left out.
            widest = max(reversed(groups), key=lambda target: len(groups[target]))
            for target, symbols in groups.items():
                if target != dead:
                    is_rest = target == widest and dead not in groups
                    arcs[state, target] = [self._label(symbols, listed, is_rest=is_rest)]
        legend = "The arrow from nowhere marks the start, and double circles accept."
        if dead is not None:
            legend += f" Every arc that is not drawn leads to state {dead}, which always rejects."
        return Diagram(states, self.accepting, {self.initial: ""}, arcs, legend)

    def __and__(self, other: "DFA") -> "DFA":
        return self._combine(other, np.logical_and)

    def __or__(self, other: "DFA") -> "DFA":
        return self._combine(other, np.logical_or)

    def __xor__(self, other: "DFA") -> "DFA":
        return self._combine(other, np.logical_xor)

    def __sub__(self, other: "DFA") -> "DFA":
        return self._combine(other, np.greater)

    def __invert__(self) -> "DFA":
        rejecting = np.flatnonzero(~self.accepts_state)
        return DFA(self.alphabet, self.table, rejecting, self.initial).with_lexicon(self.lexicon)

    def __hash__(self) -> int:
        canonical = reordered(self, sorted(self.alphabet)).minimize()
        return hash((canonical.alphabet, canonical.transitions, canonical.accepting))

    def __repr__(self) -> str:
        if self.table.size > 100:
            return super().__repr__()
        accepting = sorted(self.accepting)
        return f"DFA({self.alphabet}, {self.transitions}, {accepting=}, initial={self.initial})"

    @cached_property
    def _answers(self) -> list[str]:
        return ["1" if accepts else "0" for accepts in self.accepts_state.tolist()]

    def _shown_output(self, state: int) -> list[str]:
        return ["yes" if state in self.accepting else "no"]

    def _combine(self, other: "DFA", verdict: Callable[[Bools, Bools], Bools]) -> "DFA":
        if not isinstance(other, DFA):
            return NotImplemented
        other = reordered(other, self.alphabet)
        table, pairs = product_table(self, other)
        accepts = verdict(self.accepts_state[pairs[:, 0]], other.accepts_state[pairs[:, 1]])
        return self._minimized(table, accepts, 0)

    def _minimized(self, table: Ints, accepts: Bools, initial: int) -> "DFA":
        table, accepts = minimal_table(table, accepts, initial)
        return DFA(self.alphabet, table, np.flatnonzero(accepts)).with_lexicon(self.lexicon)

    def _dead_state(self) -> int | None:
        """Finds the state that always rejects, unless the picture is clear with it."""
        for state, row in enumerate(self.transitions):
            if set(row) == {state} and state not in self.accepting and state != self.initial:
                sources = (self.table == state).any(axis=1).sum() - 1
                return state if sources > 1 else None
        return None

    def _label(self, symbols: Sequence[str], listed: Lister, *, is_rest: bool) -> str:
        label, others = listed(symbols), sorted(set(self.alphabet) - set(symbols))
        if len(symbols) > _MOST_LISTED and not others:
            return "any symbol"
        if len(symbols) > _MOST_LISTED and len(label) > len("all others"):
            return "all others" if is_rest else min(label, f"all but {listed(others)}", key=len)
        return label


def reordered(dfa: DFA, alphabet: Sequence[str]) -> DFA:
    """Returns the same automaton with its symbols in another order."""
    if tuple(alphabet) == dfa.alphabet:
        return dfa
    columns = positions(alphabet, dfa.alphabet)
    lexicon = dfa.lexicon
    if lexicon and lexicon.groups:
        lexicon = replace(lexicon, groups=tuple(lexicon.groups[column] for column in columns))
    return DFA(alphabet, dfa.table[:, columns], dfa.accepting, dfa.initial).with_lexicon(lexicon)


def widened(dfa: DFA, extra: Sequence[str]) -> DFA:
    """Adds symbols to the alphabet. A word that holds one is rejected."""
    table = np.full((dfa.size + 1, len(dfa.alphabet) + len(extra)), dfa.size)
    table[: dfa.size, : len(dfa.alphabet)] = dfa.table
    return DFA((*dfa.alphabet, *extra), table, dfa.accepting, dfa.initial)
