"""The forward pass of `nerode.nn`'s modules.

Whatever is unusual or wrong is left to torch, so that its results and errors stay the same.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from nerode.core import State
from nerode.models.kernels import plain as plain_module
from nerode.models.kernels.autograd import readable, recording, transforming
from nerode.models.kernels.cell_kernel import CellKernel
from nerode.models.kernels.dispatch import compiled_is_faster
from nerode.models.kernels.layer import run_compiled
from nerode.models.kernels.plain import Initial
from nerode.models.kernels.schedule import Schedule

_AS_TORCH = "_runs_as_torch"


def use_torchs_layers(module: torch.nn.Module) -> None:
    """Leaves every call of `nerode.nn`'s layers in our copy of a module to torch, so it is seen.

    Their classes stay, since a user's subclass may add to them.
    """
    for part in module.modules():
        if isinstance(part, torch.nn.RNNBase):
            setattr(part, _AS_TORCH, True)


def tuned_forward(
    module: torch.nn.RNNBase, kernel: CellKernel, given: Any, hx: Any
) -> tuple[Any, Any] | None:
    """Returns what the module's `forward` returns, or None where torch should compute it."""
    if recording() or _AS_TORCH in module.__dict__:
        return None
    # torch's fused LSTM and its in-place GRU lack rules for vmap and forward-mode derivatives.
    plain = transforming()
    # A decoder's single step is so quick that even the checks below would show.
    single = type(given) is Tensor and given.ndim == 3 and given.size(int(module.batch_first)) == 1
    if single and not plain:
        return None
    packed = isinstance(given, PackedSequence)
    x = given.data if packed else given
    if module.proj_size or not isinstance(x, Tensor) or x.is_nested or not (plain or x.is_cpu):
        return None
    shape = x.shape
    if len(shape) not in ((2,) if packed else (2, 3)) or shape[-1] != module.input_size:
        return None
    steps = shape[:-1].numel()
    flipped = module.batch_first and len(shape) == 3
    times = len(given.batch_sizes) if packed else shape[int(flipped)]
    faster = compiled_is_faster(kernel, shape[-1], module.hidden_size, times, steps, packed)
    if not (steps and times and (plain or faster)):
        return None

    schedule = _packed_schedule(given) if packed else Schedule.full(steps // times, times)
    if schedule is None:
        return None
    unbatched = not packed and len(shape) == 2
    state = _initial_state(module, kernel.states, hx, len(schedule.order), unbatched)
    module._update_flat_weights()
    if state is None or not _weights_fit(module, kernel):
        return None
    if not plain and not readable((x, *state, *module._flat_weights)):
        return None

    rows = x.transpose(0, 1) if flipped else x
    outputs, final = _run_stack(module, kernel, rows, schedule, state, plain)
    if packed:
        result: Any = PackedSequence(outputs, *given[1:])
    elif unbatched:
        result, final = outputs, tuple(part.squeeze(1) for part in final)
    else:
        result = outputs.transpose(0, 1) if flipped else outputs
    return result, final if kernel.states > 1 else final[0]


def _run_stack(
    module: torch.nn.RNNBase,
    kernel: CellKernel,
    rows: Tensor,
    schedule: Schedule,
    state: Initial,
    plain: bool,
) -> tuple[Tensor, State]:
    """Not a `BlockStack`: the weights, the state's layout and the dropout draws are torch's."""
    run = plain_module.run_rows if plain else run_compiled
    count = 4 if module.bias else 2
    finals: list[State] = []
    for layer in range(module.num_layers):
        if layer and module.dropout:
            rows = functional.dropout(rows, module.dropout, module.training)
        halves = []
        for reverse in (False, True) if module.bidirectional else (False,):
            index = len(finals)
            weights: Any = (*module._flat_weights[index * count : (index + 1) * count], None, None)
            start = tuple(
                part if part is None or len(part) == 1 else part[index, None] for part in state
            )
            outputs, final = run(kernel, rows, schedule, start, weights[:4], reverse)
            halves.append(outputs)
            finals.append(final)
        rows = torch.cat(halves, -1) if module.bidirectional else halves[0]
    if len(finals) == 1:
        return rows, finals[0]
    return rows, tuple(torch.cat(parts) for parts in zip(*finals, strict=True))


def _packed_schedule(given: PackedSequence) -> Schedule | None:
    """None if the sequence was put together by hand and its parts disagree."""
    # Lists, because inside torch.func even a tensor of indices may have no memory to share.
    sizes = np.array(given.batch_sizes.tolist(), np.int64)
    if sizes.sum() != len(given.data) or sizes[-1] < 1 or (sizes[1:] > sizes[:-1]).any():
        return None
    if given.sorted_indices is None:
        return Schedule.packed(sizes, None) if given.unsorted_indices is None else None
    order = np.array(given.sorted_indices.tolist(), np.int64)
    if not np.array_equal(np.sort(order), np.arange(sizes[0])):
        return None
    return Schedule.packed(sizes, order)


def _initial_state(
    module: torch.nn.RNNBase, count: int, hx: Any, batch: int, unbatched: bool
) -> Initial | None:
    """The state's parts as (layers * directions, batch, hidden); None if `hx` does not fit."""
    stacked, hidden = module.num_layers * (1 + module.bidirectional), module.hidden_size
    if hx is None:
        return (None,) * count
    parts = hx if count > 1 else (hx,)
    shape = (stacked, hidden) if unbatched else (stacked, batch, hidden)
    if not isinstance(parts, tuple | list) or len(parts) != count:
        return None
    if not all(isinstance(part, Tensor) and part.shape == shape for part in parts):
        return None
    return tuple(part.unsqueeze(1) if unbatched else part for part in parts)


def _weights_fit(module: torch.nn.RNNBase, kernel: CellKernel) -> bool:
    """Users can assign any tensor to a weight, and the loops read raw memory."""
    hidden, directions = module.hidden_size, 1 + module.bidirectional
    shapes: list[tuple[int, ...]] = []
    for layer in range(module.num_layers):
        below = hidden * directions if layer else module.input_size
        own = [*kernel.weight_shapes(below, hidden).values()]
        shapes += (own if module.bias else own[:2]) * directions
    return shapes == [getattr(weight, "shape", None) for weight in module._flat_weights]
