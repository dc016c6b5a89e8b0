"""The Tape-RNN of Delétang et al. 2022."""

from torch import Tensor, nn

from nerode.core import State
from nerode.models.architecture import Layer
from nerode.models.cells.memory import MemoryCell
from nerode.models.kernels.dense import Linear
from nerode.models.kernels.moves import Moves

_WRITER_WIDTH = 64


class Tape(MemoryCell):
    """The actions roll a circular tape by 0, -1, +1, -n and +n cells. Cell 0 is under the head."""

    recurrence = "nonlinear"
    title, uses, _overflow = "tape RNN", ("memory_size", "memory_width", "jump"), "wraps around"

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 5)
        self.value = nn.Sequential(
            Linear(layer.hidden, _WRITER_WIDTH),
            nn.ReLU(),
            Linear(_WRITER_WIDTH, _WRITER_WIDTH),
            nn.ReLU(),
            Linear(_WRITER_WIDTH, layer.memory_width),
        )

    @classmethod
    def needs_length(cls, layer: Layer) -> bool:
        return layer.jump is None

    @property
    def capacity(self) -> int:
        return self.layer.memory_size

    def bind(self, state: State, lengths: Tensor) -> State:
        return (*state, lengths.to(state[0].device)[:, None]) if self.layer.jump is None else state

    def _moves(self, state: State) -> Moves:
        jump = state[2] if self.layer.jump is None else self.layer.jump
        return Moves(True, [cell * self.layer.memory_width for cell in (0, 1, -1, jump, -jump)])
