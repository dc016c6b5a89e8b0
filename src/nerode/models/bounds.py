"""Bounds on a whole network's step and readout, for boxes of flat states."""

import copy
import math
from itertools import islice
from typing import Any, TypeVar

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional

from nerode.models.activations import ACTIVATIONS, HEAD_ACTIVATIONS
from nerode.models.architecture import HeadActivation
from nerode.models.cells.base import Block
from nerode.models.flat_state import FlatState
from nerode.models.intervals import Interval, SoundInterval, Watch
from nerode.models.network import BACKWARDS, Network

# Any other field that is set, such as one added later, stops a proof until it is modeled here.
_MODELED = {
    *("input", "input_size", "embedding_size", "pad", "start", "end", "layers", "head", "outputs"),
    *("trained_initial", "dropout", "hidden", "activations", "input_activation", "reads"),
    *("cell", "bias", "proj_size", "window", "equations"),
}
_LOWEST_AT = {"gelu": -0.7517915246935645, "silu": -1.2784645427610738}

Kind = TypeVar("Kind", bound=Interval)


def why_no_bounds(network: Network) -> str | None:
    """Says in a sentence what the bounds do not model in a network, if there is anything."""
    design = network.architecture
    if design.input == "real":
        return "It reads real values, not symbols."
    if design.bidirectional:
        return BACKWARDS
    if reasons := [why for it in network.cells.blocks.values() if (why := it.why_no_bounds())]:
        return reasons[0]
    parts: list[BaseModel] = [design, design.head, *design.layers]
    if odd := {name for it in parts for name in it.model_dump(exclude_defaults=True)} - _MODELED:
        return f"The bounds do not model its setting {min(odd)}."
    if design.head.reads not in ("last_layer", "last_position", "all_layers"):
        return f"The bounds do not model its readout, {design.head.reads}."
    if {design.head.input_activation, *design.head.activations} - set(ACTIVATIONS):
        return "The bounds do not model the softmax in its head."
    if network.dtype != torch.float32:
        return f"Its weights are {network.dtype}, and the bounds on rounding are for float32."
    return None


def bounded_state(network: Network) -> FlatState:
    """Returns the flat state that boxes bound. Its `initial` is before any start token."""
    return FlatState(network.cells.blocks, ())


def bound_step(
    network: Network, boxes: Kind, rows: Tensor, watch: Watch = lambda gate: None
) -> Kind:
    """Bounds the flat states after boxes have read rows of the embedding, which are broadcast."""
    if network.embedding is None:
        x = boxes.look_up(torch.eye(network.architecture.input_size, dtype=network.dtype), rows)
    else:
        x = boxes.look_up(network.embedding.weight, rows)
    new: list[Any] = []
    for block, old in _by_block(network, boxes):
        after: Any = block.bounds(_activated(block.layer.input_activation, x), old, watch)
        x, new = after[0], [*new, *after]
    return new[0].join(*new[1:])


def bound_features(network: Network, boxes: Kind) -> Kind:
    """Bounds what the last layer of the head reads, after any end token: (boxes, features)."""
    design = network.architecture
    if design.end is not None:
        boxes = bound_step(network, boxes, torch.tensor([design.end]))
    outputs = [parts[0] for _, parts in _by_block(network, boxes)]
    x = outputs[0].join(*outputs[1:]) if design.head.reads == "all_layers" else outputs[-1]
    x = _activated(design.head.input_activation, x)
    for layer, name in zip(network.head, design.head.activations, strict=False):
        weight, bias = layer.parameters()
        x = _activated(name, x.linear(weight, bias))
    return x


class NetworkBounds:
    """Sound bounds on a network that `why_no_bounds` accepts, as its weights are now."""

    def __init__(self, network: Network) -> None:
        self._network = copy.deepcopy(network).cpu().double().requires_grad_(False)

    def initial(self) -> SoundInterval:
        """Bounds the state after any start token: shape (1, state)."""
        network, start = self._network, self._network.architecture.start
        state = SoundInterval.point(bounded_state(network).initial(1))
        return state if start is None else bound_step(network, state, torch.tensor([start]))

    def step(self, boxes: SoundInterval, ids: Tensor) -> SoundInterval:
        """Bounds the states after each (n, state) box has read its symbol."""
        return bound_step(self._network, boxes, self._network.rows[ids])

    def images(self, boxes: SoundInterval) -> SoundInterval:
        """As `step`, for each box with each symbol: (n * symbols, state). It shares products."""
        apart = SoundInterval(boxes.sides.unsqueeze(2))
        images = bound_step(self._network, apart, self._network.rows[None])
        return SoundInterval(images.sides.flatten(1, 2))

    def margins(self, boxes: SoundInterval, classes: Tensor) -> Tensor:
        """Bounds from below by how much each box's class leads every other. -1 asks nothing."""
        x = bound_features(self._network, boxes)
        weight, bias = (it.data for it in self._network.head[-1].parameters())
        if len(weight) == 1:  # One logit is compared with zero.
            weight, bias = functional.pad(weight, (0, 0, 1, 0)), functional.pad(bias, (1, 0))
        # Subtracting the weights first is tighter than subtracting the logits' bounds.
        own, error = classes.clamp(min=0)[:, None], x.linear_error(weight, bias)
        leads = (x.sides.unsqueeze(2) * (weight[own] - weight)).amin(0).sum(-1) + (bias[own] - bias)
        leads = leads.scatter(1, own, math.inf) - error - error.gather(1, own)
        return leads.amin(1).where(classes >= 0, math.inf)


def _by_block(network: Network, boxes: Kind) -> list[tuple[Block, tuple[Kind, ...]]]:
    blocks = network.cells.blocks.values()
    parts = iter(boxes.split([size for block in blocks for size in block.parts.values()]))
    return [(block, tuple(islice(parts, len(block.parts)))) for block in blocks]


def _activated(name: HeadActivation, x: Kind) -> Kind:
    if name == "identity":
        return x
    if name in ("relu", "tanh", "sigmoid"):
        return getattr(x, name)()
    return x.through(HEAD_ACTIVATIONS[name], _LOWEST_AT.get(name, -math.inf))
