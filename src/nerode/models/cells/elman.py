"""The Elman cell, or simple RNN."""

import torch
from torch import Tensor

from nerode.core import State
from nerode.models.architecture import Layer
from nerode.models.cells.affine import (
    RELU_HAS_NO_LIMIT,
    FusedCell,
    VariantCell,
    scaled_rows,
)
from nerode.models.cells.base import Block, Side, Tap, untouched
from nerode.models.cells.place import Place
from nerode.models.intervals import Boxes, Interval, Watch
from nerode.models.kernels.cell_kernel import CellKernel, Values


def _tanh_step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    return (gates[0].tanh(),)


def _relu_step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    return (gates[0].relu(),)


class Elman(FusedCell):
    """h' = g(W x + U h + b)."""

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 1, {"h": layer.hidden}, {})


class TanhElman(Elman):
    """g is tanh."""

    recurrence = "nonlinear"
    title, uses, tanh_sites = "Elman (tanh)", ("equations",), ("h",)
    candidate_rows = 0
    place = Place.finite("Elman network", "elman")
    kernel = CellKernel(1, 1, _tanh_step, native="rnn_tanh")

    @classmethod
    def build(cls, layer: Layer, inputs: int) -> Block:
        return (VariantElman if layer.equations else cls)(layer, inputs)

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        return (self._gate_bounds(x, state[0])[0].tanh(),)

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        (h,) = self.step(x, state)
        return scaled_rows(self._weight(side), 1 - h * h)


class ReluElman(Elman):
    """g is ReLU."""

    recurrence = "nonlinear"
    title = "Elman (ReLU)"
    kernel = CellKernel(1, 1, _relu_step, native="rnn_relu")

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        (h,) = self.step(x, state)
        return scaled_rows(self._weight(side), (h > 0).to(h))

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        return (self._gate_bounds(x, state[0])[0].relu(),)

    def why_no_limit(self) -> str | None:
        return RELU_HAS_NO_LIMIT


class VariantElman(VariantCell):
    """h' = g(W x + U h + b), for any activation g."""

    tanh_sites = TanhElman.tanh_sites

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 1, {"h": layer.hidden}, {})

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        return (tap("h", self._candidate(torch.add(*self._affine(x, state[0])))),)
