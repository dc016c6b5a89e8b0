"""The models that a bare state dict may be."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from nerode.base import InputError
from nerode.core import Scorer, WeightReading
from nerode.models.importers.convert import to_network
from nerode.models.importers.options import usable_device
from nerode.models.importers.parts import Dense, ImportedNetwork
from nerode.models.importers.tokens import TokenIds, read_tokens
from nerode.models.importers.torch.checkpoint import find_state_dict
from nerode.models.importers.torch.folding import folded, without_extras
from nerode.models.importers.torch.recognize import candidate_networks
from nerode.models.network_model import as_model
from nerode.models.next_symbol import fits_symbols
from nerode.models.notes import verdict_notes
from nerode.models.options import ModelOptions, flag
from nerode.models.readings import with_readings

_READS = {"mean": "mean", "max": "max", "last-position": "last_position"}
# Logits between 0 and 1 give no symbol of a larger alphabet more than a small probability.
_MOST_SQUASHED = 256


def wrap_state_dict(held: Mapping[Any, Any], options: ModelOptions) -> Scorer:
    """Lists the readings of a state dict, or of a checkpoint that holds one."""
    options.refuse("a state dict, whose head gives logits", "returns")
    checkpoint = find_state_dict(held)
    options, found = checkpoint.with_alphabet(options)
    tensors, aside = without_extras(checkpoint.tensors)
    tensors, folds = folded(tensors)
    tokens, device = read_tokens(options), usable_device(options.device or "cpu")
    readings = []
    for wiring in candidate_networks(tensors, tokens, options):
        notes = (*found, *aside, *folds, *wiring.notes, *(tokens.assumptions if tokens else ()))
        readouts = _readouts(wiring.parts, tokens, options)
        for readout in readouts:
            flags = (*wiring.options, *[f"--readout {readout}"] * (options.readout is None))
            build = partial(_built, wiring.parts, readout, tokens, device, notes)
            readings.append(WeightReading(wiring.choices, readout, flags, build))
    return with_readings(readings)


def _readouts(
    parts: ImportedNetwork, tokens: TokenIds | None, options: ModelOptions
) -> tuple[str, ...]:
    both, outputs = len(parts.layers[-1].directions) == 2, len(parts.head[-1].weight)
    fitting, why = ["last", "mean", "max"], "a last layer of one direction"
    if options.task in ("tagger", "language_model"):
        fitting, why = ["last"], f"a {options.task}, whose head reads each position"
    elif both:
        fitting, why = [*fitting, "last-swapped", "last-position"], "two directions"
    # It changes no class, so it matters only to a language model.
    predicts = options.task in (None, "language_model") and not both
    if tokens and predicts and fits_symbols(outputs, tokens.vocabulary):
        fitting += ["last-sigmoid"] * (outputs <= _MOST_SQUASHED)
    elif options.readout == "last-sigmoid":
        why = "what cannot be a language model of the alphabet"
    if options.readout and options.readout not in fitting:
        raise InputError(
            f"{flag('readout', options.readout)} does not apply to {why}. Use "
            f"{' or '.join(fitting)}."
        )
    return (options.readout,) if options.readout else tuple(fitting)


def _built(
    parts: ImportedNetwork,
    readout: str,
    tokens: TokenIds | None,
    device: Any,
    notes: tuple[str, ...],
) -> Scorer:
    if readout == "last-swapped":
        first = parts.head[0]
        swapped = replace(first, weight=first.weight.roll(first.weight.shape[1] // 2, 1))
        parts = replace(parts, head=[swapped, *parts.head[1:]])
    if readout == "last-sigmoid":
        same = Dense(torch.eye(len(parts.head[-1].weight)), None)
        parts = replace(
            parts, head=[*parts.head, same], activations=[*parts.activations, "sigmoid"]
        )
    network = to_network(replace(parts, reads=_READS.get(readout, "last_layer")), tokens)
    notes += tuple(verdict_notes(network.architecture.outputs))
    vocabulary = tokens.vocabulary if tokens else None
    per: Any = "position" if readout == "last" else "sequence"
    return as_model(network.to(device), vocabulary, assumptions=notes, targets_per=per)
