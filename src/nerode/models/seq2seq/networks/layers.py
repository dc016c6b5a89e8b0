"""An embedding and layers of cells: an encoder, a decoder, or a network that reads blanks."""

from functools import partial, reduce
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from nerode.base import Indices
from nerode.core import REVERSE, Layout, State
from nerode.models.architecture import Layer
from nerode.models.block_stack import BlockStack, RunBlock, run_fused
from nerode.models.cells.affine import FusedCell
from nerode.models.cells.base import Block
from nerode.models.flat_state import FlatState
from nerode.models.kernels.autograd import compilable
from nerode.models.kernels.dense import linear
from nerode.models.kernels.layer import run_compiled
from nerode.models.kernels.plain import Weights
from nerode.models.kernels.schedule import Schedule
from nerode.models.network import embedding, one_hot
from nerode.models.seq2seq.networks.base import TransducerNetwork, unpadded
from nerode.models.tracing import Taps


class RecurrentLayers(nn.Module):
    """Its state dict is that of a `Network` without the head.

    Attributes:
        layout: The parts of the flat state of one direction. It holds each layer's output, as a
            buffer where that is no part of the cell's own state.
    """

    def __init__(
        self, layer: Layer, layers: int, rows: int, embedded: int | None, context: int = 0
    ) -> None:
        """Without an `embedded` width the input is one-hot. `context` is read beside it."""
        super().__init__()
        self.layer, self.layers, self.rows, self.width = layer, layers, rows, embedded or rows
        self.embedding = None if embedded is None else embedding(rows, embedded)
        self.cells = BlockStack([layer] * layers, self.width + context)
        ahead = {name: self.cells.blocks[name] for name, *_ in self.cells.directions}
        self._flat = FlatState(ahead, ahead)
        self.layout = self._flat.layout

    @property
    def compiled(self) -> bool:
        """Whether the compiled loops can run these cells as they are now."""
        cell = self.cells["layer0"]
        is_noisy = cell.has_noise and self.training
        return isinstance(cell, FusedCell) and not is_noisy and compilable(self.parameters())

    def fused(self, name: str) -> FusedCell:
        """Returns a cell of `compiled` layers."""
        return cast(FusedCell, self.cells[name])

    def embed(self, tokens: Tensor) -> Tensor:
        """Returns the first layer's input."""
        if self.embedding is not None:
            return self.embedding(tokens)
        return one_hot(tokens, self.rows, next(self.parameters()).dtype)

    def taken_over(self, state: Tensor, layout: Layout) -> Tensor:
        """Starts from another stack's state. Buffers of its inputs and outputs are left behind."""
        if not layout.buffers and layout.shapes == self.layout.shapes:
            return state
        own, parts = self._flat.initial(len(state)), []
        for name, at in self.layout.items():
            fits = name not in layout.buffers and layout.shapes[name] == self.layout.shapes[name]
            parts.append(state[:, layout[name]] if fits else own[:, at])
        return torch.cat(parts, 1)

    def table(self, network: TransducerNetwork, tokens: Tensor) -> tuple[Tensor, Indices]:
        """Returns a table of the first layer's input terms, and each token's row in it."""
        if self._looks_up(network, tokens):
            return self._symbol_terms("layer0"), tokens.numpy()
        return self._terms("layer0", self._input(network, tokens)), np.arange(len(tokens))

    def read(
        self,
        network: TransducerNetwork,
        tokens: Tensor,
        lengths: Tensor,
        *,
        initial: Tensor | None = None,
        jumps: Tensor | None = None,
        taps: Taps | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Runs over padded tokens, a layer at a time.

        Args:
            network: Whose dropout to apply.
            tokens: Rows of the embedding, shape (batch, time).
            lengths: How many each input has.
            initial: The flat state to start from, if not the cells' own.
            jumps: How far each input's tape jumps, if not by its length.
            taps: What to edit and record.

        Returns:
            The last layer's output without padding, and the flat final state, in which the two
            directions are summed.
        """
        if initial is None:
            initial = self._flat.initial(len(tokens))
        compiled = taps is None and self.compiled
        runner: RunBlock = run_fused if taps is None else taps.run
        if compiled:
            runner = partial(self._run_compiled, Schedule.joined(lengths.numpy()))
            tokens = unpadded(tokens, lengths)
        x = tokens if compiled and self._looks_up(network, tokens) else self._input(network, tokens)
        states, finals = self._flat.split(initial), []
        for layer in self.cells.run(runner, x, lengths, network.drop, initial=states, jumps=jumps):
            x, last = layer.outputs, reduce(torch.add, layer.last)
            final = tuple(reduce(torch.add, parts) for parts in zip(*layer.states, strict=True))
            finals.append((last, final))
        return x if compiled else unpadded(x, lengths), self._flat.join(finals)

    def step(self, network: TransducerNetwork, x: Tensor, state: Tensor, jumps: Tensor) -> Tensor:
        """Takes one step on a flat state, in operations that `torch.func` can transform."""

        def run(depth: int, cell: Block, x: Tensor, own: State) -> tuple[Tensor, State]:
            return cell.forward(network.drop(x) if depth else x, cell.bind(own, jumps))

        return self._flat.advance(state, x, run)

    def output(self, state: Tensor) -> Tensor:
        """Returns the last layer's output."""
        return self._flat.outputs(state)[-1]

    def _drops_input(self, network: TransducerNetwork) -> bool:
        return network.drops and self.embedding is not None

    def _input(self, network: TransducerNetwork, tokens: Tensor) -> Tensor:
        x = self.embed(tokens)
        return network.drop(x) if self._drops_input(network) else x

    def _looks_up(self, network: TransducerNetwork, tokens: Tensor) -> bool:
        """Whether it saves work to multiply the whole embedding instead of each token's row."""
        return len(tokens) > self.rows and not self._drops_input(network)

    def _terms(self, name: str, x: Tensor) -> Tensor:
        cell = self.fused(name)
        return linear(x, cell.weight_ih[:, : self.width], cell.bias_ih)

    def _symbol_terms(self, name: str) -> Tensor:
        return self._terms(name, self.embed(torch.arange(self.rows)))

    def _run_compiled(
        self, schedule: Schedule, name: str, block: Block, x: Tensor, lengths: Tensor, state: State
    ) -> tuple[Tensor, State]:
        """The `RunBlock` for rows without padding, which may be tokens to look up."""
        cell, ids = cast(FusedCell, block), None
        weights, initial = cell.weights, tuple(part[None] for part in state)
        if not x.is_floating_point():
            x, ids, weights = self._symbol_terms(name), x.numpy(), recurrent_weights(cell)
        outputs, final = run_compiled(
            cell.kernel, x, schedule, initial, weights, name.endswith(REVERSE), ids
        )
        return outputs, tuple(part[0] for part in final)


def recurrent_weights(cell: FusedCell) -> Weights:
    """The weights of a layer whose input terms are looked up."""
    return None, cell.weight_hh, None, cell.bias_hh
