"""Automata with outputs: in each state (Moore), or on each arc (Mealy)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nerode.automata.dfa import DFA
from nerode.automata.finite_output import FiniteOutput
from nerode.automata.machine import MAX_TABLE_CELLS
from nerode.base import InputError, Ints

Output = str | int
"""Outputs are compared as they are written, so 1 and "1" are the same."""


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Moore(FiniteOutput):
    """An immutable, complete automaton with an output in each state. `==` compares behavior.

    Attributes:
        alphabet: The symbols. A symbol's id is its index here.
        transitions: The next state, as `transitions[state][id]`.
        outputs: Each state's output, as text or a whole number.
        initial: The start state.
        tags: Whether it answers after each symbol, as a tagger does, and not once for a word.
    """

    kind = "moore"
    _noun, _output_title = "Moore machine", "output"
    _legend = "A state shows its number and its output. A symbol with no arc leaves it where it is."

    alphabet: tuple[str, ...]
    transitions: tuple[tuple[int, ...], ...]
    outputs: tuple[Output, ...]
    initial: int
    tags: bool

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        outputs: Iterable[Output],
        initial: int = 0,
        *,
        tags: bool = False,
    ) -> None:
        super().__init__(alphabet, transitions, initial)
        checked = _checked_outputs(outputs, self.size, "outputs", "state")
        vars(self).update(outputs=checked, tags=bool(tags))

    def output(self, word: str | Iterable[str]) -> Output:
        """Returns the output after a whole sequence of symbols, or text."""
        return self.outputs[self._path(self.ids(word))[-1]]

    def run(self, word: str | Iterable[str]) -> tuple[Output, ...]:
        """Returns the output after each symbol."""
        return tuple(self.outputs[state] for state in self._path(self.ids(word))[1:])

    def minimize(self) -> "Moore":
        """Returns the smallest machine with the same outputs, numbered breadth-first from 0."""
        table, members = self._minimal(self._answers)
        outputs = [self.outputs[state] for state in members]
        return Moore(self.alphabet, table, outputs, tags=self.tags).with_lexicon(self.lexicon)

    def to_mealy(self) -> "Mealy":
        """Moves each output onto the arcs into its state. That of the empty word is lost."""
        outputs = [[self.outputs[target] for target in row] for row in self.transitions]
        return Mealy(self.alphabet, self.table, outputs, self.initial).with_lexicon(self.lexicon)

    def predict(self, word: str | Sequence[str]) -> dict[str, Any]:
        """Labels a word with its output or, as a tagger, with one for each symbol."""
        return {"label": list(self.run(word)) if self.tags else self.output(word), "logits": None}

    @cached_property
    def _answers(self) -> list[str]:
        return list(map(str, self.outputs))

    @property
    def _tags(self) -> bool:
        return self.tags


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mealy(FiniteOutput):
    """An immutable, complete automaton with an output on each arc. `==` compares behavior.

    Attributes:
        alphabet: The symbols. A symbol's id is its index here.
        transitions: The next state, as `transitions[state][id]`.
        outputs: What each arc writes, as `outputs[state][id]`.
        initial: The start state.
    """

    kind = "mealy"
    _noun = "Mealy machine"
    _legend = "An arc reads its symbols, and writes the output after the slash."

    alphabet: tuple[str, ...]
    transitions: tuple[tuple[int, ...], ...]
    outputs: tuple[tuple[Output, ...], ...]
    initial: int

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        outputs: Iterable[Iterable[Output]],
        initial: int = 0,
    ) -> None:
        super().__init__(alphabet, transitions, initial)
        rows = tuple(
            _checked_outputs(row, len(self.alphabet), f"outputs[{state}]", "symbol")
            for state, row in enumerate(outputs)
        )
        if len(rows) != self.size:
            raise InputError(
                f"outputs has {len(rows)} rows. Give one to each of {self.size} states."
            )
        vars(self).update(outputs=rows)

    def run(self, word: str | Iterable[str]) -> tuple[Output, ...]:
        """Returns the output at each symbol of a sequence, or of text."""
        ids = self.ids(word)
        arcs = zip(self._path(ids), ids, strict=False)
        return tuple([self.outputs[state][symbol] for state, symbol in arcs])

    def minimize(self) -> "Mealy":
        """Returns the smallest machine with the same outputs, numbered breadth-first from 0."""
        table, members = self._minimal([tuple(map(str, row)) for row in self.outputs])
        outputs = [self.outputs[state] for state in members]
        return Mealy(self.alphabet, table, outputs).with_lexicon(self.lexicon)

    def to_moore(self) -> Moore:
        """Returns a tagger with a state for each state and output with which it is entered."""
        rows = zip(self.transitions, self.outputs, strict=True)
        arcs = [list(zip(targets, outputs, strict=True)) for targets, outputs in rows]
        pairs = list(dict.fromkeys(arc for row in arcs for arc in row))
        # No output of the start state is ever shown, so any that it is entered with will do.
        start = next((pair for pair in pairs if pair[0] == self.initial), None)
        start = start or (self.initial, pairs[0][1])
        numbers = {pair: number for number, pair in enumerate(dict.fromkeys([start, *pairs]))}
        if len(numbers) * len(self.alphabet) > MAX_TABLE_CELLS:
            raise InputError(
                f"As a Moore machine this has over {MAX_TABLE_CELLS:,} transitions. Minimize it."
            )
        targets = np.array([[numbers[arc] for arc in row] for row in arcs])
        table, outputs = targets[[state for state, _ in numbers]], [it for _, it in numbers]
        return Moore(self.alphabet, table, outputs, tags=True).with_lexicon(self.lexicon)

    def predict(self, word: str | Sequence[str]) -> dict[str, Any]:
        """Labels each symbol with its output."""
        return {"label": list(self.run(word)), "logits": None}

    def _arcs(self, state: int) -> list[tuple[int, str]]:
        arcs = zip(self.transitions[state], self.outputs[state], strict=True)
        return [(target, f" / {output}") for target, output in arcs]

    def _as_moore(self) -> Moore:
        return self.to_moore()


def state_classes(machine: DFA | Moore) -> Ints:
    """Returns each state's class: 1 where a DFA accepts, or a Moore machine's numbered output."""
    classes = machine.accepts_state if isinstance(machine, DFA) else machine.outputs
    return np.array(classes, np.int32)


def _checked_outputs(
    outputs: Iterable[Output], count: int, place: str, each: str
) -> tuple[Output, ...]:
    listed = list(outputs) if isinstance(outputs, Iterable) else []
    if len(listed) != count:
        raise InputError(f"{place} has {len(listed)} items. Give {count}, one for each {each}.")
    for output in listed:
        if not isinstance(output, str | Integral):
            raise InputError(f"{place} holds {output!r}. An output is text or a whole number.")
    return tuple(str(output) if isinstance(output, str) else int(output) for output in listed)
