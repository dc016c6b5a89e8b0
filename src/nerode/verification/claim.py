"""What is to be proved: the class that a network must give in each state of an automaton."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nerode.automata import DFA, Moore
from nerode.base import Ints
from nerode.core import Scorer

Relation = Literal["equal", "subset", "superset"]

ANY = -1
"""The class of a state in which the network may answer anything."""


@dataclass(frozen=True, eq=False)
class FormalClaim:
    """A minimal automaton over the model's ids.

    Attributes:
        table: The next state, as `table[state, id]`. The initial state is 0.
        classes: The class in each state, or `ANY`. An acceptor's are 0 to reject and 1 to accept.
        skips_empty: Whether nothing is claimed of the empty word.
    """

    alphabet: tuple[str, ...]
    table: Ints
    classes: Ints
    skips_empty: bool

    @classmethod
    def about(
        cls, model: Scorer, machine: DFA | Moore, relation: Relation = "equal", tags: bool = False
    ) -> "FormalClaim":
        """Claims that a model follows an automaton over its symbols, in its order.

        Args:
            machine: A DFA, or a machine whose outputs are class numbers.
            relation: Of the model's language to the DFA's.
            tags: Whether the machine, like a tagger, has no answer before the first symbol.
        """
        assert machine.alphabet == tuple(model.alphabet)
        if isinstance(machine, DFA):
            accept = ANY if relation == "subset" else 1
            classes = np.where(machine.accepts_state, accept, ANY if relation == "superset" else 0)
            machine = Moore(machine.alphabet, machine.table, classes.tolist(), machine.initial)
        machine = machine.minimize()
        skips_empty = tags or not model.info.answers_empty
        return cls(machine.alphabet, machine.table, np.array(machine.outputs), skips_empty)

    def follows_from(self, other: "FormalClaim") -> bool:
        """Says whether another claim asks the same of every word that this one is about.

        The tables may differ: without the empty word, a minimal automaton is not unique.
        """
        if self.alphabet != other.alphabet or (other.skips_empty and not self.skips_empty):
            return False
        ours, theirs = (Moore(it.alphabet, it.table, it.classes.tolist()) for it in (self, other))
        return ours.shortest_difference(theirs, skip_empty=self.skips_empty) is None
