"""A model from an ONNX or a Keras file: the whole of it, its recurrent stack, or one layer."""

from dataclasses import replace
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from nerode.base import InputError, preview
from nerode.core import ModelInfo, Scorer, TaskKind, WeightReading
from nerode.models.architecture import Architecture
from nerode.models.importers.convert import to_network
from nerode.models.importers.graph.assemble import assemble, final_activation
from nerode.models.importers.graph.listing import ALL, OnlyInParts, find_layer, listing
from nerode.models.importers.graph.padding import tokens_for, with_padding
from nerode.models.importers.graph.steps import (
    Affine,
    Chain,
    Embedding,
    GraphSource,
    RecurrentLayer,
    Unsupported,
)
from nerode.models.importers.keras.file import is_keras
from nerode.models.importers.keras.source import KerasSource
from nerode.models.importers.onnx.file import is_onnx, read_graph
from nerode.models.importers.onnx.looping import open_looping
from nerode.models.importers.onnx.source import OnnxSource
from nerode.models.importers.onnx.streaming import open_streaming
from nerode.models.importers.options import usable_device
from nerode.models.importers.scales import FINAL_SCALES, record_scale
from nerode.models.importers.tokens import ONE_HOT, TokenIds
from nerode.models.network_model import NetworkModel, as_model
from nerode.models.next_symbol import numbering_of_outputs
from nerode.models.notes import verdict_notes
from nerode.models.options import ModelOptions, flag
from nerode.models.readings import activation_choices, with_readings


def is_exported(path: Path) -> bool:
    """Says whether this is an ONNX or a Keras file. Its first bytes count, and not its name."""
    return is_keras(path) or is_onnx(path)


def open_exported(path: Path, options: ModelOptions) -> Scorer:
    """Reads the file. No Python code in it is run.

    Raises:
        OnlyInParts: If no layer was picked, and the whole cannot be represented.
        InputError: If the file, or the layer that was picked, cannot be read.
    """
    try:
        options.refuse("an ONNX or Keras file, which shows what its head reads", "readout")
        with np.errstate(all="ignore"):  # What is not finite is refused by name further on.
            return _keras(path, options) if is_keras(path) else _onnx(path, options)
    except OnlyInParts as error:
        raise OnlyInParts(f"{path}: {error}", error.facts, error.stacked) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _keras(path: Path, options: ModelOptions) -> Scorer:
    """Weights alone do not show their order or activations, so each choice is one reading."""
    source, readings = KerasSource(path, options), []
    remedy = f"give the output of model.to_json() with {flag('keras_config')}"
    choices = product(*source.open_choices.values())
    for variant, values in product(range(len(source.variants)), choices):
        chosen = dict(zip(source.open_choices, values, strict=True))
        words, flags = activation_choices(chosen)
        build = partial(_keras_variant, path, options.replace(**chosen), variant)
        readings.append(
            WeightReading((*source.variants[variant], *words), "last", flags, build, remedy)
        )
    return with_readings(readings) if readings[1:] else _converted(source, options)


def _keras_variant(path: Path, options: ModelOptions, variant: int) -> Scorer:
    return _converted(KerasSource(path, options, variant), options)


def _onnx(path: Path, options: ModelOptions) -> Scorer:
    """A graph that no built-in network matches is run whole, if it streams or loops."""
    shown = ("nonlinearity", "head_activation", "gate_activation", "keras_config", "keras_version")
    options.refuse("an ONNX file, which records its activations", *shown)
    contents: dict[str, Any] = {}
    graph = read_graph(path)
    try:
        source = OnnxSource(graph)
        contents = listing(source)
        return _converted(source, options)
    except InputError as error:
        is_unread = isinstance(error, OnlyInParts) or not contents
        if not is_unread or options.layer is not None:
            raise
        model = open_streaming(graph, options) or (
            None if contents else open_looping(graph, options)
        )
        if model is None:
            raise
    model.info = model.info.replace(contents=contents)
    return model


