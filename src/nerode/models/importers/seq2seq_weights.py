"""`encoder_decoder`: a transducer from the weights of a user's own encoder-decoder."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from nerode.base import InputError, Vocabulary, preview
from nerode.models.importers.options import Alphabet, choice
from nerode.models.importers.tokens import TokenIds, read_target, read_tokens
from nerode.models.importers.torch.layers import take_recurrent
from nerode.models.importers.torch.recognize import check_finite
from nerode.models.misfit import misfit
from nerode.models.options import ModelOptions
from nerode.models.seq2seq.architecture import TokenRows, TransducerArchitecture
from nerode.models.seq2seq.build import build_network
from nerode.models.seq2seq.model import TransducerModel, as_transducer

_NAMING = "docs/transductions.md lists the names and shapes."


def encoder_decoder(
    weights: Mapping[str, Any],
    source: Alphabet,
    target: Alphabet,
    *,
    nonlinearity: str | None = None,
) -> TransducerModel:
    """Builds a recurrent encoder-decoder from weights. Their shapes give its cell and its sizes.

    Args:
        weights: Tensors or arrays, which are copied as float32. `encoder.embedding.weight`; those
            of a torch.nn.RNN, GRU or LSTM under `encoder.rnn.`; the same for `decoder`;
            `output.weight` and `output.bias`; and for additive attention `attention.weight`,
            `attention.bias` and `score.weight`.
        source: The symbol of each row of the encoder's embedding, with special tokens named like
            `<pad>`, `<s>`, `</s>` and `<unk>`. Any start and end tokens wrap every input.
        target: The same for the decoder, which needs a start and an end token. Those may also be
            named SOS and EOS.
        nonlinearity: Required for an Elman cell, whose weights do not show it: tanh or relu.

    Returns:
        A `Transducer`. Its `save(folder)` writes a folder that every command opens.

    Raises:
        InputError: If a weight is missing, left over or misshapen, an alphabet does not fit, or
            an Elman cell's nonlinearity is not given.
    """
    given = {name: _tensor(name, values) for name, values in weights.items()}
    (reads, source_tokens), (writes, target_tokens) = (
        _side("source", read_tokens(ModelOptions(alphabet=source))),
        _side("target", read_target(ModelOptions(target_alphabet=target))),
    )
    if target_tokens.start is None or target_tokens.end is None:
        raise InputError("The target lacks a start or an end token. Name them <s> and </s>.")
    check_finite(given)
    if not (layers := take_recurrent(dict(given)).get("encoder.rnn")):
        raise InputError(f"None of {preview(given)} is a weight of encoder.rnn. {_NAMING}")
    if nonlinearity is not None:
        layers[0].nonlinearity = choice("nonlinearity", nonlinearity, ["tanh", "relu"])
    elif layers[0].cell == "elman":
        raise InputError(
            "These are Elman cells (nn.RNN), and weights do not show their activation. Say which "
            'with nonlinearity="tanh", which is the default of nn.RNN, or nonlinearity="relu".'
        )
    attention = "attention.weight" in given
    if attention and source_tokens.start is None and source_tokens.end is None:
        raise InputError("Attention needs a start or an end token in the source, as <s> or </s>.")
    architecture = TransducerArchitecture(
        cell=layers[0].cell_name,
        source=source_tokens,
        target=target_tokens,
        embedding_size=layers[0].inputs,
        hidden=layers[0].widths["h"],
        layers=len(layers),
        attention=attention,
        bidirectional=len(layers[0].directions) == 2,
    )
    network = build_network(architecture)
    own = {_public_name(name): values for name, values in network.state_dict().items()}
    _check_fit(given, own)
    for name, values in own.items():
        values.copy_(given[name])
    return as_transducer(network, reads, writes)


def _public_name(name: str) -> str:
    name = re.sub(r"cells\.layer(\d+)(_reverse|)\.(\w+)", r"rnn.\3_l\1\2", name)
    return name.replace("attention_vector", "score.weight")


def _tensor(name: str, values: Any) -> Tensor:
    try:
        return values.detach() if isinstance(values, Tensor) else torch.tensor(values)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} is a {type(values).__name__}. Pass only the weights.") from None


def _side(side: str, read: TokenIds | None) -> tuple[Vocabulary, TokenRows]:
    """Returns an alphabet's symbols, and the rows of its special tokens."""
    if read is None:
        raise InputError(f"The {side} has no alphabet. List its symbols in id order.")
    unnamed = set(range(read.size)) - {*read.rows, read.start, read.end}
    if len(unnamed) > 1:
        raise InputError(
            f"The {side} names no symbol for the ids {preview(sorted(unnamed))}. Name each."
        )
    tokens = TokenRows(
        symbols=len(read.rows), start=read.start, end=read.end, pad=min(unnamed, default=None)
    )
    return replace(read.vocabulary, numbering=None), tokens


def _check_fit(given: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> None:
    missing, spare, misshapen = misfit(given, own)
    problems = {"lack": missing, "do not use": spare}
    complaints = [
        f"{verb} {preview(sorted(names), 4)}" for verb, names in problems.items() if names
    ]
    if complaints:
        raise InputError(f"The encoder and the decoder {', and '.join(complaints)}. {_NAMING}")
    if misshapen:
        name = misshapen[0]
        raise InputError(
            f"{name} has shape {tuple(given[name].shape)}, but the alphabets and the encoder "
            f"call for {tuple(own[name].shape)}. List every symbol in id order, special tokens "
            f"included. {_NAMING}"
        )
