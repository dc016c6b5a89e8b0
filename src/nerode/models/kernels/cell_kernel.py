"""What a cell states in order to run in the compiled loops."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nerode.models.kernels.simd.rows import Rows

Values = tuple[Any, ...]
"""One value for each gate, or for each part of the state: tensors, or single `Rows`."""


@dataclass(frozen=True)
class CellKernel:
    """One step of a cell, unit by unit, after the matrix products. It is a `Formula`.

    Attributes:
        gates: The number of blocks of rows in each weight matrix.
        states: The number of parts of the state. The first is h, and all are as wide.
        step: From each gate's input and the old state: the new state, in the operations of `Rows`.
            An optional third argument is the `Tap` for every site but h.
        split: Whether the last gate takes the input's term and the state's term as two values,
            as a GRU's does. Every other gate takes their sum.
        native: The name of torch's own function for a layer of this cell, if it has one.
    """

    gates: int
    states: int
    step: Callable[..., Values]
    split: bool = False
    native: str | None = None

    @property
    def input_rows(self) -> tuple[int, int]:
        """A row for each value that `step` takes of the gates, and for each part of the state."""
        return self.gates + self.split, self.states

    @property
    def variant(self) -> bool:
        """All that the loops depend on and the traced step does not show."""
        return self.split

    def apply(self, *inputs: Rows) -> list[Rows]:
        """Runs `step` for `trace`."""
        new = self.step(*(rows.each() for rows in inputs))
        if len(new) != self.states:
            raise ValueError(
                f"A kernel with {self.states} state parts returned {len(new)}. "
                "Return one value for each."
            )
        return [Rows(part.values[0] for part in new)]

    def sites(self, names: str, gates: Values, old: Values) -> Values:
        """Takes a step for the values at these sites, each of which is named by one letter."""
        seen: dict[str, Any] = {}
        self.step(gates, old, seen.setdefault)
        return tuple(seen[name] for name in names)

    def weight_shapes(self, inputs: int, hidden: int) -> dict[str, tuple[int, ...]]:
        """What the loops take for granted of a layer's weights, by torch's names and order."""
        rows = self.gates * hidden
        return {
            "weight_ih": (rows, inputs),
            "weight_hh": (rows, hidden),
            "bias_ih": (rows,),
            "bias_hh": (rows,),
        }

    def gate_inputs(self, from_input: Any, from_state: Any) -> Values:
        """What `step` takes, given each gate's term of the input and its term of the state."""
        summed = self.gates - self.split
        sums = tuple(from_input[gate] + from_state[gate] for gate in range(summed))
        return (*sums, from_input[summed], from_state[summed]) if self.split else sums
