"""One layer through torch's own recurrent kernels: cuDNN on a GPU, oneDNN for a CPU's LSTM."""

import warnings
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nerode.base import Indices
from nerode.core import State
from nerode.models.kernels.plain import Weights
from nerode.models.kernels.schedule import Schedule


def run_native(
    name: str, x: Tensor, lengths: Indices, state: State, weights: Weights, reverse: bool
) -> tuple[Tensor, State]:
    """Runs torch's function of this name over (batch, time, input), which is not all padding."""
    batch, time, _ = x.shape
    if lengths.min() == time:
        steps = x.transpose(0, 1)
        outputs, final = _call(name, steps.flip(0) if reverse else steps, None, state, weights)
        return (outputs.flip(0) if reverse else outputs).transpose(0, 1), final

    schedule = Schedule.padded(lengths, time)
    if reverse:
        sequence, position = np.divmod(schedule.places, time)
        schedule = replace(schedule, places=sequence * time + lengths[sequence] - 1 - position)
    # torch cannot pack an empty sequence. Those sort last, and keep their initial state.
    state, running = tuple(map(schedule.sort, state)), int(schedule.sizes[0])
    steps, sizes = schedule.gather(x.flatten(0, 1)), torch.from_numpy(schedule.sizes)
    outputs, final = _call(name, steps, sizes, tuple(part[:running] for part in state), weights)
    final = tuple(
        schedule.unsort(torch.cat((new, old[running:])))
        for new, old in zip(final, state, strict=True)
    )
    return schedule.scatter(outputs).unflatten(0, (batch, time)), final


def _call(
    name: str, steps: Tensor, sizes: Tensor | None, state: State, weights: Weights
) -> tuple[Tensor, State]:
    weight_ih, weight_hh, *biases = weights
    flat = [weight_ih, weight_hh]
    flat += [weight_hh.new_zeros(len(weight_hh)) if bias is None else bias for bias in biases]
    parts = [part[None].contiguous() for part in state]
    # cuDNN has a backward pass only in training mode, which without dropout changes nothing else.
    settings = parts if len(parts) > 1 else parts[0], flat, True, 1, 0.0, torch.is_grad_enabled()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous")
        if sizes is None:
            outputs, *final = getattr(torch, name)(steps, *settings, False, False)
        else:
            outputs, *final = getattr(torch, name)(steps, sizes, *settings, False)
    return outputs, tuple(part[0] for part in final)