def _converted(source: GraphSource, options: ModelOptions) -> NetworkModel:
    model = _open(source, options)
    options.refuse("a file that was converted to built-in layers", "returns", "graph_inputs")
    model.info = model.info.replace(contents=listing(source))
    return model


def _open(source: GraphSource, options: ModelOptions) -> NetworkModel:
    try:
        if options.layer is None:
            return _model(source, source.chain(None), None, options)
        if options.layer == ALL:
            return _model(source, _stack(source), source.layers[-1], options)
        return _picked(source, *find_layer(source.layers, options.layer), options)
    except Unsupported as error:
        reason = str(error)
    remedy = "None of its recurrent layers opens alone either."
    if names := preview((it.name for it in source.layers if it.problem is None), 16):
        remedy = f"Pick one of its recurrent layers with {flag('layer')}: {names}."
    if options.layer is None:
        facts = listing(source) | {"why_not_whole": f"{reason[0].upper()}{reason[1:]}."}
        if stacked := _is_stacked(source):
            remedy += " `all` opens the stack of them, without the head."
        raise OnlyInParts(f"nerode cannot represent all of it: {reason}. {remedy}", facts, stacked)
    if options.layer != ALL:
        alone = f"Without {flag('alphabet')}, the layer is opened alone and reads real values."
        if options.alphabet is not None and find_layer(source.layers, options.layer)[0].directions:
            remedy = alone
    raise InputError(f"The layer {options.layer!r} cannot be opened: {reason}. {remedy}")


def _stack(source: GraphSource) -> Chain:
    chain = source.chain(source.layers[-1])
    if len(chain.layers) < len(source.layers):
        raise Unsupported("the recurrent layers do not form one stack")
    return chain


def _is_stacked(source: GraphSource) -> bool:
    try:
        source.confirm(chain := _stack(source), source.layers[-1], None)
        assemble(chain, None)
    except Unsupported:
        return False
    return True


def _picked(
    source: GraphSource, top: RecurrentLayer, backward: bool | None, options: ModelOptions
) -> NetworkModel:
    """With an alphabet, a layer comes with all that lies below it."""
    if top.problem is not None:
        raise Unsupported(f"it {top.problem}")
    layer = top if backward is None else top.half(backward)
    notes = source.confirm_layer(top)
    if options.alphabet is None:
        inputs = layer.directions[0].inputs
        alone = f"The layer stands alone, and reads {inputs:,} real values a step."
        chain = Chain((top,), notes=(alone, *notes))
    else:
        chain = source.chain(top)
        if layer.backwards and len(chain.layers) > 1:
            raise Unsupported("it reads backwards what the layers below it read forwards")
    if layer.backwards:
        order = "In the file it reads from the last step to the first. Give it inputs reversed."
        chain = replace(chain, notes=(*chain.notes, order))
    if len(layer.directions) == 2:
        halves = f"It has two directions. To step one, pick {top.name}:forward or :backward."
        chain = replace(chain, notes=(*chain.notes, halves))
    tokens = tokens_for(chain, options)
    if tokens is not None and not top.backwards:
        chain = source.confirm(chain, top, tokens)
    steps = (*chain.steps[:-1], replace(layer, backwards=False))
    return _built(source, replace(chain, steps=steps), tokens, options, headless=True)


def _model(
    source: GraphSource, chain: Chain, top: RecurrentLayer | None, options: ModelOptions
) -> NetworkModel:
    tokens = tokens_for(chain, options)
    chain = source.confirm(chain, top, tokens)
    return _built(source, chain, tokens, options, headless=top is not None)


