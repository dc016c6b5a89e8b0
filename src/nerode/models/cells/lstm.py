"""Long short-term memory (Hochreiter and Schmidhuber 1997), with a forget gate."""

import torch
from torch import Tensor

from nerode.core import State
from nerode.models.activations import activate
from nerode.models.architecture import Layer
from nerode.models.cells.affine import FusedCell, VariantCell, scaled_rows
from nerode.models.cells.base import Block, Side, Tap, untouched, weight
from nerode.models.cells.place import ANBN, ANBN_PREFIX, Place, Recognition, Statement
from nerode.models.intervals import Boxes, Interval, Watch
from nerode.models.kernels.cell_kernel import CellKernel, Values


def _step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    (i, f, g, o), (_, old_c) = gates, old
    f, i, g = tap("f", f.sigmoid()), tap("i", i.sigmoid()), tap("g", g.tanh())
    c = tap("c", f * old_c + i * g)
    return tap("o", o.sigmoid()) * c.tanh(), c


class LSTM(FusedCell):
    """Gates i, f and o and candidate g, with h projected if `proj_size` is set."""

    recurrence = "nonlinear"
    title, uses, tanh_sites = "LSTM", ("equations", "proj_size"), ("g",)
    gated, keep_gate, write_gate, candidate_rows = True, 1, 0, 2
    kernel = CellKernel(4, 2, _step, native="lstm")
    place = Place(
        "LSTM",
        "logarithmic",
        False,
        (
            Statement("A saturated LSTM's cells are counters, so it needs logarithmic space."),
            Statement("It is not rational: a cell can count with a floor at 0, and no WFA can."),
            Statement("A WFA can compute the value of a binary number; a saturated LSTM cannot."),
        ),
        (Recognition(ANBN, 1, "D1", True), Recognition(ANBN_PREFIX, 1, "D1", True)),
        "floor",
    )

    def __init__(self, layer: Layer, inputs: int) -> None:
        parts = {"h": layer.proj_size or layer.hidden, "c": layer.hidden}
        super().__init__(layer, inputs, 4, parts, dict.fromkeys("ifgo", layer.hidden))
        self.weight_hr = weight(layer.proj_size, layer.hidden) if layer.proj_size else None

    @classmethod
    def build(cls, layer: Layer, inputs: int) -> Block:
        return (VariantLSTM if layer.equations else cls)(layer, inputs)

    def _projection(self) -> tuple[Tensor, ...]:
        return () if self.weight_hr is None else (self.weight_hr,)

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        i, f, g, o = self._gate_bounds(x, state[0])
        watch(f)
        c = f.sigmoid().accumulating(state[1], i.sigmoid().gating(g.tanh()))
        h = o.sigmoid().gating(c.tanh())
        return h if self.weight_hr is None else h.linear(self.weight_hr, None), c

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        i, f, g, o, new_c = self.kernel.sites("ifgoc", self._gate_inputs(x, state), state)
        c, shown = state[1], new_c.tanh()
        writing, output = self._weight(side).tensor_split([3 * self.layer.hidden])
        of_c = scaled_rows(writing, g * i * (1 - i), c * f * (1 - f), i * (1 - g * g))
        if side == "state":
            of_c = torch.cat([of_c, f.diag_embed()], -1)
        of_h = (o * (1 - shown * shown))[..., None] * of_c
        of_h[..., : output.shape[1]].addcmul_((shown * o * (1 - o))[..., None], output)
        return torch.cat([of_h if self.weight_hr is None else self.weight_hr @ of_h, of_c], 1)


class VariantLSTM(VariantCell):
    """An LSTM whose gates may see c: i and f the old one, and o the new."""

    tanh_sites = LSTM.tanh_sites

    def __init__(self, layer: Layer, inputs: int) -> None:
        parts = dict.fromkeys("hc", layer.hidden)
        super().__init__(layer, inputs, 4, parts, dict.fromkeys("ifgo", layer.hidden))
        self.weight_ch = weight(3, layer.hidden) if self.equations.peepholes else None

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        h, c = state
        i, f, g, o = torch.add(*self._affine(x, h)).chunk(4, -1)
        if self.weight_ch is not None:
            i, f = i + self.weight_ch[0] * c, f + self.weight_ch[1] * c
        kept = tap("f", self._gate(f)) * c
        c = tap("c", kept + tap("i", self._gate(i)) * tap("g", self._candidate(g)))
        if self.weight_ch is not None:
            o = o + self.weight_ch[2] * c
        return tap("h", tap("o", self._gate(o)) * activate(self.equations.output, c)), c
