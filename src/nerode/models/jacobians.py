"""The Jacobians of any recurrent model's step, on its whole flat state."""

import warnings
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from nerode.base import InputError, in_one_line
from nerode.core import Recurrent, full_precision
from nerode.models.cells.base import Cell, Side, row_jacobians
from nerode.models.importers.onnx.streaming import NO_DERIVATIVES
from nerode.models.network_model import RecurrentNetworkModel


@torch.no_grad()
def step_jacobian(model: Recurrent, states: Tensor, x: Tensor, side: Side) -> Tensor:
    """Differentiates `model.step(states, x)`, row by row, by the state or by the input.

    Returns:
        A new tensor of shape (batch, state, state) or (batch, state, input).
    """
    if not model.info.differentiable:
        raise InputError(NO_DERIVATIVES) if model.info.origin == "graph" else _not_differentiable()
    if not len(states):
        return states.new_zeros(0, states.shape[1], (states if side == "state" else x).shape[1])
    with full_precision(states.device):
        if isinstance(model, RecurrentNetworkModel) and _is_plain_stack(model):
            return _closed_form(model, states, x, side)
        try:
            return _vectorized(model, states, x, side)
        except Exception:  # A user's step can defeat vmap in any way: a branch, `.item()`, nn.LSTM.
            return _by_copies(model, states, x, side)


def jacobian_product(
    model: Recurrent, states: Tensor, x: Tensor, side: Side, vectors: Tensor, *, left: bool = False
) -> Tensor:
    """Multiplies each row's `step_jacobian` J by its vector v, in memory linear in the state.

    Returns:
        J v, of shape (batch, state); or with `left`, v J, of the shape of `states` or of `x`.
    """
    size, both = states.shape[1], torch.cat([states, x.to(states)], 1)
    columns = slice(size) if side == "state" else slice(size, None)

    def step(rows: Tensor) -> Tensor:
        return model.step(rows[:, :size], rows[:, size:])

    def pulled_back(weights: Tensor) -> Tensor:
        rows = both.detach().clone().requires_grad_()
        (found,) = torch.autograd.grad((step(rows) * weights).sum(), rows, create_graph=True)
        return found[:, columns]

    with full_precision(states.device):
        if left:
            return row_gradients(step, both, vectors)[:, columns]
        # w J is linear in w, so the gradient of (w J) v by w is J v. Unlike forward-mode
        # differentiation, this works for torch's fused layers too.
        return row_gradients(pulled_back, torch.zeros_like(states), vectors)


def row_gradients(
    function: Callable[[Tensor], Tensor], rows: Tensor, weights: Tensor | None = None
) -> Tensor:
    """Returns the gradient of each row of `function(rows) * weights`, summed, by its own row."""
    with torch.inference_mode(False), torch.enable_grad():
        rows = rows.detach().clone().requires_grad_()
        try:
            values = function(rows)
            total = (values if weights is None else values * weights.clone()).sum()
            return torch.autograd.grad(total, rows, materialize_grads=True)[0]
        except RuntimeError as error:
            raise _not_differentiable(in_one_line(error)) from None


def _not_differentiable(cause: str = "its step gives no gradient") -> InputError:
    return InputError(
        f"The model cannot be differentiated ({cause}). Write its step and readout in torch "
        "operations, without NumPy, detach or no_grad."
    )


def _is_plain_stack(model: RecurrentNetworkModel) -> bool:
    blocks = model.network.cells.blocks.values()
    plain = (isinstance(it, Cell) and it.layer.input_activation == "identity" for it in blocks)
    return all(plain) and not model.architecture.masks_symbol


def _closed_form(model: RecurrentNetworkModel, states: Tensor, x: Tensor, side: Side) -> Tensor:
    """Chains the layers: each reads the new h of the one below."""
    projection, cells = model.network.projection, cast(list[Cell], model.network.cells.values())
    below: Tensor | None = None  # The derivative of the layer's input, where that has one.
    if projection is not None:
        x, below = projection(x), projection.weight if side == "input" else None
    blocks, done = [], 0
    for cell in cells:
        size = cell.layout.size
        own = cell.layout.split(states[:, done : done + size])
        if below is not None:
            block = cell.jacobian(x, own, "input") @ below
            if side == "state":
                block[..., done : done + size] = cell.jacobian(x, own, side)
        else:
            block = cell.jacobian(x, own, side)
            if side == "state" and len(cells) > 1:
                block = torch.nn.functional.pad(block, (0, states.shape[1] - size))
        blocks.append(block)
        done += size
        if len(blocks) < len(cells):
            x, below = cell.step(x, own)[0], block[:, : cell.parts["h"]]
    return blocks[0] if len(blocks) == 1 else torch.cat(blocks, 1)


def _vectorized(model: Recurrent, states: Tensor, x: Tensor, side: Side) -> Tensor:
    with warnings.catch_warnings():
        # An operation without a batching rule only warns, and then loops slowly.
        warnings.simplefilter("error")
        found = row_jacobians(model.step, states, x, side)
    if not found.any():  # A detached step also gives zeros, and the other way refuses it.
        raise RuntimeError("no gradient")
    return found.clone(memory_format=torch.contiguous_format)


def _by_copies(model: Recurrent, states: Tensor, x: Tensor, side: Side) -> Tensor:
    """Gives each output of each row a copy of the row, so that one backward pass does all."""
    batch, size = states.shape
    chosen = torch.eye(size, dtype=states.dtype, device=states.device).repeat(batch, 1)
    states, x = states.repeat_interleave(size, 0), x.repeat_interleave(size, 0)
    return jacobian_product(model, states, x, side, chosen, left=True).unflatten(0, (batch, -1))