def _built(
    source: GraphSource,
    chain: Chain,
    tokens: TokenIds | None,
    options: ModelOptions,
    *,
    headless: bool,
) -> NetworkModel:
    """Settles what depends on the task: the final activation, and how padding is read."""
    # A sigmoid at each step of real values is a mask or a level, and no verdict.
    is_level = tokens is None and chain.per_step and not isinstance(chain.steps[0], Embedding)
    is_likely = chain.regression or (options.task is None and is_level)
    # A final softmax outweighs such signs. Only a declared regression keeps it.
    final = final_activation(replace(chain, regression=False))
    chain = replace(chain, regression=is_likely and final in (None, "sigmoid"))
    if tokens is not None:
        task = None if options.task == "transducer" else options.task  # That is refused later.
        if task is None and chain.masks_zero:
            plain = to_network(assemble(chain, tokens), tokens).architecture
            task = "regression" if headless else _task(chain, plain, tokens)
        info = ModelInfo(task=task, targets_per=_targets_per(chain))
        tokens = with_padding(tokens, chain, options, chain.per_step and info.has_step_outputs)
    return _assembled(source, chain, tokens, options, headless=headless)


def _assembled(
    source: GraphSource,
    chain: Chain,
    tokens: TokenIds | None,
    options: ModelOptions,
    *,
    headless: bool,
) -> NetworkModel:
    dtype = torch.float64 if source.double else torch.float32
    if options.task == "regression":
        chain = replace(chain, regression=True)
    parts = assemble(chain, tokens)
    if chain.masks_zero and tokens and parts.embedding is not None and chain.masked[0] != "read":
        # Keras leaves this row untrained and random. As zeros it marks a masked step, and is
        # what `dynamics` takes for no input. A word's row may be zeros too, and then another marks.
        words, is_read = parts.embedding[1:].float(), 0 in tokens.rows
        mark = next(it for it in count() if not (words == it).all(1).any()) if is_read else 0
        parts.embedding[0] = mark
        parts = replace(parts, mask_value=float(mark) if is_read else None)
    network = to_network(parts, tokens)
    network.to(usable_device(options.device or "cpu"), dtype)
    architecture = network.architecture
    names = ", ".join(f"layer{at} is {it.name!r}" for at, it in enumerate(chain.layers))
    notes = [f"Of the file's layers, {names}.", *chain.notes]
    notes += [note for layer in chain.layers for note in layer.notes]
    notes += tokens.assumptions if tokens else ()
    if tokens is not None and not isinstance(chain.steps[0], Embedding):
        notes.append(ONE_HOT)
    if chain.masks_zero and tokens is None:
        notes.append("The embedding masks id 0. Leave it out of inputs, as here it would be read.")
    if chain.mask_value is not None:
        notes.append(
            f"Steps whose values all equal {chain.mask_value:g} are masked, as in Keras. "
            "Only `step` reads one, so fixed points under that input are the cells' own."
        )
    task: TaskKind | None = "regression"
    if headless:
        notes.append("The file's head is left out. The outputs are the last layer's h.")
    else:
        task = _task(chain, architecture, tokens)
        if final := final_activation(chain):
            notes.append(f"The outputs are logits: the file's final {final} is left out.")
        notes += verdict_notes(architecture.outputs) if task is None else ()
    model = as_model(
        network,
        tokens.vocabulary if tokens else None,
        assumptions=notes,
        task=task,
        targets_per=_targets_per(chain),
    )
    if not headless and (final := final_activation(chain)):
        reopen = partial(_assembled, source, chain, tokens, headless=False)
        record_scale(model, FINAL_SCALES[final], options, reopen)
    return model


def _targets_per(chain: Chain) -> Literal["position", "sequence"]:
    return "position" if chain.per_step else "sequence"


def _task(chain: Chain, architecture: Architecture, tokens: TokenIds | None) -> TaskKind | None:
    """Names a task only where the file shows it. Commands judge the rest as for a checkpoint."""
    final = final_activation(chain)
    if final is None and (chain.regression or not isinstance(chain.steps[-1], Affine)):
        return "regression"
    if not chain.per_step:
        return None
    if architecture.input == "real":
        return "tagger" if final in ("softmax", "log_softmax") else "regression"
    # Outputs at each step may also be an acceptor's verdicts on prefixes, or the next symbol.
    symbols, outputs = architecture.symbols, architecture.outputs
    numbering = tokens.vocabulary.numbering if tokens else None
    is_open = outputs <= 2 or numbering_of_outputs(outputs, symbols, numbering) is not None
    return None if architecture.causal and is_open else "tagger"
