"""Layers of blocks that each read the one below, in networks and in transducers alike."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from nerode.core import REVERSE, State
from nerode.models.activations import activated_input
from nerode.models.architecture import Layer
from nerode.models.cell_names import CELLS
from nerode.models.cells.base import Block
from nerode.models.masking import Mask

RunBlock = Callable[[str, Block, Tensor, Tensor, State], tuple[Tensor, State]]
"""Runs a named block over (x, lengths) from a state, and returns what `Block.run` does."""


class LayerResult(NamedTuple):
    """A layer's outputs with its directions side by side, and each one's last output and state."""

    outputs: Tensor
    last: tuple[Tensor, ...]
    states: tuple[State, ...]


class BlockStack(nn.ModuleDict):
    """Holds `layer0`, `layer0_reverse`, `layer1` and so on, yet to be initialized.

    Attributes:
        layers: What each layer is made of.
        directions: For each layer, the names of its one or two blocks.
        widths: For each layer, the width of its output, both directions together.
    """

    def __init__(self, layers: Sequence[Layer], inputs: int) -> None:
        super().__init__()
        self.layers = tuple(layers)
        self.directions: list[list[str]] = []
        self.widths: list[int] = []
        for depth, layer in enumerate(layers):
            names = [f"layer{depth}", f"layer{depth}{REVERSE}"][: 1 + layer.bidirectional]
            for name in names:
                self[name] = block = CELLS[layer.cell].build(layer, inputs)
            inputs = block.width * len(names)
            self.directions.append(names)
            self.widths.append(inputs)

    @property
    def blocks(self) -> dict[str, Block]:
        """Each block by its name, in order."""
        return cast(dict[str, Block], self._modules)

    @property
    def sites(self) -> dict[str, int]:
        """The width of each activation that can be recorded and edited."""
        return {
            f"{name}.{site}": width
            for name, block in self.blocks.items()
            for site, width in block.sites.items()
        }

    @property
    def gate_sites(self) -> tuple[str, ...]:
        """The sites that are gates."""
        return tuple(f"{name}.{gate}" for name, it in self.blocks.items() for gate in it.gates)

    def run(
        self,
        runner: RunBlock,
        x: Tensor,
        lengths: Tensor,
        drop: Callable[[Tensor], Tensor],
        *,
        initial: Sequence[State] | None = None,
        jumps: Tensor | None = None,
        mask: Mask | None = None,
    ) -> Iterator[LayerResult]:
        """Passes a batch up through the layers, and yields the result of each.

        Args:
            runner: How to run a block.
            x: Shape (batch, time, input), or whatever else the runner reads.
            lengths: How many steps each row has.
            drop: The dropout between layers.
            initial: Each layer's state to start from, if not its blocks' own.
            jumps: How far each row's tape jumps, if not by its length.
            mask: The steps to skip, in the layers that do so.
        """
        for depth, (layer, names) in enumerate(zip(self.layers, self.directions, strict=True)):
            x, steps = activated_input(layer, drop(x) if depth else x), lengths
            if own_mask := None if layer.masked == "read" else mask:
                x, steps = own_mask.gather(x), own_mask.lengths
            halves = []
            for name in names:
                block, reverse = self.blocks[name], name.endswith(REVERSE)
                warn_of_overflow(name, block, steps)
                state = block.initial(len(steps)) if initial is None else initial[depth]
                state = block.bind(state, steps if jumps is None else jumps)
                y, state = runner(name, block, x, steps, state)
                halves.append((y, block.last_output(y, steps, state, reverse), state))
            outputs, last, states = zip(*halves, strict=True)
            x = concatenated(outputs)
            x = own_mask.spread(x, layer) if own_mask else x
            yield LayerResult(x, last, states)


def concatenated(parts: Sequence[Tensor]) -> Tensor:
    """Joins tensors along their last axis. A single one is not copied."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), -1)


def run_by_steps(
    name: str, block: Block, x: Tensor, lengths: Tensor, state: State
) -> tuple[Tensor, State]:
    """The `RunBlock` that uses plain torch operations, and no compiled kernel."""
    return block.run_steps(x, lengths, state, name.endswith(REVERSE))


def run_fused(
    name: str, block: Block, x: Tensor, lengths: Tensor, state: State
) -> tuple[Tensor, State]:
    """The `RunBlock` that takes each block's fastest path."""
    return block.run(x, lengths, state, name.endswith(REVERSE))


def warn_of_overflow(name: str, block: Block, steps: Tensor) -> None:
    """Warns if an input has more steps than the block's memory is sized for."""
    if block.capacity is not None and (steps > block.capacity).any():
        warnings.warn(f"An input overflows {name}. {block.limit}", RuntimeWarning, stacklevel=2)
