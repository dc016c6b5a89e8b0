"""Folding a chain of steps into an embedding, recurrent layers and a head."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor

from nerode.models.activations import ACTIVATIONS
from nerode.models.architecture import TORCH_SLOPE
from nerode.models.importers.graph.steps import (
    MAX_VALUES,
    Affine,
    Chain,
    Embedding,
    Nonlinearity,
    Operation,
    RecurrentLayer,
    Unsupported,
    finite_weights,
)
from nerode.models.importers.parts import Dense, ImportedLayer, ImportedNetwork
from nerode.models.importers.scales import FINAL_SCALES
from nerode.models.importers.tokens import TokenIds


def final_activation(chain: Chain) -> str | None:
    """Returns the last step's name if it only turns logits into probabilities, and so is left."""
    last = chain.steps[-1]
    function = last.function if isinstance(last, Nonlinearity) else None
    return function if function in FINAL_SCALES and not chain.regression else None


def assemble(chain: Chain, tokens: TokenIds | None) -> ImportedNetwork:
    """Returns the same function in float64, up to the logits.

    Raises:
        Unsupported: If the steps do not have that form, or their sizes do not fit each other.
    """
    steps = list(chain.steps[:-1] if final_activation(chain) else chain.steps)
    table = _table(steps, tokens)
    leading = _before_activation(steps) if table is None else []
    layers: list[ImportedLayer] = []
    waiting: list[Operation] = []
    for step in steps[len(leading) :]:
        if isinstance(step, RecurrentLayer):
            layers.append(_folded(step, waiting, layers[-1].outputs if layers else None))
            waiting = []
        elif table is not None and not layers:
            table = _applied(step, table)
        else:
            waiting.append(step)
    if chain.masked:
        layers = [
            it.with_settings(masked=how) for it, how in zip(layers, chain.masked, strict=True)
        ]
    first = chain.layers[0].name
    dense = _into(first, layers[0].inputs, leading) if leading else None
    if table is not None:
        _check_width(first, layers[0].inputs, table.shape[1])
    elif tokens is not None:
        tokens.check_size(dense[0].shape[1] if dense else layers[0].inputs)
        table = _identity(first, tokens.size)
    width = sum(it.outputs for it in (layers if chain.reads == "all_layers" else layers[-1:]))
    head, activations = _head(waiting, width, chain.layers[-1].name)
    parts = ImportedNetwork(table, layers, head, activations, chain.reads, chain.mask_value)
    return parts.with_input_map(Dense(*dense)) if dense else parts


def _before_activation(steps: Sequence[Operation]) -> list[Operation]:
    """Returns the first affine steps, if an activation keeps them from being folded."""
    leading = list(takewhile(lambda it: isinstance(it, Affine), steps))
    return leading if isinstance(steps[len(leading)], Nonlinearity) else []


def _table(steps: list[Operation], tokens: TokenIds | None) -> Tensor | None:
    """Takes the embedding off the front of the steps."""
    if not isinstance(first := steps[0], Embedding):
        return None
    del steps[0]
    if first.rows.ndim != 2 or not first.rows.size:
        raise Unsupported(f"the embedding {first.name!r} has shape {first.rows.shape}")
    if tokens is not None:
        tokens.check_size(len(first.rows), f"the embedding {first.name!r}")
    return finite_weights(first.rows, first.name)


def _identity(name: str, size: int) -> Tensor:
    if size * size > MAX_VALUES:
        raise Unsupported(f"{name!r} is too wide, at {size:,} values")
    return torch.eye(size, dtype=torch.float64)


def _check_width(name: str, reads: int, given: int) -> None:
    if reads != given:
        raise Unsupported(
            f"{name!r} reads {reads:,} values, but the step before it gives {given:,}"
        )


def _affine(step: Operation, width: int) -> tuple[Tensor, Tensor]:
    """Returns a matrix or a vector of scales, and a bias, for inputs of this width."""
    if not isinstance(step, Affine):
        raise Unsupported(
            f"{step.name!r} is an activation between a dense layer or another activation and a "
            "recurrent layer"
        )
    weight, bias = finite_weights(step.weight, step.name), finite_weights(step.bias, step.name)
    if weight.ndim == 2:
        _check_width(step.name, weight.shape[1], width)
        width = len(weight)
    vectors = [bias] if weight.ndim == 2 else [weight, bias]
    if not width or any(it.ndim > 1 or it.numel() not in (1, width) for it in vectors):
        raise Unsupported(f"{step.name!r} has weights that do not fit its {width:,} values")
    return weight if weight.ndim == 2 else weight.expand(width), bias.expand(width)


def _has_own_slope(step: Operation) -> TypeGuard[Nonlinearity]:
    return isinstance(step, Nonlinearity) and not math.isclose(
        step.slope, TORCH_SLOPE, rel_tol=1e-6
    )


