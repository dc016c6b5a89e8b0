"""The continuous-time rate network, in Euler steps of a fifth of its time constant."""

import torch
from torch import Tensor

from nerode.core import State
from nerode.models.architecture import Layer
from nerode.models.cells.affine import FusedCell, fused_step, scaled_rows, with_leak
from nerode.models.cells.base import Side, Tap, untouched
from nerode.models.kernels.cell_kernel import CellKernel, Values
from nerode.models.kernels.plain import Weights
from nerode.models.kernels.sequence import run_layer
from nerode.models.kernels.simd.rows import interpolate

_RATE = 0.2
# The standard deviation of the noise in each unit's input, as is usual for such tasks.
_NOISE = 0.15


def _step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    r = tap("r", gates[0].tanh())
    return (interpolate(old[0], r, _RATE),)


class CTRNN(FusedCell):
    """h' = 0.8 h + 0.2 r, where r = tanh(W x + U h + b + noise). Only training has noise."""

    title, tanh_sites, has_noise = "CTRNN", ("r",), True
    kernel = CellKernel(1, 1, _step)
    _generator: torch.Generator | None = None

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 1, {"h": layer.hidden}, {"r": layer.hidden})

    def initialize(self, generator: torch.Generator) -> None:
        super().initialize(generator)
        self._generator = generator

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        x, weights = self._with_noise(x)
        return fused_step(self.kernel, weights, x, state, tap)

    def run(self, x: Tensor, lengths: Tensor, state: State, reverse: bool) -> tuple[Tensor, State]:
        x, weights = self._with_noise(x)
        return run_layer(self.kernel, x, lengths, (state[0].contiguous(),), *weights, reverse)

    def _with_noise(self, x: Tensor) -> tuple[Tensor, Weights]:
        """As one more input to each unit, the noise needs no loop of its own."""
        if not self.training or self._generator is None:
            return x, self.weights
        size = self.layer.hidden
        noise = torch.randn(*x.shape[:-1], size, generator=self._generator).to(x)
        weight = torch.cat([self.weight_ih, _NOISE * torch.eye(size).to(x)], 1)
        return torch.cat([x, noise], -1), (weight, *self.weights[1:])

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        (r,) = self.kernel.sites("r", self._gate_inputs(x, state), state)
        slopes = scaled_rows(self._weight(side), _RATE * (1 - r * r))
        return with_leak(slopes, torch.full_like(r, 1 - _RATE), side)

    def why_no_limit(self) -> str | None:
        return "A CTRNN's leak does not saturate, so it has no saturated limit."
