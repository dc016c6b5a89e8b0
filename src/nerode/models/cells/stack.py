"""The Stack-RNN of Delétang et al. 2022."""

from nerode.core import State
from nerode.models.architecture import Layer
from nerode.models.cells.memory import MemoryCell
from nerode.models.cells.place import Place, Statement
from nerode.models.kernels.dense import Linear
from nerode.models.kernels.moves import Moves


class Stack(MemoryCell):
    """The actions are push, pop and no-op. Cell 0 is the top."""

    recurrence = "nonlinear"
    title, uses, _overflow = "stack RNN", ("memory_size", "memory_width"), "drops its bottom"
    place = Place(
        "stack RNN",
        "linear",
        False,
        (
            Statement("A stack RNN can need linear space, as it can push every symbol."),
            Statement(
                "It is not rational.",
                "corollary",
                "Push 1 on a and pop on b: the stack is empty after a^i b^j just if j ≥ i, so that "
                "Hankel block is triangular. The paper's own witness has rank 2.",
            ),
        ),
        (),
        "two_stacks",
    )

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 3)
        self.value = Linear(layer.hidden, layer.memory_width)

    @classmethod
    def size_for(cls, steps: int) -> int:
        return steps // 2

    @property
    def capacity(self) -> int:
        # Only the top is read, and what fell off the bottom needs as long again to come back up.
        return 2 * self.layer.memory_size + 1

    def _moves(self, state: State) -> Moves:
        return Moves(False, [cell * self.layer.memory_width for cell in (0, 2, 1)])
