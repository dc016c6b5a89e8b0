"""What the cells share whose gates are affine, with torch.nn's parameter names and gate order."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from nerode.core import State
from nerode.models.activations import activate
from nerode.models.architecture import Equations, Layer
from nerode.models.cells.base import Cell, Side, Tap, untouched, weight
from nerode.models.intervals import Interval
from nerode.models.kernels import plain
from nerode.models.kernels.cell_kernel import CellKernel, Values
from nerode.models.kernels.sequence import run_layer

RELU_HAS_NO_LIMIT = "A ReLU grows with its weights, so this network has no saturated limit."


class AffineCell(Cell):
    """A cell whose gates are affine in its input and its last h.

    Attributes:
        write_gate: Which block of rows writes to the state, if that is a gate of its own.
    """

    write_gate: ClassVar[int | None] = None

    def __init__(
        self, layer: Layer, inputs: int, blocks: int, parts: dict[str, int], gates: dict[str, int]
    ) -> None:
        super().__init__(layer, parts, gates)
        rows = blocks * layer.hidden
        self.weight_ih, self.weight_hh = weight(rows, inputs), weight(rows, parts["h"])
        self.bias_ih = weight(rows) if layer.bias else None
        self.bias_hh = weight(rows) if layer.bias else None

    def spread_timescales(self, longest: float, generator: torch.Generator) -> None:
        if self.keep_gate is None or self.bias_ih is None:
            return
        biases = self.bias_ih.view(-1, self.layer.hidden)
        biases[self.keep_gate].uniform_(0, math.log(2 * longest), generator=generator)
        if self.write_gate is not None:
            biases[self.write_gate] = -biases[self.keep_gate]

    def _affine(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return (
            functional.linear(x, self.weight_ih, self.bias_ih),
            functional.linear(h, self.weight_hh, self.bias_hh),
        )

    def affine_bounds(self, x: Interval, h: Interval) -> tuple[Interval, Interval]:
        """Bounds both products. A kernel may mix their terms in one sum."""
        return (
            x.linear(self.weight_ih, self.bias_ih, others=self.weight_hh.shape[1]),
            h.linear(self.weight_hh, self.bias_hh, others=self.weight_ih.shape[1]),
        )

    def _gate_bounds(self, x: Interval, h: Interval) -> tuple[Interval, ...]:
        from_input, from_state = self.affine_bounds(x, h)
        return (from_input + from_state).split(self.layer.hidden)

    def _weight(self, side: Side) -> Tensor:
        return self.weight_hh if side == "state" else self.weight_ih


class FusedCell(AffineCell):
    """A cell that states its equations as a `CellKernel`, and so runs in the compiled loops."""

    kernel: ClassVar[CellKernel]

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        return fused_step(self.kernel, (*self.weights, *self._projection()), x, state, tap)

    def run(self, x: Tensor, lengths: Tensor, state: State, reverse: bool) -> tuple[Tensor, State]:
        if self.layer.proj_size:
            return self.run_steps(x, lengths, state, reverse)
        state = tuple(part.contiguous() for part in state)
        return run_layer(self.kernel, x, lengths, state, *self.weights, reverse)

    def why_no_limit(self) -> str | None:
        return None

    @property
    def weights(self) -> plain.Weights:
        """Its weights and biases, in the order in which the kernels take them."""
        return self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh

    def _gate_inputs(self, x: Tensor, state: State) -> Values:
        return plain.gate_inputs(self.kernel, *self._affine(x, state[0]))

    def _projection(self) -> tuple[Tensor, ...]:
        return ()


class VariantCell(AffineCell):
    """A cell with the other `Equations` that ONNX and Keras allow. No kernel runs it."""

    @property
    def equations(self) -> Equations:
        """Those of its layer."""
        assert self.layer.equations is not None
        return self.layer.equations

    def why_no_limit(self) -> str | None:
        odd = self._oddities()
        return f"The saturated limit is not worked out for a cell with {odd[0]}." if odd else None

    def why_no_bounds(self) -> str | None:
        odd = self._oddities()
        return f"No bounds are known for a cell with {odd[0]}." if odd else super().why_no_bounds()

    def _oddities(self) -> Sequence[str]:
        # Where a GRU applies its reset gate makes no difference to the theory.
        return self.equations.model_copy(update={"reset_before": False}).differences()

    def _gate(self, total: Tensor) -> Tensor:
        return activate(self.equations.gate, self._clipped(total))

    def _candidate(self, total: Tensor) -> Tensor:
        return activate(self.equations.candidate, self._clipped(total))

    def _clipped(self, total: Tensor) -> Tensor:
        clip = self.equations.clip
        return total if clip is None else total.clamp(-clip, clip)


def fused_step(
    kernel: CellKernel, weights: Sequence[Any], x: Tensor, state: State, tap: Tap
) -> State:
    """One step of a `FusedCell`, or of torch's own layer. The weights are in torch.nn's order."""
    weight_ih, weight_hh, bias_ih, bias_hh, *projection = weights
    from_input = functional.linear(x, weight_ih, bias_ih)
    from_state = functional.linear(state[0], weight_hh, bias_hh)
    h, *rest = plain.step(kernel, from_input, from_state, state, tap)
    return tap("h", functional.linear(h, *projection) if projection else h), *rest


def scaled_rows(weight: Tensor, *slopes: Tensor) -> Tensor:
    """Returns the sum of diag(slope) @ block, over the blocks of rows that `weight` stacks."""
    blocks = weight.chunk(len(slopes))
    total = slopes[0][..., None] * blocks[0]
    for slope, block in zip(slopes[1:], blocks[1:], strict=True):
        total.addcmul_(slope[..., None], block)
    return total


def with_leak(jacobian: Tensor, kept: Tensor, side: Side) -> Tensor:
    """Adds the share of the old state that a gate keeps to a Jacobian by the state."""
    if side == "state":
        jacobian.diagonal(dim1=1, dim2=2).add_(kept)
    return jacobian


def identities(size: int, like: Tensor) -> Tensor:
    """Returns one identity matrix for each row of `like`."""
    return torch.eye(size, dtype=like.dtype, device=like.device).expand(len(like), -1, -1)
