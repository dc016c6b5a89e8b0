"""What a network is a list of: blocks, most of which are recurrent cells."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Literal

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from nerode.core import Layout, Shape, State
from nerode.models.architecture import Layer
from nerode.models.cells.place import Place, Recurrence
from nerode.models.intervals import Boxes, Interval, Watch
from nerode.models.kernels.plain import through_time

Tap = Callable[[str, Tensor], Tensor]
"""Sees the value at a named site, and returns what the step goes on with."""

Side = Literal["state", "input"]


def untouched(site: str, value: Tensor) -> Tensor:
    """The tap that changes nothing."""
    return value


class Block(nn.Module):
    """One direction of one layer: `block(x, state)` gives `(y, state)`.

    A subclass is built from its `Layer` and the width of its input, and needs only `forward`.
    Everything else has a default that is right for any block, or says "not known".

    Attributes:
        title: Its name in reports, if not its registered name.
        uses: The optional fields of `Layer` that it reads, such as `window`.
        Options: Its own settings, which `Layer.options` stores.
        place: Its place in the hierarchy of saturated networks, if that is known.
        recurrence: The form of its update, if that is one that theorems cover.
        gated: Whether gates protect its state, which makes long inputs easier to learn.
        has_fast_run: Whether searches should step it by `run`, which is far faster than `forward`.
        has_noise: Whether `run` and `forward` add noise in training, from `initialize`'s generator.
        tanh_sites: Its gates that lie between -1 and 1. The others lie between 0 and 1.
        keep_gate: With torch.nn's weights, the block of rows of the gate that keeps the state.
        candidate_rows: Likewise, that of the tanh that gives the new content.
        buffer_parts: The parts of the state that merely hold earlier inputs.
        layout: The parts of its state, with their shapes.
        parts: The number of values in each part.
        gates: The width of each site that is not kept in the state.
        output_site: The site that is y.
    """

    class Options(BaseModel):
        model_config = ConfigDict(frozen=True, extra="forbid")

    title: ClassVar[str] = ""
    uses: ClassVar[tuple[str, ...]] = ()
    place: ClassVar[Place | None] = None
    recurrence: ClassVar[Recurrence | None] = None
    gated: ClassVar[bool] = False
    has_fast_run: ClassVar[bool] = False
    has_noise: ClassVar[bool] = False
    tanh_sites: ClassVar[tuple[str, ...]] = ()
    keep_gate: ClassVar[int | None] = None
    candidate_rows: ClassVar[int | None] = None
    buffer_parts: ClassVar[tuple[str, ...]] = ()
    output_site = "y"

    def __init__(
        self, layer: Layer, parts: Mapping[str, Shape], gates: Mapping[str, int] | None = None
    ) -> None:
        super().__init__()
        self.layer, self.gates = layer, dict(gates or {})
        self.options = self.Options(**layer.options)
        self.layout = Layout(parts, (name for name in self.buffer_parts if name in parts))
        self.parts = {name: at.stop - at.start for name, at in self.layout.items()}

    @classmethod
    def build(cls, layer: Layer, inputs: int) -> "Block":
        """Returns the block for a layer. Its weights are set by `initialize`, or are loaded."""
        return cls(layer, inputs)  # type: ignore[arg-type]  # Subclasses take the width.

    @classmethod
    def needs_length(cls, layer: Layer) -> bool:
        """Says whether a step depends on how long the whole input is. See `bind`."""
        return False

    @property
    def width(self) -> int:
        """The width of y."""
        return self.parts.get(self.output_site, self.layer.hidden)

    @property
    def sites(self) -> dict[str, int]:
        """The width of everything that can be recorded and edited."""
        return self.layout.sites | self.gates | {self.output_site: self.width}

    def forward(self, x: Tensor, state: State, tap: Tap = untouched) -> tuple[Tensor, State]:
        """Takes one step, in operations that `torch.func` can transform.

        Each gate, and each new part of the state that is no buffer, passes through `tap`.
        """
        raise NotImplementedError

    def initialize(self, generator: torch.Generator) -> None:
        """Draws its own and its linear layers' weights, from the distributions of torch.nn."""
        for name, values in self.named_parameters(recurse=False):
            if not name.startswith("initial_"):
                draw_uniform(values, self.layer.hidden, generator)
        self._draw_linear_layers(generator)

    def _draw_linear_layers(self, generator: torch.Generator) -> None:
        for module in self.modules():
            if isinstance(module, nn.Linear):
                draw_linear(module, generator)

    def spread_timescales(self, longest: float, generator: torch.Generator) -> None:
        """Lets units start with memories from one step to `longest` steps, if it has a way to."""

    def train_initial(self) -> None:
        """Makes parameters of the initial h and c. Memories and windows start at zero."""
        for name in ("h", "c"):
            if name in self.parts:
                zeros = torch.zeros(self.layout.shapes[name])
                setattr(self, f"initial_{name}", nn.Parameter(zeros))

    def initial(self, batch: int) -> State:
        """Returns the state before anything is read."""
        like = next(self.parameters())
        return tuple(
            self._parameters.get(f"initial_{name}", like.new_zeros(shape)).expand(batch, *shape)  # type: ignore[union-attr]
            for name, shape in self.layout.shapes.items()
        )

    def initial_output(self, batch: int) -> Tensor:
        """Returns what stands for y before anything is read."""
        return next(self.parameters()).new_zeros(batch, self.width)

    def bind(self, state: State, lengths: Tensor) -> State:
        """Adds to the state whatever a step must know of the inputs' lengths."""
        return state

    def run(self, x: Tensor, lengths: Tensor, state: State, reverse: bool) -> tuple[Tensor, State]:
        """Reads a padded (batch, time, input) batch in the fastest way that this block has.

        Returns:
            y at each position, zero on padding, and the state after each row's last step.
        """
        return self.run_steps(x, lengths, state, reverse)

    def run_steps(
        self,
        x: Tensor,
        lengths: Tensor,
        state: State,
        reverse: bool,
        forward: Callable[[Tensor, State], tuple[Tensor, State]] | None = None,
    ) -> tuple[Tensor, State]:
        """As `run`, one step at a time, by the block's own `forward` or by a faster one."""
        if not x.shape[1]:
            return x.new_zeros(len(x), 0, self.width), state
        return through_time(forward or self.forward, x.unbind(1), lengths, state, reverse)

    def last_output(self, outputs: Tensor, lengths: Tensor, state: State, reverse: bool) -> Tensor:
        """Returns y after each row's last step, given what `run` returned."""
        return at_last_step(outputs, lengths, self.initial_output(len(outputs)), reverse)

    def eigenvalues(self, x: Tensor, state: State) -> Tensor | None:
        """If its update is linear, returns those of one step's transition: (batch, count)."""
        return None

    def why_no_limit(self) -> str | None:
        """Says why its saturated form is not known, or None if hard gates give that form."""
        return f"The saturated limit of the {self.layer.title} cell is not known."

    @classmethod
    def size_for(cls, steps: int) -> int:
        """Returns the `memory_size` that this many steps need, if it uses one."""
        return steps

    def bounds(self, x: Interval, state: Boxes, watch: Watch) -> Boxes:
        """Bounds each part of the next state, of which the first must be y. Proofs rest on it."""
        raise NotImplementedError

    def why_no_bounds(self) -> str | None:
        """Says why nothing can be proved about it, or None if it has `bounds`."""
        known = type(self).bounds is not Block.bounds
        return None if known else f"No bounds are known for the {self.layer.title} cell."

    @property
    def capacity(self) -> int | None:
        """The most steps that its memory is sized for, if it has a memory."""
        return None

    @property
    def limit(self) -> str | None:
        """Says what happens past `capacity`, and what to do."""
        return None


