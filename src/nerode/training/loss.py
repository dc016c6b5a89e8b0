"""A network's outputs on a batch, and how far they are from the targets."""

import torch
from torch import Tensor
from torch.nn import functional

from nerode.core import Per
from nerode.models import Network
from nerode.training.datasets.examples import Batch

_PREFIXES = 8


def outputs_of(network: Network, batch: Batch, per: Per) -> Tensor:
    """Returns one row of outputs for each of the batch's targets."""
    if per == "sequence":
        return network(batch.inputs, batch.lengths)
    run = network.positions if per == "position" else network.prefixes
    return run(batch.inputs, batch.lengths)[batch.chosen]


def losses(outputs: Tensor, targets: Tensor) -> Tensor:
    """Returns each row's mean squared error, or its cross-entropy in nats.

    A decoder trains on `models.cross_entropy`, a kernel that is faster for giving only the mean.
    """
    if targets.is_floating_point():
        return (outputs - targets).square().mean(-1)
    if outputs.shape[-1] == 1:
        return functional.binary_cross_entropy_with_logits(
            outputs[:, 0], targets.to(outputs.dtype), reduction="none"
        )
    return functional.cross_entropy(outputs, targets, reduction="none")


def loss_with_prefixes(network: Network, batch: Batch) -> Tensor:
    """Trains evenly spaced prefixes on the whole input's target, the longer ones more.

    Words early in a long input then get a gradient before the network can carry them to its end.
    No input may be empty.
    """
    features = network.features(batch.inputs, batch.lengths)
    parts = torch.arange(1, _PREFIXES + 1)
    ends = ((batch.lengths[:, None] * parts - 1) // _PREFIXES).to(features.device)
    read = features.gather(1, ends[..., None].expand(-1, -1, features.shape[-1]))
    each = losses(network.decode(read).flatten(0, 1), batch.targets.repeat_interleave(_PREFIXES, 0))
    weights = parts.square().to(each)
    return each.view(-1, _PREFIXES).mean(0) @ (weights / weights.sum())
