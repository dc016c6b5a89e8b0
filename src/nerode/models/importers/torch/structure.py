"""Finding a module's embedding, recurrent layers and head by watching it run."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from nerode.base import InputError
from nerode.models.activations import ACTIVATIONS
from nerode.models.importers.comparing import Mismatch, agree
from nerode.models.importers.parts import Dense, ImportedLayer, ImportedNetwork
from nerode.models.importers.tokens import TokenIds
from nerode.models.importers.torch.forward import Forward
from nerode.models.importers.torch.layers import take_recurrent
from nerode.models.importers.torch.recording import LinearCall, RecurrentCall, Watched, recording

_LENGTH = 6
_LARGE = 2**16  # Values this large show a clip that the samples of the check never reach.
_SYMBOLS_A_PASS = 256
_KINDS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def watch(forward: Forward, one: Tensor) -> Watched:
    """Records the forward pass on a single input."""
    with recording(forward.module) as record:
        forward(one[None])
    return record


def structures(
    forward: Forward, tokens: TokenIds | None
) -> Iterator[tuple[ImportedNetwork, TokenIds | None]]:
    """Yields each network that the module may be, with the tokens that it then reads.

    Raises:
        Mismatch: If it is plainly none.
    """
    length = forward.shortest if forward.fixed else max(_LENGTH, forward.shortest)
    one = forward.sample(1, length)[0] if tokens is None else _probe(tokens, 0, length)
    record = watch(forward, one)
    firsts: dict[nn.Module, RecurrentCall] = {}
    for call in record.recurrent:
        firsts.setdefault(call.module, call)
    if not firsts:
        raise Mismatch("it runs no RNN, GRU or LSTM of torch's")
    layers = [layer for call in firsts.values() for layer in _layers(call)]
    for lower, upper in pairwise(layers):
        if lower.outputs != upper.inputs:
            raise Mismatch("its recurrent layers do not read one another in a row")

    embedding = None
    if tokens is not None:
        embedding, tokens = _embedding(forward, tokens, record, length)
    elif not agree(_first_inputs(watch(forward, _LARGE * one)), _LARGE * _first_inputs(record)):
        raise Mismatch("it changes its input before its recurrent layer reads it")
    head = [call.dense for call in record.head] or [Dense(torch.eye(layers[-1].outputs), None)]
    between = [_activation(*pair) for pair in pairwise(record.head)]
    width = head[0].weight.shape[-1]
    if width == layers[-1].outputs:
        reads = ["last_layer", "last_position"][: len(layers[-1].directions)]
    elif width == sum(layer.outputs for layer in layers):
        reads = ["all_layers"]
    else:
        raise Mismatch("its head reads something other than the last state")
    for first in _first_activations(record):
        for read in reads:
            yield ImportedNetwork(embedding, layers, head, [first, *between], read), tokens


def _first_activations(record: Watched) -> list[str]:
    """Names the functions that could have made the head's input from recurrent outputs."""
    if not record.head:
        return ["identity"]
    given = record.states()
    read = record.head[0].inputs.flatten()[-64:, None]
    names = [
        name
        for name, apply in ACTIVATIONS.items()
        if (apply(given) - read).abs().amin(1).max() < 1e-5
    ]
    if not names:
        raise Mismatch(
            "its head reads something other than the last state, such as a mean over time "
            "or a normalized state"
        )
    return [*names]


def _probe(tokens: TokenIds, shift: int, length: int) -> Tensor:
    return tokens.fed[(torch.arange(length) + shift) % len(tokens.rows)]


def _layers(call: RecurrentCall) -> list[ImportedLayer]:
    module = call.module
    levels = [""]
    if isinstance(module, nn.RNNBase):
        ways = ["", "_reverse"][: 1 + module.bidirectional]
        levels = [f"_l{depth}{way}" for depth in range(module.num_layers) for way in ways]
    # Read as attributes, which a weight norm or a pruning mask has already been applied to.
    found = {kind + at: getattr(module, kind + at, None) for kind in _KINDS for at in levels}
    layers = take_recurrent({name: t for name, t in found.items() if t is not None})[""]
    states = call.state if isinstance(call.state, tuple | list) else [call.state]
    for depth, layer in enumerate(layers):
        layer.nonlinearity = getattr(module, "nonlinearity", "tanh")
        for (part, width), state in zip(layer.widths.items(), states, strict=False):
            if state is not None and state.any():
                shape = (len(layers), len(layer.directions), -1, width)
                layer.initial[part] = state.reshape(shape)[depth, :, 0]
    return layers