class Cell(Block):
    """A block whose y is the first part of its state, `h`. A subclass needs only `step`."""

    output_site = "h"

    def step(self, x: Tensor, state: State, tap: Tap = untouched) -> State:
        """Returns the next state. See `Block.forward`."""
        raise NotImplementedError

    def forward(self, x: Tensor, state: State, tap: Tap = untouched) -> tuple[Tensor, State]:
        state = self.step(x, state, tap)
        return state[0], state

    def initial_output(self, batch: int) -> Tensor:
        return self.initial(batch)[0]

    def last_output(self, outputs: Tensor, lengths: Tensor, state: State, reverse: bool) -> Tensor:
        return state[0]

    def jacobian(self, x: Tensor, state: State, side: Side) -> Tensor:
        """Differentiates the flat new state by the flat old one, or by x: (batch, state, width)."""

        def step(flat: Tensor, x: Tensor) -> Tensor:
            return self.layout.join(self.step(x, self.layout.split(flat)))

        return row_jacobians(step, self.layout.join(state), x, side).contiguous()


def row_jacobians(
    step: Callable[[Tensor, Tensor], Tensor], states: Tensor, x: Tensor, side: Side
) -> Tensor:
    """Differentiates a step on flat states by autograd, for all rows at once."""

    def of_row(state: Tensor, one: Tensor) -> Tensor:
        return step(state[None], one[None])[0]

    return torch.func.vmap(torch.func.jacrev(of_row, int(side == "input")))(states, x)


def at_last_step(values: Tensor, lengths: Tensor, before: Tensor, reverse: bool = False) -> Tensor:
    """Picks each row's last step from (batch, time, width) values. An empty row gets `before`."""
    if not values.shape[1]:
        return before
    lengths = lengths.to(values.device)
    last = values[torch.arange(len(values), device=values.device), 0 if reverse else lengths - 1]
    return last.where(lengths[:, None] > 0, before)


def weight(*shape: int) -> nn.Parameter:
    """Returns a parameter that is yet to be initialized."""
    return nn.Parameter(torch.empty(shape))


def draw_uniform(values: Tensor, fan: int, generator: torch.Generator) -> None:
    """Fills a weight as torch.nn does."""
    values.uniform_(-(fan**-0.5), fan**-0.5, generator=generator)


def draw_linear(layer: nn.Linear, generator: torch.Generator) -> None:
    """Fills a linear layer as torch.nn does."""
    for values in layer.parameters():
        draw_uniform(values, layer.in_features, generator)
