"""Whole-sequence passes through one layer, on the fastest path that is right."""

from torch import Tensor

from nerode.models._kernels import _plain


def run_layer(
    cell: str,
    x: Tensor,
    lengths: Tensor | None,
    state: tuple[Tensor, ...],
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    reverse: bool = False,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Runs one layer in one direction: (batch, time, hidden) outputs and the final state."""
    weights = weight_ih, weight_hh, bias_ih, bias_hh
    return _plain.run_padded(cell, x, lengths, state, weights, reverse)


def qrnn_pool(
    forget: Tensor, update: Tensor, lengths: Tensor | None, initial: Tensor, reverse: bool = False
) -> tuple[Tensor, Tensor]:
    """Computes `c = forget * c + update`, where update is i * z: every c, and the last."""
    return _plain.pool(forget, update, lengths, initial, reverse)
