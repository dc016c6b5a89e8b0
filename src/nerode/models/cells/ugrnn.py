"""The update-gate RNN (Collins et al. 2016)."""

from torch import Tensor

from nerode.core import State
from nerode.models.architecture import Layer
from nerode.models.cells.affine import (
    FusedCell,
    scaled_rows,
    with_leak,
)
from nerode.models.cells.base import Side, Tap, untouched
from nerode.models.cells.place import Place
from nerode.models.intervals import Boxes, Interval, Watch
from nerode.models.kernels.cell_kernel import CellKernel, Values
from nerode.models.kernels.simd.rows import interpolate


def _step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    g, c = tap("g", gates[0].sigmoid()), tap("c", gates[1].tanh())
    return (interpolate(c, old[0], g),)


class UGRNN(FusedCell):
    """Update gate g and candidate c: h' = g h + (1 - g) c."""

    recurrence = "nonlinear"
    title, tanh_sites = "UGRNN", ("c",)
    gated, keep_gate, candidate_rows = True, 0, 1
    kernel = CellKernel(2, 1, _step)
    place = Place.finite("UGRNN", "gru", "As in a GRU, each unit keeps its value or becomes ±1.")

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 2, {"h": layer.hidden}, dict.fromkeys("gc", layer.hidden))

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        g, c = self._gate_bounds(x, state[0])
        watch(g)
        return (g.sigmoid().mixing(state[0], c.tanh()),)

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        (h,), (g, c) = state, self.kernel.sites("gc", self._gate_inputs(x, state), state)
        slopes = (h - c) * g * (1 - g), (1 - g) * (1 - c * c)
        return with_leak(scaled_rows(self._weight(side), *slopes), g, side)