def _first_inputs(record: Watched) -> Tensor:
    """Returns what the first recurrent module read of one input: (steps, width)."""
    module, steps = record.recurrent[0].module, []
    for call in record.recurrent:
        x = call.inputs
        if call.module is not module:
            continue
        if isinstance(x, PackedSequence):
            x = pad_packed_sequence(x)[0][:, 0]
        elif not isinstance(x, Tensor) or x.shape[-1:] != (module.input_size,):
            raise Mismatch(f"its {type(module).__name__} changes its input before it is read")
        elif isinstance(module, nn.RNNCellBase):
            x = x.reshape(-1, module.input_size)[:1]
        elif x.ndim == 3:
            x = x[0] if module.batch_first else x[:, 0]
        steps.append(x)
    return torch.cat(steps)


def _embedding(
    forward: Forward, tokens: TokenIds, record: Watched, length: int
) -> tuple[Tensor, TokenIds]:
    """Reads each id's vector off the first layer's input, so however it was made.

    A start or end token that the forward pass adds itself becomes a further row. `find_forward`
    sees such a token only if the alphabet has it, and cannot tell its vector.
    """
    seen, other = _first_inputs(record), _first_inputs(watch(forward, _probe(tokens, 1, length)))
    added = len(seen) - length
    # What stays the same when the input changes was added; over one symbol, nothing changes.
    fixed = torch.equal(seen[0], other[0]) and not (added == 1 and torch.equal(seen[0], seen[1]))
    before = int(added > 0 and fixed)
    after = added - before
    if (
        after not in (0, 1)
        or (before and tokens.start is not None)
        or (after and tokens.end is not None)
    ):
        raise Mismatch(f"its recurrent layer takes {len(seen)} steps on {length} symbols")
    table = seen.new_zeros(tokens.size, seen.shape[1])
    for ids in tokens.fed.split(length if forward.fixed else _SYMBOLS_A_PASS):
        padded = torch.cat([ids, _probe(tokens, 0, length)])[: length if forward.fixed else None]
        vectors = _first_inputs(watch(forward, padded))
        if len(vectors) != len(padded) + added:
            raise Mismatch("its recurrent layer does not take one step for each symbol")
        table[ids] = vectors[before : before + len(ids)]
    if (unfed := tokens.first_unfed) is not None:
        table[unfed] = _unfed_vector(forward, tokens, unfed, length, before)
    for role, present, vector in (("start", before, seen[:1]), ("end", after, seen[-1:])):
        if present:
            tokens = replace(tokens.added_by_forward(role), **{role: len(table)})  # type: ignore[arg-type]
            table = torch.cat([table, vector])
    return table, tokens


def _unfed_vector(forward: Forward, tokens: TokenIds, row: int, length: int, before: int) -> Tensor:
    """Returns the vector of an id such as padding, or zero if the module refuses or skips that.

    It stands second, where a module that counts its padding and cuts off the end still reads it.
    """
    ids = tokens.fed[:1].repeat(length)
    ids[1] = row
    with suppress(InputError, IndexError):
        vectors = _first_inputs(watch(forward, ids))[before:]
        if not torch.equal(vectors[0], vectors[1]):
            return vectors[1]
    return torch.zeros(())


def _activation(lower: LinearCall, upper: LinearCall) -> str:
    """Names the function that turned one linear map's outputs into the next one's inputs."""
    if (
        lower.outputs.numel() == upper.inputs.numel()
        and len(lower.dense.weight) == upper.inputs.shape[-1]
    ):
        given, made = lower.outputs.flatten(), upper.inputs.flatten()
        gaps = {
            name: float((apply(given) - made).abs().max()) for name, apply in ACTIVATIONS.items()
        }
        # On a small sample, ReLU may look like no activation; it is the likelier of the two.
        best = min(gaps, key=lambda name: (gaps[name], name == "identity"))
        if gaps[best] < 1e-5:
            return best
    raise Mismatch("its head is more than linear layers with a common activation between them")
