"""The quasi-recurrent cell (Bradbury et al. 2017), whose gates see inputs but not the state."""

import torch
from torch import Tensor
from torch.nn import functional

from nerode.core import State, live_positions
from nerode.models.architecture import Layer
from nerode.models.cells.affine import (
    identities,
    scaled_rows,
)
from nerode.models.cells.base import Cell, Side, Tap, at_last_step, untouched, weight
from nerode.models.cells.place import ANBN, ANBN_PREFIX, Place, Recognition, Statement
from nerode.models.intervals import Boxes, Interval, Watch
from nerode.models.kernels.cell_kernel import CellKernel, Values
from nerode.models.kernels.plain import through_time
from nerode.models.kernels.sequence import run_pooling


def _activate(gates: Values, tap: Tap = untouched) -> Values:
    """Returns i, f, z and o."""
    *own_i, f, z, o = gates
    f = tap("f", f.sigmoid())
    i = tap("i", own_i[0].sigmoid() if own_i else 1 - f)
    return i, f, tap("z", z.tanh()), tap("o", o.sigmoid())


def _step(gates: Values, old: Values, tap: Tap = untouched) -> Values:
    i, f, z, o = _activate(gates, tap)
    c = tap("c", f * old[1] + i * z)
    return o * c, c


def pool(
    gates: Tensor, lengths: Tensor | None, initial: Tensor, reverse: bool
) -> tuple[Tensor, Tensor]:
    """Runs over (batch, time, gates * hidden) in torch's operations: every h, and the last c."""
    if gates.shape[1] == 0:
        return initial.new_zeros(gates.shape[0], 0, initial.shape[1]), initial
    live = None if lengths is None else live_positions(lengths, gates)[..., None]
    i, f, z, o = _activate(
        (gates if live is None else gates.where(live, 0)).split(initial.shape[1], -1)
    )
    # On padding z is 0, so with f at 1 the memory stays as it is.
    steps = list(
        zip((f if live is None else f.where(live, 1)).unbind(1), (i * z).unbind(1), strict=True)
    )

    def advance(terms: tuple[Tensor, Tensor], state: State) -> tuple[Tensor, State]:
        c = terms[0] * state[0] + terms[1]
        return c, (c,)

    memories, (c,) = through_time(advance, steps, None, (initial,), reverse)
    outputs = o * memories
    return (outputs if live is None else outputs.where(live, 0)), c


class QRNN(Cell):
    """c' = f c + i z and h' = o c', with no tanh on the way out.

    The rows of `weight_ih` are the gates i, f, z, o; the fo form has no rows for i, which is
    1 - f. Its columns, like the window in the state, run from the newest input to the oldest.
    """

    recurrence = "diagonal"
    title, uses, tanh_sites = "QRNN", ("window",), ("z",)
    gated, buffer_parts = True, ("window",)
    kernel = CellKernel(4, 2, _step)
    place = Place(
        "QRNN",
        "logarithmic",
        True,
        (
            Statement("A saturated ifo-QRNN layer is a counter machine that sees only a window."),
            Statement("Such a machine is rational, and needs logarithmic space."),
        ),
        (
            Recognition(ANBN, 1, "D1", False),
            Recognition(ANBN, 1, "D2", True),
            Recognition(ANBN, 2, "D1", True),
            Recognition(ANBN_PREFIX, 1, "any", False),
            Recognition(f"{ANBN_PREFIX}, or the empty string", 2, "D1", True),
        ),
        "difference",
        when_stacked=Statement(
            "With another layer above it, a saturated QRNN is no longer rational.",
            "corollary",
            "That layer can hold whether #a ≤ #b, whose Hankel rank has no bound.",
        ),
    )

    def __init__(self, layer: Layer, inputs: int) -> None:
        parts = {"h": layer.hidden, "c": layer.hidden}
        if layer.window > 1:
            parts["window"] = (layer.window - 1) * inputs
        super().__init__(layer, parts, dict.fromkeys("ifzo", layer.hidden))
        rows = self.kernel.gates * layer.hidden
        self.weight_ih = weight(rows, layer.window * inputs)
        self.bias_ih = weight(rows) if layer.bias else None

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        window = state[2:]
        seen = torch.cat([x, *window], -1)
        gates = functional.linear(seen, self.weight_ih, self.bias_ih).split(self.layer.hidden, -1)
        h, c = _step(gates, state, tap)
        h = tap("h", h)
        return (h, c, seen[..., : self.parts["window"]]) if window else (h, c)

    def run(self, x: Tensor, lengths: Tensor, state: State, reverse: bool) -> tuple[Tensor, State]:
        time, reach = x.shape[1], self.layer.window - 1
        if not time:
            return self.run_steps(x, lengths, state, reverse)
        # Read backwards, the earlier inputs lie to the right, where padding must count as zeros.
        x = functional.pad(x.where(live_positions(lengths, x)[..., None], 0), (0, 0, reach, reach))
        if reach and not reverse:
            x[:, :reach] = state[2].unflatten(1, (reach, -1)).flip(1)
        offsets = range(reach, 2 * reach + 1) if reverse else range(reach, -1, -1)
        seen = torch.cat([x[:, offset : offset + time] for offset in offsets], -1)
        gates = functional.linear(seen, self.weight_ih, self.bias_ih)
        outputs, c = run_pooling(self.kernel, pool, gates, lengths, state[1], reverse)
        h = at_last_step(outputs, lengths, state[0], reverse)
        if not reach:
            return outputs, (h, c)
        newest = seen[..., : self.parts["window"]]
        return outputs, (h, c, at_last_step(newest, lengths, state[2], reverse))

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        seen = x.join(*state[2:])
        *own_i, f, z, o = seen.linear(self.weight_ih, self.bias_ih).split(self.layer.hidden)
        watch(f)
        if own_i:
            c = f.sigmoid().accumulating(state[1], own_i[0].sigmoid().gating(z.tanh()))
        else:
            c = f.sigmoid().mixing(state[1], z.tanh())
        window = [seen.split(self.parts["window"])[0] for _ in state[2:]]
        return o.sigmoid().gating(c), c, *window

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        seen, hidden = torch.cat([x, *state[2:]], -1), self.layer.hidden
        totals = functional.linear(seen, self.weight_ih, self.bias_ih).split(hidden, -1)
        (i, f, z, o, new_c), c = self.kernel.sites("ifzoc", totals, state), state[1]
        own_i = len(totals) == 4
        gates = (z * i * (1 - i), c * f * (1 - f)) if own_i else ((c - z) * f * (1 - f),)
        columns = slice(x.shape[1], None) if side == "state" else slice(x.shape[1])
        writing, output = self.weight_ih[:, columns].tensor_split([-hidden])
        of_c = scaled_rows(writing, *gates, i * (1 - z * z))
        of_o = scaled_rows(output, new_c * o * (1 - o))
        of_window = identities(seen.shape[1], x)[:, : self.parts.get("window", 0), columns]
        if side == "state":
            of_c = functional.pad(torch.cat([f.diag_embed(), of_c], -1), (hidden, 0))
            of_o, of_window = (functional.pad(part, (2 * hidden, 0)) for part in (of_o, of_window))
        return torch.cat([o[..., None] * of_c + of_o, of_c, of_window], 1)

    def why_no_limit(self) -> str | None:
        return None


class FoQRNN(QRNN):
    """The fo form, whose input gate is 1 - f."""

    title, kernel = "fo-QRNN", CellKernel(3, 2, _step)
    place = Place.finite("fo-QRNN", "gru", "With i = 1 - f, a cell keeps its value or becomes ±1.")
