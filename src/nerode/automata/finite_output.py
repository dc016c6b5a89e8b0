"""What DFAs, Moore machines and Mealy machines share: outputs from a finite set."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nerode.automata.algorithms.minimize import minimal_table
from nerode.automata.algorithms.product import Compared, shortest_disagreement
from nerode.automata.alphabet import positions
from nerode.automata.deterministic import Deterministic
from nerode.automata.machine import Diagram, Lister, Machine, TextTable
from nerode.base import InputError, Ints


class FiniteOutput(Deterministic):
    """A machine whose outputs are equal or not, so that it can be minimized. `==` compares them."""

    transitions: tuple[tuple[int, ...], ...]

    _legend = ""
    _output_title = ""  # The column of the states' outputs, where states have them.

    def __init__(self, alphabet: Iterable[str], transitions: ArrayLike, initial: int) -> None:
        super().__init__(alphabet, transitions, initial)
        vars(self).update(transitions=tuple(map(tuple, self.table.tolist())))

    def shortest_difference(
        self, other: "FiniteOutput", *, skip_empty: bool = False
    ) -> tuple[str, ...] | None:
        """Returns a shortest word whose verdict or last output differs, or None if there is none.

        The empty word does not count with `skip_empty`, or if either is a tagger or Mealy machine.
        """
        left, right = self._as_moore(), other._as_moore()
        columns = (
            None if left.alphabet == right.alphabet else positions(left.alphabet, right.alphabet)
        )
        if not left._same_groups(right):
            raise InputError("The machines group words differently. Compare their predictions.")
        skip_empty = skip_empty or left._tags or right._tags
        one, two = left._outputs(None, skip_empty), right._outputs(columns, skip_empty)
        ids = shortest_disagreement(one, two)
        if ids is None:
            return None
        tokens = left._tokens
        return tuple([tokens[index] for index in ids])

    def diagram(self, listed: Lister, *, rounded: bool = True) -> Diagram:
        """Labels the states with their outputs, and leaves out loops that write nothing."""
        arcs: dict[tuple[int, int], list[str]] = {}
        for state in range(self.size):
            for (target, written), symbols in self._grouped_arcs(state).items():
                if target != state or written:
                    arcs.setdefault((state, target), []).append(listed(symbols) + written)
        states = {at: [": ".join([str(at), *self._shown_output(at)])] for at in range(self.size)}
        return Diagram(states, frozenset(), {self.initial: ""}, arcs, self._legend)

    def tabulate(self, listed: Lister, most_rows: int, most_columns: int) -> TextTable:
        """Returns a row for each state. Symbols that act alike in every state share a column."""
        alike: dict[tuple[tuple[int, str], ...], list[str]] = {}
        by_symbol = zip(*map(self._arcs, range(self.size)), strict=True)
        for symbol, arcs in zip(self.alphabet, by_symbol, strict=True):
            alike.setdefault(arcs, []).append(symbol)
        columns = list(alike.items())[:most_columns]
        rows = tuple(
            (
                f"{state} (start)" if state == self.initial else str(state),
                *self._shown_output(state),
                *(f"{arcs[state][0]}{arcs[state][1]}" for arcs, _ in columns),
            )
            for state in range(min(self.size, most_rows))
        )
        head = "state", self._output_title, *(f"on {listed(symbols)}" for _, symbols in columns)
        shown = sum(len(symbols) for _, symbols in columns)
        counts = (len(rows), self.size, "states"), (shown, len(self.alphabet), "symbols")
        cuts = [f"{part:,} of {total:,} {noun}" for part, total, noun in counts if part < total]
        note = f"The table shows {' and '.join(cuts)}." if cuts else ""
        return TextTable(tuple(filter(None, head)), rows, note)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FiniteOutput) or other.kind != self.kind:
            return NotImplemented
        alike = self._tags == other._tags and self._same_groups(other)
        return alike and self.shortest_difference(other) is None

    def __hash__(self) -> int:
        return hash(frozenset(self.alphabet))

    @property
    def _answers(self) -> Sequence[str]:
        """Each state's output, as it is compared."""
        raise NotImplementedError

    @property
    def _tags(self) -> bool:
        """Whether it answers after each symbol, and so has no answer for the empty word."""
        return False

    def _as_moore(self) -> "FiniteOutput":
        """Returns the same machine with its outputs in its states."""
        return self

    def _minimal(self, answers: Iterable[object]) -> tuple[Ints, list[int]]:
        """Returns the minimal table and, for each of its states, an old one with its answer."""
        firsts: dict[object, int] = {}
        labels = [firsts.setdefault(answer, state) for state, answer in enumerate(answers)]
        table, members = minimal_table(self.table, np.array(labels, np.int32), self.initial)
        return table, members.tolist()

    def _same_groups(self, other: Machine) -> bool:
        if self.lexicon is other.lexicon is None:
            return self.alphabet == other.alphabet or set(self.alphabet) == set(other.alphabet)
        one, two = (
            dict(zip(it.alphabet, map(set, it._groups), strict=True)) for it in (self, other)
        )
        return one == two

    def _outputs(self, columns: list[int] | None, skip_empty: bool) -> Compared:
        """Reorders the symbols and, to skip the empty word, adds a start that no arc enters."""
        rows = self.transitions if columns is None else self.table[:, columns].tolist()
        if skip_empty:
            return [*rows, rows[self.initial]], [*self._answers, ""], self.size
        return rows, self._answers, self.initial

    def _shown_output(self, state: int) -> list[str]:
        return [self._answers[state]] if self._output_title else []

    def _arcs(self, state: int) -> list[tuple[int, str]]:
        """Returns, for each symbol, the target and the text that follows the symbol."""
        return [(target, "") for target in self.transitions[state]]

    def _grouped_arcs(self, state: int) -> dict[tuple[int, str], list[str]]:
        groups: dict[tuple[int, str], list[str]] = {}
        for symbol, arc in zip(self.alphabet, self._arcs(state), strict=True):
            groups.setdefault(arc, []).append(symbol)
        return groups
