"""Giving a model the task, reading and longest input that are declared or evident."""

import copy
from dataclasses import replace
from typing import Any

from torch import nn

from nerode.base import InputError, Vocabulary, keeping_generators
from nerode.core import Scorer, TaskKind, Transducer, WeightReading
from nerode.models.next_symbol import (
    as_predictor,
    could_predict_symbols,
    has_text_vocabulary,
    on_random_strings,
)
from nerode.models.notes import READOUT_UNTESTED, assumptions_without, verdict_notes
from nerode.models.options import ModelOptions, flag

_LANGUAGE_MODELS = ("LM", "LMHeadModel", "LanguageModel")
# Sigmoids that were trained on one class an input give just one on nearly every string.
_ONE_CLASS = 0.9
_LEAKY = " No sample tells ReLU from a leaky one: for that, pass --head-activation leaky_relu."


def declared(model: Scorer, options: ModelOptions, source: object = None) -> Scorer:
    """Applies `--task` and `--max-length` to a copy, and refuses a task that it cannot have."""
    task, fixed = options.task, model.vocabulary.length if model.vocabulary else None
    is_open = task is None and options.end is None and model.info.task is None
    if is_open and not isinstance(model, Transducer) and could_predict_symbols(model):
        is_evident = _is_built_to_predict(source) or has_text_vocabulary(model)
        task = "language_model" if is_evident else None
    if task is not None and (task == "transducer") != isinstance(model, Transducer):
        does = "does not write" if task == "transducer" else "writes"
        raise InputError(f"{flag('task', task)} does not fit: it {does} strings. Leave it out.")
    if task is not None and task != "transducer":
        model = with_task(model, task)
    if options.features not in (None, model.info.features):
        reads = model.info.features or "symbols, or a number of values that its file leaves open"
        raise InputError(f"{flag('features')} does not fit: it reads {reads}. Leave it out.")
    info = model.info.within(0, options.max_length).within(fixed or 0, fixed)
    if info.features:  # Only a model of strings accepts or rejects.
        info = info.replace(assumptions=_without_verdicts(model))
    if info != model.info:
        model = copy.copy(model)
        model.info = info
    return model


def with_task(model: Scorer, task: TaskKind) -> Scorer:
    """Returns a copy that does this task. A language model is no longer fed its end token."""
    own = model.info.task
    if task == own:
        return model
    if model.info.trained_on and own and {own, task} != {"acceptor", "classifier"}:
        raise InputError(
            f"{flag('task', task)} does not fit: it was trained as {own!r}. Leave it out."
        )
    if task == "acceptor" and model.outputs > 2:
        raise InputError(
            f"{flag('task', task)} does not fit: an acceptor has one or two outputs, and this has "
            f"{model.outputs:,}. Use classifier."
        )
    if task == "multilabel" and model.outputs == 1:
        raise InputError(f"{flag('task', task)} does not fit: it has one output. Use classifier.")
    if task == "language_model" and model.info.reads_backwards:
        raise InputError(
            "A model that also reads backwards sees the next symbol, so it is no language model. "
            f"If it labels each position, pass {flag('task', 'tagger')}."
        )
    model = _unscaled(model) if task == "regression" and model.info.unscaled else copy.copy(model)
    notes = model.assumptions if task == "acceptor" else _without_verdicts(model)
    if task == "language_model":
        model.info = model.info.replace(task=None, assumptions=notes)
        predictor = as_predictor(model)
        model, notes = predictor.model, predictor.assumptions
    labels = None if task == "regression" else model.info.labels
    model.info = model.info.replace(task=task, labels=labels, assumptions=notes)
    if model.info.has_step_outputs and model.vocabulary and model.vocabulary.skipped:
        model.vocabulary = refusing_pad(model.vocabulary)
    return model


def refusing_pad(vocabulary: Vocabulary) -> Vocabulary:
    """Refuses a pad symbol that would be skipped, for a model with outputs at each step."""
    why = (
        "Skipping it would shift the outputs. List it first in the alphabet, and give "
        f"{flag('task')} when you open the file."
    )
    return replace(vocabulary, why_refused=vocabulary.why_refused or why)


def gives_several_labels(model: Scorer) -> bool:
    """Says whether its outputs are labels of which any number may apply to an input."""
    if model.info.task or not model.info.sigmoids or not model.vocabulary or model.info.readings:
        return model.info.task == "multilabel"
    return bool(((on_random_strings(model) > 0).sum(1) == 1).double().mean() < _ONE_CLASS)


def _unscaled(model: Scorer) -> Scorer:
    """Outputs between 0 and 1 were taken for probabilities. A regression means them as they are."""
    info = model.info
    assert info.unscaled is not None
    with keeping_generators():
        rebuilt = info.unscaled()
    return in_place_of(model, rebuilt, task=None, contents=info.contents, reading=info.reading)


def read_as(model: Scorer, reading: WeightReading, why: str | None = None) -> Scorer:
    """Returns the model under one reading, with what has been declared since it was opened."""
    why = why and why + _LEAKY * ("--head-activation relu" in reading.options)
    notes = assumptions_without(model, READOUT_UNTESTED)
    notes = (*notes, why) if why else notes
    return in_place_of(model, reading.build(), assumptions=notes, reading=why)


def in_place_of(model: Scorer, rebuilt: Scorer, **facts: Any) -> Scorer:
    """Gives a model that was opened again what `model` has been told since, and these `facts`."""
    task = facts.pop("task", model.info.task)
    rebuilt.vocabulary, rebuilt.info = (
        model.vocabulary,
        rebuilt.info.inheriting(model.info, **facts),
    )
    return with_task(rebuilt, task) if task else rebuilt


def _is_built_to_predict(source: object) -> bool:
    """Whether a module is named as a language model, or ties its head to its embedding."""
    if not isinstance(source, nn.Module):
        return False
    tables = {id(it.weight) for it in source.modules() if isinstance(it, nn.Embedding)}
    is_tied = any(isinstance(it, nn.Linear) and id(it.weight) in tables for it in source.modules())
    return is_tied or type(source).__name__.endswith(_LANGUAGE_MODELS)


def _without_verdicts(model: Scorer) -> tuple[str, ...]:
    return assumptions_without(model, *verdict_notes(model.outputs))