def _without_slopes(steps: Sequence[Operation], width: int) -> Iterator[Operation]:
    """Writes a leaky ReLU of slope a as relu(x) - a relu(-x), on twice as many units.

    Only between recurrent layers, where no linear map can widen it, is the slope stored instead.
    """
    for step in steps:
        if isinstance(step, Affine) and step.weight.ndim == 2:
            width = len(step.weight)
        if not _has_own_slope(step):
            yield step
            continue
        same, zero = _identity(step.name, width).numpy(), np.zeros(())
        yield Affine(step.name, np.vstack([same, -same]), zero)
        yield Nonlinearity(step.name, "relu")
        yield Affine(step.name, np.hstack([same, -step.slope * same]), zero)


def _function(step: Nonlinearity) -> Any:
    if step.function not in ACTIVATIONS:
        raise Unsupported(f"{step.name!r} applies {step.function} before the end")
    return step.function


def _applied(step: Operation, rows: Tensor) -> Tensor:
    if _has_own_slope(step):
        return torch.nn.functional.leaky_relu(rows, step.slope)
    if isinstance(step, Nonlinearity):
        return ACTIVATIONS[_function(step)](rows)
    weight, bias = _affine(step, rows.shape[1])
    return (rows @ weight.T if weight.ndim == 2 else rows * weight) + bias


def _composed(steps: Sequence[Operation], width: int) -> tuple[Tensor, Tensor]:
    """Returns the one matrix and bias that do what affine steps do in turn."""
    total = torch.ones(width, dtype=torch.float64)
    shift = torch.zeros_like(total)
    for step in steps:
        weight, bias = _affine(step, len(shift))
        if weight.ndim == 2:
            total, shift = weight @ total if total.ndim == 2 else weight * total, weight @ shift
        else:
            total, shift = (weight[:, None] if total.ndim == 2 else weight) * total, weight * shift
        shift = shift + bias
    return total if total.ndim == 2 else total.diag(), shift


def _into(
    name: str, reads: int, steps: Sequence[Operation], width: int | None = None
) -> tuple[Tensor, Tensor]:
    """Composes the affine steps before a layer. They may show the `width` of their own input."""
    matrices = (it.weight for it in steps if isinstance(it, Affine) and it.weight.ndim == 2)
    first = next(matrices, None)
    weight, bias = _composed(steps, width or (reads if first is None else first.shape[1]))
    _check_width(name, reads, len(weight))
    return weight, bias


def _folded(step: RecurrentLayer, before: Sequence[Operation], width: int | None) -> ImportedLayer:
    """Joins a layer's directions, and takes the affine steps before it into its input weights."""
    layer = _joined(step)
    if before and isinstance(activation := before[0], Nonlinearity):
        layer = layer.with_settings(
            input_activation=_function(activation), input_slope=activation.slope
        )
        before = before[1:]
    if not before:
        _check_width(step.name, layer.inputs, width or layer.inputs)
        return layer
    weight, bias = _into(step.name, layer.inputs, before, width)
    directions = [
        own
        | {
            "weight_ih": own["weight_ih"] @ weight,
            "bias_ih": own["weight_ih"] @ bias + own.get("bias_ih", 0),
            "bias_hh": own.get("bias_hh", bias.new_zeros(len(own["weight_ih"]))),
        }
        for own in layer.directions
    ]
    return replace(layer, directions=directions)


def _joined(step: RecurrentLayer) -> ImportedLayer:
    if step.problem is not None:
        raise Unsupported(f"{step.name!r} {step.problem}")
    if step.backwards:
        raise Unsupported(f"{step.name!r} reads its input backwards only")
    first, last = step.directions[0], step.directions[-1]
    forms = [
        (it.cell, it.nonlinearity, it.settings, {k: v.shape for k, v in it.directions[0].items()})
        for it in (first, last)
    ]
    if forms[0] != forms[1]:
        raise Unsupported(
            f"the two directions of {step.name!r} differ in size or in their equations"
        )
    initial = {
        part: torch.cat([it.initial.get(part, torch.zeros(1, width)) for it in step.directions])
        for part, width in first.widths.items()
        if any(part in it.initial for it in step.directions)
    }
    return replace(first, directions=[it.directions[0] for it in step.directions], initial=initial)


def _head(steps: Sequence[Operation], width: int, below: str) -> tuple[list[Dense], list[str]]:
    """Makes a linear layer of each run of affine steps, and an identity of an empty run."""
    activations = ["identity"]
    runs: list[list[Operation]] = [[]]
    for step in _without_slopes(steps, width):
        if not isinstance(step, Nonlinearity):
            runs[-1].append(step)
            continue
        is_final = step is steps[-1] and step.function in FINAL_SCALES
        function = step.function if is_final else _function(step)
        if not runs[-1] and activations[-1] == "identity":
            activations[-1] = function
        else:
            activations.append(function)
            runs.append([])
    head = []
    for run in runs:
        head.append(Dense(*_composed(run, width)) if run else Dense(_identity(below, width), None))
        width = len(head[-1].weight)
    return head, activations
