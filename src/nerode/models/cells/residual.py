"""The residual block around today's recurrent layers, and the update that the linear ones share."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from nerode.core import Shape, State, live_positions
from nerode.models.architecture import Layer
from nerode.models.cells.base import Block, Tap, draw_uniform, untouched, weight
from nerode.models.kernels.dense import Linear, RMSNorm
from nerode.models.kernels.scan import scan, scan_compiles
from nerode.models.kernels.simd.rows import shifted

Terms = dict[str, Tensor]
"""What a step needs that does not depend on the state, for one position or for all."""

NORM_EPSILON = 1e-5


class Residual(Block):
    """y = x + layer(norm(x)), with an RMS norm and a short causal convolution in the layer.

    An input of another width than `hidden` is projected first. A subclass splits its layer into
    `_terms`, `_step` and `_output`, so that only `_step` runs inside the loop over time.

    Attributes:
        activated: Whether a SiLU follows the convolution.
    """

    class Options(Block.Options):
        convolution: int = Field(default=4, ge=2, le=64)

    gated, has_fast_run, buffer_parts = True, True, ("recent",)
    activated: ClassVar[bool] = True

    def __init__(
        self,
        layer: Layer,
        inputs: int,
        parts: Mapping[str, Shape],
        channels: int,
        gates: Mapping[str, int] | None = None,
    ) -> None:
        """`channels` is the width of what `_channels` gives the convolution."""
        taps = self.Options.model_validate(layer.options).convolution
        super().__init__(layer, {**parts, "recent": (taps - 1, channels)}, gates)
        self.enter = nn.Identity() if inputs == layer.hidden else Linear(inputs, layer.hidden)
        self.norm = RMSNorm(layer.hidden, NORM_EPSILON)
        self.filter, self.filter_bias = weight(taps, channels), weight(channels)

    def _channels(self, normed: Tensor) -> Tensor:
        """Returns what the convolution filters."""
        return normed

    def _terms(self, normed: Tensor, filtered: Tensor, tap: Tap = untouched) -> Terms:
        """Returns what `_step` needs. Each of the `gates` passes through `tap`."""
        raise NotImplementedError

    def _step(self, terms: Terms, state: State, tap: Tap) -> tuple[Tensor, State]:
        """Returns what is read from the new state, and that state, without the recent inputs."""
        raise NotImplementedError

    def _steps(self, terms: Terms, lengths: Tensor, state: State) -> tuple[Tensor, State]:
        """As `_step`, along a padded batch."""
        raise NotImplementedError

    def _output(self, read: Tensor, normed: Tensor, filtered: Tensor) -> Tensor:
        """Returns what is added to x."""
        raise NotImplementedError

    def initialize(self, generator: torch.Generator) -> None:
        for values in (self.filter, self.filter_bias):
            draw_uniform(values, len(self.filter), generator)
        self._draw_linear_layers(generator)

    def train_initial(self) -> None:
        name, shape = next(iter(self.layout.shapes.items()))
        setattr(self, f"initial_{name}", nn.Parameter(torch.zeros(shape)))

    def forward(self, x: Tensor, state: State, tap: Tap = untouched) -> tuple[Tensor, State]:
        x, normed, filtered, recent = self._prepare(x, state[-1])
        read, stepped = self._step(self._terms(normed, filtered, tap), state[:-1], tap)
        return x + self._output(read, normed, filtered), (*stepped, recent)

    def run(self, x: Tensor, lengths: Tensor, state: State, reverse: bool) -> tuple[Tensor, State]:
        if not x.numel():
            return self.run_steps(x, lengths, state, reverse)
        live, padded = live_positions(lengths, x), bool(lengths.min() < x.shape[1])
        if reverse:
            rows, times = (torch.arange(size, device=x.device) for size in live.shape)
            backward = rows[:, None], (live.sum(1, keepdim=True) - 1 - times).where(live, times)
            y, state = self.run(x[backward], lengths, state, False)
            return y[backward], state
        x = self.enter(x.where(live[..., None], 0) if padded else x)
        normed = self.norm(x)
        filtered, recent = self._convolve(self._channels(normed), lengths, state[-1])
        reads, stepped = self._steps(self._terms(normed, filtered), lengths, state[:-1])
        y = x + self._output(reads, normed, filtered)
        return y.where(live[..., None], 0) if padded else y, (*stepped, recent)

    def _prepare(self, x: Tensor, recent: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For one step: x at the block's width, its norm, the filtered input and the new recent."""
        x = self.enter(x)
        normed = self.norm(x)
        terms = self._filter_terms(self._channels(normed))
        filtered, recent = _filter(self.activated, recent[:, None], terms)
        return x, normed, filtered[:, 0, 0], recent[:, 0]

    def _convolve(self, channels: Tensor, lengths: Tensor, recent: Tensor) -> tuple[Tensor, Tensor]:
        """Filters a padded batch, and returns each row's last inputs too."""
        if scan_compiles(recent[:, None], terms := self._filter_terms(channels)):
            filtered, recent = scan(_filter, self.activated, recent[:, None], terms, lengths)
            return filtered.flatten(2), recent.squeeze(1)
        # In torch's operations, a loop over the taps is far shorter than one over time.
        window, filtered = torch.cat([recent, channels], 1), self.filter_bias
        for start, weights in enumerate(self.filter):
            filtered = torch.addcmul(
                filtered, window[:, start : start + channels.shape[1]], weights
            )
        last = lengths[:, None] + torch.arange(recent.shape[1])
        recent = window.take_along_dim(last.to(window.device)[..., None], 1)
        return functional.silu(filtered) if self.activated else filtered, recent

    def _filter_terms(self, channels: Tensor) -> Terms:
        weights = {"earlier": self.filter[None, :-1], "latest": self.filter[None, -1:]}
        return {"x": as_row(channels), "bias": as_row(self.filter_bias), **weights}


