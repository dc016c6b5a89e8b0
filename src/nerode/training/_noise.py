"""Hiding parts of a text, so that a network cannot learn it by heart."""

import torch

from nerode.training._examples import Batch

_SPAN = 12


def without_words(batch: Batch, share: float, unknown: int, generator: torch.Generator) -> Batch:
    """Turns a share of the words into the unknown token."""
    dropped = torch.rand(batch.inputs.shape, generator=generator) < share
    return batch._replace(inputs=batch.inputs.masked_fill(dropped.to(batch.inputs.device), unknown))


def without_spans(batch: Batch, share: float, generator: torch.Generator) -> Batch:
    """Cuts out a share of each input in spans, which keeps phrases whole and saves their steps.

    Targets must be per sequence. At least one span of each input stays.
    """
    count, longest = batch.inputs.shape
    if not longest:
        return batch
    steps = torch.arange(longest)
    spans = (steps + torch.randint(_SPAN, (count, 1), generator=generator)) // _SPAN
    draws = torch.rand(count, longest // _SPAN + 2, generator=generator).gather(1, spans)
    draws.masked_fill_(steps >= batch.lengths[:, None], -1)
    kept = draws >= draws.amax(1, keepdim=True).clamp(0, share)
    lengths, device = kept.sum(1), batch.inputs.device
    live = (torch.arange(int(lengths.max())) < lengths[:, None]).to(device)
    inputs = batch.inputs.new_zeros(live.shape).masked_scatter_(live, batch.inputs[kept.to(device)])
    return batch._replace(inputs=inputs, lengths=lengths)
