"""The steppers that are faster than a network's own `step`."""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np
import torch
from torch import Tensor

from nerode.core import Floats, Recurrent, Stepper, Symbols, TorchStepper, as_floats
from nerode.models.cells.affine import FusedCell
from nerode.models.kernels.stepper import CompiledStepper, LayerWeights, LinearHead
from nerode.models.network import Network

# A pass has more overhead than a single step, and repays it only on larger batches of states.
_FEWEST_VALUES = 200_000

ReadPiece = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From a state and (batch, time, input) vectors: the logits at each position, and the new state."""


def is_compiled(network: Network) -> bool:
    """Says whether the compiled stepper covers a causal network: one fused cell, on the CPU."""
    layers = network.architecture.layers
    return (
        network.rows.device.type == "cpu"
        and all(isinstance(cell, FusedCell) for cell in network.cells.values())
        and not network.architecture.masks_symbol
        and all(layer.input_activation == "identity" for layer in layers)
        and all(layer.cell == layers[0].cell and not layer.proj_size for layer in layers)
    )


def compiled_stepper(network: Network, plain: Stepper) -> Stepper:
    """Returns a faster `plain`. A head that is not linear in the last h is still read by torch."""
    architecture, head = network.architecture, network.architecture.head
    cells = cast(list[FusedCell], list(network.cells.values()))
    layers = [_weights(cell) for cell in cells]

    def build(rows: Tensor, readout: LinearHead | Callable[[Floats], Floats]) -> Stepper:
        inputs = as_floats(network.embed_rows(rows))
        return CompiledStepper(cells[0].kernel, layers, inputs, plain.start, readout)

    reads_more = head.reads == "all_layers" and len(layers) > 1
    if {head.input_activation, *head.activations} != {"identity"} or reads_more:
        return build(network.rows, plain.logits)
    (weight, bias), *later = (map(as_floats, layer.parameters()) for layer in network.head)
    for more_weight, more_bias in later:  # Linear layers in a row are one.
        weight, bias = more_weight @ weight, more_weight @ bias + more_bias
    linear = LinearHead(weight, bias)
    if architecture.end is None:
        return build(network.rows, linear)
    ending = build(torch.tensor([architecture.end]), linear)
    return build(
        network.rows,
        lambda states: ending.run(states, np.zeros((len(states), 1), np.int32))[0][:, 0],
    )


def read_pieces(read: ReadPiece, state: Tensor, pieces: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Carries the state from piece to piece. Returns all the logits, and the last state."""
    logits = []
    for x in pieces:
        found, state = read(state, x)
        logits.append(found)
    return torch.cat(logits, 1), state


class PassStepper(TorchStepper):
    """Reads many symbols in one pass through each block, of at most `most_steps` in all."""

    def __init__(self, model: Recurrent, read: ReadPiece, most_steps: int) -> None:
        super().__init__(model)
        self._read, self._most_steps = read, most_steps

    def step(self, states: Floats, ids: Symbols) -> Floats:
        if states.size < _FEWEST_VALUES:
            return super().step(states, ids)
        return self.run(states, ids[:, None])[1]

    @torch.no_grad()
    def run(self, states: Floats, ids: Symbols) -> tuple[Floats, Floats]:
        if not ids.size:
            return np.empty((*ids.shape, self.outputs), np.float32), states
        state = self._to_torch(states)
        symbols = torch.from_numpy(ids.astype(np.int64)).to(state.device)
        pieces = symbols.split(max(1, self._most_steps // len(ids)), 1)
        logits, state = read_pieces(self._read, state, (self._inputs[it] for it in pieces))
        return as_floats(logits), as_floats(state)


class TwoWayStepper:
    """Both halves of one bidirectional layer, so that words share their common work.

    Attributes:
        start: The forward half's state before the first symbol, as one row.
        end: The backward half's state before the last symbol.
    """

    def __init__(self, network: Network) -> None:
        design, self._network = network.architecture, network
        tokens = [row for row in (design.start, design.end) if row is not None]
        inputs = as_floats(network.embed_rows(torch.tensor([*network.rows.tolist(), *tokens])))
        self._hidden, halves = design.layers[0].hidden, []
        for cell in cast(list[FusedCell], list(network.cells.values())):
            start = as_floats(torch.cat(cell.initial(1), -1)[0])
            unused = LinearHead(np.zeros((1, self._hidden)))
            halves.append(CompiledStepper(cell.kernel, [_weights(cell)], inputs, start, unused))
        self.forward, self._backward = halves
        self._start = [len(network.rows)] * (design.start is not None)
        self._end = [len(inputs) - 1] * (design.end is not None)
        self.start = _after(self.forward, self.forward.start[None], self._start)
        self.end = _after(self._backward, self._backward.start[None], self._end)

    @staticmethod
    def covers(network: Network) -> bool:
        """Says whether the network's head reads just the last h of both halves of one layer."""
        layers, reads = network.architecture.layers, network.architecture.head.reads
        both = len(layers) == 1 and layers[0].bidirectional
        return both and reads in ("last_layer", "all_layers") and is_compiled(network)

    def read_back(self, states: Floats, ids: Symbols) -> Floats:
        """Returns the backward half's states after it has read (n, length) words from their end."""
        return self._backward.run(states, ids[:, ::-1])[1]

    @torch.no_grad()
    def logits(self, forward: Floats, backward: Floats) -> Floats:
        """Scores words, given the states in which they left both halves."""
        halves = (
            _after(self.forward, forward, self._end),
            _after(self._backward, backward, self._start),
        )
        features = torch.from_numpy(np.hstack([half[:, : self._hidden] for half in halves]))
        return as_floats(self._network.decode(features.to(self._network.dtype)))


def _after(stepper: Stepper, states: Floats, tokens: list[int]) -> Floats:
    return stepper.run(states, np.full((len(states), len(tokens)), tokens, np.int32))[1]


def _weights(cell: FusedCell) -> LayerWeights:
    biases = (None if bias is None else as_floats(bias) for bias in (cell.bias_ih, cell.bias_hh))
    return LayerWeights(as_floats(cell.weight_ih), as_floats(cell.weight_hh), *biases)
