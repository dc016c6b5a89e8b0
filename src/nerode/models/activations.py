"""The activation that each name in an architecture stands for."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from nerode.models.architecture import Activation, CellActivation, Layer

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "identity": lambda values: values,
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "elu": functional.elu,
    "selu": functional.selu,
    "leaky_relu": functional.leaky_relu,
    "softplus": functional.softplus,
}
HEAD_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    **dict(ACTIVATIONS.items()),
    "softmax": partial(torch.softmax, dim=-1),
    "log_softmax": partial(torch.log_softmax, dim=-1),
}


def activated_input(layer: Layer, x: Tensor) -> Tensor:
    """Applies a layer's `input_activation`."""
    if layer.input_activation == "leaky_relu":
        return functional.leaky_relu(x, layer.input_slope)
    return ACTIVATIONS[layer.input_activation](x)


def activate(activation: CellActivation, values: Tensor) -> Tensor:
    """Applies an activation of an imported cell."""
    if activation.name == "hard_sigmoid":
        return (activation.slope * values + activation.offset).clamp(0, 1)
    if activation.name == "softsign":
        return functional.softsign(values)
    return ACTIVATIONS[activation.name](values)
