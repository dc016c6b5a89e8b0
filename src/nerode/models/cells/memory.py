"""What the stack and tape RNNs share: a ReLU Elman cell that drives a soft memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nerode.core import State, lengths_array
from nerode.models.architecture import Layer
from nerode.models.cells.affine import (
    RELU_HAS_NO_LIMIT,
    AffineCell,
    identities,
    scaled_rows,
)
from nerode.models.cells.base import Side, Tap, untouched
from nerode.models.kernels.autograd import compilable
from nerode.models.kernels.dense import Linear
from nerode.models.kernels.moves import Batch, Moves, memory_step, run_memory


class MemoryCell(AffineCell):
    """A controller that reads its input and cell 0 of a memory, which the state holds flat."""

    value: nn.Module
    _overflow: str

    def __init__(self, layer: Layer, inputs: int, actions: int) -> None:
        parts = {"h": layer.hidden, layer.cell: layer.memory_size * layer.memory_width}
        gates = {"action": actions, "value": layer.memory_width}
        super().__init__(layer, inputs + layer.memory_width, 1, parts, gates)
        self.action = Linear(layer.hidden, actions)

    @property
    def limit(self) -> str:
        return (
            f"The {self.layer.cell} has {self.layer.memory_size} cells, enough for "
            f"{self.capacity} steps; after that it {self._overflow}. "
            "`model.with_memory(size)` enlarges it."
        )

    def why_no_limit(self) -> str | None:
        return RELU_HAS_NO_LIMIT

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        total = self._total(x, state)
        h, memory = memory_step(self._moves(state), total, state[1], self._later, tap)
        return h, tap(self.layer.cell, memory), *state[2:]

    def run(self, x: Tensor, lengths: Tensor, state: State, reverse: bool) -> tuple[Tensor, State]:
        width = self.layer.memory_width
        shapes = x.shape[2:], lengths.shape, state[0].shape, state[1].shape
        wanted = (self.weight_ih.shape[1] - width,), (len(x),)
        fits = shapes == (*wanted, *((len(x), self.parts[it]) for it in ("h", self.layer.cell)))
        if not (fits and x.numel() and compilable([x, *state[:2], *self.parameters()])):
            return self.run_steps(x, lengths, state, reverse)
        how = Batch(self._moves(state), lengths_array(lengths, *x.shape[:2]), reverse)
        from_x, from_read = self.weight_ih.tensor_split([-width], 1)
        layers = [torch.cat([self.weight_hh, from_read], 1), self.bias_hh, *self._later]
        terms = functional.linear(x, from_x, self.bias_ih)
        outputs, h, memory = run_memory(how, terms, state[0], state[1], layers)
        return outputs, (h, memory, *state[2:])

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        """The new memory is a mix, by the actions, of moves that are linear in value and memory."""
        (_, memory), width = state, self.layer.memory_width
        h = self._total(x, state).relu()
        action = self.action(h).softmax(-1)
        from_x, from_read = self.weight_ih.tensor_split([-width], 1)
        unread = memory.shape[1] - width
        from_state = functional.pad(torch.cat([self.weight_hh, from_read], 1), (0, unread))
        of_h = scaled_rows(from_state if side == "state" else from_x, (h > 0).to(h))

        by_score = action.diag_embed() - action[..., None] * action[:, None]
        of_action = by_score @ self.action.weight @ of_h
        value, of_value = h, of_h
        for layer in self.value if isinstance(self.value, nn.Sequential) else [self.value]:
            value = layer(value)
            if isinstance(layer, nn.Linear):
                of_value = layer.weight @ of_value
            else:
                of_value = of_value * (value > 0)[..., None]
        if side == "state":
            of_memory = functional.pad(identities(memory.shape[1], x), (h.shape[1], 0))
        else:
            of_memory = x.new_zeros(*memory.shape, x.shape[1])
        moves = self._moves(state)
        total = torch.stack(moves.each(value, memory, 1), -1) @ of_action
        of_moves = moves.each(of_value, of_memory, 1)
        for share, moved in zip(action.unbind(1), of_moves, strict=True):
            total.addcmul_(share[:, None, None], moved)
        return torch.cat([of_h, total], 1)

    def _total(self, x: Tensor, state: State) -> Tensor:
        """Returns the new h before its ReLU."""
        read = state[1][..., : self.layer.memory_width]
        return torch.add(*self._affine(torch.cat([x, read], -1), state[0]))

    @property
    def _later(self) -> list[Tensor]:
        """The weight and the bias of the actions' layer, and of each layer of the value."""
        writer = self.value if isinstance(self.value, nn.Sequential) else [self.value]
        layers = (it for it in (self.action, *writer) if isinstance(it, nn.Linear))
        return [values for layer in layers for values in (layer.weight, layer.bias)]

    def _moves(self, state: State) -> Moves:
        """Says what each action does to the memory."""
        raise NotImplementedError