def _filter(activated: bool, recent: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
    total = row_sum(terms["earlier"] * recent) + (terms["latest"] * terms["x"] + terms["bias"])
    return total * total.sigmoid() if activated else total, shifted(recent, terms["x"])


class Update(NamedTuple):
    """One step of a linear memory S: a decay, then rank-one corrections, then a write.

    All is of shape (batch, heads, rows, columns), or is broadcast to that.

    Attributes:
        decay: Multiplies S, value by value.
        turn: Where the two rows of S are real and imaginary parts: the decay's imaginary part,
            negated in the first row.
        corrections: Each is a key k, a strength β and a value v, and adds β k (v - Sᵀk)ᵀ.
        write: Is added to S.
    """

    decay: Tensor | None = None
    turn: Tensor | None = None
    corrections: tuple[tuple[Tensor, Tensor, Tensor], ...] = ()
    write: Tensor | None = None

    def apply(self, memory: Tensor) -> Tensor:
        """Returns the next memory."""
        new = memory if self.decay is None else self.decay * memory
        if self.turn is not None:
            new = new + self.turn * memory.flip(-2)
        for key, strength, value in self.corrections:
            new = new + key * (strength * (value - row_sum(key * new)))
        return new if self.write is None else new + self.write

    def eigenvalues(self) -> Tensor:
        """Returns those of its linear part, without the repeats that the columns make."""
        decay: Any = 1 if self.decay is None else self.decay.double()
        if not self.corrections:
            return decay + (0j if self.turn is None else 1j * self.turn.double())
        # The corrections map the span of their keys to itself, and leave all else as it is.
        factors = [
            (key.double(), beta.double(), torch.zeros(())) for key, beta, _ in self.corrections
        ]
        span = torch.linalg.qr(torch.cat([it[0] for it in factors], -1)).Q
        within = torch.linalg.eigvals(span.mT @ Update(corrections=tuple(factors)).apply(span))
        others = span.shape[-2] - span.shape[-1]
        return decay * functional.pad(within, (0, others), value=1)[..., None]


class SignedOptions(Residual.Options):
    """The options of a cell whose eigenvalues can be widened to [-1, 1] (Grazzi et al. 2025)."""

    negative_eigenvalues: bool = False


class LinearBlock(Residual):
    """A residual block whose one memory is affine in its earlier value.

    Its terms have the shapes that `scan` takes. `_update` and `_read` are compiled, so they keep
    to the operations of `Rows`.
    """

    @staticmethod
    def _update(options: Any, terms: Terms) -> Update:
        raise NotImplementedError

    @staticmethod
    def _read(terms: Terms, memory: Tensor) -> Tensor:
        return memory

    def _as_matrices(self, memory: Tensor) -> Tensor:
        """Views the state's memory as (batch, heads, rows, columns)."""
        return memory.reshape(len(memory), *(1, 1, *memory.shape[1:])[-3:])

    def _as_state(self, matrices: Tensor) -> Tensor:
        return matrices.reshape(len(matrices), *self.layout.shapes["memory"])

    @classmethod
    def _formula(cls, options: Any, memory: Tensor, terms: Terms) -> tuple[Tensor, Tensor]:
        memory = cls._update(options, terms).apply(memory)
        return cls._read(terms, memory), memory

    def _step(self, terms: Terms, state: State, tap: Tap) -> tuple[Tensor, State]:
        new = self._update(self.options, terms).apply(self._as_matrices(state[0]))
        memory = tap("memory", self._as_state(new))
        return self._read(terms, self._as_matrices(memory)).flatten(1), (memory,)

    def _steps(self, terms: Terms, lengths: Tensor, state: State) -> tuple[Tensor, State]:
        reads, last = scan(self._formula, self.options, self._as_matrices(state[0]), terms, lengths)
        return reads.flatten(2), (self._as_state(last),)

    def eigenvalues(self, x: Tensor, state: State) -> Tensor:
        _, normed, filtered, _ = self._prepare(x, state[-1])
        found = self._update(self.options, self._terms(normed, filtered)).eigenvalues()
        return found.expand(len(x), -1, -1, -1).flatten(1)


def row_sum(matrices: Tensor) -> Tensor:
    """Adds up the rows."""
    return matrices.sum(-2, keepdim=True)


def as_row(values: Tensor) -> Tensor:
    """Views (..., width) values as the one row of one head."""
    return values[..., None, None, :]


def projection(inputs: int, outputs: int) -> Linear:
    """Returns a linear layer without a bias, that is yet to be initialized."""
    return Linear(inputs, outputs, bias=False)


def draw_step_bias(bias: Tensor, generator: torch.Generator) -> None:
    """Fills a bias so that its softplus is log-uniform from 0.001 to 0.1, as Mamba's is."""
    bias.copy_((10 ** bias.uniform_(-3, -1, generator=generator)).expm1().log())
