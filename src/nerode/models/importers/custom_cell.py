"""A step that is not one of our own layers, behind the Recurrent contract."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from nerode.core import Layout, ModelInfo, Recurrent, TokenSteps, full_precision
from nerode.models.importers.scales import Scale
from nerode.models.importers.tokens import TokenIds

OUTPUT = "output"
"""The buffer that holds the last step's logits, where the state alone does not give them."""


@dataclass(frozen=True)
class CellHead:
    """Turns flat states into (batch, outputs) logits, from the `scale` of the user's own."""

    logits: Callable[[Tensor], Tensor]
    outputs: int
    notes: tuple[str, ...]
    scale: Scale


@dataclass(frozen=True)
class Wiring:
    """A custom cell's parts, on flat states."""

    subject: str
    embed: Callable[[Tensor], Tensor]
    features: int | None
    step: Callable[[Tensor, Tensor], Tensor]
    start: Tensor
    head: CellHead
    layout: Layout
    notes: tuple[str, ...]

    def buffered(self, empty: Tensor) -> "Wiring":
        """For a `step` whose state ends in the logits. `empty` are those before any step."""
        outputs, layout = self.head.outputs, self.layout
        return replace(
            self,
            start=torch.cat([self.start, empty[None].to(self.start)], 1),
            head=replace(self.head, logits=lambda state: state[:, -outputs:]),
            layout=Layout({**layout.shapes, OUTPUT: outputs}, [*layout.buffers, OUTPUT]),
        )


def step_with_logits(
    step: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    to_logits: Callable[[Tensor], Tensor],
    outputs: int,
    state: Tensor,
    x: Tensor,
) -> Tensor:
    """Takes a step that returns a state and scores, on states that end in the logits."""
    state, scores = step(state[:, :-outputs], x)
    return torch.cat([state, to_logits(scores)], 1)


class CustomCell(Recurrent):
    """Runs the user's own step: a method, a part of their forward pass, or an ONNX graph."""

    def __init__(self, wiring: Wiring, tokens: TokenIds | None) -> None:
        self._wiring, self._tokens = wiring, tokens
        self.vocabulary = tokens.vocabulary if tokens else None
        self.outputs = wiring.head.outputs
        self.layout, self.sites = wiring.layout, wiring.layout.sites
        self._device = wiring.start.device
        self._rows = torch.tensor(tokens.rows if tokens else (), device=self._device).long()
        self._start_token = self._token(tokens.start if tokens else None)
        self._end_token = self._token(tokens.end if tokens else None)
        self._start = self._after(wiring.start, self._start_token)
        self.info = ModelInfo(
            origin="custom cell",
            features=None if tokens else wiring.features,
            judges_empty=self._judges_empty(),
        )

    def initial(self, batch: int) -> Tensor:
        return self._start.repeat(batch, 1)

    def embed(self, ids: Tensor) -> Tensor:
        if self._tokens is not None:
            ids = self._rows.index_select(0, ids.to(self._device).long())
        return self._wiring.embed(ids)

    def embed_pad(self) -> Tensor | None:
        tokens = self._tokens
        if tokens is None or tokens.added:  # What the module adds itself is not fed either.
            return self._token(tokens.pad[0] if tokens and tokens.pad else None)
        return self._token(tokens.first_unfed)

    def embed_end(self) -> Tensor | None:
        numbering = self.vocabulary.numbering if self.vocabulary else None
        return self._token(numbering.end if numbering else None)

    def step(self, state: Tensor, x: Tensor) -> Tensor:
        shape = state.shape  # A small step takes little longer than the checks below.
        if shape[0] and shape[-1] == self.layout.size and state.is_cpu:
            return self._wiring.step(state, x)
        self.layout.check(state)
        if not len(state):
            return state.clone()
        with full_precision(self._device):
            return self._wiring.step(state, x)

    def readout(self, state: Tensor) -> Tensor:
        self.layout.check(state)
        return self._head(self._after(state, self._end_token))

    def with_step(self, step: Callable[[Tensor, Tensor], Tensor]) -> Self:
        changed = super().with_step(step)
        changed._start = changed._after(self._wiring.start, self._start_token)
        return changed

    def without_end(self) -> Self:
        if self._end_token is None:
            return self
        view = copy.copy(self)
        view._end_token = None
        view.info = self.info.replace(judges_empty=self.info.judges_empty and view._judges_empty())
        return view

    def _judges_empty(self) -> bool:
        """Logits in a buffer are only a convention until a step, if only on a token, sets them."""
        reads_token = self._start_token is not None or self._end_token is not None
        return reads_token or not self.layout.buffers

    def _token_steps(self) -> TokenSteps:
        ends = self._start_token, self._end_token
        return TokenSteps(self._wiring.start, *ends, self._head, len(self._rows))

    def _token(self, row: int | None) -> Tensor | None:
        return None if row is None else self._wiring.embed(self._rows.new_tensor([row]))

    def _head(self, state: Tensor) -> Tensor:
        if not len(state):
            return state.new_zeros(0, self.outputs)
        with full_precision(self._device):
            return self._wiring.head.logits(state)

    def _after(self, state: Tensor, token: Tensor | None) -> Tensor:
        return state if token is None else self.step(state, token.expand(len(state), -1))
