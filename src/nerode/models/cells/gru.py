"""The gated recurrent unit (Cho et al. 2014)."""

from torch import Tensor
from torch.nn import functional

from nerode.core import State
from nerode.models.architecture import Layer
from nerode.models.cells.affine import AffineCell, FusedCell, VariantCell, scaled_rows, with_leak
from nerode.models.cells.base import Block, Side, Tap, untouched
from nerode.models.cells.place import Place
from nerode.models.intervals import Boxes, Interval, Watch
from nerode.models.kernels.cell_kernel import CellKernel, Values
from nerode.models.kernels.simd.rows import interpolate


def _step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    (r, z, x_n, h_n), (h,) = gates, old
    r, z = tap("r", r.sigmoid()), tap("z", z.sigmoid())
    n = tap("n", (x_n + r * h_n).tanh())
    return (interpolate(n, h, z),)


def _bounds(
    cell: AffineCell, x: Interval, h: Interval, watch: Watch, *, reset_before: bool
) -> Boxes:
    hidden = cell.layer.hidden
    (x_r, x_z, x_n), (h_r, h_z, h_n) = (side.split(hidden) for side in cell.affine_bounds(x, h))
    watch(z := x_z + h_z)
    r = (x_r + h_r).sigmoid()
    if reset_before:
        recalled = cell.affine_bounds(x, r.gating(h))[1].split(hidden)[2]
    else:
        recalled = r.gating(h_n)
    n = (x_n + recalled).tanh()
    return (z.sigmoid().mixing(h, n),)


class GRU(FusedCell):
    """Reset gate r, update gate z and candidate n, with r applied after the product."""

    recurrence = "nonlinear"
    title, uses, tanh_sites = "GRU", ("equations",), ("n",)
    gated, keep_gate, candidate_rows = True, 1, 2
    place = Place.finite("GRU", "gru")
    kernel = CellKernel(3, 1, _step, split=True, native="gru")

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 3, {"h": layer.hidden}, dict.fromkeys("rzn", layer.hidden))

    @classmethod
    def build(cls, layer: Layer, inputs: int) -> Block:
        return (VariantGRU if layer.equations else cls)(layer, inputs)

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        return _bounds(self, x, state[0], watch, reset_before=False)

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        (h,), gates = state, self._gate_inputs(x, state)
        (r, z, n), h_n = self.kernel.sites("rzn", gates, state), gates[-1]
        by_n = (1 - z) * (1 - n * n)
        slopes = (
            by_n * h_n * r * (1 - r),
            (h - n) * z * (1 - z),
            by_n * r if side == "state" else by_n,
        )
        return with_leak(scaled_rows(self._weight(side), *slopes), z, side)


class VariantGRU(VariantCell):
    """A GRU whose reset gate may come before the recurrent product, as in Cho et al. (2014)."""

    tanh_sites, keep_gate, candidate_rows = GRU.tanh_sites, GRU.keep_gate, GRU.candidate_rows

    def __init__(self, layer: Layer, inputs: int) -> None:
        super().__init__(layer, inputs, 3, {"h": layer.hidden}, dict.fromkeys("rzn", layer.hidden))

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        (h,) = state
        (x_r, x_z, x_n), (h_r, h_z, h_n) = (side.chunk(3, -1) for side in self._affine(x, h))
        r, z = tap("r", self._gate(x_r + h_r)), tap("z", self._gate(x_z + h_z))
        if self.equations.reset_before:
            bias = None if self.bias_hh is None else self.bias_hh.chunk(3)[2]
            recalled = functional.linear(r * h, self.weight_hh.chunk(3)[2], bias)
        else:
            recalled = r * h_n
        n = tap("n", self._candidate(x_n + recalled))
        return (tap("h", interpolate(n, h, z)),)

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        return _bounds(self, x, state[0], watch, reset_before=self.equations.reset_before)
