"""The saturated network: the limit as every weight and bias of its cells grows without bound."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from nerode.base import InputError, Word
from nerode.capacity.saturated.hard_gates import HardGates
from nerode.core import (
    CHOOSE_A_PART,
    Encoded,
    Recurrent,
    Scorer,
    Transducer,
    batches,
    checked_model,
    encode,
    pad_ids,
    require,
    symbolic,
    walk_to_end,
)
from nerode.models import Network, network_of, with_network

_COPIES_PER_STEP = 16  # Of the state, in gates and their limits.


def saturate(model: Scorer) -> "Saturated":
    """Returns the exact limit of a network, and leaves the network unchanged.

    Each sigmoid of a pre-activation becomes a step, and each tanh of one its sign. The embedding,
    an LSTM's projection and the head stay as they are.

    Args:
        model: An Elman (tanh), GRU, UGRNN, LSTM or QRNN model over symbols, or a custom cell
            whose `step` is written with linear layers, sigmoid and tanh.

    Raises:
        InputError: If the model cannot be stepped, its gates cannot be seen, or it has no limit.
    """
    check_model(model, "saturate")
    if isinstance(model, Saturated):
        return model
    soft: Any = require(model, Recurrent, "Saturation")
    symbolic(soft)
    if network := network_of(soft):
        if reason := why_no_limit(network):
            raise InputError(reason)
        # Sums of float32 weights are all but exact in float64, so a tie is no accident of rounding.
        soft = with_network(soft, copy.deepcopy(network).double())
    else:
        _check_custom(soft)
    return Saturated(soft)


def why_no_limit(network: Network) -> str | None:
    """Says why a network's saturated form is not known, if it is not."""
    return next(filter(None, (it.why_no_limit() for it in network.cells.blocks.values())), None)


def check_model(model: object, purpose: str) -> None:
    """Refuses what has not been wrapped, and a whole transducer."""
    if isinstance(model, Transducer):
        raise InputError(f"{purpose} needs a single network. {CHOOSE_A_PART}")
    checked_model(model, purpose)


class Saturated(Recurrent):
    """A network with hard gates. It can be scored, stepped and traced like any other.

    A pre-activation of exactly 0 is a *tie*. Its sigmoid is 1/2 and its tanh is 0 at every scale,
    and so in the limit too, which the theorems about saturated networks rule out.

    Attributes:
        soft: The network that this is the limit of.
        ties_seen: How many it has met so far.
    """

    def __init__(self, soft: Recurrent) -> None:
        self.soft, self.layout, self.sites = soft, soft.layout, soft.layout.sites
        self.vocabulary, self.outputs = soft.vocabulary, soft.outputs
        self.info = soft.info.replace(origin="model")
        self.ties_seen = 0
        self._hard = soft.with_step(self.step)

    def initial(self, batch: int) -> Tensor:
        return self._hard.initial(batch)

    def embed(self, ids: Tensor) -> Tensor:
        return self.soft.embed(ids)

    def step(self, state: Tensor, x: Tensor) -> Tensor:
        with HardGates() as watch:
            state = self.soft.step(state, x)
        self.ties_seen += sum(int((values == 0).sum()) for _, values in watch.gates)
        return state

    def readout(self, state: Tensor) -> Tensor:
        return self._hard.readout(state)

    @torch.no_grad()
    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        logits = self.initial(1).new_empty(len(inputs), self.outputs)
        for group in batches(inputs, 8, 8 * _COPIES_PER_STEP * self.layout.size):
            logits[group] = self.readout(self.last_states([inputs[row] for row in group]))
        return logits

    def ties(self, words: Sequence[Word]) -> int:
        """Counts the pre-activations that are exactly 0 while these words are scored."""
        before = self.ties_seen
        self.score([encode(self, word) for word in words])
        return self.ties_seen - before

    def last_states(self, inputs: Sequence[Encoded]) -> Tensor:
        """Returns the state after each input. Padding, whose ties would count, is not read."""
        padded = pad_ids(inputs, len(self.alphabet))[0]
        return walk_to_end(self, [row[: len(one)] for row, one in zip(padded, inputs, strict=True)])


@torch.no_grad()
def gate_values(model: Recurrent, ids: Tensor) -> Iterator[tuple[str, Tensor]]:
    """Yields a custom cell's own soft gates on (n, length) ids, named in the order of their use."""
    state = model.initial(len(ids))
    for column in ids.to(state.device).unbind(1):
        x = model.embed(column)
        with HardGates(harden=False) as watch:
            state = model.step(state, x)
        for number, (kind, before) in enumerate(watch.gates):
            yield f"{kind} {number}", getattr(before, kind)()


@torch.no_grad()
def _check_custom(model: Recurrent) -> None:
    state = model.initial(1)
    x = model.embed(torch.zeros(1, dtype=torch.long, device=state.device))
    with HardGates() as watch:
        state = model.step(state, x)
    if not watch.gates or watch.grows(state):
        raise InputError(
            "This cell has no saturated limit that can be found: that needs each product with a "
            "weight matrix to pass through a sigmoid or a tanh before it reaches the state."
        )
